"""The calls of one reply: which may overlap, which may start early, and which must not run after another."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from ferrule.errors import ToolError
from ferrule.models import ToolCall
from ferrule.models.messages import Finish
from ferrule.runtime.admit import admit
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.pipeline import OPEN, Gate, label, process
from ferrule.runtime.run import Call, Run
from ferrule.runtime.tracing import traced_call


class Batch:
    """
    Args:
        reread: Whether a read that is on record runs again.
        is_history: Whether the model has seen the recorded outcomes, which therefore must not change.
    """

    _gate = _read_gate = OPEN
    _due: Sequence[str] = ()
    _may_start_early, _has_writes_running = True, False

    def __init__(self, run: Run, step: int, *, reread: bool = False, is_history: bool = False) -> None:
        self._run, self._step, self._reread, self._is_history = run, step, reread, is_history
        self._early: list[Call] = []
        self._tasks: dict[Call, asyncio.Task[Outcome]] = {}
        self._dropped: list[asyncio.Task[Outcome]] = []
        self._running: list[Call] = []
        self._outcomes: dict[Call, Outcome] = {}

    def offer(self, source: ToolCall) -> None:
        """Start a read whose arguments have ended, while the model is still writing."""
        if not self._may_start_early or len(self._early) >= self._run.limits.calls_per_step:
            return
        call = self._call(len(self._early), source)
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
        for call in calls:
            is_ordered = call.is_write and (call.refusal is not None or not call.tool.independent)
            # An ordered write waits for everything before it, a read for the writes, an independent write for nothing.
            if is_ordered or (self._has_writes_running and not call.is_write):
                await self._join()
            gate = self._gate if is_ordered else OPEN if call.is_write else self._read_gate
            if call in self._tasks:
                self._running.append(call)
            elif (recorded := self._recorded(call)) is not None:
                self._note(call, recorded)
            elif is_ordered or len(calls) == 1:
                self._note(call, await traced_call(call, gate))
                if call.is_write:
                    await self._run.journal.store.commit()
            else:
                self._start(call, gate)
                self._running.append(call)
                self._has_writes_running |= call.is_write
        if self._running:
            await self._join()
        return [self._outcomes[call] for call in calls]

    async def run_and_close(self, sources: Sequence[ToolCall], finish: Finish = "stop") -> list[Outcome]:
        try:
            return await self.run(sources, finish)
        finally:
            await self.close()

    async def give_up(self, sources: Sequence[ToolCall]) -> None:
        """Close every call without running anything, saying whether it never ran or is unknown."""
        for index, source in enumerate(sources):
            call = self._call(index, source)
            end = "finish." if call.key in self._run.journal.scopes else "run. It never ran."
            call.refusal = ToolError(f"The conversation moved on before this call could {end}", "not_run")
            if self._recorded(call) is None:
                await process(call)

    def _call(self, index: int, source: ToolCall) -> Call:
        return Call(self._run, self._step, f"{self._run.journal.prefix}{self._step}.{index}", source)

    def _adopt(self, index: int, source: ToolCall, finish: Finish) -> Call:
        if index < len(self._early):
            call = self._early[index]
            is_same = call.source.name == source.name and call.source.arguments.strip() == source.arguments.strip()
            if is_same and finish in ("stop", "length") and call.confirmed:
                call.source = source
                call.confirmed.set_result(None)
                return call
            self._drop(call)
        call = self._call(index, source)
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
        is_spent = (
            entry is None or entry.tool.is_write or call.key in journal.asks or call.key in journal.writes.of_call
        )
        if self._reread and not is_spent and call.key not in journal.scopes:
            return None
        if record["status"] == "unknown" and call.key in journal.writes.of_call and not self._is_history:
            return None  # It may have been settled since.
        return label(call, Outcome.load(record, entry.tool if entry else None))

    def _start(self, call: Call, gate: Gate) -> None:
        self._tasks[call] = asyncio.create_task(traced_call(call, gate))

    def _drop(self, call: Call) -> None:
        task = self._tasks.pop(call)
        task.cancel()
        self._dropped.append(task)

    async def _join(self) -> None:
        for call in self._running:
            self._note(call, await self._tasks[call])
        self._running, self._has_writes_running = [], False

    def _note(self, call: Call, outcome: Outcome) -> None:
        """Take an outcome, and what it means for the calls after it."""
        self._outcomes[call], name = outcome, call.name or "a call with no name"
        gate, ask = self._gate, self._run.journal.asks.get(call.key)
        if outcome.status == "pending":
            self._gate = gate._replace(pending=gate.pending or name)
            if call.is_write and self._read_gate is OPEN:
                self._read_gate = Gate(pending=name)
        elif call.is_write and ask and ask.is_refused:
            self._gate = gate._replace(denied=gate.denied or name)
        elif outcome.repeats and not outcome.looks_failed:
            # Once the batch has repeated all the later writes too, and in order, things stand as it would leave them.
            if gate.overtaken is None or outcome.repeats in self._due:
                self._due = outcome.details.get("overtaken_by", ())
                self._gate = gate._replace(overtaken=name if outcome.has_failed else None)
        elif call.is_write and outcome.has_failed:
            self._gate = gate._replace(failed=gate.failed or name)
