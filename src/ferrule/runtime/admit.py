"""The first stages: resolve, parse, validate, and authorize."""

from __future__ import annotations

import copy
from typing import Any

import jiter

from ferrule.errors import Blocked, ToolError
from ferrule.models.messages import Finish
from ferrule.runtime.hooks import ask_companion, check_failed, guard
from ferrule.runtime.journal import Ask
from ferrule.runtime.run import Call
from ferrule.text import Json
from ferrule.tools.arguments import cut_off, parse_arguments

_DO_NOT_EVADE = "Do not try to get around this. Use an allowed value if the request permits one, or tell the user."


def admit(call: Call, finish: Finish = "stop") -> None:
    """Give the call its tool and checked arguments, or else a refusal."""
    run, text = call.run, call.source.arguments
    try:
        call.take(run.catalog.resolve(call.name, run.user))
        if not run.may_call:
            raise ToolError("No tool may be called in this run, so nothing ran.", "not_allowed", "Answer in words.")
        if finish != "stop":
            _refuse_unfinished(call, finish)
        if ask := run.journal.asks.get(call.key):
            propose_edited(call, ask)
        else:
            limits = run.limits
            _bind(call, parse_arguments(text, max_bytes=limits.argument_bytes, max_depth=limits.argument_depth), text)
            call.proposed = call.arguments.data
    except ToolError as refusal:
        call.refusal = refusal
        if refusal.code == "unknown_tool" and run.catalog.find(call.name):
            call.details["not_permitted"] = True


def _bind(call: Call, data: Any, text: str) -> None:
    try:
        call.bind(data, text)
    except Exception as error:  # It may be from a validator of the tool's own.
        raise refusal_for(call, "argument validator", error) from None


def rebind(call: Call, data: Json) -> None:
    text = jiter.to_json(data, allow_inf_nan=False)
    _bind(call, jiter.from_json(text), text.decode())


def propose(call: Call, data: Json) -> None:
    rebind(call, data)
    call.proposed = call.arguments.data


def propose_edited(call: Call, ask: Ask) -> None:
    """An edit that the tool cannot take is a slip, so it is put to the approver again rather than to the model."""
    proposed = ask.request.data["proposed"]
    call.defaults.recall(ask.request.data)
    try:
        propose(call, proposed | ask.edits)
    except ToolError as slip:
        propose(call, proposed)
        ask.decision = {"verdict": "void", "reason": f"The last answer's edit could not be used. {slip.message}"}


def _refuse_unfinished(call: Call, finish: Finish) -> None:
    if finish in ("refusal", "invalid"):
        raise ToolError("The provider withdrew the reply that held this call, so nothing ran.", "withdrawn")
    # A write may depend on calls that the model never got to make.
    if finish == "length" and (call.is_write or not call.source.arguments.strip()):
        raise cut_off()


def needs_authorizing(call: Call) -> bool:
    return call.entry.is_guarded or bool(call.entry.rules.restrictions) or "check" in call.tool.companions


async def authorize(call: Call) -> None:
    """Guardrails first, so that whatever they rewrite still has to pass the allowlists and the tool's check."""
    run, tool = call.run, call.tool
    try:
        if call.entry.is_guarded:
            guarded = await guard(run, "call", copy.deepcopy(call.proposed), tool.name)
            if guarded != call.proposed:
                rebind(call, guarded)
        for restriction in call.entry.rules.restrictions:
            if (allowed := restriction.apply(call.arguments.data, tool.checker.defaults)) is not call.arguments.data:
                rebind(call, allowed)
        if "check" in tool.companions and (verdict := await ask_companion(call, "check")) not in (None, True):
            call.quotes_tool = isinstance(verdict, str) and bool(verdict)
            raise Blocked(verdict if call.quotes_tool else f"The arguments fail the check of {tool.name}.")
    except Exception as error:
        raise refusal_for(call, "check", error) from None
    if call.arguments.data != call.proposed:
        call.details["arguments"] = call.arguments.data
    else:  # An approver may have edited what a rule had rewritten.
        call.details.pop("arguments", None)


def refusal_for(call: Call, what: str, error: Exception) -> ToolError:
    if isinstance(error, Blocked):
        return ToolError(f"{error} Nothing ran.", "not_allowed", _DO_NOT_EVADE)
    return error if isinstance(error, ToolError) else check_failed(call, what, error)
