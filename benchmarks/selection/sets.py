"""The sets. A data folder holds the folders bfcl, toole, seal-tools and livemcpbench.

In each, a line of tools.jsonl is {name, description, parameters}, and a line of queries.jsonl is {query, tools}. toole
also has queries-two-tool.jsonl, and examples.jsonl with lines of {name, examples}.
"""

from pathlib import Path
from typing import Any, NamedTuple

from ferrule import Tool, tool
from ferrule.files import json_records
from ferrule.select.embedding import default_embedder
from ferrule.tools.definitions import load_definitions


class Query(NamedTuple):
    text: str
    needed: frozenset[str]


def read_tools(folder: Path) -> list[Tool[..., Any]]:
    if default_embedder() is None:
        raise SystemExit("This needs embeddings. Install the search extra, and unset FERRULE_EMBEDDER.")
    return [definition.tool() for definition in load_definitions(folder / "tools.jsonl")]


def with_examples(tools: list[Tool[..., Any]], folder: Path) -> list[Tool[..., Any]]:
    examples = {line["name"]: line["examples"] for _, line in json_records(folder / "examples.jsonl")}
    return [tool(each, examples=examples.get(each.name, ())) for each in tools]


def read_queries(folder: Path, name: str = "queries.jsonl") -> list[Query]:
    return [Query(line["query"], frozenset(line["tools"])) for _, line in json_records(folder / name)]
