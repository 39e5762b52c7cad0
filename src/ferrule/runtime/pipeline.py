"""The one way to a tool, for calls from anywhere.

resolve > parse > validate > authorize > refuse a repeat > approve > limit
        > cache or record intent > execute > fall back > guard and bound the result > record
"""

from __future__ import annotations

from dataclasses import dataclass

import jiter

from ferrule.errors import Blocked, ToolError
from ferrule.runtime.admit import authorize, needs_authorizing
from ferrule.runtime.consent import may_need_consent, remark_on_edit, seek_consent
from ferrule.runtime.hooks import guard
from ferrule.runtime.limit import spend
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.perform import perform
from ferrule.runtime.progress import CallFinished
from ferrule.runtime.results import bound, scrub
from ferrule.runtime.run import Call
from ferrule.runtime.writes import recover, refuse_repeat
from ferrule.text import encodable


@dataclass(frozen=True, slots=True)
class Gate:
    """What the calls before one in its batch mean for it. Each field names such a call."""

    pending: str | None = None
    failed: str | None = None
    denied: str | None = None


OPEN = Gate()


async def process(call: Call, gate: Gate = OPEN) -> Outcome:
    """Take an admitted call to its outcome. Only a cancel or a fault of the store is raised."""
    try:
        outcome = await _decide(call, gate)
    except ToolError as refusal:
        outcome = scrub(Outcome.failure(refusal), call.run.scrubber)
    if call.confirmed:
        await call.confirmed
    if (
        "untrusted" in outcome.details and call.run.setup.policy.guardrails and not call.is_builtin
    ):  # It holds a tool's own words.
        outcome = await _guard_result(call, outcome)
    return conclude(call, outcome)


async def _decide(call: Call, gate: Gate) -> Outcome:
    if write := call.run.journal.write_of.get(call.key):
        # What ran may not be what the model asked for, and it has yet to be told.
        remark_on_edit(call, write.intent.data["arguments"])
        if "~" in write.intent.key:
            call.details["fallback"] = other = write.intent.data["tool"]
            call.remarks.append(f"{call.name} failed, so this is from {other}.")
        return await recover(call, write)
    if call.refusal:
        raise call.refusal
    if gate.failed:
        raise _skipped(f"{gate.failed} before it did not succeed, and it may depend on that")
    if needs_authorizing(call):
        await authorize(call)
    if call.is_write and (repeat := await refuse_repeat(call)):
        return repeat
    if may_need_consent(call) and (pending := await seek_consent(call, is_next=not gate.pending)):
        return pending
    if gate.pending:
        return Outcome("pending", f"Waiting for {gate.pending}, which comes before it.", "waiting")
    if gate.denied and call.approval is None:
        raise _skipped(f"{gate.denied} before it was not approved, and it may depend on that")
    if not call.is_write:
        if call.entry.rules.rate_limits or call.tool.price or call.tool.price_per_second:
            await spend(call)
        return await perform(call)
    # Checked again, alone: the arguments may have been edited, and a twin may be running in another batch.
    async with call.run.journal.turn(call.identity):
        if repeat := await refuse_repeat(call):
            return repeat
        await spend(call)
        return await perform(call)


def _skipped(reason: str) -> ToolError:
    return ToolError(
        f"Not run: {reason}.", "skipped", "Deal with that first. Then call this again if it is still wanted."
    )


async def _guard_result(call: Call, outcome: Outcome) -> Outcome:
    try:
        text = await guard(call.run, "result", outcome.text, call.name)
    except Blocked as refusal:
        if not call.is_write:
            return Outcome.failure(ToolError(f"The result was withheld. {refusal}", "blocked"))
        # The model must still learn whether the write happened.
        state = {"ok": "succeeded", "unknown": "may or may not have taken effect"}.get(outcome.status, "did not run")
        return Outcome(outcome.status, f"The call {state}. Its result was withheld. {refusal}", outcome.code)
    if text != outcome.text:
        outcome.text, outcome.value = encodable(text) if text.strip() else '""', None
        if outcome.status == "ok":
            outcome.read_value(None)
    return outcome


def conclude(call: Call, outcome: Outcome) -> Outcome:
    """Bound, label and record an outcome."""
    run, journal = call.run, call.run.journal
    label(call, outcome)
    if outcome.status != "pending":
        outcome.details |= call.details
        outcome.content = bound(outcome, run.shown_bytes)
        if call.refusal is None:
            if call.tool.deprecated:
                call.remarks.append(f"{call.name} is deprecated. Use {call.tool.deprecated} from now on.")
            if call.tool.ends_run and outcome.status == "ok":
                outcome.details["ends_run"] = True
        if call.remarks:
            outcome.content = _with_remarks(outcome, " ".join(call.remarks))
        if (ask := journal.asks.get(call.key)) and ask.verdict is None:
            journal.record("decision", ask.request.key, {"verdict": "withdrawn", "reason": outcome.code})
        journal.record("result", call.key, outcome.dump())
        run.committed_cost -= call.committed_cost
    if run.emit:
        run.emit(CallFinished(outcome))
    return outcome


def label(call: Call, outcome: Outcome) -> Outcome:
    outcome.tool, outcome.call_id = call.name, call.source.id
    outcome.run_id, outcome.key = call.run.journal.run_id, call.key
    return outcome


def _with_remarks(outcome: Outcome, remarks: str) -> str:
    if outcome.status != "ok" and outcome.content.startswith('{"error":'):
        return f'{outcome.content[:-1]},"note":{jiter.to_json(remarks).decode()}}}'
    return f"[{remarks}]\n{outcome.content}"
