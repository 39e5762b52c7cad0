"""The HTTP transport that all providers share: one POST on a pooled connection.

aiohttp does the pooling, DNS, TLS and proxies. Its `ClientSession` is left out: redirects, cookies and rebuilding the
same request each time took a quarter of a turn.
"""

from __future__ import annotations

import asyncio
import functools
import urllib.request
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from ferrule.errors import ModelError, UsageError
from ferrule.models.answer import Answer
from ferrule.models.messages import Reply
from ferrule.models.response import connection_lost
from ferrule.models.stream import Reader

_CONNECTING = aiohttp.ClientTimeout(connect=20, sock_connect=10)

_pools: dict[asyncio.AbstractEventLoop, tuple[aiohttp.BaseConnector, object]] = {}


class _Protocol(ResponseHandler):
    response: Answer | None = None
    has_served = False

    def data_received(self, data: bytes) -> None:
        if self.response:
            self.response.context.run(self.response.receive, data)
        elif self.has_served:
            self.close()  # A server that speaks unasked is out of step, or about to hang up.
        else:
            super().data_received(data)  # Such as a proxy's answer to CONNECT.

    def connection_lost(self, exc: BaseException | None) -> None:
        if self.response:
            self.response.context.run(self.response.receive, b"")
        super().connection_lost(exc)


async def _hold_pool(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[aiohttp.BaseConnector, None]:
    # A loop closes its unfinished async generators as it shuts down, so users have nothing to close.
    try:
        async with aiohttp.TCPConnector(limit=0) as pool:
            pool._factory = functools.partial(_Protocol, loop=loop)  # type: ignore[assignment]
            yield pool
    finally:
        _pools.pop(loop, None)


class Endpoint:
    """An address to post requests to, with the bounds on its replies."""

    def __init__(self, url: URL, *, timeout: float, max_bytes: int) -> None:
        self.url, self._timeout, self._max_bytes = url, timeout, max_bytes
        self._request: aiohttp.ClientRequest | None = None
        self._head: tuple[Mapping[str, str] | None, bytes] = (None, b"")

    async def post(self, body: bytes, headers: Mapping[str, str], reader: Reader) -> Reply:
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                return await self._send(body, headers, reader)
        except aiohttp.ClientSSLError as error:
            raise ModelError(f"TLS failed ({error.os_error}). Check the address, or set SSL_CERT_FILE") from error
        except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError):
            # Its own text is left out, since it may hold the proxy's password.
            raise ModelError(
                "the proxy did not let it through. Check HTTPS_PROXY and NO_PROXY", transient=True
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            if deadline.expired():
                problem = f"the reply took over {self._timeout:g} s. Raise the model's timeout= if that is expected"
                raise ModelError(problem) from None
            if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
                problem = "cannot connect. Check the address, and that the server is running"
                raise ModelError(problem, transient=True) from error
            raise connection_lost(type(error).__name__) from error

    async def _send(self, body: bytes, headers: Mapping[str, str], reader: Reader) -> Reply:
        loop = asyncio.get_running_loop()
        if loop not in _pools:
            holder = _hold_pool(loop)
            _pools[loop] = (await anext(holder), holder)
        request = self._request = self._request or self._template(loop)
        connection = await _pools[loop][0].connect(request, [], _CONNECTING)
        protocol: Any = connection.protocol
        response = Answer(reader, self._max_bytes, loop.create_future())
        try:
            if protocol.transport is None:
                raise aiohttp.ServerDisconnectedError
            known, head = self._head
            if headers is not known:
                self._head = (headers, head := _head(request, headers))
            protocol.response, protocol.has_served = response, True
            protocol.transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
            return await response.result
        finally:
            protocol.response = None
            response.close()
            if response.is_reusable:
                connection.release()
            else:
                connection.close()

    def _template(self, loop: asyncio.AbstractEventLoop) -> aiohttp.ClientRequest:
        """Never sent. It tells the pool where to connect, and supplies the standard headers."""
        proxy = urllib.request.getproxies().get(self.url.scheme)
        if not proxy or urllib.request.proxy_bypass(self.url.host or ""):
            return aiohttp.ClientRequest("POST", self.url, loop=loop)
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        return aiohttp.ClientRequest("POST", self.url, loop=loop, proxy=URL(proxy))


def _head(request: aiohttp.ClientRequest, headers: Mapping[str, str]) -> bytes:
    merged = request.headers.copy()
    merged["Accept-Encoding"] = "gzip"
    merged.update(headers)
    merged.popall("Content-Length", None)
    target = request.url if request.proxy and not request.is_ssl() else request.url.raw_path_qs
    lines = [f"POST {target} HTTP/1.1", *(f"{name}: {value}" for name, value in merged.items())]
    if not "".join(lines).isprintable():
        raise UsageError("A header, or the model's address, holds a line break or another control character.")
    return "\r\n".join([*lines, ""]).encode()
