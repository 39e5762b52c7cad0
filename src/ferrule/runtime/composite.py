"""A tool that acts only by calling others: a sub-agent, or a program."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ferrule.errors import ToolDefinitionError
from ferrule.policy import Request
from ferrule.tools import Tool

if TYPE_CHECKING:
    from ferrule.runtime.outcome import Outcome
    from ferrule.runtime.run import Call, Run

_OPTIONS = frozenset(
    {"name", "description", "summary", "examples", "pinned", "tags", "version", "deprecated", "ends_run", "independent"}
    | {"effect", "approval", "preview", "check", "expires"}
)


class Waiting(Exception):
    """A call inside is pending, so the composite is too."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = requests


class Composite(Tool[..., Any]):
    """Its own calls are judged, so it has no approval, intent, timeout or retry itself."""

    effect = "code"
    approval = "never"
    timeout = None
    inner: Sequence[Tool[..., Any]] = ()
    """The tools that it may call."""
    result_type: Any = str

    async def enter(self, outer: Run, key: str) -> Run:
        """What the calls within call `key` are made in. Their writes are also reconciled and undone in it."""
        limits = dataclasses.replace(outer.limits, tokens=None, cost=None)
        return outer.inside(key, self.name, outer.catalog.inside(self, self.inner, None), limits)

    async def conduct(self, call: Call) -> Outcome:
        """Do the work, or raise `Waiting` or `ToolError`. After a pause or a crash it is called again."""
        raise NotImplementedError

    def with_tools(self, change: Callable[[Tool[..., Any]], Tool[..., Any]]) -> Self:
        """A copy that calls what `change` makes of each tool, such as a stand-in."""
        other = copy.copy(self)
        other.inner = [change(each) for each in self.inner]
        return other

    def description_without(self, hidden: frozenset[str]) -> str:
        """For a user who may not have the tools with these wire names."""
        return self.description

    def _configure(self, options: Mapping[str, Any]) -> None:
        if others := options.keys() - _OPTIONS:
            raise ToolDefinitionError(
                f"{min(others)} is not for it, since only the tools that it calls touch anything."
            )
        if options.get("effect") == "read" and any(each.is_write for each in self.inner):
            raise ToolDefinitionError('effect="read" is not for it, since it has a tool that writes.')
        super()._configure(options)
        self.declares_effect = True
