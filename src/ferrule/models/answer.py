"""From a response's body, within bounds, to a reply or the provider's error."""

from __future__ import annotations

import asyncio
import contextlib

import jiter

from ferrule.backoff import retry_after
from ferrule.errors import ModelError
from ferrule.models.faults import provider_error
from ferrule.models.messages import Reply
from ferrule.models.response import Response
from ferrule.models.stream import Reader

_ERROR_BYTES = 65_536
_UNCOUNTED_BYTES = 2**20
_BYTES_FOR_A_VALUE = 16
"""Parsed, JSON of tiny values takes forty times its size, so they are bounded too. Real streams have fewer."""


class Answer(Response):
    _size = _values = 0
    _has_begun = _is_stream = False

    def __init__(self, reader: Reader, max_bytes: int, result: asyncio.Future[Reply]) -> None:
        super().__init__(result)
        self._reader, self._max_bytes = reader, max_bytes
        self._kept: list[bytes] = []

    def take(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.status >= 300:
            self._kept.append(chunk)
            if self._size >= _ERROR_BYTES:
                raise self._refusal()
            return
        if self._size > _UNCOUNTED_BYTES:
            self._values += sum(map(chunk.count, b",[{"))
        if self._size > self._max_bytes or self._values > self._max_bytes // _BYTES_FOR_A_VALUE:
            raise ModelError(
                f"the reply passed {self._max_bytes:,} bytes, or {self._max_bytes // _BYTES_FOR_A_VALUE:,} values. "
                "Raise the model's max_reply_bytes= if that is expected"
            )
        if not self._has_begun:
            # Some servers keep a whole response alive with leading spaces, and many mislabel what they send.
            if not (first := (chunk := chunk.lstrip())[:1]):
                return
            if first == b"<" and b"html" in self.headers.get(b"content-type", b""):
                raise ModelError("the server sent a web page. Check that the address is that of the API")
            if (coding := self.headers.get(b"content-encoding")) in (b"br", b"deflate", b"zstd"):
                raise ModelError(f"the reply is compressed with {coding.decode()}, and only gzip can be read")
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
        body = (raw or self.reason or b"no reason was given").decode(errors="replace")
        with contextlib.suppress(ValueError):
            body = jiter.from_json(raw)
        error = provider_error(body, self.status)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.headers.items()}
        if (wait := retry_after(headers)) is not None:
            error.retry_after = wait
        if verdict := headers.get("x-should-retry"):
            error.transient = verdict == "true"
        return error
