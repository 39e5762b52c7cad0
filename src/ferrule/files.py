"""Reading and writing the files that people keep, with every fault reported by file and line."""

from __future__ import annotations

import functools
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import jiter

from ferrule.errors import UsageError
from ferrule.spans import Span, members

LARGEST_FILE = 512 * 2**20
_OBJECT_ON_A_LINE = re.compile(r"\s*\{.*\}[ \t]*$", re.MULTILINE)


def read_text(path: Path, max_bytes: int = LARGEST_FILE) -> str:
    try:
        with path.open("rb") as file, io.BytesIO() as data:
            size = path.stat().st_size
            while size <= max_bytes and data.write(file.read(2**20)):  # A pipe has no size until it is read.
                size = max(size, data.tell())
            if size > max_bytes:
                raise UsageError(f"{path} is over the limit of {max_bytes:,} bytes.")
            data.seek(0)
            return io.TextIOWrapper(data, encoding="utf-8-sig").read()
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def bounded_lines(file: IO[str], max_length: int) -> Iterator[str]:
    while line := file.readline(max_length + 1):
        if len(line) > max_length:
            raise UsageError(f"{file.name} has a line that is over the limit of {max_length:,} characters.")
        yield line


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
        counted, whole = 0, Span(len(part) - len(part.lstrip()), len(part.rstrip()), value)
        for start, record in _records(part, whole, value, wrappers) if is_json or wrappers else [(0, value)]:
            number, counted = number + part.count("\n", counted, start), start
            yield f"{path}:{number}", record


def _records(text: str, span: Span, value: Any, wrappers: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """Those within a value, each with its offset."""
    keys = [key for key in wrappers if isinstance(value, dict) and isinstance(value.get(key), list | dict)]
    if not (keys or isinstance(value, list)):
        yield span.start, value
        return
    for at, member in enumerate(members(text, span)):
        if not keys or member.key == keys[0]:
            yield from _records(text, member, value[member.key if keys else at], wrappers)


def require_replaceable(path: Path, kind: str, beginning: str) -> None:
    """A slip in a command must not cost the cases, say. A file of this `kind` matches `beginning`."""
    if path.is_dir() or (path.is_file() and not re.match(rf"{beginning}|\Z", read_text(path))):
        raise UsageError(f"{path} exists, and is not {kind}. Give the name of another file.")


def write_text(path: Path, text: str, mode: str = "w") -> None:
    """A new file is for its owner alone, as the journal is, since it may hold prompts and results."""
    private = functools.partial(os.open, mode=0o600)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, mode, encoding="utf-8", errors="replace", opener=private) as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
