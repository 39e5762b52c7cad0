"""The standard streams, whatever state the shell left them in."""

from __future__ import annotations

import os
import sys


def prepare() -> None:
    """A closed stream becomes the null device, and no byte or letter can fail to convert."""
    for name, mode, errors in (
        ("stdin", "r", "replace"),
        ("stdout", "w", "backslashreplace"),
        ("stderr", "w", "backslashreplace"),
    ):
        stream = getattr(sys, name) or open(os.devnull, mode)  # noqa: PTH123, SIM115
        stream.reconfigure(errors=errors)  # type: ignore[union-attr]
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def drop_unwritten() -> None:
    """Python would try again at exit, and print a traceback."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
