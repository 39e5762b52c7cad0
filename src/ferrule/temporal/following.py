"""Follows a run from another process: the store says what it has done, and Temporal whether it will do more."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Sequence

import temporalio.client
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from ferrule.backoff import backoff
from ferrule.errors import FerruleError, RunError, StoreError, TamperedError
from ferrule.runtime.journal import Journal
from ferrule.store import Event
from ferrule.temporal.activities import UNKNOWN_RUN
from ferrule.temporal.connection import explained
from ferrule.temporal.runs import failure_of, seconds_to_wait
from ferrule.temporal.workflow import workflow_id
from ferrule.text import Json

logger = logging.getLogger("ferrule.temporal")

_PATIENCE_SECONDS = 5.0
_REFUSALS = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.INVALID_ARGUMENT)


class Follower:
    """It waits out an outage of either, as the run does."""

    obstacle = ""
    """The last thing that was seen to hold the run up."""
    _error: str | None = None

    def __init__(self, journal: Journal, temporal: temporalio.client.Client, queue: str, *, past_pauses: bool) -> None:
        self.journal, self._temporal, self._queue, self._past_pauses = journal, temporal, queue, past_pauses
        self._workflow = temporal.get_workflow_handle(workflow_id(journal.run_id))

    async def events(self) -> AsyncGenerator[Event, None]:
        """Until the run is over, stopped or waiting for a person. If it has failed, that is raised."""
        journal, idle = self.journal, 0
        ending, warning = asyncio.create_task(self._workflow_end()), asyncio.create_task(self._warn_if_stuck())
        try:
            while True:
                had_ended = ending.done()  # Before the read, so that the read holds all that the workflow did.
                is_live = bool(journal.start)
                if (events := await self._news()) is not None:
                    for event in events:
                        if is_live and event.kind == "status":
                            self._note_retry(event.data)
                        yield event
                    if journal.is_over or (seconds_to_wait(journal) and not self._past_pauses):
                        return
                    if had_ended:
                        self._require_result(ending.result())
                        return
                idle = 0 if events else idle + 1
                pause = backoff(idle, first=0.05, longest=1)
                await (asyncio.sleep(pause) if had_ended else asyncio.wait([ending], timeout=pause))
        finally:
            warning.cancel()
            if not ending.cancel():
                ending.exception()  # If the store had the answer, it does not matter.

    async def _news(self) -> Sequence[Event] | None:
        try:
            return await self.journal.refresh()
        except TamperedError:
            raise
        except StoreError as error:
            self._warn(error)
            return None

    def _note_retry(self, status: Json) -> None:
        """An error is known to be one that may pass only once the run has gone on from it."""
        if self._error and status["status"] == "running":
            self._warn(f"It is being tried again after {self._error}")
        self._error = status.get("error")

    async def _workflow_end(self) -> str | None:
        """The type of the error that it failed with, if any."""
        with explained(self._temporal.service_client.config.target_host, self.journal.run_id):
            while True:
                try:
                    await self._workflow.result()
                    return None
                except temporalio.client.WorkflowFailureError as failure:
                    cause = failure.cause.cause if isinstance(failure.cause, ActivityError) else None
                    return cause.type if isinstance(cause, ApplicationError) else None
                except (RPCError, RuntimeError) as error:
                    status = error.status if isinstance(error, RPCError) else None
                    if status == RPCStatusCode.NOT_FOUND:
                        return None
                    if status in _REFUSALS:
                        raise
                    self._warn(f"Temporal cannot be reached ({error}).")
                await asyncio.sleep(1)

    def _require_result(self, error_type: str | None) -> None:
        if error_type or self.journal.status.get("status") != "stopped":
            raise self._why_unfinished(error_type)

    def _why_unfinished(self, error_type: str | None) -> FerruleError:
        journal, name = self.journal, f"Run {self.journal.run_id!r}"
        if error_type == UNKNOWN_RUN:
            return RunError(
                f"{name} is unknown to the workers on the queue {self._queue!r}. They need the agent "
                f"{journal.start['agent']!r} and this very store, {journal.store!r}. Then resume it."
            )
        if journal.status.get("error", "").startswith(f"{error_type}: " if error_type else ()):
            return failure_of(journal)
        if error_type:
            return RunError(f"{name} failed with {error_type}. The worker's log has more. Then resume it.")
        return RunError(f"{name} has not ended, and Temporal has no open workflow for it. Resume it to start one.")

    async def _warn_if_stuck(self) -> None:
        """The journal cannot tell why no worker has got as far as to write in it."""
        began, pause = time.time(), _PATIENCE_SECONDS
        while not self.obstacle:
            await asyncio.sleep(pause)
            if self.journal.updated > began:
                return
            with contextlib.suppress(RPCError, RuntimeError):
                await self._ask_why_stuck()
            pause *= 2

    async def _ask_why_stuck(self) -> None:
        workflow = await self._workflow.describe()
        for attempt in workflow.raw_description.pending_activities:
            if error_type := attempt.last_failure.application_failure_info.type:
                self._warn(f"It is being tried again after {error_type}. The worker's log has more.")
        queue = workflow.task_queue  # Another client may have started it.
        request = DescribeTaskQueueRequest(
            namespace=self._temporal.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        if not (await self._temporal.workflow_service.describe_task_queue(request)).pollers:
            self._warn(f"No worker serves its queue. Start one with: ferrule worker APP.py --queue {queue}")

    def _warn(self, why: object) -> None:
        if not self.obstacle:
            logger.warning("Still waiting for run %s. %s", self.journal.run_id, why)
        self.obstacle = str(why)
