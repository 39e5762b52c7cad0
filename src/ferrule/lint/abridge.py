"""Shorter descriptions, for those who would rather save tokens than say everything."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

from ferrule.lint.words import first_sentence
from ferrule.schema import walk
from ferrule.tools import Tool, tool


def abridge(tools: Iterable[Tool[..., Any] | Callable[..., Any]]) -> list[Tool[..., Any]]:
    """Copies that take the same calls, with each description cut to its first sentence, or to a tool's `summary`."""
    abridged = []
    for source in tools:
        short = tool(source)
        short.description = short.summary or first_sentence(short.description)
        short.checker = copy.copy(short.checker)
        short.checker.schema = copy.deepcopy(short.parameters)
        for node in walk(short.parameters):
            if isinstance(node.get("description"), str):
                node["description"] = first_sentence(node["description"])
        abridged.append(short)
    return abridged
