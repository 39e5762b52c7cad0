"""Running a call that has been cleared: through the cache or the intent, and then its fallbacks."""

from __future__ import annotations

import jiter

from ferrule.errors import ToolError
from ferrule.policy.approval import CONSENTS
from ferrule.runtime.admit import authorize, rebind
from ferrule.runtime.cache import stale_result, through_cache
from ferrule.runtime.consent import consent_needed
from ferrule.runtime.execute import Execution
from ferrule.runtime.hooks import log_fault
from ferrule.runtime.limit import spend
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.results import looks_like_error
from ferrule.runtime.run import Call
from ferrule.runtime.writes import write_once
from ferrule.text import shorten


async def perform(call: Call) -> Outcome:
    tool = call.tool
    outcome = await _one_tool(call, call)
    if not (tool.fallback or tool.stale or tool.own_knowledge) or _is_final(call, outcome):
        return outcome
    tried = [(tool.name, outcome)]
    for number, other in enumerate(tool.fallback, 1):
        try:
            outcome = await _one_tool(await _stand_in(call, number), call)
        except ToolError as refusal:
            outcome = Outcome.failure(refusal)
        if _is_final(call, outcome):
            call.details["fallback"] = other.name
            call.remarks.append(f"{tool.name} failed, so this is from {other.name}.")
            return outcome
        tried.append((other.name, outcome))
    return (tool.stale and await stale_result(call)) or _exhausted(call, tried)


async def _one_tool(call: Call, original: Call) -> Outcome:
    if not call.is_write:
        cached = call.tool.ttl or call.tool.stale
        return await (through_cache(call, _read, _is_good) if cached else _read(call))
    execution = Execution(call)
    await execution.prepare()
    return await write_once(call, execution, {"identity": original.identity, "approval": original.approval})


async def _read(call: Call) -> Outcome:
    execution = Execution(call)
    await execution.prepare()
    return await execution.run()


def _is_final(call: Call, outcome: Outcome) -> bool:
    # Only a write that certainly failed may be tried another way.
    return outcome.status != "error" if call.is_write else _is_good(call, outcome)


def _is_good(call: Call, outcome: Outcome) -> bool:
    if outcome.status != "ok" or looks_like_error(outcome.value):
        return False
    try:
        return call.tool.sufficient is None or bool(call.tool.sufficient(outcome.value))
    except Exception as error:
        log_fault(call.run, call.key, f"The sufficient function of {call.name}", error)
        return False


async def _stand_in(call: Call, number: int) -> Call:
    """The same call to a fallback, judged as itself. It cannot ask for more approval than the call has."""
    run = call.run
    other = Call(run, call.step, 0, call.source)
    other.take(run.catalog.entry(call.tool.fallback[number - 1]))
    other.key, other.attempt_key, other.details = call.key, f"{call.key}~{number}", call.details
    if not other.entry.rules.admit(run.user):
        raise ToolError("It is not available to this user.", "not_allowed")
    rebind(other, call.tool.checker.defaults | call.arguments.data)
    await authorize(other)
    if CONSENTS.index((await consent_needed(other))[0]) > CONSENTS.index(call.consent):
        raise ToolError("It needs more approval than the call was given.", "not_allowed")
    await spend(other)
    call.committed_cost += other.committed_cost
    return other


def _exhausted(call: Call, tried: list[tuple[str, Outcome]]) -> Outcome:
    reasons = [
        f"{name}: {shorten(jiter.from_json(outcome.text.encode())['message'], 300)}"
        if outcome.status == "error"
        else f"{name}: an insufficient result, {shorten(outcome.text, 300)}"
        for name, outcome in tried
    ]
    advice = (
        "You may answer from your own knowledge, but say clearly that it could not be checked and is uncertain."
        if call.tool.own_knowledge
        else "Tell the user that it is unavailable. Do not guess."
    )
    outcome = Outcome.failure(ToolError(f"All fallbacks exhausted. {' '.join(reasons)}", "fallbacks_exhausted", advice))
    outcome.details["untrusted"] = any(each.details.get("untrusted") for _, each in tried)
    if tracebacks := [each.details["traceback"] for _, each in tried if "traceback" in each.details]:
        outcome.details["traceback"] = "\n".join(tracebacks)
    return outcome
