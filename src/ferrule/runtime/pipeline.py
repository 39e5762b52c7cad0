"""The one way to a tool, for calls from anywhere.

resolve > parse > validate > refuse an invented id > authorize > refuse a repeat > approve > limit
        > cache or record intent > execute > fall back > guard, cut or summarise, and frame the result > record
"""

from __future__ import annotations

from typing import NamedTuple

from ferrule.errors import Blocked, ServerError, ToolError
from ferrule.runtime.admit import authorize, needs_authorizing
from ferrule.runtime.conduct import remarks_on_writes, went_otherwise
from ferrule.runtime.consent import may_need_consent, remark_on_edit, seek_consent
from ferrule.runtime.cutting import fits
from ferrule.runtime.handles import advice_on, handle_of
from ferrule.runtime.hooks import guard
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.perform import perform, refused, remark_on_fallback
from ferrule.runtime.presentation import legible, present, present_cut
from ferrule.runtime.progress import CallFinished
from ferrule.runtime.provenance import checks_invention, index_seen, note_vouches, refuse_invented
from ferrule.runtime.quotas import OverBudget
from ferrule.runtime.repeats import refuse_repeat
from ferrule.runtime.results import refuse_masked
from ferrule.runtime.run import Call
from ferrule.runtime.writes import recover
from ferrule.text import encodable


class Gate(NamedTuple):
    """What the calls before one in its batch mean for it. Each field names such a call."""

    pending: str | None = None
    failed: str | None = None
    denied: str | None = None
    overtaken: str | None = None
    """A duplicate, with other writes since its first run."""


OPEN = Gate()


async def process(call: Call, gate: Gate = OPEN) -> Outcome:
    """Take an admitted call to its outcome. Only a cancel, or a fault of the store or a server, is raised."""
    try:
        outcome = await _decide(call, gate)
    except ToolError as refusal:
        waits = isinstance(refusal, OverBudget) and call.run.is_agent
        outcome = Outcome("pending", refusal.message, refusal.code) if waits else refused(call, refusal)
    if call.confirmed:
        await call.confirmed
    if outcome.source and call.run.setup.policy.guards_results and not call.is_builtin:
        await _guard_result(call, outcome)
    summarize = call.run.summarize
    return conclude(call, outcome, summarize and await summarize(call, outcome))


async def _decide(call: Call, gate: Gate) -> Outcome:
    if write := call.run.journal.writes.of_call.get(call.key):
        # What ran may not be what the model asked for, and it has yet to be told.
        remark_on_edit(call, write.intent.data["arguments"])
        if write.intent.data["is_fallback"]:
            remark_on_fallback(call, write.intent.data["tool"])
        return await recover(call, write)
    if call.refusal:
        if call.run.lacks_tools and call.refusal.code == "unknown_tool":
            _keep_approval(call)
        raise call.refusal
    if gate.failed:
        raise _skipped(f"{gate.failed} before it did not succeed, and it may depend on that")
    if call.tool.roles.identifies and checks_invention(call.run):
        refuse_invented(call)
    if needs_authorizing(call):
        await authorize(call)
    if call.is_write:
        if repeat := await refuse_repeat(call):
            return repeat
        if gate.overtaken:
            raise _skipped(f"{gate.overtaken} before it was not run again, and it may depend on that")
        refuse_masked(call)
    if may_need_consent(call) and (pending := await seek_consent(call)):
        return pending
    if gate.pending:
        return Outcome("pending", f"Waiting for {gate.pending}, which comes before it.", "waiting")
    if gate.denied and call.approval is None:
        raise _skipped(f"{gate.denied} before it was not approved, and it may depend on that")
    return await perform(call)


def _keep_approval(call: Call) -> None:
    if (ask := call.run.journal.asks.get(call.key)) and ask.verdict in (None, "approved"):
        raise ServerError(f"The run waits at a call to {call.name}, whose server is not there. Resume it once that is.")


def _skipped(reason: str) -> ToolError:
    return ToolError(
        f"Not run: {reason}.", "skipped", "Deal with that first. Then call this again if it is still wanted."
    )


async def _guard_result(call: Call, outcome: Outcome) -> None:
    shown = legible(call.run, outcome, outcome.text)
    try:
        text = await guard(call.run, "result", shown, call.name)
    except Blocked as refusal:
        outcome.files, outcome.is_json = (), False
        if call.key not in call.run.journal.scopes:  # A program's variables may still hold it.
            outcome.source, outcome.is_secret = None, False
        if not call.is_write:
            outcome.status, outcome.code = "error", "blocked"
        # The model must still learn whether a write happened.
        text = f"{_state(outcome) if call.is_write else ''} Its result was withheld. {refusal}".lstrip()
        if outcome.code:
            text = Outcome.failure(ToolError(text, outcome.code)).text
    if text != shown:
        outcome.rewrite(encodable(text) if text.strip() else '""')


def _state(outcome: Outcome) -> str:
    if outcome.looks_failed:
        return "The call returned what looks like an error."
    if outcome.repeats:
        return "The call has already run."
    return {"ok": "The call succeeded.", "unknown": "The call may have taken effect."}.get(
        outcome.status, "The call failed."
    )


def conclude(call: Call, outcome: Outcome, summary: str | None = None) -> Outcome:
    """Bound, label and record an outcome."""
    run, journal = call.run, call.run.journal
    if outcome.source and call.refusal is None:
        note_vouches(call, outcome)
    label(call, outcome)
    if outcome.status != "pending":
        outcome.details |= call.details
        if call.key in journal.scopes:
            call.remarks += remarks_on_writes(call)
        if call.refusal is None:
            if call.tool.deprecated:
                call.remarks.append(f"{call.name} is deprecated. Use {call.tool.deprecated} from now on.")
            # A sub-agent's or a program's words are a model's, which may not tell that a write failed or was changed.
            may_mislead = call.key in journal.scopes and went_otherwise(journal, outcome)
            outcome.ends_run = call.tool.ends_run and outcome.status == "ok" and not may_mislead
        if call.remarks:
            outcome.details["remarks"] = " ".join(call.remarks)
        outcome.content = _content(call, outcome, summary)
        for ask in journal.waiting_within(call.key) if journal.asks else ():
            journal.record("decision", ask.request.key, {"verdict": "withdrawn", "reason": outcome.code})
        journal.record("result", call.key, outcome.dump())
        index_seen(run)
        run.spending.reserved.pop(call.key, None)
    if run.emit:
        run.emit(CallFinished(outcome))
    return outcome


def _content(call: Call, outcome: Outcome, summary: str | None) -> str:
    run, max_bytes = call.run, call.run.shown_bytes
    if not summary and len(outcome.text) <= max_bytes and fits(whole := present(run, outcome, outcome.text), max_bytes):
        return whole
    outcome.details["handle"] = handle = handle_of(run.journal, call.key)
    return present(run, outcome, summary) if summary else present_cut(run, outcome, max_bytes, advice_on(run, handle))


def label(call: Call, outcome: Outcome) -> Outcome:
    outcome.tool, outcome.call_id = call.name, call.source.id
    outcome.run_id, outcome.key = call.run.journal.run_id, call.key
    return outcome
