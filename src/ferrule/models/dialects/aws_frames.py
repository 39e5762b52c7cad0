"""The binary framing of AWS event streams."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterator
from typing import Any
from zlib import crc32

_PRELUDE = struct.Struct("!III")
_CHECKSUM_BYTES = 4


class Frames:
    """Finds whole frames. botocore's own buffer copies all that is waiting for each chunk and each frame."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []
        self._missing = 0

    def split(self, chunk: bytes) -> Iterator[tuple[dict[str, Any], bytes]]:
        """The headers and payload of each frame that this chunk completes."""
        self._waiting.append(chunk)
        self._missing -= len(chunk)
        if self._missing > 0:
            return
        data, start = b"".join(self._waiting), 0
        while (left := len(data) - start) >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(data, start)
            if checksum != crc32(data[start : start + 8]) or size < _PRELUDE.size + headers_size + _CHECKSUM_BYTES:
                raise ValueError("it is not an AWS event stream")
            if size > left:
                self._missing = size - left
                break
            headers, end = start + _PRELUDE.size, start + size - _CHECKSUM_BYTES
            if crc32(data[start:end]) != int.from_bytes(data[end : end + _CHECKSUM_BYTES]):
                raise ValueError("a frame fails its checksum")
            yield _headers(data[headers : headers + headers_size]), data[headers + headers_size : end]
            start += size
        self._waiting = [data[start:]]


@functools.lru_cache(64)  # A stream has only a few different sets of headers.
def _headers(encoded: bytes) -> dict[str, Any]:
    from botocore.eventstream import EventStreamHeaderParser

    try:
        return dict(EventStreamHeaderParser().parse(encoded))
    except Exception as error:
        raise ValueError("a frame's headers cannot be read") from error
