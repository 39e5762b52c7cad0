"""Undoing writes through their declared inverses. An undo is a write like any other: on record, and once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import jiter

from ferrule.errors import NotFoundError, ToolError
from ferrule.models import ToolCall
from ferrule.runtime.admit import rebind
from ferrule.runtime.execute import Execution
from ferrule.runtime.journal import Write, step_of
from ferrule.runtime.results import looks_like_error
from ferrule.runtime.run import Call, Run
from ferrule.runtime.writes import known_outcome, write_once

UndoStatus: TypeAlias = Literal["undone", "already_undone", "impossible", "failed", "unknown", "skipped"]


@dataclass(frozen=True, slots=True)
class Undo:
    """What became of undoing one write."""

    key: str
    tool: str
    status: UndoStatus
    detail: str = ""


async def undo(run: Run, key: str | None, by: str) -> list[Undo]:
    journal = run.journal
    writes = [write for name, write in journal.write_of.items() if key in (None, name) and write.happened is not False]
    if key is not None and not writes:
        raise NotFoundError(f"Call {key!r} of run {journal.run_id!r} changed nothing, or does not exist.")
    reports: list[Undo] = []
    obstacle = None
    for write in sorted(writes, key=lambda write: write.intent.position, reverse=True):
        data = write.intent.data
        entry = run.catalog.find(data["tool"])
        if write.undone:
            status, detail = "already_undone", ""
        elif entry is None or "undo" not in entry.tool.companions:
            status, detail = "impossible", "It declares no undo." if entry else "The tool is not loaded."
        elif obstacle and not entry.tool.independent:
            # To undo a backup while the delete after it stands would lose the only copy.
            status, detail = (
                "skipped",
                f"Call {obstacle} came later and could not be undone. Undo this one by its key.",
            )
        else:
            call = Call(run, step_of(data["call"]), 0, ToolCall("", data["tool"], ""))
            call.take(entry)
            status, detail = await _undo_one(call, write, by)
            obstacle = obstacle or (None if status == "undone" else data["call"])
        reports.append(Undo(data["call"], data["tool"], status, detail))  # type: ignore[arg-type]
    return reports


async def _undo_one(call: Call, write: Write, by: str) -> tuple[UndoStatus, str]:
    journal, tool = call.run.journal, call.tool
    earlier = [other for other in journal.writes.values() if other.intent.data.get("undoes") == write.intent.key]
    for doubtful in (other for other in (write, *earlier) if other.settled is None):
        return "unknown", f"Whether {doubtful.intent.key} happened is not known. Resolve that first."
    call.key, call.attempt_key = write.intent.data["call"], f"{write.intent.key}-undo{len(earlier) + 1}"
    inverse, extras = (
        tool.companions["undo"],
        {"self": tool.instance, "result": known_outcome(call, write).value},
    )
    try:
        rebind(call, write.intent.data["arguments"])
        execution = Execution(call)
        execution.start = lambda context: inverse(tool.with_defaults(call.arguments.values), extras, context)
        execution.is_async, execution.wants_context = inverse.is_async, inverse.wants_context
        execution.failed, execution.may_retry = looks_like_error, False
        await execution.prepare()
    except ToolError as refusal:
        return "failed", refusal.message
    outcome = await write_once(call, execution, {"undoes": write.intent.key, "by": by})
    if outcome.status == "ok":
        return "undone", ""
    return "unknown" if outcome.status == "unknown" else "failed", jiter.from_json(outcome.text.encode())["message"]
