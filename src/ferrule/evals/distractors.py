"""Tools that no case needs, offered beside those that it does."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from ferrule.errors import UsageError
from ferrule.tools import Tool

_COUNTS = (5, 20, 100)


class Distractors:
    def __init__(self, given: Iterable[Callable[..., Any]], taken: Container[str]) -> None:
        tools = [each if isinstance(each, Tool) else Tool(each, effect="read") for each in given]
        self._tools = list(
            {each.name: each for each in tools if each.name not in taken and not each.deprecated}.values()
        )
        most = len(self._tools)
        if tools and not most:
            raise UsageError("Every distractor has the name of one of the agent's own tools.")
        self.counts = sorted({0, *(min(count, most) for count in _COUNTS)})

    def draw(self, count: int, seed: str) -> list[Tool[..., Any]]:
        """The same for a seed in every evaluation, and a larger draw holds a smaller one."""
        return random.Random(seed).sample(self._tools, len(self._tools))[:count] if count else []


def mixed(own: Sequence[Tool[..., Any]], added: Sequence[Tool[..., Any]], seed: str) -> list[Tool[..., Any]]:
    """The agent's tools keep their order, but not their place at the front."""
    tools, rng = list(own), random.Random(seed)
    for tool in added:
        tools.insert(rng.randint(0, len(tools)), tool)
    return tools
