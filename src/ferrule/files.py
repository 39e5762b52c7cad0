"""Reading and writing the files that people keep, with every fault reported by file and line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jiter

from ferrule.errors import UsageError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def json_lines(path: Path, noun: str = "case", faults: list[str] | None = None) -> Iterator[tuple[str, Any]]:
    """The value on each line that is not blank, with its place as FILE:LINE. With `faults`, it reads past bad lines."""
    for number, line in enumerate(read_text(path).split("\n"), 1):  # Not splitlines(): U+2028 may stand in a string.
        if not line.strip():
            continue
        try:
            value = jiter.from_json(line.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
        except ValueError as error:
            reason = str(error).replace("line 1 column", "column")
            fault = f"{path}:{number}: this line is not one JSON value ({reason}). Put each whole {noun} on one line."
            if faults is None:
                raise UsageError(fault) from None
            faults.append(fault)
        else:
            yield f"{path}:{number}", value


def write_text(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
