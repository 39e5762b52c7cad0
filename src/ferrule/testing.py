"""A scripted model, for testing tools and agents with no key and no network."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import pydantic_core

from ferrule.models import Emit, ModelRequest, Reply, Text, ToolCall, ToolResult, ToolResults, Usage, UserMessage
from ferrule.models.model import ArgumentsDelta, TextDelta
from ferrule.runtime.limits import BYTES_PER_TOKEN

__all__ = ["ScriptedModel", "call"]

Turn: TypeAlias = str | ToolCall | Sequence[str | ToolCall] | Reply | Exception
Script: TypeAlias = Sequence[Turn | Callable[[ModelRequest], Turn]]


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A call for a script, or for `Runtime.execute`."""
    return ToolCall(f"call_{os.urandom(6).hex()}", tool, pydantic_core.to_json(arguments).decode())


class ScriptedModel:
    """Gives each turn in order: text, a call, a list of those, a whole `Reply`, or an exception to raise.

    A turn may also be a function that takes the `ModelRequest` and returns one. Usage is an estimate from sizes.
    """

    name = "scripted"

    def __init__(self, *turns: Turn | Callable[[ModelRequest], Turn], window: int | None = None) -> None:
        self.window = window
        self.requests: list[ModelRequest] = []
        """What it has been asked."""
        self._turns = turns
        self._scripts: dict[str, Script] = {}

    @classmethod
    def by_prompt(cls, scripts: Mapping[str, Script]) -> ScriptedModel:
        """A model with a list of turns for each prompt. It can serve many runs, in any order and at once."""
        model = cls()
        model._scripts = {prompt: [turns] if isinstance(turns, str) else turns for prompt, turns in scripts.items()}
        return model

    @property
    def results(self) -> list[ToolResult]:
        """The tool results in the latest request."""
        messages = self.requests[-1].messages
        return [result for message in messages if isinstance(message, ToolResults) for result in message.results]

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        request = dataclasses.replace(request, messages=list(request.messages))
        self.requests.append(request)
        turns, given = self._script_for(request) if self._scripts else (self._turns, len(self.requests) - 1)
        if given >= len(turns):
            raise AssertionError(f"The script has {len(turns)} turns, and the model was asked for another.")
        turn = turns[given]
        turn = turn(request) if callable(turn) else turn
        if isinstance(turn, Exception):
            raise turn
        reply = copy.deepcopy(turn) if isinstance(turn, Reply) else _reply(turn, request)
        for part in reply.parts:
            if isinstance(part, Text):
                for word in re.findall(r"\s*\S+|\s+", part.text):
                    emit(TextDelta(word))
            elif isinstance(part, ToolCall):
                for start in range(0, len(part.arguments), 8) if request.streams_arguments else ():
                    emit(ArgumentsDelta(part.name, part.arguments[start : start + 8], not start))
                emit(part)
        await asyncio.sleep(0)
        return reply

    def _script_for(self, request: ModelRequest) -> tuple[Script, int]:
        """That of the latest prompt, and how many of its turns have been given."""
        given = 0
        for message in reversed(request.messages):
            # News of a write may come before the prompt, in brackets.
            said = message.text if isinstance(message, UserMessage) else ""
            for prompt in (said, said.partition("]\n\n")[2]):
                if prompt in self._scripts:
                    return self._scripts[prompt], given
            given += isinstance(message, Reply)
        raise AssertionError(f"There is no script for {request.messages[0]!r}.")


def _reply(turn: str | ToolCall | Sequence[str | ToolCall], request: ModelRequest) -> Reply:
    items = [turn] if isinstance(turn, str | ToolCall) else turn
    reply = Reply([Text(item) if isinstance(item, str) else copy.copy(item) for item in items], cost=0)
    reply.usage = Usage(request.size // BYTES_PER_TOKEN + 1, reply.size // BYTES_PER_TOKEN + 1)
    return reply
