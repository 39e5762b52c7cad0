"""The calls of one reply: which may overlap, which may start early, and which must not run after another."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Sequence

from ferrule.errors import ToolError
from ferrule.models import ToolCall
from ferrule.models.messages import Finish
from ferrule.runtime.admit import admit
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.pipeline import OPEN, Gate, label, process
from ferrule.runtime.results import looks_like_error
from ferrule.runtime.run import Call, Run
from ferrule.runtime.tracing import traced_call


class Batch:
    """
    Args:
        reread: Whether a read that is on record runs again.
        is_history: Whether the model has seen the recorded outcomes, which therefore must not change.
    """

    def __init__(self, run: Run, step: int, *, reread: bool = False, is_history: bool = False) -> None:
        self._run, self._step, self._reread, self._is_history = run, step, reread, is_history
        self._early: list[Call] = []
        self._may_start_early = True
        self._tasks: dict[Call, asyncio.Task[Outcome]] = {}
        self._dropped: list[asyncio.Task[Outcome]] = []
        self._gate = OPEN
        self._pending_write: str | None = None

    def offer(self, source: ToolCall) -> None:
        """Start a read whose arguments have ended, while the model is still writing."""
        if not self._may_start_early or len(self._early) >= self._run.limits.calls_per_step:
            return
        call = Call(self._run, self._step, len(self._early), source)
        admit(call)
        if call.is_write or not source.arguments.strip():  # Empty arguments may yet prove to be cut off.
            self._may_start_early = False
            return
        call.confirmed = asyncio.get_running_loop().create_future()
        self._early.append(call)
        self._start(call, OPEN)

    def discard_early(self) -> None:
        """They belong to an attempt at the reply that has failed."""
        for call in self._early:
            self._drop(call)
        self._early, self._may_start_early = [], True

    @property
    def has_tasks(self) -> bool:
        return bool(self._tasks or self._dropped)

    async def close(self) -> None:
        """Cancel what still runs, and wait for it to wind up."""
        if tasks := [task for task in (*self._dropped, *self._tasks.values()) if not task.done()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for task in (*self._dropped, *self._tasks.values()):
            if not task.cancelled():
                task.exception()  # If several failed, the first is already on its way up.

    async def run(self, sources: Sequence[ToolCall], finish: Finish = "stop") -> list[Outcome]:
        """One outcome for each call, in call order."""
        calls = [self._adopt(index, source, finish) for index, source in enumerate(sources)]
        for call in self._early[len(calls) :]:
            self._drop(call)
        outcomes: dict[Call, Outcome] = {}
        running: list[Call] = []
        writes_running = False
        for call in calls:
            is_free = call.is_write and call.refusal is None and call.tool.independent
            is_ordered = call.is_write and not is_free
            if is_ordered or (writes_running and not call.is_write):
                await self._join(running, outcomes)
                writes_running = False
            gate = (
                self._gate if is_ordered else OPEN if is_free or not self._pending_write else Gate(self._pending_write)
            )
            if call in self._tasks:
                running.append(call)
            elif (recorded := self._recorded(call)) is not None:
                self._note(call, recorded, outcomes)
            elif is_ordered or len(calls) == 1:
                self._note(call, await traced_call(call, process(call, gate)), outcomes)
                if call.is_write:
                    await self._run.journal.store.commit()
            else:
                self._start(call, gate)
                running.append(call)
                writes_running = writes_running or is_free
        await self._join(running, outcomes)
        return [outcomes[call] for call in calls]

    async def give_up(self, sources: Sequence[ToolCall]) -> list[Outcome]:
        """Close every call without running anything, saying whether it never ran or is unknown."""
        outcomes = []
        for index, source in enumerate(sources):
            call = Call(self._run, self._step, index, source)
            call.refusal = ToolError("The conversation moved on before this call could run. It never ran.", "not_run")
            if (outcome := self._recorded(call)) is None:
                outcome = await process(call)
            outcomes.append(outcome)
        return outcomes

    def _adopt(self, index: int, source: ToolCall, finish: Finish) -> Call:
        if index < len(self._early):
            call = self._early[index]
            is_same = (call.source.name, call.source.arguments.strip()) == (
                source.name,
                source.arguments.strip(),
            )
            if is_same and finish in ("stop", "length") and call.confirmed:
                call.source = source
                call.confirmed.set_result(None)
                return call
            self._drop(call)
        call = Call(self._run, self._step, index, source)
        if index < (most := self._run.limits.calls_per_step):
            admit(call, finish)
        else:
            call.refusal = ToolError(
                f"Not run: a reply may make {most} calls.", "too_many_calls", "Call it again later."
            )
        return call

    def _recorded(self, call: Call) -> Outcome | None:
        journal = self._run.journal
        if (record := journal.results.get(call.key)) is None:
            return None
        entry = self._run.catalog.find(record["tool"])
        is_spent = entry is None or entry.tool.is_write or call.key in journal.asks or call.key in journal.write_of
        if self._reread and not is_spent:
            return None
        if record["status"] == "unknown" and call.key in journal.write_of and not self._is_history:
            return None  # It may have been settled since.
        return label(call, Outcome.load(record, entry.tool if entry else None))

    def _start(self, call: Call, gate: Gate) -> None:
        self._tasks[call] = asyncio.create_task(traced_call(call, process(call, gate)))

    def _drop(self, call: Call) -> None:
        task = self._tasks.pop(call)
        task.cancel()
        self._dropped.append(task)

    async def _join(self, running: list[Call], outcomes: dict[Call, Outcome]) -> None:
        for call in running:
            self._note(call, await self._tasks[call], outcomes)
        running.clear()

    def _note(self, call: Call, outcome: Outcome, outcomes: dict[Call, Outcome]) -> None:
        """Take an outcome, and what it means for the calls after it."""
        outcomes[call] = outcome
        if outcome.status == "pending":
            meaning = "pending"
            if call.is_write:
                self._pending_write = self._pending_write or call.name
        elif not call.is_write or outcome.details.get("done_before"):
            return
        elif outcome.code in ("denied", "expired"):
            meaning = "denied"
        elif outcome.status != "ok" or (
            call.refusal is None and not call.tool.failed and looks_like_error(outcome.value)
        ):
            meaning = "failed"
        else:
            return
        if getattr(self._gate, meaning) is None:
            self._gate = dataclasses.replace(self._gate, **{meaning: call.name or "a call with no name"})
