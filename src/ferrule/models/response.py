"""One HTTP response, read in the socket's own callback: waking a task for each packet costs more than reading it."""

from __future__ import annotations

import abc
import asyncio
import contextvars
import zlib
from collections.abc import Iterator

import httptools

from ferrule.errors import ModelError
from ferrule.models.messages import Reply

_MOST_BYTES_BESIDE_BODY = 2**20
_INFLATED_AT_ONCE = 2**18
_GZIP = 16 + zlib.MAX_WBITS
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
        self.reason = bytearray()
        self._pieces: list[bytes] = []
        self.on_status, self.on_header, self.on_body = self.reason.extend, self.headers.setdefault, self._pieces.append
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
            elif not self.status or b"content-length" in self.headers or self._is_chunked:
                raise connection_lost("it closed before the response ended")
            if self._is_whole or not packet:
                self.result.set_result(self.end())
        except BaseException as error:  # It belongs to the task that waits.
            self.is_reusable = False
            self.result.set_exception(_explained(error))

    def close(self) -> None:
        del self._parser  # It refers back to this, which would leave the reply to the garbage collector.

    def on_headers_complete(self) -> None:
        if self.status:
            raise connection_lost("a second response followed")
        if (status := self._parser.get_status_code()) < 200:
            self.headers.clear()
            self.reason.clear()
            return
        self.status = status
        self.headers = {name.strip().lower(): value.strip() for name, value in reversed(self.headers.items())}
        if self.headers.get(b"content-encoding", b"").lower() == b"gzip":
            self._inflater = zlib.decompressobj(_GZIP)

    def on_message_complete(self) -> None:
        if self.status:
            self._is_whole, self.is_reusable = True, self._parser.should_keep_alive()

    @property
    def _is_chunked(self) -> bool:
        return self.headers.get(b"transfer-encoding", b"").lower().endswith(b"chunked")

    def _parse(self, packet: bytes) -> None:
        try:
            self._parser.feed_data(packet)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self._is_whole:
                raise connection_lost(f"the response is not HTTP: {error}") from error
            self.is_reusable = False
        self._bytes_beside_body += len(packet)
        body = b"".join(self._pieces)
        self._pieces.clear()
        for chunk in self._inflated(body, self._inflater) if self._inflater else (body,):
            if chunk:
                self._bytes_beside_body = 0
                self.take(chunk)
        if self._bytes_beside_body > _MOST_BYTES_BESIDE_BODY:
            raise connection_lost(f"{_MOST_BYTES_BESIDE_BODY:,} bytes came with no content")

    def _inflated(self, body: bytes, inflater: zlib._Decompress) -> Iterator[bytes]:
        chunk = b""
        while body or chunk:
            if inflater.eof:  # Each flush may have begun a new member.
                self._inflater = inflater = zlib.decompressobj(_GZIP)
            yield (chunk := inflater.decompress(body, _INFLATED_AT_ONCE))
            body = inflater.unused_data or inflater.unconsumed_tail


def connection_lost(why: str) -> ModelError:
    return ModelError(f"the connection was lost ({why})", transient=True)


def _explained(error: BaseException) -> BaseException:
    if not isinstance(error, _MALFORMED):
        return error
    return ModelError(f"the reply is malformed ({type(error).__name__}: {error})", transient=True)
