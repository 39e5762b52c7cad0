"""A server at an address: the SDK's transports, with a bound on replies and a meaning for each refusal."""

from __future__ import annotations

import contextlib
import re
import urllib.parse
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ferrule.mcp.faults import ConnectionLost, NotDelivered, ServerFault, SessionOver
from ferrule.mcp.options import ServerOptions
from ferrule.mcp.sizes import Meter

_TIMEOUT = httpx2.Timeout(None, connect=10)
"""Each request has a limit of its own, and a stream of notifications may be silent for days."""
_REFUSALS = {
    401: "it wants credentials, or others than it was given. Check its headers",
    403: "it refuses these credentials or this client. Check its headers",
    413: "the request is too large for it",
    429: "it takes no more requests for now",
}
_GATEWAY_FAULTS = (502, 503, 504)
_END_OF_EVENT = re.compile(rb"\n\r?\n|\r\r")


class _Failed(httpx2.TransportError):
    """The SDK hands this kind to the request that met it, and keeps the connection for the others."""

    def __init__(self, meaning: Exception) -> None:
        super().__init__(str(meaning))
        self.meaning = meaning


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, max_bytes: int, on_end: Callable[[], None] | None, *, is_events: bool) -> None:
        self._stream, self._max_bytes, self._on_end, self._is_events = stream, max_bytes, on_end, is_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        meter = Meter(self._max_bytes)
        async for chunk in self._stream:
            parts = _END_OF_EVENT.split(chunk) if self._is_events else [chunk]
            if excess := meter.excess(parts[0]):  # Asking again would only bring it again.
                raise _Failed(ServerFault(f"it sent a message of {excess}"))
            if len(parts) > 1:
                (meter := Meter(self._max_bytes)).excess(parts[-1])
            yield chunk

    async def aclose(self) -> None:
        if self._on_end:
            self._on_end()
        await self._stream.aclose()


class Remote:
    def __init__(self, options: ServerOptions, max_bytes: int, on_end: Callable[[], None]) -> None:
        self._url, self._max_bytes, self._on_end = options["url"], max_bytes, on_end
        self._headers = {name: value.strip() for name, value in options.get("headers", {}).items()}
        ends_in_sse = urllib.parse.urlsplit(self._url).path.rstrip("/").endswith("/sse")
        self._is_sse = options.get("transport", "sse" if ends_in_sse else "http") == "sse"
        self._status = 200

    def last_words(self) -> tuple[str, str]:
        return f"it answered HTTP {self._status}. Check its url" if self._status >= 300 else "", ""

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        async with contextlib.AsyncExitStack() as stack:
            if self._is_sse:
                transport = sse_client(self._url, httpx_client_factory=self._client, max_sse_event_size=self._max_bytes)
            else:
                transport = streamable_http_client(
                    self._url,
                    http_client=await stack.enter_async_context(self._client()),
                    max_sse_event_size=self._max_bytes,
                    keep_open_on_network_error=True,
                )
            yield await stack.enter_async_context(transport)

    def _client(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **self._headers},  # So that the bound is one on memory.
            timeout=_TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            event_hooks={"response": [self._inspect]},
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        if request.method == ("GET" if self._is_sse else "POST"):
            self._status = status
            if meaning := _meaning_of(status, in_session="mcp-session-id" in request.headers):
                raise _Failed(meaning)
        if re.search("gzip|deflate|br|zstd", response.headers.get("content-encoding", "").lower()):
            raise _Failed(ServerFault("it sent a message that is compressed, though it was asked not to"))
        is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        on_end = self._on_end if self._is_sse and is_events else None
        response.stream = _Bounded(response.stream, self._max_bytes, on_end, is_events=is_events)


def _meaning_of(status: int, *, in_session: bool) -> Exception | None:
    if in_session and status in (400, 404):  # The specification says 404, and many servers say 400.
        return SessionOver(f"it no longer knows the session (HTTP {status})")
    if status in _REFUSALS:
        return NotDelivered(f"it answered HTTP {status}: {_REFUSALS[status]}")
    return ConnectionLost(f"it answered HTTP {status}") if status in _GATEWAY_FAULTS else None


def meaning_of_error(error: BaseException | None) -> Exception | None:
    """An HTTP client's own text is left out, since it may quote a header."""
    if isinstance(error, _Failed):
        return error.meaning
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        is_tls = "SSL" in str(error)
        return NotDelivered(
            "TLS failed. Check its url, or set SSL_CERT_FILE"
            if is_tls
            else "nothing answers at its address. Check its url, and that it is running"
        )
    if isinstance(error, httpx2.RequestError):
        return ConnectionLost(f"the connection was lost ({type(error).__name__})")
    return None
