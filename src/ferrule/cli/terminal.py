"""All that the commands print goes through here, so that text from tools and models stays text."""

from __future__ import annotations

import contextlib
import io
import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NoReturn

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ferrule.text import shorten

PAUSED, STOPPED = 3, 4

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029\ud800-\udfff]")
_BLANK_LETTERS = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\U000e0100-\U000e01ef]")


def safe(text: str) -> str:
    """Control characters, and those that reorder a line, are written out as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def exposed(text: str) -> str:
    """For what a person is to approve: invisible characters are written out too."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cf", "Co") or _BLANK_LETTERS.match(letter) else letter
        for letter in safe(text)
    )


def line(text: str, length: int = 100) -> str:
    return shorten(" ".join(safe(text[: length * 4]).split()), length)


def written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def call_text(tool: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{tool}({arguments})"
    return f"{tool}({', '.join(f'{name}={written(value)}' for name, value in arguments.items())})"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M:%S")


def console(*, stderr: bool = False) -> Console:
    file = sys.stderr if stderr else sys.stdout
    file = getattr(file, "terminal", file)
    return Console(file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 400)


def say(*pieces: str | tuple[str, str], stderr: bool = False) -> None:
    """Print text, or pairs of text and style."""
    console(stderr=stderr).print(styled(*pieces), soft_wrap=True)


def styled(*pieces: str | tuple[str, str]) -> Text:
    return Text.assemble(*(safe(piece) if isinstance(piece, str) else (safe(piece[0]), piece[1]) for piece in pieces))


def print_json(value: Any) -> None:
    import pydantic_core

    plain = pydantic_core.to_jsonable_python(value, fallback=repr, bytes_mode="hex", inf_nan_mode="strings")
    print(json.dumps(plain, indent=2), file=console().file, flush=True)  # ASCII, so no control passes.


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]], *, empty: str) -> None:
    """A column named with a leading ">" is aligned right. One with a leading "~" gives way when space is short."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        justify: Any = "right" if column[0] == ">" else "left"
        table.add_column(column.lstrip(">~"), justify=justify, no_wrap=column[0] != "~", overflow="fold")
    for row in rows:
        table.add_row(*(Text(line(cell, 200)) if isinstance(cell, str) else cell for cell in row))
    if not table.row_count:
        say(empty, stderr=True)
        return
    out = console()
    for segments in out.render_lines(table, pad=False):
        out.print(_trimmed(Text.assemble(*((each.text, each.style or "") for each in segments))), soft_wrap=True)


def _trimmed(text: Text) -> Text:
    text.rstrip()
    return text


def status_text(status: str) -> Text:
    colours = {"ok": "green", "done": "green", "undone": "green", "error": "red", "failed": "red"}
    return styled((status, colours.get(status, "yellow")))


def fail(error: Exception, *, as_json: bool) -> NoReturn:
    say(("Error: ", "bold red"), line(str(error), 2000), stderr=True)
    if as_json:
        print_json({"status": "error", "error": str(error), "run_id": getattr(error, "run_id", None)})
    sys.exit(1)


class _Aside(io.TextIOBase):
    """Stands in for stdout or stderr, and writes whole lines to stderr as plain text."""

    def __init__(self, terminal: Any, target: Console) -> None:
        self.terminal = terminal
        self._target = target
        self._unfinished: list[str] = []

    def write(self, text: str) -> int:
        done, newline, rest = text.rpartition("\n")
        if newline:
            self._target.print(styled(("".join([*self._unfinished, done]), "dim")), soft_wrap=True)
            self._unfinished = []
        if rest:
            self._unfinished.append(rest)
        return len(text)

    def fileno(self) -> int:
        return int(self._target.file.fileno())

    def finish(self) -> None:
        if self._unfinished:
            self.write("\n")


@contextlib.contextmanager
def prints_set_aside() -> Iterator[Console]:
    """What the user's code prints or logs goes to stderr, made safe, so stdout holds only the command's result."""
    target = console(stderr=True)
    out, err = _Aside(console().file, target), _Aside(target.file, target)
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            yield target
    finally:
        out.finish()
        err.finish()
