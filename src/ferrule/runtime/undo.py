"""Undoing writes through their declared inverses. An undo is a write like any other: on record, and once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ferrule.errors import NotFoundError, ToolError
from ferrule.runtime.admit import propose
from ferrule.runtime.execute import Execution, Work
from ferrule.runtime.journal import Journal
from ferrule.runtime.ledger import Write
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.results import looks_like_error
from ferrule.runtime.run import Call, Run
from ferrule.runtime.writes import known_outcome, recall, write_once

UndoStatus: TypeAlias = Literal["undone", "already_undone", "impossible", "failed", "unknown", "skipped"]


@dataclass(frozen=True, slots=True)
class Undo:
    """What became of undoing one write."""

    key: str
    tool: str
    status: UndoStatus
    detail: str = ""


async def undo(run: Run, key: str | None, by: str, *, lacks_deps: bool) -> list[Undo]:
    journal = run.journal
    calls, prefix = journal.writes.of_call.items(), "" if key is None else f"{key}/"
    writes = [write for call, write in calls if write.happened is not False and f"{call}/".startswith(prefix)]
    if key is None:
        _withdraw_waiting_calls(journal)
    elif not writes:
        raise NotFoundError(f"Call {key!r} of run {journal.run_id!r} changed nothing, or does not exist.")
    reports: list[Undo] = []
    obstacle = None
    for write in sorted(writes, key=lambda write: write.intent.position, reverse=True):
        is_named = key == write.intent.data["call"]
        status, detail = await _undo_one(run, write, by, obstacle, is_named=is_named, lacks_deps=lacks_deps)
        reports.append(Undo(write.intent.data["call"], write.intent.data["tool"], status, detail))
        # To undo a backup while the delete after it may stand would lose the only copy.
        if status in ("failed", "unknown"):
            obstacle = obstacle or reports[-1].key
    return reports


def _withdraw_waiting_calls(journal: Journal) -> None:
    """They may depend on what is being undone."""
    for key, call in journal.calls():
        if key in journal.results or key in journal.writes.of_call:
            continue
        for waiting in journal.waiting_within(key):
            journal.record("decision", waiting.request.key, {"verdict": "withdrawn", "reason": "The run was undone."})
        end = "did not go on" if key in journal.scopes else "never ran"
        outcome = Outcome.failure(ToolError(f"A person undid this run's writes, so this {end}.", "not_run"))
        ask = journal.asks.get(key)
        outcome.tool = ask.request.data["tool"] if ask else call.name
        journal.record("result", key, outcome.dump())


async def _undo_one(
    run: Run, write: Write, by: str, obstacle: str | None, *, is_named: bool, lacks_deps: bool
) -> tuple[UndoStatus, str]:
    if write.undone:
        return "already_undone", ""
    if doubtful := next((each for each in (write, *write.undos) if each.happened is None), None):
        return "unknown", f"Whether {doubtful.intent.key} happened is not known. Resolve that first."
    call = await recall(run, write, f"{write.intent.key}-undo{len(write.undos) + 1}")
    if call is None or "undo" not in call.tool.companions:
        return "impossible", "It declares no undo." if call else "The tool is not loaded."
    if lacks_deps and call.tool.companions["undo"].wants_context:
        return "failed", "The run had its own deps=, which are not stored. Pass them to undo()."
    done = known_outcome(call.run, write)
    if done.source is None and call.tool.companions["undo"].covers("result"):
        return "impossible", "Its undo needs its result, which was never seen."
    if done.looks_failed and not is_named:
        return "skipped", "It returned what looks like an error, so it may have changed nothing. Undo it by its key."
    if obstacle and not call.tool.independent:
        return "skipped", f"Call {obstacle} came later and could not be undone. Undo this one by its key."
    try:
        outcome = await _invert(call, write, done, by)
    except ToolError as refusal:
        return "failed", refusal.message
    if outcome.status == "ok":
        return "undone", ""
    return "unknown" if outcome.status == "unknown" else "failed", outcome.message


async def _invert(call: Call, write: Write, done: Outcome, by: str) -> Outcome:
    tool, inverse = call.tool, call.tool.companions["undo"]
    propose(call, write.intent.data["arguments"])
    extras = {"self": tool.instance, "result": done.value}
    work = Work(
        lambda values, context: inverse(tool.with_defaults(values), extras, context),
        inverse.is_async,
        inverse.wants_context,
        failed=looks_like_error,
        may_retry=False,
    )
    execution = Execution(call, work)
    await execution.prepare()
    return await write_once(call, execution, {"undoes": write.intent.key, "by": by})
