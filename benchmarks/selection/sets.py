"""Reading the sets."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ferrule import Tool, tool
from ferrule.tools.definitions import load_definitions


class Query(NamedTuple):
    text: str
    needed: frozenset[str]


def read_lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def read_tools(folder: Path) -> list[Tool[..., Any]]:
    return [definition.tool() for definition in load_definitions(folder / "tools.jsonl")]


def with_examples(tools: list[Tool[..., Any]], folder: Path) -> list[Tool[..., Any]]:
    examples = {line["name"]: line["examples"] for line in read_lines(folder / "examples.jsonl")}
    return [tool(each, examples=examples.get(each.name, ())) for each in tools]


def read_queries(folder: Path, name: str = "queries.jsonl") -> list[Query]:
    return [Query(line["query"], frozenset(line["tools"])) for line in read_lines(folder / name)]
