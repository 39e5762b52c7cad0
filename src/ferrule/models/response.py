"""One HTTP response, read in the socket's own callback: waking a task for each packet costs more than reading it."""

from __future__ import annotations

import abc
import asyncio
import contextvars
import zlib

import httptools

from ferrule.errors import ModelError
from ferrule.models.messages import Reply

_MOST_BYTES_BESIDE_BODY = 2**20
_INFLATED_AT_ONCE = 2**18
_FRAMING = (b"content-length", b"transfer-encoding")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, zlib.error)


class Response(abc.ABC):
    """The parser calls whatever is named `on_...`."""

    status = 0
    is_reusable = False
    """Whether its connection can take another request."""
    _is_whole = False
    _inflater: zlib._Decompress | None = None
    _bytes_beside_body = 0

    def __init__(self, result: asyncio.Future[Reply]) -> None:
        self.result, self.context = result, contextvars.copy_context()
        """`receive` runs in this context. The socket's is that of whoever opened it, perhaps for another user."""
        self.headers: dict[bytes, bytes] = {}
        self._pieces: list[bytes] = []
        self.on_header, self.on_body = self.headers.__setitem__, self._pieces.append
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # As in aiohttp's client. The danger is to servers and proxies.
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    @abc.abstractmethod
    def take(self, chunk: bytes) -> None:
        """The next bytes of the body."""

    @abc.abstractmethod
    def end(self) -> Reply: ...

    def receive(self, packet: bytes) -> None:
        """An empty packet says that the connection has closed."""
        if self.result.done():
            self.is_reusable = False
            return
        try:
            if packet:
                self._parse(packet)
            elif not self.status or not self.headers.keys().isdisjoint(_FRAMING):
                raise _lost("it closed before the response ended")
            if self._is_whole or not packet:
                self.result.set_result(self.end())
        except Exception as error:
            self.is_reusable = False
            self.result.set_exception(_explained(error))

    def close(self) -> None:
        del self._parser  # It refers back to this, which would leave the reply to the garbage collector.

    def on_headers_complete(self) -> None:
        if self.status:
            raise _lost("a second response followed")
        if (status := self._parser.get_status_code()) < 200:
            self.headers.clear()
            return
        self.status, self.headers = status, {name.lower(): value.strip() for name, value in self.headers.items()}
        if self.headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # With either's header.

    def on_message_complete(self) -> None:
        if self.status:
            self._is_whole, self.is_reusable = True, self._parser.should_keep_alive()

    def _parse(self, packet: bytes) -> None:
        try:
            self._parser.feed_data(packet)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self._is_whole:
                raise _lost(f"the response is not HTTP: {error}") from error
            self.is_reusable = False
        self._bytes_beside_body += len(packet)
        body, inflater = b"".join(self._pieces), self._inflater
        self._pieces.clear()
        while chunk := inflater.decompress(body, _INFLATED_AT_ONCE) if inflater else body:
            self._bytes_beside_body, body = 0, inflater.unconsumed_tail if inflater else b""
            self.take(chunk)
        if self._bytes_beside_body > _MOST_BYTES_BESIDE_BODY:
            raise _lost(f"{_MOST_BYTES_BESIDE_BODY:,} bytes came with no content")


def _lost(why: str) -> ModelError:
    return ModelError(f"the connection was lost ({why})", transient=True)


def _explained(error: Exception) -> Exception:
    if not isinstance(error, _MALFORMED):
        return error
    return ModelError(f"the reply is malformed ({type(error).__name__}: {error})", transient=True)
