"""Server-sent events whose data is JSON."""

from __future__ import annotations

import abc

import jiter

from ferrule.models.faults import provider_error
from ferrule.models.messages import Reply
from ferrule.models.model import Emit
from ferrule.models.stream import Reader
from ferrule.text import Json

_RETURN = ord("\r")
_ERROR_EVENTS = (b"event: error", b"event:error")
_ERROR_LINES = (b"error:", b'{"error"')
_KEEP_ALIVES = (b"ping", b"pong", b"keep-alive", b"keepalive", b"heartbeat")


class EventReader(Reader):
    """Turns bytes, split anywhere, into calls of `event`."""

    ignored: tuple[bytes, ...] = ()
    """The starts of long lines that are not worth parsing."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.done = False
        """Whether the stream has said that it is over."""
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False
        self._at_start = True
        self._is_failure = False

    @abc.abstractmethod
    def event(self, data: Json) -> None: ...

    def _decode(self, chunk: bytes) -> None:
        if self._after_return and chunk:
            chunk, self._after_return = chunk.removeprefix(b"\n"), False
        if _RETURN in chunk:
            self._after_return = chunk[-1] == _RETURN
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")  # Several times quicker than splitlines.
        unfinished = lines.pop()
        if lines and (self._line or self._at_start):
            first = b"".join([*self._line, lines[0]])
            lines[0] = first.removeprefix(b"\xef\xbb\xbf") if self._at_start else first
            self._line, self._at_start = [], False
        self._read(lines)
        if unfinished:
            self._line.append(unfinished)

    def _read(self, lines: list[bytes]) -> None:
        data = self._data
        for line in lines:
            if not line:
                if data:
                    self._end_event()
            elif (field := line[:5]) == b"data:":
                if not data:
                    if len(line) > 2000 and line.startswith(self.ignored):
                        continue
                    # Nearly always one line is one event, and some servers leave out the blank line after it.
                    try:
                        value = jiter.from_json(line[5:], cache_mode="keys")
                    except ValueError:
                        word = line[5:].strip()
                        self.done |= word == b"[DONE]"
                        if word == b"[DONE]" or word.lower() in _KEEP_ALIVES:
                            continue
                    else:
                        if value:
                            self.event(value)
                        continue
                data.append(line[5:])
            elif line in _ERROR_EVENTS if field == b"event" else line.startswith(_ERROR_LINES):
                self._is_failure = True  # Its data is now gathered, not read line by line.
                data.append(b"" if field == b"event" else line.removeprefix(b"error:"))

    def _end_event(self) -> None:
        text, is_failure = b"\n".join(self._data).strip(), self._is_failure
        self._data.clear()
        self._is_failure = False
        if is_failure:
            self._fail(text)
        elif text and (value := jiter.from_json(text)):
            self.event(value)

    def _fail(self, text: bytes) -> None:
        try:
            error = jiter.from_json(text)
        except ValueError:
            error = text.decode(errors="replace") or "the stream reported an error"
        if isinstance(error, dict):
            self.event(error)  # Some dialects report a blocked or malformed reply this way.
        if self._finish not in ("refusal", "invalid"):
            raise provider_error(error)

    def close(self) -> Reply:
        if self._line or self._data:  # A last event that no line break follows.
            self._decode(b"\n\n\n")
        return super().close()
