"""BFCL's questions and answers, as its files hold them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.evals.bfcl.functions import TYPES, to_tool
from ferrule.evals.files import parse
from ferrule.files import json_records
from ferrule.models import Message, ModelRequest, Offer, Reply, Text, ToolSpec, UserMessage
from ferrule.names import wire_name
from ferrule.text import Json, require_known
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
    require_known("category", categories, files)
    chosen = [(category, path) for category, path in files.items() if not categories or category in categories]
    if not (cases := [case for category, path in chosen for case in _cases(category, path)]):
        raise UsageError(f"The files in {folder} hold no cases.")
    return cases


class _Schema(BaseModel):
    type: Literal[*TYPES] = "any"  # type: ignore[valid-type]
    properties: dict[str, _Schema] = {}
    items: _Schema = Field(default=None)  # type: ignore[assignment]
    required: list[str] = []
    enum: list[Any] = []


class _Function(BaseModel):
    name: str
    parameters: _Schema


class _Message(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str


class Question(BaseModel):
    id: str
    question: list[list[_Message]] = Field(min_length=1, max_length=1)
    function: list[_Function]


class Answer(BaseModel):
    id: str
    ground_truth: list[Annotated[dict[str, dict[str, list[Any]]], Field(min_length=1, max_length=1)]] = Field(
        min_length=1
    )


def _cases(category: str, path: Path) -> Iterator[BfclCase]:
    answer_path = path.parent / "possible_answer" / path.name
    has_answers = "relevance" not in category
    answers = _by_id(answer_path, Answer) if has_answers else {}
    for name, (place, record) in _by_id(path, Question).items():
        [question], functions = record["question"], record["function"]
        offered = {function["name"] for function in functions}
        _require(place, any(message["role"] == "user" for message in question), "the user says nothing")
        _require(place, len(offered) == len(functions), "two functions share a name")
        _require(place, name in answers or not has_answers, f"{answer_path} has no answer to {name!r}")
        answer_place, answer = answers.get(name, (place, {"ground_truth": []}))
        for [called] in answer["ground_truth"]:
            _require(answer_place, called in offered, f"its case has no function {called!r}")
        yield BfclCase(name, category, question, functions, answer["ground_truth"], place)


def _by_id(path: Path, form: type[BaseModel]) -> dict[str, tuple[str, Json]]:
    records: dict[str, tuple[str, Json]] = {}
    for place, record in json_records(path):
        parse(form, record, place)
        _require(place, record["id"] not in records, f"the id {record['id']!r} is used twice")
        records[record["id"]] = place, record
    return records


def _require(place: str, holds: bool, fault: str) -> None:
    if not holds:
        raise UsageError(f"{place}: {fault}.")
