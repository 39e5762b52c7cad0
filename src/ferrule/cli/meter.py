"""How far a long job has come: a bar at a terminal, and otherwise a line now and then."""

from __future__ import annotations

import time

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ferrule.cli.terminal import console, say

_SECONDS_BETWEEN_LINES = 10


class Meter(Progress):
    def __init__(self) -> None:
        out = console(stderr=True)
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
        super().__init__(
            *columns,
            console=out,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not out.is_terminal,
        )
        self.done, self._task, self._said = 0, self.add_task("", total=None), time.monotonic()

    def restart(self) -> None:
        """For work that goes at another pace."""
        self.reset(self._task)

    def show(self, done: int, total: int, note: str) -> None:
        self.done = done
        self.update(self._task, total=total, completed=done, description=note)
        if self.disable and time.monotonic() - self._said > _SECONDS_BETWEEN_LINES:
            self._said = time.monotonic()
            say(f"{done:,} of {total:,}: {note}", stderr=True)
