"""The stage that runs a sub-agent or a program, and tells its caller what it saw and did."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator

from ferrule.errors import StoreError, ToolError
from ferrule.runtime.composite import Composite, Waiting
from ferrule.runtime.hooks import log_fault, tool_failed
from ferrule.runtime.journal import Journal
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.progress import CallStarted
from ferrule.runtime.quotas import spend
from ferrule.runtime.results import scrub
from ferrule.runtime.run import Call
from ferrule.text import Json

_FATES = {"happened": "happened", "unknown": "may or may not have happened", "denied": "was not approved"}


async def conduct(call: Call, tool: Composite) -> Outcome:
    run = call.run
    if call.confirmed:
        await call.confirmed  # It records steps of its own, which must not belong to a reply that is then dropped.
    if call.key.count("/") >= run.limits.depth:
        message = f"Not run: sub-agents and programs may be nested {run.limits.depth} deep."
        raise ToolError(message, "too_deep", "Do the work with your other tools.")
    if call.key not in run.journal.scopes:
        await spend(call)
    trail = run.journal.within(call.key).trail
    trail.start_from(run.journal.trail, call.step)
    if run.emit:
        run.emit(CallStarted(call.key, tool.name, call.arguments.data))
    began = time.perf_counter()
    try:
        outcome = await tool.conduct(call)
    except Waiting as waiting:
        code = "approval" if waiting.requests else "over_budget"
        return Outcome("pending", f"Waiting for a call within {tool.name}.", code, requests=waiting.requests)
    except ToolError as error:
        outcome = Outcome.failure(error)
    except StoreError:
        raise
    except Exception as error:
        outcome = Outcome.failure(tool_failed(call, error))
        outcome.details["traceback"] = log_fault(run, call.key, f"The tool {tool.name}", error)
    call.details["seconds"] = time.perf_counter() - began
    outcome.looks_failed = outcome.status == "ok" and _left_undone(call, tool)
    if tool.tags:
        call.details["tags"] = tool.tags
    outcome.source, outcome.is_secret = "untrusted" if trail.is_steered else "trusted", bool(trail.secret_tool)
    return scrub(outcome, run.scrubber)


def _left_undone(call: Call, tool: Composite) -> bool:
    """Whether a write inside is unknown, or a tool's last did not succeed. Later writes may depend on either."""
    journal, writers = call.run.journal, {each.name for each in tool.inner if each.is_write}
    latest = {
        result["tool"]: result
        for key, result in (journal.results.items() if call.is_write else ())
        if key.rpartition("/")[0] == call.key and ("effect" in result or result["tool"] in writers)
    }
    is_in_doubt = any(write.happened is None for write in journal.writes_within(call.key))
    return is_in_doubt or any(Outcome.load(result).has_failed for result in latest.values())


def verdicts_within(journal: Journal, key: str) -> Iterator[tuple[str, Json]]:
    """On the writes and the refused calls of a sub-agent or a program, each with its tool and arguments."""
    for write in journal.writes_within(key):
        if write.settled is None:
            yield "unknown", write.intent.data
        elif write.happened:
            yield "doubtful" if write.settled.data["outcome"].get("looks_failed") else "happened", write.intent.data
    yield from (("denied", ask.request.data) for ask in journal.asks_within(key) if ask.is_refused)


def went_otherwise(journal: Journal, outcome: Outcome) -> bool:
    """Whether a call was changed, or was a write that did not succeed. Words that came with it cannot know that."""
    return (outcome.has_failed and "effect" in outcome.details) or journal.was_edited(outcome.key)


def remarks_on_writes(call: Call) -> list[str]:
    """From the record, since its own words may leave one out. Values may be secret or an outsider's."""
    journal = call.run.journal
    counts = Counter((inner["tool"], verdict) for verdict, inner in verdicts_within(journal, call.key))
    for key, result in journal.results.items() if call.is_write else ():
        if result["status"] == "unknown" and key.startswith(f"{call.key}/"):  # It may repeat a write from outside.
            counts.setdefault((result["tool"], "unknown"), 1)
    said = [f"{name}{f' x{count}' * (count > 1)} {_FATES[it]}" for (name, it), count in counts.items() if it in _FATES]
    said += [
        f"the approver changed the {' and '.join(ask.edits) or 'arguments'} of {ask.request.data['tool']}"
        for ask in journal.asks_within(call.key)
        if ask.was_edited
    ]
    return [f"Within it, {'; '.join(said)}."] if said else []
