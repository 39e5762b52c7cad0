"""The HTTP transport that all providers share: a body goes out, and a reader gets the response within bounds."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Mapping

import aiohttp
import jiter
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

from ferrule.backoff import retry_after
from ferrule.errors import ModelError
from ferrule.models.connection import Route
from ferrule.models.faults import provider_error
from ferrule.models.messages import Reply
from ferrule.models.stream import Reader

_ERROR_BYTES = 65_536
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Endpoint:
    """An address to post requests to, with the bounds on its replies."""

    def __init__(self, url: URL, *, timeout: float, max_bytes: int) -> None:
        self.url, self._route = url, Route(url)
        self._timeout, self._max_bytes = timeout, max_bytes

    async def post(self, body: bytes, headers: Mapping[str, str], reader: Reader) -> Reply:
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                return await self._route.post(body, headers, functools.partial(self._read, reader))
        except aiohttp.ClientSSLError as error:
            raise ModelError(f"TLS failed ({error.os_error}). Check the address, or set SSL_CERT_FILE") from error
        except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError):
            # Its own text is left out, since it may hold the proxy's password.
            raise ModelError(
                "the proxy did not let it through. Check HTTPS_PROXY and NO_PROXY", transient=True
            ) from None
        except (aiohttp.ClientError, HttpProcessingError, aiohttp.EofStream, OSError) as error:
            if deadline.expired():
                problem = f"the reply took over {self._timeout:g} s. Raise the model's timeout= if that is expected"
                raise ModelError(problem) from None
            problem = f"the connection was lost ({type(error).__name__})"
            if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
                problem = "cannot connect. Check the address, and that the server is running"
            raise ModelError(problem, transient=True) from error

    async def _read(self, reader: Reader, response: RawResponseMessage, content: aiohttp.StreamReader) -> Reply:
        if response.code >= 300:
            raise await _refusal(response, content)
        size, has_begun = 0, False
        whole: list[bytes] | None = None
        try:
            while chunk := await content.readany():
                size += len(chunk)
                if size > self._max_bytes:
                    raise ModelError(
                        f"the reply passed {self._max_bytes:,} bytes without ending. "
                        "Raise the model's max_reply_bytes= if that is expected"
                    )
                if not has_begun:
                    # Some servers keep a whole response alive with leading spaces, and many mislabel what they send.
                    if not (first := (chunk := chunk.lstrip())[:1]):
                        continue
                    if first == b"<" and "html" in response.headers.get("Content-Type", ""):
                        raise ModelError("the server sent a web page. Check that the address is that of the API")
                    has_begun, whole = True, [] if first == b"{" else None
                if whole is None:
                    reader.feed(chunk)
                else:
                    whole.append(chunk)
            if whole is not None:
                reader.feed_whole(jiter.from_json(b"".join(whole)))
            return reader.close()
        except _MALFORMED as error:
            raise ModelError(f"the reply is malformed ({type(error).__name__}: {error})", transient=True) from error


async def _refusal(response: RawResponseMessage, content: aiohttp.StreamReader) -> ModelError:
    raw = b""
    while len(raw) < _ERROR_BYTES and (chunk := await content.read(_ERROR_BYTES)):
        raw += chunk
    body = raw.decode(errors="replace") or response.reason
    with contextlib.suppress(ValueError):
        body = jiter.from_json(raw)
    error = provider_error(body, response.code)
    if (wait := retry_after(response.headers)) is not None:
        error.retry_after = wait
    if verdict := response.headers.get("x-should-retry"):
        error.transient = verdict == "true"
    return error
