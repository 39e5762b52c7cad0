"""One POST on a pooled connection.

aiohttp does the pooling, DNS, TLS, proxies, parsing and decompression. Its `ClientSession` is left out: redirects,
cookies and rebuilding the same request each time took a quarter of a turn.
"""

from __future__ import annotations

import asyncio
import functools
import urllib.request
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, TypeVar

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

from ferrule.errors import UsageError

T = TypeVar("T")

_CONNECTING = aiohttp.ClientTimeout(connect=20, sock_connect=10)

_pools: dict[asyncio.AbstractEventLoop, tuple[aiohttp.BaseConnector, object]] = {}


class _Protocol(ResponseHandler):
    def set_exception(self, exc: Any, *cause: Any) -> None:
        """aiohttp's parser tells the body nothing of a broken chunk, so its reader would wait until the timeout."""
        super().set_exception(exc, *cause)
        if isinstance(exc, HttpProcessingError) and (body := self._payload) and not body.is_eof():
            self._loop.call_soon(body.set_exception, exc)  # By then, a reader that a chunk's end woke waits again.

    def resume_reading(self, resume_parser: bool = True) -> None:
        """aiohttp calls this, and so its parser, for each chunk that is read. With no pause there is nothing to do."""
        if getattr(self, "_reading_paused", True):
            super().resume_reading(resume_parser)


async def _hold_pool(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[aiohttp.BaseConnector, None]:
    # A loop closes its unfinished async generators as it shuts down, so users have nothing to close.
    try:
        async with aiohttp.TCPConnector(limit=0) as pool:
            pool._factory = functools.partial(_Protocol, loop=loop)  # type: ignore[assignment]
            yield pool
    finally:
        _pools.pop(loop, None)


class Route:
    """The way to one address."""

    def __init__(self, url: URL) -> None:
        self._url = url
        self._request: aiohttp.ClientRequest | None = None
        self._head: tuple[Mapping[str, str] | None, bytes] = (None, b"")

    async def post(
        self,
        body: bytes,
        headers: Mapping[str, str],
        read: Callable[[RawResponseMessage, aiohttp.StreamReader], Awaitable[T]],
    ) -> T:
        loop = asyncio.get_running_loop()
        if loop not in _pools:
            holder = _hold_pool(loop)
            _pools[loop] = (await anext(holder), holder)
        request = self._request = self._request or self._template(loop)
        connection = await _pools[loop][0].connect(request, [], _CONNECTING)
        try:
            if (protocol := connection.protocol) is None or protocol.transport is None:
                raise aiohttp.ServerDisconnectedError
            known, head = self._head
            if headers is not known:
                self._head = (headers, head := _head(request, headers))
            protocol.set_response_params(read_until_eof=True)
            protocol.transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
            response, content = await protocol.read()
            while response.code < 200:
                response, content = await protocol.read()
            result = await read(response, content)
        except BaseException:
            connection.close()
            raise
        connection.release()
        return result

    def _template(self, loop: asyncio.AbstractEventLoop) -> aiohttp.ClientRequest:
        """Never sent. It tells the pool where to connect, and supplies the standard headers."""
        proxy = urllib.request.getproxies().get(self._url.scheme)
        if not proxy or urllib.request.proxy_bypass(self._url.host or ""):
            return aiohttp.ClientRequest("POST", self._url, loop=loop)
        return aiohttp.ClientRequest(
            "POST", self._url, loop=loop, proxy=URL(proxy if "://" in proxy else f"http://{proxy}")
        )


def _head(request: aiohttp.ClientRequest, headers: Mapping[str, str]) -> bytes:
    merged = request.headers.copy()
    merged.update(headers)
    merged.popall("Content-Length", None)
    target = request.url if request.proxy and not request.is_ssl() else request.url.raw_path_qs
    lines = [f"POST {target} HTTP/1.1", *(f"{name}: {value}" for name, value in merged.items())]
    if not "".join(lines).isprintable():
        raise UsageError("A header, or the model's address, holds a line break or another control character.")
    return "\r\n".join([*lines, ""]).encode()
