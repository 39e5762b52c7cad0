"""All that the commands print goes through here, so that text from tools and models stays text."""

from __future__ import annotations

import functools
import json
import sys
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from ferrule.invisible import safe
from ferrule.text import call_text, one_line, shorten
from ferrule.text import counted as counted
from ferrule.text import duration as duration

PAUSED, STOPPED, INTERRUPTED = 3, 4, 130


def line(text: str, length: int = 100) -> str:
    return one_line(safe(shorten(text, length * 4)), length)


def call_line(tool: str, arguments: Any, length: int = 100) -> str:
    return line(call_text(tool, arguments)[:-1], length - 1) + ")"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M:%S")


@functools.cache
def console(*, stderr: bool = False) -> Console:
    """The real stream, also while prints are set aside. It is shared, so that lines go above a live display."""
    file = sys.__stderr__ if stderr else sys.__stdout__
    assert file is not None
    return Console(file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 400)


def say(*pieces: str | tuple[str, str], stderr: bool = False) -> None:
    """Print text, or pairs of text and style. Segments skip Rich's layout, which is slow for many lines."""
    pairs = ((piece, "") if isinstance(piece, str) else piece for piece in (*pieces, "\n"))
    segments = Segments(Segment(safe(text), Style.parse(style)) for text, style in pairs)
    console(stderr=stderr).print(segments, crop=False)


def say_error(message: str) -> None:
    say(("Error: ", "bold red"), message, stderr=True)


def styled(*pieces: str | tuple[str, str]) -> Text:
    return Text.assemble(*(safe(piece) if isinstance(piece, str) else (safe(piece[0]), piece[1]) for piece in pieces))


def print_json(value: Any) -> None:
    import pydantic_core

    plain = pydantic_core.to_jsonable_python(value, fallback=repr, bytes_mode="hex", inf_nan_mode="strings")
    print(json.dumps(plain, indent=2), file=console().file, flush=True)  # ASCII, so no control passes.


def status_text(status: str) -> Text:
    colours = {"ok": "green", "done": "green", "undone": "green", "error": "red", "failed": "red"}
    return styled((status, colours.get(status, "yellow")))
