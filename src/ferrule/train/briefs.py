"""What a teacher is asked to write."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from ferrule.text import encodable
from ferrule.tools import Tool

INSTRUCTIONS = """You write requests that people might send to an assistant with tools, to train a small model. Each \
request stands alone, sounds like a real person, never names a tool, and states every value that its calls need. \
Make it differ in wording and in values from those already written. If these tools allow no such request, set \
`is_possible` to false."""


class Task(BaseModel):
    request: str = Field(description="The user's message.")
    tools: list[str] = Field(description="The name of the tool for each call that it takes, in order.")
    is_possible: bool


class Failure(BaseModel):
    request: str = Field(description="The user's message.")
    error: str = Field(description="A realistic message with which the tool fails, and which no retry would mend.")
    is_possible: bool


class Boundary(BaseModel):
    with_tool: str = Field(description="The request that needs the tool.")
    without_tool: str = Field(description="The request that needs no tool, in nearly the same words.")
    is_possible: bool


_ONE_CALL = "Write a request that takes exactly one call, to {tool}."
_PAIR = "Write two requests that look alike. The first takes exactly one call, to {tool}, "
KINDS: dict[str, tuple[type[Task | Failure | Boundary], str]] = {
    "single": (Task, _ONE_CALL),
    "parallel": (Task, "Write a request that takes two or three calls, one to {tool}, none needing another's result."),
    "dependent": (Task, "Write a request that takes two calls, one to {tool}. The second needs the first's result."),
    "recovery": (Task, _ONE_CALL),
    "failure": (Failure, f"{_ONE_CALL} Then write the error that this call runs into."),
    "historical": (Boundary, _PAIR + "since it is about the present. The second is about settled history."),
    "rough": (Boundary, _PAIR + "since it wants an exact figure. The second wants only a rough idea."),
    "general": (Boundary, _PAIR + "since it is about this user's own data. The second is general knowledge."),
    "sure": (Boundary, _PAIR + "since nobody could be sure of the answer. Anyone is sure of the answer to the second."),
    "ask": (
        Boundary,
        _PAIR + "and has all that it needs. The second lacks a required value, so the reply asks for it.",
    ),
    "unrelated": (Boundary, _PAIR + "while the second only chats about the subject, or wants what no tool here does."),
}
"""Each kind of case, with the form of the teacher's answer and its task."""

VOICES = (
    "terse, like a search query",
    "polite and complete",
    "casual, as in a text message",
    "an order",
    "a question",
    "with a sentence of background first",
    "indirect: it states a need, and does not say what to do",
)


def brief_for(kind: str, tools: Sequence[Tool[..., Any]], voice: str, written: Sequence[str]) -> str:
    """It is about the first of the tools."""
    schemas = [{"name": it.name, "description": it.description, "parameters": it.parameters} for it in tools]
    parts = [f"The tools:\n{json.dumps(schemas, ensure_ascii=False)}"]
    if written:
        parts.append(f"Already written:\n{json.dumps(written, ensure_ascii=False)}")
    return encodable("\n\n".join([*parts, f"{KINDS[kind][1].format(tool=tools[0].name)} The style: {voice}."]))
