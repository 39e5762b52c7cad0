"""A client's calls, put into runs and taken through the pipeline.

A client names no run, and a call that it repeats has nothing in common with the first but its words. So a call that
writes, or may need approval, goes to a run that is named after the user, the tool and the arguments. Its repeat finds
the request or the unknown write there, in any process and after any restart. Other calls share a run for a while.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from ferrule.errors import ToolError
from ferrule.mcp.serving.repeats import Repeats
from ferrule.mcp.serving.stretches import TAG
from ferrule.mcp.serving.visitors import Visitor
from ferrule.models import ToolCall
from ferrule.policy.approval import default_approval
from ferrule.runtime import Limits, Outcome
from ferrule.runtime.admit import admit
from ferrule.runtime.catalog import Catalog, Entry
from ferrule.runtime.composite import Composite
from ferrule.runtime.journal import Journal
from ferrule.runtime.leases import look_at
from ferrule.runtime.ledger import Write
from ferrule.runtime.pipeline import process
from ferrule.runtime.run import Call, Run, Setup
from ferrule.runtime.runtime import begun
from ferrule.runtime.sessions import Sessions
from ferrule.runtime.tracing import traced_call
from ferrule.store import Store
from ferrule.text import digest
from ferrule.tools.arguments import parse_arguments


@dataclass(slots=True)
class Calls:
    setup: Setup
    store: Store
    limits: Limits
    scope: str
    """Tells this server from others on the store, whose tools may have the same names."""
    frames: bool = False
    _repeats: Sessions = field(default_factory=lambda: Sessions(Repeats))

    async def make(
        self, visitor: Visitor, catalog: Catalog, source: ToolCall, emit: Callable[[Any], None] | None
    ) -> Outcome:
        user = visitor.user
        entry = catalog.permitted(source.name, user)
        own_run = entry and self._own_run(entry, source, user)
        secret_tool = await visitor.secret_tool() if own_run or (entry and entry.is_guarded) else ""
        opening = self._repeats.open(self.store, own_run, user, (TAG,)) if own_run else visitor.stretches.open()
        async with opening as journal:
            run = begun(Run(self.setup, catalog, journal, user, self.limits, None, emit))
            run.frames, run.earlier_runs = self.frames, visitor.cut_runs
            run.repeat_seconds = 0  # The user may well have asked again, unseen.
            # One at a time, or the second of two like writes would take the first's outcome for unknown.
            async with journal.turn("write") if entry and entry.tool.is_write else contextlib.nullcontext():
                journal.trail.go_blind(visitor.origins, secret_tool)
                _forget_finished(journal)
                if entry and entry.tool.is_write:
                    run.write_elsewhere = await _unknown_elsewhere(run.journal, user)
                step = await _unfinished_step(run, source) if own_run else None
                outcome = await _process(run, _new_step(journal, source) if step is None else step, source)
            await visitor.take_note(outcome)
            return outcome

    def _own_run(self, entry: Entry, source: ToolCall, user: str) -> str | None:
        tool, text, limits = entry.tool, source.arguments, self.limits
        is_plain = not (tool.is_write or isinstance(tool, Composite))
        if is_plain and tool.approval == "never":
            return None
        try:
            data = parse_arguments(text, max_bytes=limits.argument_bytes, max_depth=limits.argument_depth)
            if is_plain and tool.approval is None and default_approval(tool, data) == "never":
                return None
            identity = tool.checker.identity(tool.checker.validate(data, text))
        except Exception:  # The pipeline will refuse it, and say why.
            return None
        return f"{TAG}-{entry.spec.name}-{digest(repr((self.scope, user, tool.name, identity)).encode())[:24]}"


async def _unknown_elsewhere(journal: Journal, user: str) -> Callable[[str], Awaitable[Write | None]]:
    """The same write may have been made in another run: by a plan, or as an approver's edit of another call."""
    run_ids = {
        identity: intent.run_id
        for intent in await journal.store.unanswered("intent", user)
        if intent.run_id.startswith(f"{TAG}-") and intent.run_id != journal.run_id
        for identity in intent.data.get("identities", ())
    }

    async def find(identity: str) -> Write | None:
        if identity not in run_ids:
            return None
        write = (await look_at(journal.store, run_ids[identity])).writes.like.get(identity)
        return write if write and not write.settled else None

    return find


async def _unfinished_step(run: Run, source: ToolCall) -> int | None:
    """One that waits for approval, or whose process died. One that has its answer comes first."""
    journal, waiting = run.journal, []
    for step in list(journal.batches):
        key = f"{step}.0"
        if key in journal.results or step not in journal.batches or journal.is_busy(f"step {step}"):
            continue
        ask = journal.asks.get(key)
        if ask and key not in journal.writes.of_call and time.time() >= ask.request.data["expires"]:
            # An approval that was never used must not wait for ever for a call that happens to be the same.
            async with journal.turn(f"step {step}"):
                await _close(run, step, source, ToolError("The call was not repeated in time.", "expired"))
        else:
            waiting.append((ask is None or ask.verdict is None, step))
    return min(waiting)[1] if waiting else None


def _forget_finished(journal: Journal) -> None:
    """All but the latest, from which the next takes its number."""
    for step in list(journal.batches)[:-1]:
        if f"{step}.0" in journal.results and not journal.is_busy(f"step {step}"):
            journal.forget_batch(step)
    journal.writes.forget(time.time())


def _new_step(journal: Journal, source: ToolCall) -> int:
    step = next(reversed(journal.batches), -1) + 1
    if isinstance(journal, Repeats):
        journal.bookmark_before(step)
    journal.record("batch", str(step), {"calls": [[source.id, source.name, source.arguments]]})
    return step


async def _process(run: Run, step: int, source: ToolCall) -> Outcome:
    async with run.journal.turn(f"step {step}"):
        admit(call := Call(run, step, f"{step}.0", source))
        try:
            return await traced_call(call)
        except asyncio.CancelledError:
            await _close(run, step, source, ToolError("The call was cancelled.", "cancelled"))
            raise


async def _close(run: Run, step: int, source: ToolCall, why: ToolError) -> None:
    """A write that has started is put down as what it is known to be, which is most often unknown."""
    call = Call(run, step, f"{step}.0", source)
    call.refusal = why
    await process(call)
