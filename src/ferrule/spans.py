"""Where the values in a JSON text lie. What is quoted by its span keeps every digit and escape as it was written."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# Numbers are only skipped, so none is too long to read.
_read = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
_OPENING = re.compile(r'[ \t\r\n]*(?=[\[{"])')
_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|u....|.)")
"""Each is one character of a string's value."""


class Span(NamedTuple):
    start: int
    end: int
    value: Any
    """Parsed, but for its numbers."""
    key: str | None = None
    """Its name, in an object."""


def root_of(text: str) -> Span | None:
    """None unless the text is one JSON object, array or string."""
    if not (opening := _OPENING.match(text)):
        return None
    try:
        value, end = _read(text, opening.end())
    except (ValueError, RecursionError):
        return None
    return None if text[end:].strip() else Span(opening.end(), end, value)


def members(text: str, parent: Span) -> Iterator[Span]:
    """Those of an object or an array, in order."""
    at, key = _skip(text, parent.start + 1), None
    while at < parent.end - 1:
        if isinstance(parent.value, dict):
            key, at = _read(text, at)
            at = _skip(text, at)
        value, end = _read(text, at)
        yield Span(at, end, value, key)
        at = _skip(text, end)


def places_of(text: str, string: Span, offsets: Iterable[int]) -> Iterator[int]:
    """Where ascending offsets in a string's value lie in the text, which has its escapes."""
    escapes, shift = _ESCAPE.finditer(text, string.start, string.end), string.start + 1
    escape = next(escapes, None)
    for offset in offsets:
        while escape and escape.start() < offset + shift:
            shift += len(escape[0]) - 1
            escape = next(escapes, None)
        yield offset + shift


def _skip(text: str, at: int) -> int:
    return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
