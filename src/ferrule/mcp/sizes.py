"""The size of JSON before it is parsed. Its values count too, since a tiny one takes twenty times its bytes."""

from __future__ import annotations

MOST_VALUES = 2_000_000
_PIECE_BYTES = 2**16


class Meter:
    """Measures one text, or several together, in whatever pieces they come."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = self._values = 0
        self._is_in_string, self._escape = False, b""

    def excess(self, more: bytes) -> str | None:
        """The limit that it has passed by now, as in "over 100 bytes"."""
        self._bytes += len(more)
        if self._bytes > self._max_bytes:
            return f"over {self._max_bytes:,} bytes"
        for at in range(0, len(more), _PIECE_BYTES):
            self._count(more[at : at + _PIECE_BYTES])
            if self._values > MOST_VALUES:
                return f"over {MOST_VALUES:,} values"
        return None

    def _count(self, piece: bytes) -> None:
        """Each value follows a comma or an opening bracket that is outside the strings."""
        plain = (self._escape + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = plain.split(b'"')
        self._values += sum(map(b"".join(parts[self._is_in_string :: 2]).count, b",[{"))
        self._is_in_string ^= len(parts) % 2 == 0
        self._escape = b"\\" * plain.endswith(b"\\")


def excess_of(whole: bytes, max_bytes: int) -> str | None:
    return Meter(max_bytes).excess(whole) if len(whole) > min(max_bytes, MOST_VALUES) else None
