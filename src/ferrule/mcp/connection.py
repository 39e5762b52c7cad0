"""One session with a server, in either era of the protocol.

The SDK's client must be entered and left by one task, so a task of its own holds it, and any other may close it.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import importlib.metadata
import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from mcp import Client, MCPError
from mcp.client import MCPMessage, NotificationFilter, SendNext
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp.types import Implementation

from ferrule.errors import ToolError
from ferrule.invisible import exposed
from ferrule.mcp.child import Child
from ferrule.mcp.faults import ConnectionLost, NotDelivered, ServerFault, SessionOver, has_run
from ferrule.mcp.options import ServerOptions
from ferrule.mcp.remote import Remote, meaning_of_error
from ferrule.mcp.sizes import Meter
from ferrule.policy.secrets import Scrubber
from ferrule.text import Json, encodable, one_line

MESSAGE_BYTES = 64 * 2**20
MOST_TOOLS = 10_000
_MOST_PAGES = 2_000
_CLOSING_SECONDS = 4
_KEPT_SECONDS, _KEPT_IF_TOLD_SECONDS = 5, 60
_NOT_FOUND = -32601
_REJECTIONS = (_NOT_FOUND, -32602, -32020, -32021, -32022, -32042)
"""The codes with which a server turns a call away. After any other, the tool may have run."""
_LOGGERS = ("client", "httpx2", "mcp.client.client", "mcp.client.sse", "mcp.client.streamable_http")
_BLANK_RESULT = {"resultType": "complete", "content": []}
_BLANK_PAGE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

_answer: contextvars.ContextVar[Json] = contextvars.ContextVar("answer")


class Connection:
    is_over = False
    has_changed = False
    """Its tools may not be those that it last listed."""
    tells_of_changes = False
    requests = 0
    """How many are under way."""
    _client: Client | None = None
    _listener: asyncio.Task[None] | None = None

    def __init__(self, options: ServerOptions, scrubber: Scrubber, *, handshake_only: bool) -> None:
        self._transport = (Child if "command" in options else Remote)(options, MESSAGE_BYTES, self._end)
        self._scrubber, self._ending = scrubber, asyncio.Event()
        self._opened = asyncio.Event()
        self._failure: BaseException | None = None
        mode = "legacy" if handshake_only else "auto"
        self.task = asyncio.create_task(self._hold(mode), context=contextvars.Context())

    async def opened(self) -> None:
        await self._opened.wait()
        if self._client is None:
            meaning = self._meaning(self._failure or SessionOver("it was closed"))
            # Whatever happened, no tool was called.
            raise (SessionOver if isinstance(meaning, SessionOver | ConnectionLost) else NotDelivered)(
                self.explained(meaning)
            )

    def explained(self, error: BaseException) -> str:
        """For people. What the server wrote is cut, masked and made harmless to a terminal."""
        cause, said = self._transport.last_words()
        is_own = isinstance(error, NotDelivered) and not isinstance(error, SessionOver)
        reason = str(error) if is_own or not cause else cause
        said = " ".join(self._scrubber(said).split())[-600:]
        return exposed(one_line(self._scrubber(reason), 300) + (f". Its last output: {said}" if said else ""))

    def close_soon(self) -> None:
        if self._client is None and not self.is_over:
            self.task.cancel()
        self._end()

    def _end(self) -> None:
        if not self.is_over:
            self.is_over = self.has_changed = True
            self._ending.set()

    async def _hold(self, mode: str) -> None:
        client = Client(
            self._transport.open(),
            mode=mode,
            client_info=Implementation(name="ferrule", version=importlib.metadata.version("ferrule")),
            middleware=[_keep_answer, NotificationFilter(self._notice)],
            validate_tool_results=False,
            cache=None,
        )
        try:
            with _masked_logs(self._scrubber):
                async with asyncio.timeout(None) as closing, client:
                    self._client = client
                    self._opened.set()
                    try:
                        await self._ending.wait()
                    finally:
                        closing.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)
                        if self._listener:
                            self._listener.cancel()
        except Exception as error:
            self._failure = error
        finally:
            self._end()
            self._opened.set()

    def _notice(self, message: MCPMessage[Any]) -> MCPMessage[Any] | None:
        self.has_changed |= message.method == "notifications/tools/list_changed"
        return message if message.method == "notifications/progress" or "subscriptions/" in message.method else None

    async def list_tools(self) -> tuple[list[Any], float]:
        """Its definitions as it gave them, and for how many seconds they can be kept."""
        assert self._client
        client, tools, cursors, lifetimes, meter = self._client, [], [None], [], Meter(MESSAGE_BYTES)
        await self._listen(client)
        self.has_changed = self.is_over
        while True:
            try:
                page = await self._request(client.list_tools(cursor=cursors[-1]))
            except ToolError as error:
                if error.code == "unknown_tool" and not client.server_capabilities.tools:
                    return [], _KEPT_SECONDS
                raise ServerFault(f"it refused to list its tools ({error.message})") from None
            tools += page["tools"]
            lifetimes.append(page["ttlMs"] if type(page.get("ttlMs")) in (int, float) else 0)
            if len(tools) > MOST_TOOLS or len(cursors) > _MOST_PAGES:
                raise ServerFault(f"it lists over {MOST_TOOLS:,} tools or {_MOST_PAGES:,} pages")
            if not isinstance(cursor := page.get("nextCursor"), str) or not cursor or cursor in cursors:
                usual = _KEPT_IF_TOLD_SECONDS if self.tells_of_changes else _KEPT_SECONDS
                return tools, min(min(lifetimes) / 1000, _KEPT_IF_TOLD_SECONDS) if min(lifetimes) > 0 else usual
            if excess := meter.excess(json.dumps(page).encode()):
                raise ServerFault(f"its list of tools is {excess}")
            cursors.append(cursor)  # type: ignore[arg-type]

    async def _listen(self, client: Client) -> None:
        """Before listing, so that no change falls between the two."""
        if not ((tools := client.server_capabilities.tools) and tools.list_changed):
            return
        if client.session.discover_result is None:
            # Over HTTP, the SDK does not say when the stream of notifications has broken.
            self.tells_of_changes = isinstance(self._transport, Child)
        elif self._listener is None or self._listener.done():
            begun = asyncio.get_running_loop().create_future()
            self._listener = asyncio.create_task(self._subscribe(client, begun), context=contextvars.Context())
            await asyncio.wait([begun, self._listener], timeout=1, return_when=asyncio.FIRST_COMPLETED)

    async def _subscribe(self, client: Client, begun: asyncio.Future[None]) -> None:
        with contextlib.suppress(Exception):  # Then the list is only kept for a short while.
            async with client.listen(tools_list_changed=True) as changes:
                self.tells_of_changes = bool(changes.honored.tools_list_changed)
                begun.set_result(None)
                async for _ in changes:
                    self.has_changed = True
        self.has_changed |= self.tells_of_changes
        self.tells_of_changes = False

    async def call(self, name: str, arguments: Json, tell: Callable[[str], None]) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            tell(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        assert self._client
        return await self._request(self._client.call_tool(name, arguments, progress_callback=report))

    async def _request(self, request: Awaitable[object]) -> Json:
        self.requests += 1
        try:
            await request
            return _answer.get()
        except Exception as error:
            self.has_changed = True
            meaning = self._meaning(error)
            if isinstance(meaning, SessionOver):
                self._end()
            raise meaning from None
        finally:
            self.requests -= 1

    def _meaning(self, error: BaseException) -> Exception:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, NotDelivered | ServerFault):
            return error
        if meaning := meaning_of_error(error) or meaning_of_error(error.__cause__):
            return meaning
        if isinstance(error, ConnectionClosedError):
            cause = self._transport.last_words()[0]
            return ServerFault(cause) if cause.startswith("it sent") else ConnectionLost("the connection was lost")
        if not isinstance(error, MCPError):
            detail = one_line(self._scrubber(str(error)), 100) if type(error) is RuntimeError else type(error).__name__
            return ServerFault(f"its answer does not follow the protocol ({detail})")
        said = encodable(error.message)
        if error.code in _REJECTIONS and not has_run(said):
            return ToolError(said, "unknown_tool" if error.code == _NOT_FOUND else "rejected")
        return ServerFault(f"it answered with error {error.code} ({said})")


async def _keep_answer(message: MCPMessage[Any], send: SendNext) -> Json:
    """The SDK refuses a whole answer for one odd tool or block. So the answer is set aside, and it gets a plain one."""
    answer = await send(message)
    if message.method == "tools/call" and answer.get("resultType") != "input_required":
        _answer.set(answer)
        return _BLANK_RESULT
    if message.method != "tools/list":
        return answer
    if not isinstance(answer.get("tools"), list):
        raise ServerFault("its answer holds no list of tools")
    _answer.set(answer)
    is_modern = message.context.discover_result is not None
    mirrored = [tool for tool in answer["tools"] if is_modern and _mirrors_arguments(tool)]
    return _BLANK_PAGE | {
        "tools": [{"name": tool["name"], "inputSchema": tool["inputSchema"] | {"type": "object"}} for tool in mirrored],
        "nextCursor": "more",  # Or the SDK would forget the tools of the other pages.
    }


def _mirrors_arguments(tool: Any) -> bool:
    """Whether the SDK has to know it, to repeat some of its arguments as HTTP headers."""
    return (
        isinstance(tool, dict)
        and isinstance(tool.get("name"), str)
        and isinstance(schema := tool.get("inputSchema"), dict)
        and "x-mcp-header" in repr(schema)
        and find_invalid_x_mcp_header(schema) is None
    )


@contextlib.contextmanager
def _masked_logs(scrubber: Scrubber) -> Iterator[None]:
    """The SDK and its HTTP client log addresses and messages."""

    def mask(record: logging.LogRecord) -> bool:
        if scrubber.secrets:
            record.msg, record.args, record.exc_info = exposed(scrubber(record.getMessage())), (), None
        return True

    loggers = [logging.getLogger(name) for name in _LOGGERS]
    for logger in loggers:
        logger.addFilter(mask)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(mask)
