"""What the user's code prints or logs goes to stderr, made safe, so stdout holds only the command's result."""

from __future__ import annotations

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

from ferrule.cli.terminal import console, say


class _Sink(io.RawIOBase):
    """Passes on whole lines, so that none is torn by the live display or within a letter."""

    name = "<stderr>"

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._lock = threading.RLock()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return console(stderr=True).file.fileno()

    def write(self, data: Any) -> int:
        done, newline, rest = (data := bytes(data)).rpartition(b"\n")
        with self._lock:
            if newline:
                lines, self._unfinished = self._unfinished + done, bytearray()
                say((lines.decode(errors="backslashreplace").removesuffix("\r"), "dim"), stderr=True)
            self._unfinished += rest
        return len(data)

    def close(self) -> None:
        """It only ends the line, since a log handler may keep the stream for good."""
        if self._unfinished:
            self.write(b"\n")


@contextlib.contextmanager
def prints_set_aside() -> Iterator[None]:
    with _Sink() as out, _Sink() as err, contextlib.redirect_stdout(_text(out)), contextlib.redirect_stderr(_text(err)):
        yield


def _text(sink: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(sink, encoding="utf-8", errors="backslashreplace", write_through=True)
