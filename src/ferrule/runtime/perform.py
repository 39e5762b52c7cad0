"""Running a call that has been cleared: through the cache or the intent, and then its fallbacks."""

from __future__ import annotations

from ferrule.errors import ToolError
from ferrule.policy.approval import CONSENTS
from ferrule.runtime.admit import authorize, propose
from ferrule.runtime.brake import uninterrupted
from ferrule.runtime.cache import stale_result, through_cache
from ferrule.runtime.composite import Composite
from ferrule.runtime.conduct import conduct
from ferrule.runtime.consent import consent_needed
from ferrule.runtime.execute import Execution
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.provenance import label_source
from ferrule.runtime.quotas import spend
from ferrule.runtime.repeats import refuse_repeat
from ferrule.runtime.results import is_good, scrub
from ferrule.runtime.run import Call
from ferrule.runtime.writes import write_once
from ferrule.text import Json, shorten


async def perform(call: Call) -> Outcome:
    tool = call.tool
    if isinstance(tool, Composite):
        return await conduct(call, tool)
    outcome = await _run(call, call)
    if not (tool.fallback or tool.stale or tool.own_knowledge) or _is_final(call, outcome):
        return outcome
    tried = [(tool.name, outcome)]
    for number, other in enumerate(tool.fallback, 1):
        attempt = call.to(call.run.catalog.entry(other), f"{call.key}~{number}")
        try:
            await _clear(attempt, call)
            outcome = await _run(attempt, call)
        except ToolError as refusal:
            outcome = refused(attempt, refusal)
        if _is_final(call, outcome):
            remark_on_fallback(call, other.name)
            return outcome
        tried.append((other.name, outcome))
    return (tool.stale and await stale_result(call)) or _exhausted(call, tried)


def refused(call: Call, refusal: ToolError) -> Outcome:
    outcome = scrub(Outcome.failure(refusal), call.run.scrubber)
    if call.quotes_tool:
        label_source(outcome, call.tool)
    return outcome


def remark_on_fallback(call: Call, other: str) -> None:
    call.details["fallback"] = other
    call.remarks.append(f"{call.name} failed, so this is from {other}.")


async def _run(call: Call, original: Call) -> Outcome:
    tool, execution = call.tool, Execution(call)
    if not call.is_write:
        if call.entry.is_metered:
            await spend(call)
        await execution.prepare()
        return await (through_cache(call, execution) if tool.ttl or tool.stale else execution.run())
    # Looked for again, and alone: the arguments may have been edited, and a twin may be running in another batch.
    async with call.run.journal.turn(call.identity), call.run.slots, uninterrupted():
        if repeat := await refuse_repeat(call):
            return repeat
        await execution.prepare()
        await spend(call)
        identities = [*{original.identity, call.identity, original.first_identity or call.identity}]
        intent: Json = {"identities": identities, "delivery": original.delivery}
        intent |= {"approval": original.approval, "is_fallback": call is not original}
        return await write_once(call, execution, intent)


def _is_final(call: Call, outcome: Outcome) -> bool:
    if not call.is_write:
        return is_good(call, outcome)
    # Only a write that failed outright may be tried another way: not one that a later check found no trace of.
    return outcome.status != "error" or bool(outcome.repeats) or outcome.code == "not_applied"


async def _clear(other: Call, call: Call) -> None:
    """The same call to a fallback, judged as itself. It cannot ask for approval of its own."""
    run, defaults = call.run, call.tool.checker.defaults
    other.details = call.details
    if not other.entry.rules.admit(run.user):
        raise ToolError("It is not available to this user.", "not_allowed")
    propose(other, defaults | call.proposed)
    await authorize(other)
    if call.approval and other.arguments.data != defaults | call.arguments.data:
        raise ToolError("Its arguments would not be those that were approved.", "not_allowed")
    if CONSENTS.index((await consent_needed(other)).consent) > CONSENTS.index(call.consent):
        raise ToolError("It needs more approval than the call was given.", "not_allowed")


def _exhausted(call: Call, tried: list[tuple[str, Outcome]]) -> Outcome:
    reasons = [
        f"{name}: {'an insufficient result, ' * (outcome.status == 'ok')}{shorten(outcome.message, 300)}"
        for name, outcome in tried
    ]
    advice = (
        "You may answer from your own knowledge, but say clearly that it could not be checked and is uncertain."
        if call.tool.own_knowledge
        else "Tell the user that it is unavailable. Do not guess."
    )
    outcome = Outcome.failure(ToolError(f"All fallbacks exhausted. {' '.join(reasons)}", "fallbacks_exhausted", advice))
    sources = {each.source for _, each in tried}
    outcome.source = "untrusted" if "untrusted" in sources else "trusted" if "trusted" in sources else None
    outcome.is_secret = any(each.is_secret for _, each in tried)
    if tracebacks := [each.details["traceback"] for _, each in tried if "traceback" in each.details]:
        outcome.details["traceback"] = "\n".join(tracebacks)
    return outcome
