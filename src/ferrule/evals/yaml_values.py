"""YAML as the JSON that it spells, with the line of each part.

Only what JSON would call a number, a boolean or null is one, so `no`, `2024-01-01`, `010` and `12:30` stay text.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import jiter
import yaml

from ferrule.errors import UsageError
from ferrule.files import read_text

Lines: TypeAlias = dict[tuple[str | int, ...], int]
"""By the keys and indexes that lead to each part."""

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
_LOST_TO_A_COMMENT = re.compile(r"[ \t]+#[^\s#]")
_MOST_LEVELS, _MOST_REPEATED = 64, 1_000_000


class _Anchor(NamedTuple):
    value: Any
    size: int


def documents(path: Path) -> Iterator[tuple[Any, Lines]]:
    text = read_text(path)
    try:
        yield from _Reader(path, text).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if error.context_mark and "end of stream" in str(error.problem):
            mark = error.context_mark
        hint = "Indent with spaces, and put quotes around text that holds ': ' or starts with a sign."
        raise UsageError(f"{path}:{mark.line + 1 if mark else 1}: this is not YAML ({error.problem}). {hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise UsageError(f"{path}:{line}: YAML does not allow the character U+{error.character:04X}.") from None


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text_lines = path, text.splitlines()
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, _Anchor] = {}
        self._lines: Lines = {}
        self._read = self._repeated = 0

    def documents(self) -> Iterator[tuple[Any, Lines]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._lines = {}
                yield self._value(event, ()), self._lines

    def _value(self, event: Any, at: tuple[str | int, ...]) -> Any:
        self._lines.setdefault(at, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if len(at) > _MOST_LEVELS:
            self._refuse(event, f"this is nested deeper than the limit of {_MOST_LEVELS}")
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._refuse(event, f"the tag {event.tag} is not supported. For text that starts with !, use quotes")
        before, self._read = self._read + self._repeated, self._read + 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value, self._read = self._scalar(event), self._read + len(event.value) // 100
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*at, index)) for index, item in enumerate(self._members())]
        else:
            value = self._mapping(at)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._read + self._repeated - before)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, at: tuple[str | int, ...]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                self._refuse(key, "a key must be text. Put quotes around text that starts with { or [")
            if key.value in own:
                self._refuse(key, f"the key {key.value!r} is given twice. Does a new case lack its dash?")
            self._lines[(*at, key.value)] = key.start_mark.line + 1  # type: ignore[union-attr]
            value = self._value(next(self._events), (*at, key.value))
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                merged = base | merged if isinstance(base, dict) else self._refuse(key, "<< merges only mappings")
        return merged | own

    def _scalar(self, event: Any) -> Any:
        text, end = event.value, event.end_mark
        if event.style or event.tag:
            return text
        if end.line < len(self._text_lines) and _LOST_TO_A_COMMENT.match(self._text_lines[end.line], end.column):
            self._refuse(event, "YAML drops what follows ' #'. Put the text in quotes, or a space after a comment's #")
        if text.lower() in _CONSTANTS:
            return _CONSTANTS[text.lower()]
        return jiter.from_json(text.encode()) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else text

    def _alias(self, event: yaml.AliasEvent) -> Any:
        if (anchor := self._anchors.get(str(event.anchor))) is None:
            self._refuse(event, f"*{event.anchor} names no earlier anchor. For text that starts with *, use quotes")
        self._repeated += anchor.size
        if self._repeated > _MOST_REPEATED:
            self._refuse(event, f"aliases repeat more than the limit of {_MOST_REPEATED:,} values")
        return anchor.value

    def _refuse(self, event: Any, fault: str) -> NoReturn:
        raise UsageError(f"{self._path}:{event.start_mark.line + 1}: {fault}{'.' * (fault[-1] != '?')}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """PyYAML quotes what its own rules would misread, which leaves out 1e3 and nULL."""
        is_misread = _NUMBER.fullmatch(data) or data.lower() in _CONSTANTS or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if is_misread else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(value: Any) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116)
    # What cannot be seen is within double quotes by now, where it may be escaped.
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)
