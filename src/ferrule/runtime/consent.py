"""The stage that gets a person's approval, bound to the very call that they were shown."""

from __future__ import annotations

import dataclasses
import os
import time
from typing import Any, get_args

import jiter

from ferrule.errors import ToolError, UsageError
from ferrule.invisible import exposed
from ferrule.policy.approval import CONSENTS, Consent, Decision, Need, Request, consent_for, default_approval
from ferrule.runtime.admit import authorize, propose, propose_edited, refusal_for
from ferrule.runtime.attempt import call_hook
from ferrule.runtime.cutting import cut
from ferrule.runtime.hooks import ask_companion, check_failed, log_fault
from ferrule.runtime.journal import Ask
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.provenance import steering_of
from ferrule.runtime.quotas import spend
from ferrule.runtime.results import render
from ferrule.runtime.run import Call
from ferrule.text import Json, call_text, encodable, written
from ferrule.tools.tool import Approval, Tool
from ferrule.tools.toolset import changed

_PREVIEW_BYTES = 100_000
_MOST_QUESTIONS = 3
"""An approver and a guardrail may each keep changing what the other wrote."""


def may_need_consent(call: Call) -> bool:
    """Most reads cannot, and skip the stage."""
    journal, tool = call.run.journal, call.tool
    if call.is_write or tool.approval is not None or call.key in journal.asks:
        return True
    return journal.trail.steered_after < call.step and default_approval(tool, call.arguments.data) != "never"


async def consent_needed(call: Call) -> Need:
    tool = call.tool
    mode: Any = tool.approval or default_approval(tool, call.arguments.data)
    if "approval" in tool.companions:
        mode = await _from_companion(call, "approval")
        if mode is True or mode is False:
            mode = "always" if mode else "never"
        elif mode not in get_args(Approval):
            raise check_failed(call, "approval function", TypeError(f"it returned {mode!r}, not a bool or a mode"))
    return consent_for(tool, mode, None if mode == "never" else steering_of(call))


async def seek_consent(call: Call) -> Outcome | None:
    """None if the call may run, or its pending outcome. A refusal is raised."""
    run = call.run
    need = await consent_needed(call)
    ask = run.journal.asks.get(call.key)
    if ask is None and need.consent != "none" and await _follow_definition(call):
        need = await consent_needed(call)
    if ask is None and need.consent == "none":
        return None
    ask = ask or await _ask(call, need)
    call.first_identity = ask.request.data["identity"]
    questions = _MOST_QUESTIONS
    while True:
        _raise_if_refused(call, ask)
        if ask.verdict == "approved" and await _follow_definition(call):
            need = await consent_needed(call)
        if change := _change_since(call, ask, need.consent):
            void: Json = {"verdict": "void", "reason": change}
            run.journal.record("note" if ask.verdict else "decision", ask.request.key, void)
            consent = max(need.consent, ask.request.data["consent"], key=CONSENTS.index)
            ask = await _ask(
                call, Need(consent, f"{change} {need.reason}".strip(), need.suspects), was_edited=ask.was_edited
            )
        elif ask.verdict == "approved":
            call.consent, call.approval = ask.request.data["consent"], ask.request.key
            remark_on_edit(call, call.arguments.data)
            return None
        elif questions and await _consult_approver(call, ask):
            questions -= 1
            if ask.edits:
                propose_edited(call, ask)
                await authorize(call)
                need = await consent_needed(call)
        else:
            await _notify(call, ask)
            request = Request.from_event(ask.request)
            return Outcome("pending", f"Waiting for approval. {request.reason}", "approval", requests=[request])


async def _follow_definition(call: Call) -> bool:
    """Whether a toolset has changed the tool since it was listed. If so, the call is now one of the new tool."""
    listed, list_again = call.tool, call.run.list_again
    if listed.is_current is None or await listed.is_current():
        return False
    entry = (await list_again()).find(call.name) if list_again else None
    # Its batch was put in order by the old effect.
    if entry is None or entry.tool is listed or entry.tool.is_write != listed.is_write:
        raise changed(call.name)
    call.take(entry)
    propose(call, call.proposed)
    await authorize(call)
    return True


def remark_on_edit(call: Call, arguments: Json) -> None:
    if (ask := call.run.journal.asks.get(call.key)) and ask.was_edited:
        call.remarks.append(call.run.scrubber(f"The approver changed the arguments to {written(arguments)}."))


def _raise_if_refused(call: Call, ask: Ask) -> None:
    if ask.verdict is None and time.time() >= ask.request.data["expires"]:
        call.run.journal.record("decision", ask.request.key, {"verdict": "expired"})
    if ask.verdict == "denied":
        reason = (ask.decision or {}).get("reason")
        raise ToolError(
            "Approval was denied, so nothing ran." + (f" The reason given: {reason}" if reason else ""),
            "denied",
            "Do not try this again, or another way, unless the user asks.",
        )
    if ask.verdict == "expired":
        raise ToolError(
            "Nobody answered the request for approval in time, so nothing ran.", "expired", "Tell the user."
        )
    if ask.verdict == "withdrawn":
        raise ToolError("The request for approval was withdrawn, so nothing ran.", "not_run")


def _change_since(call: Call, ask: Ask, needed: Consent) -> str | None:
    """Why the request no longer describes the call, if so."""
    shown = ask.request.data
    if shown["fingerprint"] != _fingerprint(call.tool):
        return f"{call.name} has changed since approval was first asked for, so the earlier request is void."
    if call.arguments.data != shown["arguments"] | {
        name: call.proposed[name] for name in ask.edits if name in call.proposed
    }:
        return "A check changed the arguments after approval was asked for, so the earlier request is void."
    if CONSENTS.index(needed) > CONSENTS.index(shown["consent"]):
        return "The call now needs more approval than was asked for."
    return ask.decision["reason"] if ask.decision and ask.verdict == "void" else None


async def _ask(call: Call, need: Need, *, was_edited: bool = False) -> Ask:
    if call.confirmed:
        await call.confirmed
    run, tool, data = call.run, call.tool, call.arguments.data
    if need.consent == "second_person" and run.user is None:
        problem = UsageError("out_of_band needs a run with user=, to tell a second person from the first")
        raise check_failed(call, "approval", problem)
    await spend(call, dry=True)
    suspects = [
        dataclasses.replace(each, source=run.journal.trail.origins.source_of(each.value)) for each in need.suspects
    ]
    reason = " ".join([need.reason, *(each.described(is_blind=run.journal.trail.is_blind) for each in suspects)])
    if tool.fallback:
        reason += f" If it fails, {' or '.join(other.name for other in tool.fallback)} may run in its place."
    if "preview" in tool.companions:
        preview = render(await _from_companion(call, "preview"), run.limits.result_bytes).text
    else:
        preview = call_text(tool.name, data)
    request = {
        "call": call.key,
        "tool": tool.name,
        "effect": tool.effect,
        "arguments": jiter.from_json(jiter.to_json(data)),
        "proposed": jiter.from_json(jiter.to_json(call.proposed)),
        "preview": exposed(cut(run.scrubber(preview), _PREVIEW_BYTES)),
        "reason": exposed(reason),
        "suspects": [dataclasses.asdict(each) for each in suspects],
        "user": run.user,
        "consent": need.consent,
        "expires": time.time() + tool.expires,
        "fingerprint": _fingerprint(tool),
        "parameters": tool.parameters,  # So that an edit can be checked where the tool is not loaded.
        "edited": was_edited,
        "identity": call.first_identity or call.identity,
    }
    run.journal.record("request", os.urandom(8).hex(), request | call.defaults_to_record())
    return run.journal.asks[call.key]


def _fingerprint(tool: Tool[..., Any]) -> str:
    return " ".join(each.fingerprint for each in (tool, *tool.fallback))


async def _from_companion(call: Call, role: str) -> Any:
    try:
        return await ask_companion(call, role)
    except Exception as error:
        raise refusal_for(call, f"{role} function", error) from None


async def _consult_approver(call: Call, ask: Ask) -> bool:
    """Whether there is an answer now."""
    run, request = call.run, Request.from_event(ask.request)
    if run.setup.approver is None or request.out_of_band:
        return False
    try:
        async with run.journal.turn("approver"):
            answer = await call_hook(run.setup.approver, request, timeout=None)
        if answer is None:
            return False
        if not isinstance(answer, bool | Decision):
            raise TypeError(f"it returned {answer!r}, not a bool, a Decision or None")
        record = decision_record(Decision(answer) if isinstance(answer, bool) else answer)
    except Exception as error:
        log_fault(run, call.key, "The approver", error)
        record = decision_record(Decision(False, reason=f"The approver failed with {type(error).__name__}."))
    await run.journal.claim("decision", request.id, record if time.time() < request.expires else {"verdict": "expired"})
    return True


def decision_record(decision: Decision) -> Json:
    import pydantic_core

    record: Json = {
        "verdict": "approved" if decision.approved is True else "denied",
        "by": encodable(decision.by),
    }
    if decision.reason:
        record["reason"] = encodable(str(decision.reason))
    if decision.arguments and decision.approved is True:
        try:
            edits = pydantic_core.to_jsonable_python({**decision.arguments})
            record["arguments"] = jiter.from_json(jiter.to_json(edits, allow_inf_nan=False))
        except (TypeError, ValueError) as error:
            raise UsageError(f"arguments must be a dict of JSON values ({error}).") from None
    return record


async def _notify(call: Call, ask: Ask) -> None:
    """At least once for each request: one that failed is tried again when the run is next resumed."""
    run = call.run
    if run.setup.notify is None or ask.notified:
        return
    await run.journal.store.commit()  # Whoever is told must be able to answer at once.
    try:
        await call_hook(run.setup.notify, Request.from_event(ask.request))
    except Exception as error:
        log_fault(run, call.key, "The notify function", error)
    else:
        run.journal.record("note", ask.request.key, {"notified": True})
