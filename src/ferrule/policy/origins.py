"""The texts that a conversation was shown, for saying where a value came from."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass

import jiter

from ferrule.invisible import visible

_KEPT_CHARACTERS = 2**21
_ENTRY_CHARACTERS = 1000
"""What even the shortest source counts for."""
_EDGE_BEFORE = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])")  # In JSON, a line break is a backslash and an n.
_EDGE_AFTER = re.compile(r"(?![A-Za-z0-9])")


@dataclass(frozen=True, slots=True)
class Source:
    """A result, or text that was marked untrusted."""

    tool: str | None
    """None for text in a prompt."""
    run_id: str
    key: str
    """The call's key in that run."""
    is_trusted: bool


class Origins:
    _size = 0

    def __init__(self) -> None:
        self._texts: deque[tuple[str, str | None, str, str, bool]] = deque()
        """Each with the fields of its `Source`, which is made only when it is asked for."""

    def absorb(self, other: Origins) -> None:
        self._texts += other._texts
        self._size += other._size

    def outside(self, run_id: str) -> list[str]:
        return [text for text, _, its_run, _, _ in self._texts if its_run != run_id]

    def forget_old(self) -> bool:
        size = self._size
        while self._size > _KEPT_CHARACTERS and len(self._texts) > 1:
            self._size -= len(self._texts.popleft()[0]) + _ENTRY_CHARACTERS
        return self._size < size

    def source_of(self, value: str) -> Source | None:
        """An untrusted text that holds the value, or else a trusted one."""
        bare = re.sub(r"^https?://|\.0$", "", value).removesuffix("/") or value
        escaped, found = jiter.to_json(bare).decode()[1:-1], None
        for text, tool, run_id, key, is_trusted in reversed(self._texts):
            if not (found and is_trusted) and (_occurs(bare, text) or (escaped != bare and _occurs(escaped, text))):
                found = Source(tool, run_id, key, is_trusted)
                if not is_trusted:
                    break
        return found

    def add(self, text: str, tool: str | None, run_id: str, key: str, is_trusted: bool) -> None:
        self._texts.append((text if text.isascii() else visible(text), tool, run_id, key, is_trusted))
        self._size += len(text) + _ENTRY_CHARACTERS


def _occurs(value: str, text: str) -> bool:
    """Not as a piece of a longer word or number."""
    start = -1
    for _ in range(100):
        if (start := text.find(value, start + 1)) < 0:
            break
        if _EDGE_BEFORE.match(text, start) and _EDGE_AFTER.match(text, start + len(value)):
            return True
    return False
