"""What a server does, whatever the transport and the revision of the protocol."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from mcp.shared.inbound import x_mcp_header_map

from ferrule.agent.selection import Selector
from ferrule.errors import RunError, ToolError
from ferrule.mcp.serving.calls import Calls
from ferrule.mcp.serving.forms import Config
from ferrule.mcp.serving.hindrances import hindrances
from ferrule.mcp.serving.menu import Menu
from ferrule.mcp.serving.replies import result_of
from ferrule.mcp.serving.shelf import Shelf
from ferrule.mcp.serving.visitors import Visitor
from ferrule.models import ToolCall
from ferrule.models.arguments import arguments_text
from ferrule.policy import Decision, Request
from ferrule.runtime import Outcome, desk
from ferrule.text import Json, encodable, shorten
from ferrule.tools import Tool

logger = logging.getLogger("ferrule.serve")


class Service:
    _menu: Menu

    def __init__(self, shelf: Shelf, calls: Calls, config: Config, command_line: Callable[..., str]) -> None:
        """`command_line` gives what a person types, in any folder, for a command on this server's store."""
        self._shelf, self._calls, self.config, self._command_line = shelf, calls, config, command_line
        self.closing = asyncio.Event()
        self._selector = Selector(True)
        self._visitors: dict[str, Visitor] = {}
        self._watchers: dict[object, tuple[str, Callable[[], None]]] = {}
        self._mirrors: dict[str, bool] = {}
        self._said: set[str] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._shelf.close)
            stack.push_async_callback(self._finish_records)
            await self._calls.store.runs(limit=1)  # A store that cannot be used is to show now.
            await self._shelf.open()
            self._take_tools()
            stack.callback(asyncio.create_task(self._shelf.follow(self._take_tools)).cancel)
            yield

    @property
    def tools(self) -> Sequence[Tool[..., Any]]:
        return self._shelf.catalog.tools

    @property
    def is_complete(self) -> bool:
        return not self._shelf.silent_count

    def definitions(self, user: str) -> list[Json]:
        return self._menu.shown_to(user, has_cut_results=bool(self._visitor(user).cut_runs))

    def mirrored_schema(self, user: str, name: str) -> Json | None:
        """The tool's schema, if it wants some arguments repeated as HTTP headers."""
        if (entry := self._menu.catalog.permitted(name, user)) is None:
            return None
        if name not in self._mirrors:
            self._mirrors[name] = bool(x_mcp_header_map(entry.spec.parameters))
        return entry.spec.parameters if self._mirrors[name] else None

    @contextlib.contextmanager
    def watching(self, user: str, on_change: Callable[[], None]) -> Iterator[None]:
        self._watchers[key := object()] = (user, on_change)
        try:
            yield
        finally:
            del self._watchers[key]

    async def call(self, user: str, name: str, arguments: Any, emit: Callable[[Any], None] | None) -> Outcome:
        name, arguments = self._menu.unwrapped(name, arguments)
        visitor = self._visitor(user)
        had_cut_results = bool(visitor.cut_runs)
        text = arguments_text(arguments).encode(errors="backslashreplace").decode()
        # Arguments over the limit are refused, so the journal needs only enough of them to be over it.
        source = ToolCall("", encodable(shorten(name, 1000)), text[: self._calls.limits.argument_bytes + 1])
        outcome = await self._calls.make(visitor, self._menu.catalog, source, emit)
        if visitor.cut_runs and not had_cut_results:
            self._announce(user)  # Its list now has the tool that reads the rest.
        return outcome

    async def decide(self, request: Request, *, approved: bool) -> bool:
        """As the person at the client. False if the request was no longer open."""
        decision = Decision(approved, request.user or "", "Accepted in the MCP client." if approved else None)
        try:
            await desk.decide(self._calls.store, request.id, decision, request.user)
        except RunError:
            return False
        return True

    def result_of(self, outcome: Outcome) -> Json:
        if outcome.status == "pending":
            outcome = self._told_to_wait(outcome)
        return result_of(outcome, self._calls.limits, is_framed=self._calls.frames)

    def _told_to_wait(self, outcome: Outcome) -> Outcome:
        requests, command = outcome.requests, self._command_line
        commands = " and ".join(f"`{command('approvals', 'approve', each.id)}`" for each in requests)
        logger.info("%s is waiting for approval: %s", outcome.tool, commands)
        who = "someone other than the user" if any(each.out_of_band for each in requests) else "a person"
        report = ToolError(
            f"Not run yet: {who} has to approve it. {' '.join(each.reason for each in requests)}",
            "approval_pending",
            f"Tell the user that it can be approved in `{command('console')}`, or with {commands}. Do not do that "
            "yourself. Afterwards, make the very same call again, and it runs once.",
        )
        return Outcome.failure(report, requests=[each.id for each in requests])

    async def _finish_records(self) -> None:
        await asyncio.gather(*(visitor.stretches.close() for visitor in self._visitors.values()))

    def _visitor(self, user: str) -> Visitor:
        if (visitor := self._visitors.get(user)) is None:
            visitor = self._visitors[user] = Visitor(user, self._calls.store)
        return visitor

    def _take_tools(self) -> None:
        self._menu = Menu(self._shelf.catalog, self.config.search, self._selector)
        self._mirrors.clear()
        for hindrance in hindrances(self.config.allow, self.tools):
            if hindrance not in self._said:
                self._said.add(hindrance)
                logger.warning("%s", hindrance)
        self._announce(None)

    def _announce(self, only_to: str | None) -> None:
        for user, on_change in list(self._watchers.values()):
            if only_to in (None, user):
                on_change()
