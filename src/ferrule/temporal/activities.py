"""The work itself: one activity resumes a run for as far as it will go, and another closes one that was cancelled."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import traceback
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from ferrule.agent import Agent
from ferrule.errors import FerruleError, ModelError, NotFoundError, RunBusyError, ServerError, StoreError, TamperedError
from ferrule.runtime.brake import Brake
from ferrule.runtime.faults import classify
from ferrule.runtime.journal import Journal
from ferrule.temporal.runs import end_for_good, seconds_to_wait
from ferrule.temporal.takeover import taking_over
from ferrule.temporal.workflow import ADVANCE, CLOSE, Standing, Ticket

logger = logging.getLogger("ferrule.temporal")

UNKNOWN_RUN = NotFoundError.__name__
_BEATS_PER_FAILOVER = 5
_MOST_REFUSALS = 5
"""Workers in a row that lack the run or its agent. One may be misplaced or out of date, while others can serve."""

_Job = Callable[[Agent[Any], str], Coroutine[Any, Any, Standing]]


class Activities:
    def __init__(self, agents: Mapping[str, Agent[Any]]) -> None:
        self._agents, self._turn = agents, asyncio.Lock()

    @activity.defn(name=ADVANCE)
    async def advance(self, ticket: Ticket) -> Standing:
        try:
            return await self._do(self._advance, ticket)
        except asyncio.CancelledError:
            # The worker is draining, or Temporal has moved on. Only the workflow knows whether the run is to end.
            logger.info("Run %s is handed back.", ticket.run_id)
            return Standing("running")

    @activity.defn(name=CLOSE)
    async def close(self, ticket: Ticket) -> Standing:
        return await self._do(_close, ticket)

    async def _advance(self, agent: Agent[Any], run_id: str) -> Standing:
        store, was_lost = agent.runtime.store, _last_failure()[0] < activity.info().attempt - 1
        async with taking_over(store, run_id, self._turn) if was_lost else contextlib.nullcontext():
            result = await agent.resume(run_id)
        if result.status != "paused":
            return Standing(result.status)
        # Read afresh: an answer that came just before the pause was stored is not one that the relay looks for.
        wait = seconds_to_wait(await Journal.load(store, run_id))
        return Standing("paused", wait) if wait else Standing("running")

    async def _do(self, job: _Job, ticket: Ticket) -> Standing:
        try:
            if (agent := self._agents.get(ticket.agent)) is None:
                raise NotFoundError(f"This worker has no agent {ticket.agent!r}, only {', '.join(self._agents)}.")
            standing = await _attended(job(agent, ticket.run_id), ticket.failover / _BEATS_PER_FAILOVER)
        except Exception as error:
            failure = self._failure(ticket, error)
        else:
            logger.info("Run %s is %s.", ticket.run_id, standing.status)
            return standing
        raise failure  # Out here, so that the error and its text are not attached to it.

    def _failure(self, ticket: Ticket, error: Exception) -> ApplicationError:
        """Temporal is told only the error's type, and whether to try again."""
        refusals = _last_failure()[1] + 1 if isinstance(error, NotFoundError) else 0
        # One that could not get at the run may have come after a lost worker, so the next must take over in its place.
        activity.heartbeat(0 if isinstance(error, StoreError | RunBusyError) else activity.info().attempt, refusals)
        may_pass = refusals < _MOST_REFUSALS if refusals else _is_transient(error)
        level, fate = (logging.WARNING, "will be tried again") if may_pass else (logging.ERROR, "has failed")
        logger.log(level, "Run %s %s. %s", ticket.run_id, fate, self._describe(error))
        return ApplicationError(
            "The details are in the worker's log.",
            type=type(error).__name__,
            non_retryable=not may_pass,
            category=ApplicationErrorCategory.BENIGN,  # It has been logged, so the SDK need not.
        )

    def _describe(self, error: Exception) -> str:
        text = str(error) if isinstance(error, FerruleError) else "".join(traceback.format_exception(error)).rstrip()
        scrubbers = [each for agent in self._agents.values() for each in agent.runtime.setup.scrubbers.values()]
        return functools.reduce(lambda text, scrub: scrub(text), scrubbers, text)


def _last_failure() -> tuple[int, int]:
    """The last attempt that ended with an error, and not with its worker, and how many refusals in a row that made."""
    attempt, refusals = activity.info().heartbeat_details or (0, 0)
    return attempt, refusals


def _is_transient(error: Exception) -> bool:
    if isinstance(error, ModelError):
        return error.transient
    if isinstance(error, StoreError | RunBusyError | ServerError):
        return not isinstance(error, TamperedError)
    return classify(error).transient  # Such as from a toolset of the application's own.


async def _attended(work: Coroutine[Any, Any, Standing], beat_seconds: float) -> Standing:
    """With heartbeats, which go on while a cancel waits for a write to end."""
    brake = Brake(work)
    beating = asyncio.create_task(_beat(beat_seconds))
    try:
        return await asyncio.shield(brake.task)
    except asyncio.CancelledError:
        await brake.pull()
        return brake.task.result()
    finally:
        beating.cancel()


async def _beat(seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        activity.heartbeat()


async def _close(agent: Agent[Any], run_id: str) -> Standing:
    await end_for_good(agent, run_id)
    return Standing("stopped")
