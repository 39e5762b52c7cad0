"""Reading and writing the files that people keep, with every fault reported by file and line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jiter

from ferrule.errors import UsageError

_OBJECT_ON_A_LINE = re.compile(r"\s*\{.*\}[ \t]*$", re.MULTILINE)
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def json_records(
    path: Path, wrappers: Sequence[str] = (), faults: list[str] | None = None
) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each item of a .json file's list, with its place as FILE:LINE.

    An object that has one of the `wrappers` as a key stands for what that holds. With `faults`, it reads past errors.
    """
    text, is_json = read_text(path).rstrip(), path.suffix.lower() == ".json"
    is_whole = is_json and not _OBJECT_ON_A_LINE.match(text)
    # Not splitlines(): U+2028 may stand in a string.
    for number, part in enumerate([text] if is_whole else text.split("\n"), 1):
        if not part.strip():
            continue
        try:
            value = jiter.from_json(part.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
        except ValueError as error:
            reason, _, at = str(error).rpartition(" at line ")
            line, _, column = at.partition(" ")
            fault = f"{path}:{number + int(line) - 1}: this is not one JSON value ({reason} at {column})."
            fault += "" if is_whole else " Put each whole record on one line."
            if faults is None:
                raise UsageError(fault) from None
            faults.append(fault)
            continue
        counted = 0
        for start, record in _records(part, 0, value, wrappers) if is_json or wrappers else [(0, value)]:
            number, counted = number + part.count("\n", counted, start), start
            yield f"{path}:{number}", record


def _records(text: str, start: int, value: Any, wrappers: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """Those within a value, each with its offset."""
    start = _skip(text, start)
    keys = [key for key in wrappers if isinstance(value, dict) and isinstance(value.get(key), list | dict)]
    if not (keys or isinstance(value, list)):
        yield start, value
        return
    end = start + 1
    for key, member in value.items() if keys else enumerate(value):
        start = _DECODER.raw_decode(text, _skip(text, end))[1] if keys else end  # Past the key.
        end = _DECODER.raw_decode(text, _skip(text, start))[1]
        if not keys or key == keys[0]:
            yield from _records(text, start, member, wrappers)


def _skip(text: str, at: int) -> int:
    return _SEPARATORS.match(text, at).end()  # type: ignore[union-attr]


def write_text(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
