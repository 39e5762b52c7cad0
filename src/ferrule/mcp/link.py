"""A server through all its connections: started when first needed, listed when due, and reconnected.

All of this runs on the bridge's resident loop, so a server belongs to none of the loops that use it.
"""

from __future__ import annotations

import asyncio
import contextvars
import logging
import os
import time
import weakref
from collections.abc import Callable
from typing import Any

from ferrule.backoff import backoff
from ferrule.bridge import resident
from ferrule.errors import FerruleError, ServerError, ToolError, UsageError
from ferrule.mcp.adapting import Adapter
from ferrule.mcp.connection import Connection
from ferrule.mcp.faults import ConnectionLost, NotDelivered, ServerFault, SessionOver
from ferrule.mcp.options import ServerOptions
from ferrule.runtime.faults import InDoubt
from ferrule.text import Json
from ferrule.tools import Tool
from ferrule.tools.toolset import changed

logger = logging.getLogger("ferrule")

_STARTUP_SECONDS = 30
_SLOWEST_START = 120
"""An optional server may go on starting after the wait for it has ended: it may be downloading itself."""
_PATIENCE_SECONDS, _GLANCE_SECONDS = 5, 0.05
"""How long a run waits for a new list, when it has an old one to go on with."""

Listing = tuple[Tool[..., Any], ...]


class Link:
    listing: Listing | None = None
    definitions: list[Any]
    problem: FerruleError | None = None
    """Why the last attempt to list it failed."""
    is_closed = False
    _connection: Connection | None = None
    _update: asyncio.Task[None] | None = None
    _due = _waits_until = 0.0
    _failures = 0
    _handshake_only = False

    def __init__(self, name: str, options: ServerOptions) -> None:
        self._name, self._options = name, options
        self.adapter = Adapter(name, options, self.call, self.latest)
        self._is_optional = options.get("optional", False)
        self._startup_seconds = options.get("startup_timeout", _STARTUP_SECONDS)
        self._tools: dict[str, Tool[..., Any]] = {}
        self._holders: set[asyncio.Task[None]] = set()
        _links.add(self)

    def forget_connection(self) -> None:
        """In a forked process, which would otherwise take its parent's answers and send it others."""
        self._connection, self._update, self._holders, self._due = None, None, set(), 0

    @property
    def is_current(self) -> bool:
        """Whether asking again would give `listing` again. Any thread may look."""
        connection = self._connection
        return time.monotonic() < self._due and bool(self.problem or (connection and not connection.has_changed))

    @resident
    async def list_tools(self) -> Listing:
        if self.is_closed:
            if self.listing is None and not self._is_optional:
                raise UsageError(f"The MCP server {self._name!r} has been closed.")
        elif self.listing is None and not self._is_optional:
            await asyncio.wait([self._updating()])
            if self.listing is None:
                raise self.problem or self._error("it was closed")
        elif not self.is_current:
            update = self._updating()
            await asyncio.wait([update], timeout=max(0, self._waits_until - time.monotonic()))
            if self.listing is None and self.problem is None:
                self._fail(self._error(f"it has not listed its tools in {self._startup_seconds:g} s"))
        return self.listing or ()

    @resident
    async def latest(self, name: str) -> Tool[..., Any] | None:
        """The tool as the server defines it at this moment."""
        if self._update and not self._update.done():  # It may have been answered before the change.
            await asyncio.wait([self._update])
            if self.problem:
                raise self._unavailable()
        await self._reach()
        return self._tools.get(name)

    @resident
    async def call(self, name: str, tool: Tool[..., Any], arguments: Json, progress: Callable[[str], None]) -> Json:
        expected = self._tools.get(name)
        for may_reconnect in (True, False):
            if (connection := self._connection) is None or connection.is_over:
                connection, may_reconnect = await self._reach(), False
            now = self._tools.get(name)
            if now is None or now is not expected or now.effect != tool.effect:
                raise changed(tool.name)
            try:
                return await connection.call(name, arguments, progress)
            except NotDelivered as error:
                if not (may_reconnect and isinstance(error, SessionOver)):
                    self._fail(self._error(connection.explained(error)))
                    break
            except ConnectionLost as error:
                if not self.is_closed:
                    logger.warning("The MCP server %r dropped a call: %s", self._name, connection.explained(error))
                raise InDoubt(f"The server did not answer: {error}.", "tool_failed", retryable=True) from None
            except ServerFault as error:
                raise InDoubt(f"The server failed: {error}.", "tool_failed") from None
        raise self._unavailable()

    @resident
    async def close(self) -> None:
        self.is_closed, self._due = True, 0
        if self._update:
            self._update.cancel()
        if self._connection:
            self._connection.close_soon()
        if tasks := [*self._holders, *filter(None, [self._update])]:
            await asyncio.wait(tasks)

    async def _reach(self) -> Connection:
        if not self.is_closed:
            await asyncio.wait([self._updating()])
        if self.is_closed or self.problem or self._connection is None:
            raise self._unavailable()
        return self._connection

    def _unavailable(self) -> ToolError:
        """The cause is in the log. It may hold the server's own output, which is not for the model."""
        state = "has been closed" if self.is_closed else "cannot be reached, or turned the request away"
        advice = "Try another way, or tell the user."
        return ToolError(f"The server {self._name} {state}, so nothing ran.", "server_unavailable", advice)

    def _updating(self) -> asyncio.Task[None]:
        """Those who ask at the same time share one connection and one list."""
        if self._update is None or self._update.done():
            self._waits_until = time.monotonic() + self._patience()
            self._update = asyncio.create_task(self._try_to_update(), context=contextvars.Context())
        return self._update

    def _patience(self) -> float:
        if self.problem:
            return _GLANCE_SECONDS
        if self.listing is None:
            return self._startup_seconds
        is_routine = self._connection and not self._connection.has_changed and "refresh" not in self._options
        return _GLANCE_SECONDS if self._is_optional and is_routine else min(_PATIENCE_SECONDS, self._startup_seconds)

    async def _try_to_update(self) -> None:
        self._due = 0
        seconds = max(self._startup_seconds, _SLOWEST_START if self._is_optional and self.listing is None else 0)
        try:
            async with asyncio.timeout(seconds):
                definitions, kept_seconds = await self._list()
            self._adopt(definitions)
        except UsageError as error:
            self._give_up(error)
        except (TimeoutError, NotDelivered, ConnectionLost, ServerFault) as error:
            assert self._connection
            if isinstance(error, TimeoutError):
                error = NotDelivered(
                    f"it has not listed its tools in {seconds:g} s. Raise startup_timeout if it is slow"
                )
            self._give_up(self._error(self._connection.explained(error)))
        else:
            self.problem, self._failures = None, 0
            self._due = time.monotonic() + self._options.get("refresh", kept_seconds)

    async def _list(self) -> tuple[list[Any], float]:
        if (connection := self._connection) and not connection.is_over:
            try:
                return await connection.list_tools()
            except (SessionOver, ConnectionLost):
                if not connection.is_over:
                    raise
        return await (await self._connect()).list_tools()

    async def _connect(self) -> Connection:
        try:
            return await self._open(handshake_only=self._handshake_only)
        except SessionOver:
            if "command" not in self._options:
                raise
        # Some older servers exit when the first request is not the handshake.
        connection = await self._open(handshake_only=not self._handshake_only)
        self._handshake_only = not self._handshake_only
        return connection

    async def _open(self, *, handshake_only: bool) -> Connection:
        if self._holders:  # The old process may hold a lock or a port.
            await asyncio.wait(self._holders)
        self._connection = connection = Connection(self._options, self.adapter.scrubber, handshake_only=handshake_only)
        dropped = weakref.finalize(self, asyncio.get_running_loop().call_soon_threadsafe, connection.close_soon)
        dropped.atexit = False
        self._holders.add(connection.task)
        connection.task.add_done_callback(self._holders.discard)
        connection.task.add_done_callback(lambda _: dropped.detach())
        await connection.opened()
        return connection

    def _adopt(self, definitions: list[Any]) -> None:
        self._tools, self.definitions = self.adapter.tools(definitions), definitions
        if (listing := tuple(self._tools[name] for name in sorted(self._tools))) != self.listing:
            self.listing = listing

    def _give_up(self, problem: FerruleError) -> None:
        if self._connection and not self._connection.requests:  # Otherwise it may only be busy with a long call.
            self._connection.close_soon()
        self._fail(problem)

    def _fail(self, problem: FerruleError) -> None:
        is_raised = self.listing is None and not self._is_optional
        if not is_raised and str(problem) != str(self.problem):
            logger.warning("%s %s", problem, "Going on without its tools." if self.listing is None else "")
        self.problem, self._failures = problem, self._failures + 1
        self._due = 0 if is_raised else time.monotonic() + backoff(min(self._failures, 8), first=0.5, longest=60)

    def _error(self, reason: str) -> ServerError:
        return ServerError(f"The MCP server {self._name!r} is not available: {reason.rstrip('.')}.")


def _after_fork() -> None:
    for link in _links:
        link.forget_connection()


_links: weakref.WeakSet[Link] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
