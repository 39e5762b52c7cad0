"""What clients and workers alike read from a run's journal, or do to it."""

from __future__ import annotations

import time
from typing import Any

from ferrule.agent import Agent, Result
from ferrule.agent.conversation import close
from ferrule.agent.driving import take
from ferrule.agent.ending import why_paused
from ferrule.errors import FerruleError, ModelError, OutputError, RunError
from ferrule.invisible import inert
from ferrule.models import Reply
from ferrule.policy import Request
from ferrule.runtime import Outcome
from ferrule.runtime.journal import Journal
from ferrule.runtime.leases import leased
from ferrule.runtime.run import Run
from ferrule.runtime.runtime import begin

_LONGEST_WAIT = 30 * 24 * 3600
"""A request may never expire, but a timer must."""


def seconds_to_wait(journal: Journal) -> float:
    """How long a paused run has nothing to do, unless somebody answers. Zero for any other."""
    if not (asks := journal.awaited) or any(ask.verdict for ask in asks):
        return 0
    expires: float = min(ask.request.data["expires"] for ask in asks)
    return min(max(expires - time.time(), 0), _LONGEST_WAIT)


async def end_for_good(agent: Agent[Any], run_id: str) -> None:
    async with leased(agent.runtime.store, run_id) as journal:
        if not journal.is_over:
            run = await _idle(agent, journal)
            await close(run, "cancelled", "It was cancelled. To take it up again, start a new run with after=.")


async def _idle(agent: Agent[Any], journal: Journal) -> Run:
    """For work that calls no tool, and so needs no server."""
    return await begin(agent.runtime, journal, journal.start["user"], limits=agent.limits, lists=False)


async def result_of(agent: Agent[Any], journal: Journal) -> Result[Any]:
    """That of a run which is over, paused or stopped. No model and no tool is called."""
    if journal.is_over:
        return await take(agent, await _idle(agent, journal), None, {})  # Which gives the output its type.
    status = journal.status
    result: Result[Any] = Result(status["status"], journal.run_id, journal.bill.usage)
    shown = inert if journal.trail.is_steered else str
    for step, record in journal.replies.items():
        reply = Reply.load(record)
        result.text = "" if agent.runtime.setup.policy.guards_output else shown(reply.answer)
        for index, call in enumerate(reply.calls):
            result.outcomes.append(outcome := _outcome(agent, journal, f"{step}.{index}", call.name))
            outcome.call_id = call.id
    result.pending = [Request.from_event(ask.request) for ask in journal.awaited]
    result.reason, result.saw_untrusted = status.get("reason"), journal.trail.is_steered
    result.explanation = status.get("explanation") or why_paused(result.pending, then="client.result(run_id)")
    return result


def _outcome(agent: Agent[Any], journal: Journal, key: str, name: str) -> Outcome:
    entry = agent.runtime.listing.latest.find(name)
    if record := journal.results.get(key):
        outcome = Outcome.load(record, entry.tool if entry else None)
    else:
        requests = [Request.from_event(ask.request) for ask in journal.waiting_within(key)]
        outcome = Outcome("pending", "It has not ended.", "approval" if requests else "waiting", requests=requests)
        outcome.tool = entry.tool.name if entry else name
    outcome.run_id, outcome.key = journal.run_id, key
    return outcome


def failure_of(journal: Journal) -> FerruleError:
    """The error on record, as the loop raised it where that is one of Ferrule's."""
    run_id, recorded = journal.run_id, journal.status["error"]
    kind, _, message = recorded.partition(": ")
    if kind == OutputError.__name__:
        return OutputError(message, run_id)
    if kind == ModelError.__name__ or journal.status.get("reason") == "too_large":
        error = ModelError(message)
        error.run_id = run_id
        return error
    if kind == RunError.__name__:
        return RunError(message)
    return RunError(f"Run {run_id!r} failed with {recorded.rstrip('.')}. Put that right, and resume it.")
