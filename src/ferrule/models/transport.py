"""The HTTP transport that all providers share: one pooled session for each event loop."""

from __future__ import annotations

import asyncio
import contextlib
import io
import urllib.request
from collections.abc import AsyncGenerator, Mapping

import aiohttp
import jiter
from yarl import URL

from ferrule.backoff import retry_after
from ferrule.errors import ModelError
from ferrule.models.faults import provider_error
from ferrule.models.messages import Reply
from ferrule.models.stream import Reader

_CONNECT_SECONDS = 10
_ERROR_BYTES = 65_536
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


async def _hold_session(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[aiohttp.ClientSession, None]:
    # A loop closes its unfinished async generators as it shuts down, so users have nothing to close.
    try:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as session:
            yield session
    finally:
        _sessions.pop(loop, None)


async def _open_session(loop: asyncio.AbstractEventLoop) -> tuple[aiohttp.ClientSession, object]:
    holder = _hold_session(loop)
    _sessions[loop] = (await anext(holder), holder)
    return _sessions[loop]


class Endpoint:
    """An address to post requests to, with the bounds on its replies."""

    def __init__(self, url: str | URL, *, timeout: float, max_bytes: int) -> None:
        self.url = URL(url)
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise ValueError("not an http(s) URL")
        self._timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS)
        self._max_bytes = max_bytes
        # aiohttp would look this up for every request, in a thread.
        proxy = urllib.request.getproxies().get(self.url.scheme)
        self._proxy = proxy if proxy and not urllib.request.proxy_bypass(self.url.host) else None

    async def post(self, body: bytes, headers: Mapping[str, str], reader: Reader) -> Reply:
        loop = asyncio.get_running_loop()
        session, _ = _sessions.get(loop) or await _open_session(loop)
        try:
            async with (
                session.post(
                    self.url,
                    data=aiohttp.BytesPayload(body) if len(body) < 2**20 else io.BytesIO(body),
                    headers=headers,
                    proxy=self._proxy,
                    allow_redirects=False,
                    timeout=self._timeout,
                ) as response,
            ):
                if response.status >= 300:
                    raise await _refusal(response)
                return await self._read(response, reader)
        except aiohttp.ClientSSLError as error:
            raise ModelError(f"TLS failed ({error.os_error}). Check the address, or set SSL_CERT_FILE") from error
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise ModelError(
                "cannot connect. Check the address, and that the server is running", transient=True
            ) from error
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, TimeoutError) and error.errno is None:
                raise ModelError(
                    f"the reply took over {self._timeout.total:g} s. Raise the model's timeout= if that is expected"
                ) from None
            raise ModelError(f"the connection was lost ({type(error).__name__})", transient=True) from error

    async def _read(self, response: aiohttp.ClientResponse, reader: Reader) -> Reply:
        content, size = response.content, 0
        whole: list[bytes] | None = None
        try:
            while chunk := await content.readany():
                # Some servers keep a whole response alive with leading spaces, and some mislabel a stream.
                if not size and chunk.lstrip()[:1] in (b"{", b"<", b""):
                    kind = response.headers.get("Content-Type", "")
                    if "html" in kind:
                        raise ModelError("the server sent a web page. Check that the address is that of the API")
                    whole = [] if "json" in kind else None
                size += len(chunk)
                if size > self._max_bytes:
                    raise ModelError(
                        f"the reply passed {self._max_bytes:,} bytes without ending. "
                        "Raise the model's max_reply_bytes= if that is expected"
                    )
                if whole is None:
                    reader.feed(chunk)
                else:
                    whole.append(chunk)
            if whole is not None:
                reader.feed_whole(jiter.from_json(b"".join(whole)))
            return reader.close()
        except _MALFORMED as error:
            raise ModelError(f"the reply is malformed ({type(error).__name__}: {error})", transient=True) from error


async def _refusal(response: aiohttp.ClientResponse) -> ModelError:
    raw = b""
    while len(raw) < _ERROR_BYTES and (chunk := await response.content.read(_ERROR_BYTES)):
        raw += chunk
    body = raw.decode(errors="replace") or response.reason
    with contextlib.suppress(ValueError):
        body = jiter.from_json(raw)
    error = provider_error(body, response.status)
    if (wait := retry_after(response.headers)) is not None:
        error.retry_after = wait
    if verdict := response.headers.get("x-should-retry"):
        error.transient = verdict == "true"
    return error
