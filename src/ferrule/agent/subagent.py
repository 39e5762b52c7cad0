"""An agent as a tool. Its steps are part of its caller's run, so all that holds for a run holds for it."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ferrule.agent.driving import take
from ferrule.errors import ToolError, UsageError
from ferrule.models.model import Notice, Retrying, TextDelta
from ferrule.names import wire_name
from ferrule.runtime import Limits, Outcome
from ferrule.runtime.composite import Composite, Waiting
from ferrule.runtime.hooks import learn_declared_secrets
from ferrule.runtime.progress import CallFinished, CallProgress, CallStarted
from ferrule.runtime.results import render
from ferrule.runtime.run import Call, Run
from ferrule.text import shorten
from ferrule.tools.tool import Tool, ToolOptions

if TYPE_CHECKING:
    from ferrule.agent.agent import Agent

_NAMED_TOOLS = 20


def _hand_over(task: str) -> None:
    """
    Args:
        task: What to do, with every detail that it needs. It sees nothing else of this conversation.
    """
    raise UsageError("A sub-agent runs only as a call. To use it by itself, run the agent.")


class SubAgent(Composite):
    _changes: Sequence[Callable[[Tool[..., Any]], Tool[..., Any]]] = ()

    def __init__(self, agent: Agent[Any], share: float, options: ToolOptions) -> None:
        if not (isinstance(share, int | float) and 0 < share <= 1):
            raise UsageError(f"share must be above 0 and at most 1, not {share!r}.")
        self.agent, self._share, self.inner = agent, share, agent.runtime.listing.tools
        self.result_type = agent.output_type.kind if agent.output_type else str
        self._names_tools = "description" not in options
        # One that cannot write is a read, so that several may work at once.
        only_reads = not agent.runtime.listing.toolsets and not any(each.is_write for each in self.inner)
        defaults: ToolOptions = {"name": agent.name, "effect": "read" if only_reads else "code"}
        super().__init__(_hand_over, **defaults | options)
        self.description = self.description_without(frozenset())
        if isinstance(source := agent.runtime.setup.secrets, Mapping):  # Its caller's tools may come across them too.
            found = map(source.get, agent.runtime.listing.latest.secret_names)
            self.credentials = [value for value in found if isinstance(value, str)]

    def description_without(self, hidden: frozenset[str]) -> str:
        if not self._names_tools:
            return self.description
        own = self.agent.runtime.setup.policy
        names = [it.name for it in self.inner if not (wire_name(it.name) in hidden or own.for_tool(it).only)]
        del names[_NAMED_TOOLS:]
        return f"Hand a task to the {self.name} agent." + (f" Its tools: {', '.join(names)}." if names else "")

    async def enter(self, outer: Run, key: str) -> Run:
        own = self.agent.runtime.setup
        catalog = outer.catalog.inside(self, await self._tools(), own.policy)
        run = outer.inside(key, self.name, catalog, self._limits(outer, key))
        run.deps = run.deps if own.deps is None else own.deps
        if own.secrets is not os.environ:
            run.setup.secrets = own.secrets
        learn_declared_secrets(run)
        return run

    async def conduct(self, call: Call) -> Outcome:
        task = call.arguments.values["task"]
        if not task.strip():
            raise ToolError("The task is empty.", "invalid_arguments", "Say what the agent is to do.")
        run = await self.enter(call.run, call.key)
        run.emit = run.emit and functools.partial(_pass_on, call)
        result = await take(self.agent, run, task, {})
        if result.status == "paused":
            raise Waiting(result.pending)
        if result.status == "stopped":
            said = f" Its last words: {shorten(result.text, 2000)}" if result.text else ""
            why = result.explanation.partition(" To go on,")[0]
            advice = "Tell the user." if result.reason == "blocked" else "Give it less to do, or tell the user."
            raise ToolError(f"{self.name} stopped. {why}{said}", "stopped", advice)
        return render(result.output, run.limits.result_bytes)

    def with_tools(self, change: Callable[[Tool[..., Any]], Tool[..., Any]]) -> Self:
        other = super().with_tools(change)
        other._changes = (*self._changes, change)
        return other

    async def _tools(self) -> Sequence[Tool[..., Any]]:
        """Its own, and then those that its toolsets have now."""
        listed = (await self.agent.runtime.listing.catalog()).tools[len(self.inner) :]
        for change in self._changes:
            listed = [change(each) for each in listed]
        return [*self.inner, *listed]

    def _limits(self, run: Run, key: str) -> Limits:
        """The lower of its own and its caller's, and of a budget only its share of what others have left."""
        outer, own = run.limits, self.agent.limits
        allowed = {field.name: getattr(outer, field.name) for field in dataclasses.fields(Limits)}
        allowed |= {"window": None, "seconds": None}  # It has its own model, and its caller's clock runs anyway.
        spent, mine = run.journal.bill, run.journal.within(key).bill
        if outer.tokens is not None:
            allowed["tokens"] = max(math.ceil((outer.tokens - spent.tokens + mine.tokens) * self._share), 1)
        if outer.cost is not None:
            allowed["cost"] = max((outer.cost - spent.dollars + mine.dollars) * self._share, 1e-12)
        return Limits(
            **{name: min(filter(None, (most, getattr(own, name))), default=None) for name, most in allowed.items()}  # type: ignore[arg-type]
        )


def _pass_on(call: Call, event: Any) -> None:
    """Its calls are reported as they are. Its words are progress, so that nobody takes them for the answer."""
    run = call.run
    if isinstance(event, TextDelta) and not run.setup.policy.guards_results:
        event = CallProgress(call.key, call.name, event.text)
    elif isinstance(event, Retrying | Notice):
        event = Notice(f"{call.name}: {event.text if isinstance(event, Notice) else event.reason}")
    if run.emit and isinstance(event, CallStarted | CallProgress | CallFinished | Notice):
        run.emit(event)
