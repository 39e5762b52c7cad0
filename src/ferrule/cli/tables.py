"""Rows as a table, or one below the other where the terminal is too narrow for one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, zip_longest

from rich.segment import Segments
from rich.text import Text

from ferrule.cli.terminal import console, line, say

_GAP = 2
_NARROWEST = 20
"""For a column that wraps."""


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]], *, empty: str) -> None:
    """A column named with a leading ">" is aligned right. One with a leading "~" wraps when space is short."""
    cells = [[Text(line(cell, 256)) if isinstance(cell, str) else cell for cell in row] for row in rows]
    if not cells:
        say(empty, stderr=True)
        return
    filled = [any(column) for column in zip(*cells, strict=True)]  # An empty column would only take room.
    columns, cells = list(compress(columns, filled)), [list(compress(row, filled)) for row in cells]
    names = [column.lstrip(">~") for column in columns]
    across = [[Text.assemble((name, "bold")) for name in names], *cells]
    if widths := _widths(columns, across):
        lines = (each for row in across for each in _lines(columns, widths, row))
        console().print(Segments(segment for each in lines for segment in each.render(console(), "\n")), crop=False)
    else:
        _print_down(names, cells)


def _widths(columns: Sequence[str], rows: list[list[Text]]) -> list[int] | None:
    """The widest of the columns that wrap gives way first. None if they cannot be made to fit."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    while sum(widths) + _GAP * (len(widths) - 1) > console().width:
        width, at = max((width * (columns[at][0] == "~"), at) for at, width in enumerate(widths))
        if width <= _NARROWEST:
            return None
        widths[at] -= 1
    return widths


def _lines(columns: Sequence[str], widths: list[int], row: list[Text]) -> Iterator[Text]:
    """Rich's own table takes a millisecond for each row."""
    wrapped = (
        it.wrap(console(), width) if it.cell_len > width else [it] for it, width in zip(row, widths, strict=True)
    )
    for parts in zip_longest(*wrapped, fillvalue=Text()):
        text = Text()
        for column, width, part in zip(columns, widths, parts, strict=True):
            room = width - part.cell_len
            before = room if column[0] == ">" else 0
            text.append(" " * before).append_text(part).append(" " * (room - before + _GAP))
        text.rstrip()
        yield text


def _print_down(names: list[str], rows: list[list[Text]]) -> None:
    """The terminal does the wrapping, so that an id can still be copied whole."""
    indent = max(map(len, names)) + _GAP
    for number, row in enumerate(rows):
        if number:
            say()
        for name, cell in zip(names, row, strict=True):
            if cell:
                console().print(Text.assemble((name.ljust(indent), "bold"), cell), soft_wrap=True)
