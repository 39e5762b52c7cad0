"""The texts to learn from: one a line, plain or as JSON."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferrule.errors import UsageError
from ferrule.files import json_records, read_text
from ferrule.text import one_line
from ferrule.train.trajectories import refuse

_PLAIN, _JSON = ("", ".txt", ".md"), (".jsonl", ".ndjson")


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    place: str
    """As FILE:LINE."""
    date: datetime.date | None = None


def read_corpus(path: Path) -> list[Text]:
    texts, faults = list[Text](), list[str]()
    for place, record in _records(path.expanduser(), faults):
        try:
            texts.append(Text(_text(record), place, _date(record.get("date"))))
        except ValueError as error:
            faults.append(f"{place}: {error}")
    refuse(faults)
    if not texts:
        raise UsageError(f"{path} holds no text. Put one text on each line.")
    return texts


def _records(path: Path, faults: list[str]) -> Iterator[tuple[str, Any]]:
    if path.suffix.lower() in _JSON:
        yield from json_records(path, faults=faults)
        return
    if path.suffix.lower() not in _PLAIN:
        raise UsageError(f'{path} must be .txt, with one text a line, or .jsonl, with one {{"text": ...}} a line.')
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.lstrip().startswith('{"'):
            raise UsageError(f"{path}:{number}: this looks like JSON. Give a file of JSON lines the ending .jsonl.")
        if line.strip():
            yield f"{path}:{number}", {"text": line}


def _text(record: Any) -> str:
    text = record.get("text") if isinstance(record, dict) else None
    if not isinstance(text, str):
        raise ValueError('this line has no text. Write it as {"text": "..."}.')
    if not text.strip():
        raise ValueError("the text is empty.")
    if "\0" in text:
        raise ValueError("the text holds a NUL character. Save the file as UTF-8.")
    return text.strip()


def _date(written: Any) -> datetime.date | None:
    if written in (None, ""):
        return None
    with contextlib.suppress(TypeError, ValueError):
        return datetime.datetime.fromisoformat(written).date()
    raise ValueError(f"{one_line(repr(written), 40)} is not a date. Write it as 2024-03-31.")
