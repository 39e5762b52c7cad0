"""BFCL's questions and answers, as its files hold them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.evals.bfcl.functions import TYPES, to_tool
from ferrule.files import json_lines
from ferrule.models import Message, ModelRequest, Offer, Reply, Text, ToolSpec, UserMessage
from ferrule.names import wire_name
from ferrule.schema import walk
from ferrule.text import Json, did_you_mean
from ferrule.tools import Tool

_FILE = re.compile(
    r"BFCL_v\d+_((?:live_)?(?:simple(?:_python)?|multiple|parallel(?:_multiple)?|(?:ir)?relevance))\.json"
)


@dataclass(frozen=True)
class BfclCase:
    """One of BFCL's questions, with its functions and the calls that answer it."""

    id: str
    category: str
    question: list[Json]
    """Messages, each with a role and content."""
    functions: list[Json]
    """In BFCL's own schema language."""
    answers: list[Json]
    """For each call that is due, `{function: {parameter: [the values that will do]}}`. "" means left out."""
    place: str = ""

    @functools.cached_property
    def tools(self) -> list[Tool[..., Any]]:
        try:
            return [to_tool(function) for function in self.functions]
        except ToolDefinitionError as error:
            raise UsageError(f"{self.place}: {error}") from None

    def request(self) -> ModelRequest:
        """The question, with every function on offer."""
        system = [message["content"] for message in self.question if message["role"] == "system"]
        messages: list[Message] = [
            UserMessage(message["content"]) if message["role"] == "user" else Reply([Text(message["content"])])
            for message in self.question
            if message["role"] != "system"
        ]
        offer = Offer([ToolSpec(wire_name(tool.name), tool.description, tool.parameters) for tool in self.tools])
        return ModelRequest(messages, offer, "\n\n".join(system) or None)


def load(folder: str | os.PathLike[str], categories: Collection[str] = ()) -> list[BfclCase]:
    """The cases of these categories, or of all that the folder has. Answers are in its `possible_answer` folder."""
    folder = Path(folder)
    files = {match[1]: path for path in sorted(folder.glob("*.json")) if (match := _FILE.fullmatch(path.name))}
    if not files:
        raise UsageError(f"{folder} is not a folder of BFCL's single-turn files, such as BFCL_v4_simple_python.json.")
    for category in categories:
        if category not in files:
            hint = did_you_mean(category, files) or f" It has {', '.join(files)}."
            raise UsageError(f"{folder} has no category {category!r}.{hint}")
    chosen = [(category, path) for category, path in files.items() if not categories or category in categories]
    if not (cases := [case for category, path in chosen for case in _cases(category, path)]):
        raise UsageError(f"The files in {folder} hold no cases.")
    return cases


def _cases(category: str, path: Path) -> Iterator[BfclCase]:
    answer_path = path.parent / "possible_answer" / path.name
    has_answers = "relevance" not in category
    answers = _by_id(answer_path) if has_answers else {}
    for name, (place, record) in _by_id(path).items():
        question, functions = _question(place, record.get("question")), _functions(place, record.get("function"))
        _require(place, name in answers or not has_answers, f"{answer_path} has no answer to {name!r}")
        due = _answers(*answers[name], functions) if has_answers else []
        yield BfclCase(name, category, question, functions, due, place)


def _by_id(path: Path) -> dict[str, tuple[str, Json]]:
    records: dict[str, tuple[str, Json]] = {}
    for place, record in json_lines(path):
        _require(place, _has(record, id=str), 'each line must be an object with an "id"')
        _require(place, record["id"] not in records, f"the id {record['id']!r} is used twice")
        records[record["id"]] = place, record
    return records


def _question(place: str, turns: Any) -> list[Json]:
    _require(place, _is_list_of(turns, list) and len(turns) == 1, '"question" must be a list of one list of messages')
    messages: list[Json] = turns[0]
    for message in messages:
        is_message = _has(message, role=str, content=str) and message["role"] in ("system", "user", "assistant")
        _require(place, is_message, 'each message needs "content", and a "role" of system, user or assistant')
    _require(place, any(message["role"] == "user" for message in messages), '"question" has no message from the user')
    return messages


def _functions(place: str, functions: Any) -> list[Json]:
    _require(place, isinstance(functions, list), '"function" must be a list of functions')
    for function in functions:
        _require(place, _has(function, name=str, parameters=dict), 'each function needs a "name" and "parameters"')
        for node in walk(function["parameters"]):
            kind, members = node.get("type", "any"), node.get("properties", {})
            is_known = isinstance(kind, str) and kind in TYPES
            _require(place, is_known, f"{function['name']} has the type {kind!r}, not one of {', '.join(TYPES)}")
            is_sound = isinstance(members, dict) and _is_list_of([*members.values(), node.get("items", {})], dict)
            is_sound = is_sound and _is_list_of(node.get("required", []), str) and _has({"enum": []} | node, enum=list)
            _require(place, is_sound, f"the parameters of {function['name']} are not a schema")
    _require(place, len({function["name"] for function in functions}) == len(functions), "two functions share a name")
    return list(functions)


def _answers(place: str, record: Json, functions: list[Json]) -> list[Json]:
    calls: Any = record.get("ground_truth")
    form = '"ground_truth" must be a list of {"FUNCTION": {"PARAMETER": [VALUES]}}'
    _require(place, _is_list_of(calls, dict) and bool(calls), form)
    for call in calls:
        _require(place, len(call) == 1, form)
        ((name, values),) = call.items()
        _require(place, isinstance(values, dict) and _is_list_of(list(values.values()), list), form)
        _require(place, any(name == function["name"] for function in functions), f"its case has no function {name!r}")
    return list(calls)


def _has(record: Any, **fields: type) -> bool:
    return isinstance(record, dict) and all(isinstance(record.get(key), kind) for key, kind in fields.items())


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _require(place: str, holds: bool, fault: str) -> None:
    if not holds:
        raise UsageError(f"{place}: {fault}.")
