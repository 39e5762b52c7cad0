"""Calls within a call. They take the whole pipeline, in the same run, under keys such as "3.0/1.2"."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ferrule.errors import ToolError
from ferrule.models import ToolCall
from ferrule.runtime.batch import Batch
from ferrule.runtime.composite import Waiting
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import Run
from ferrule.runtime.sessions import is_same_batch


class Program:
    """The calls that a piece of code makes. To resume it is to run it again: what is on record is read, not done."""

    def __init__(self, run: Run) -> None:
        self.run, self._steps = run, 0

    async def step(self, calls: Sequence[ToolCall]) -> list[Outcome]:
        """Calls that do not depend on one another, as if they were those of one reply."""
        journal, step = self.run.journal, self._steps
        self._steps += 1
        if step not in journal.batches:
            journal.record("batch", str(step), {"calls": [[call.id, call.name, call.arguments] for call in calls]})
        elif not is_same_batch(journal.batches[step], calls):
            raise self._mismatch()
        outcomes = await Batch(self.run, step, is_history=step + 1 in journal.batches).run_and_close(calls)
        if any(outcome.status == "pending" for outcome in outcomes):
            raise Waiting([request for outcome in outcomes for request in outcome.requests])
        return outcomes

    def recorded(self, name: str, produce: Callable[[], Any]) -> Any:
        """A JSON value that is made once, such as the time or a seed. The name must hold no slash."""
        journal = self.run.journal
        if name not in journal.drawn:
            journal.record("drawn", name, {"value": produce()})
        return journal.drawn[name]

    def finish(self) -> None:
        """For when the code has ended: a replay must have come as far as its record."""
        if self._steps in self.run.journal.batches:
            raise self._mismatch()

    def _mismatch(self) -> ToolError:
        return ToolError(
            "The program was run again after a pause, and did not make the same calls, so it was stopped.",
            "replay_mismatch",
            "Write a new one for what is left, whose calls depend only on what its tools return.",
        )
