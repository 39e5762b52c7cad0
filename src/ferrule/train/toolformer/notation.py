"""How a call is written in a text: ` [name(input) -> result]`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ferrule.text import UNSPACED

OPEN, ARROW, CLOSE = " [", " ->", "]"
MAX_RESULT_CHARACTERS = 300

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"?|[()]')


@dataclass(frozen=True, slots=True)
class Call:
    """A call inside plain text."""

    tool: str
    input: str
    offset: int = 0
    """How many characters of the text come before it."""
    result: str | None = None
    error: str | None = None
    """Why there is no result."""
    gain: float | None = None
    """By how much its result lowers the loss. For a call that is not kept, it may be a rough upper bound."""

    @property
    def head(self) -> str:
        return f"{self.tool}({self.input})"

    def passes(self, min_gain: float) -> bool:
        return self.gain is not None and self.gain >= min_gain

    def __str__(self) -> str:
        return OPEN + self.head + ("" if self.result is None else f"{ARROW} {self.result}") + CLOSE


def with_calls(text: str, calls: Iterable[Call]) -> str:
    pieces, start = [], 0
    for call in sorted(calls, key=lambda each: each.offset):
        pieces += [text[start : call.offset], str(call)]
        start = call.offset
    return "".join(pieces) + text[start:]


def bracketed(written: str) -> str | None:
    """What is inside the round bracket that `written` starts with, or None while that is still open."""
    depth = 0
    for mark in _STRING_OR_BRACKET.finditer(written):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth <= 0:
            return written[1 : mark.start()]
    return None


def is_between_words(text: str, offset: int) -> bool:
    """Whether a call can stand here: after something, and not inside a word or a number such as 1,200.50."""
    if not 0 < offset < len(text) or text[offset - 1].isspace():
        return False
    return not any(inside.match(text, offset) for inside in _INSIDE)


_LETTER = rf"[^\W{UNSPACED}]"
_INSIDE = [re.compile(each) for each in (rf"(?<={_LETTER}){_LETTER}", r"(?<=\d)[.,]\d", r"(?<=\d[.,])\d")]
