"""Rows as a table, or one below the other where the terminal is too narrow for one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress

from rich.table import Table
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
    if _least_width(columns, [list(map(Text, names)), *cells]) <= console().width:
        _print_across(columns, names, cells)
    else:
        _print_down(names, cells)


def _least_width(columns: Sequence[str], rows: list[list[Text]]) -> int:
    widths = (max(cell.cell_len for cell in column) for column in zip(*rows, strict=True))
    least = (min(width, _NARROWEST) if name[0] == "~" else width for name, width in zip(columns, widths, strict=True))
    return sum(least) + _GAP * (len(columns) - 1)


def _print_across(columns: Sequence[str], names: list[str], rows: list[list[Text]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column, name in zip(columns, names, strict=True):
        justify = "right" if column[0] == ">" else "left"
        table.add_column(name, justify=justify, no_wrap=column[0] != "~", overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*row)
    for segments in console().render_lines(table, pad=False):
        text = Text.assemble(*((each.text, each.style or "") for each in segments))
        text.rstrip()
        console().print(text, soft_wrap=True)


def _print_down(names: list[str], rows: list[list[Text]]) -> None:
    """The terminal does the wrapping, so that an id can still be copied whole."""
    indent = max(map(len, names)) + _GAP
    for number, row in enumerate(rows):
        if number:
            say()
        for name, cell in zip(names, row, strict=True):
            if cell:
                console().print(Text.assemble((name.ljust(indent), "bold"), cell), soft_wrap=True)
