"""The code's way to its tools: each batch of calls takes the pipeline, or is read from the record on a replay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jiter

from ferrule.errors import ToolError
from ferrule.models import ToolCall
from ferrule.runtime import Outcome
from ferrule.runtime.batch import Batch
from ferrule.runtime.composite import Waiting
from ferrule.runtime.run import Call, Run
from ferrule.runtime.sessions import is_same_batch
from ferrule.sandbox.execution import Clock
from ferrule.sandbox.protocol import Answer, HostCall

_MAX_REMARKS = 10


class Plan:
    def __init__(self, call: Call, run: Run, max_bytes: int) -> None:
        self._call, self._run, self._journal = call, run, run.journal
        self.steps: list[tuple[Sequence[HostCall], Sequence[Answer]]] = []
        self.clock = Clock()
        self._readings_recorded, self._bytes, self._max_bytes = 0, 0, max_bytes
        self._rewind_clock()

    @property
    def is_replaying(self) -> bool:
        """Whether the code has been this way before, and so has already shown what it prints here."""
        return len(self.steps) in self._journal.batches

    async def answer(self, calls: Sequence[HostCall]) -> Sequence[Answer]:
        # Recorded before the calls, whose arguments may hold the time.
        if readings := self.clock.readings[self._readings_recorded :]:
            self.recorded(self._clock_name, lambda: readings)
            self._readings_recorded += len(readings)
        self._count(call.text for call in calls)
        outcomes = await self._step([ToolCall("", call.tool, call.text) for call in calls])
        for outcome in outcomes:
            self._pass_on_remark(outcome)
        self._count(outcome.text for outcome in outcomes)
        self.steps.append((calls, answers := [_answer(outcome) for outcome in outcomes]))
        self._rewind_clock()
        return answers

    def recorded(self, name: str, produce: Callable[[], Any]) -> Any:
        """A JSON value that is made once, such as the time or a seed. The name must hold no slash."""
        if name not in self._journal.drawn:
            self._journal.record("drawn", name, {"value": produce()})
        return self._journal.drawn[name]

    def finish(self) -> None:
        """For when the code has ended: a replay must have come as far as its record."""
        if self.is_replaying:
            raise _mismatch()

    async def _step(self, calls: Sequence[ToolCall]) -> list[Outcome]:
        """Calls that do not depend on one another, as if they were those of one reply."""
        journal, step = self._journal, len(self.steps)
        if step not in journal.batches:
            journal.record("batch", str(step), {"calls": [[call.id, call.name, call.arguments] for call in calls]})
        elif not is_same_batch(journal.batches[step], calls):
            raise _mismatch()
        outcomes = await Batch(self._run, step, is_history=step + 1 in journal.batches).run_and_close(calls)
        if any(outcome.status == "pending" for outcome in outcomes):
            raise Waiting([request for outcome in outcomes for request in outcome.requests])
        return outcomes

    def _count(self, texts: Iterable[str]) -> None:
        self._bytes += sum(map(len, texts))
        if self._bytes > self._max_bytes:
            message = f"The code was stopped: its calls and their results hold more than {self._max_bytes:,} bytes."
            raise ToolError(message, "too_large", "Do less at a time.")

    @property
    def _clock_name(self) -> str:
        return f"clock {len(self.steps)}"

    def _rewind_clock(self) -> None:
        self.clock.repeat(self._journal.drawn.get(self._clock_name, ()))

    def _pass_on_remark(self, outcome: Outcome) -> None:
        """The code gets only a value, but the model must hear that it is stale, or that an approver edited a call."""
        remarks, said = self._call.remarks, outcome.details.get("remarks")
        if said and len(remarks) < _MAX_REMARKS and (remark := f"{outcome.tool}: {said}") not in remarks:
            remarks.append(remark)


def _mismatch() -> ToolError:
    return ToolError(
        "The program was run again after a pause, and did not make the same calls, so it was stopped.",
        "replay_mismatch",
        "Write a new one for what is left, whose calls depend only on what its tools return.",
    )


def _answer(outcome: Outcome) -> Answer:
    """From the text, which has been scrubbed and guarded, and is the same on a replay. The value is neither."""
    # Or `backup()` would be followed by `delete()` all the same. What a read returns may be data about an error.
    if outcome.status != "ok" or (outcome.looks_failed and "effect" in outcome.details):
        return Answer(error=f"{outcome.tool} failed: {outcome.text}")
    if "is_partial" in outcome.details:
        return Answer(error=f"{outcome.tool} succeeded, but its result was cut, or could not be written out.")
    try:
        return Answer(jiter.from_json(outcome.text.encode()) if outcome.is_json else outcome.text)
    except ValueError:
        return Answer(error=f"{outcome.tool} succeeded, but its result was rewritten, and is no longer JSON.")
