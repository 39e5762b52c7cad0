"""The HTTP transport that all providers share: a body goes out, and a reader gets the response within bounds."""

from __future__ import annotations

import asyncio
import contextlib
import http.client
import zlib
from collections.abc import Mapping

import aiohttp
import jiter
from yarl import URL

from ferrule.backoff import retry_after
from ferrule.errors import ModelError
from ferrule.models.connection import Route
from ferrule.models.faults import provider_error
from ferrule.models.messages import Reply
from ferrule.models.response import BrokenResponse, Response
from ferrule.models.stream import Reader

_ERROR_BYTES = 65_536
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, zlib.error)


class Endpoint:
    """An address to post requests to, with the bounds on its replies."""

    def __init__(self, url: URL, *, timeout: float, max_bytes: int) -> None:
        self.url, self._route = url, Route(url)
        self._timeout, self._max_bytes = timeout, max_bytes

    async def post(self, body: bytes, headers: Mapping[str, str], reader: Reader) -> Reply:
        answer, deadline = _Answer(reader, self._max_bytes), asyncio.timeout(self._timeout)
        try:
            async with deadline:
                return await self._route.post(body, headers, answer)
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
            problem = (
                f"the connection was lost ({error if isinstance(error, BrokenResponse) else type(error).__name__})"
            )
            if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
                problem = "cannot connect. Check the address, and that the server is running"
            raise ModelError(problem, transient=True) from error
        except _MALFORMED as error:
            if not answer.status:
                raise
            raise ModelError(f"the reply is malformed ({type(error).__name__}: {error})", transient=True) from error


class _Answer(Response[Reply]):
    _size = 0
    _has_begun = _is_stream = False

    def __init__(self, reader: Reader, max_bytes: int) -> None:
        super().__init__()
        self._reader, self._max_bytes = reader, max_bytes
        self._kept: list[bytes] = []

    def take(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.status >= 300:
            self._kept.append(chunk)
            if self._size >= _ERROR_BYTES:
                raise self._refusal()
            return
        if self._size > self._max_bytes:
            raise ModelError(
                f"the reply passed {self._max_bytes:,} bytes without ending. "
                "Raise the model's max_reply_bytes= if that is expected"
            )
        if not self._has_begun:
            # Some servers keep a whole response alive with leading spaces, and many mislabel what they send.
            if not (first := (chunk := chunk.lstrip())[:1]):
                return
            if first == b"<" and b"html" in self.headers.get(b"content-type", b""):
                raise ModelError("the server sent a web page. Check that the address is that of the API")
            self._has_begun, self._is_stream = True, first != b"{"
        if self._is_stream:
            self._reader.feed(chunk)
        else:
            self._kept.append(chunk)

    def end(self) -> Reply:
        if self.status >= 300:
            raise self._refusal()
        if self._kept:
            self._reader.feed_whole(jiter.from_json(b"".join(self._kept)))
        return self._reader.close()

    def _refusal(self) -> ModelError:
        raw = b"".join(self._kept)
        body = raw.decode(errors="replace") or http.client.responses.get(self.status, "")
        with contextlib.suppress(ValueError):
            body = jiter.from_json(raw)
        error = provider_error(body, self.status)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.headers.items()}
        if (wait := retry_after(headers)) is not None:
            error.retry_after = wait
        if verdict := headers.get("x-should-retry"):
            error.transient = verdict == "true"
        return error
