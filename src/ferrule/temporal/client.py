"""Starts, watches, resumes and cancels runs that workers do. Words go through the store, and ids through Temporal."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from datetime import timedelta
from typing import Generic, TypedDict, Unpack

import temporalio.client

from ferrule.agent import Agent, Result
from ferrule.agent.driving import enter
from ferrule.agent.result import Output
from ferrule.bridge import sync, sync_iterator
from ferrule.errors import QueueError, RunBusyError, RunError, UnfinishedError, UsageError
from ferrule.runtime.journal import ANYONE, Journal, require_text, require_text_if_given
from ferrule.store import Event
from ferrule.temporal.connection import DEFAULT_QUEUE, connect, explained, if_it_exists
from ferrule.temporal.following import Follower
from ferrule.temporal.relay import wake
from ferrule.temporal.runs import end_for_good, result_of
from ferrule.temporal.workflow import WAKE, RunWorkflow, Ticket, workflow_id

_LONGEST_WORKFLOW_TASK = 10
"""Temporal's default. A task that was handed to a worker just as it died waits this long for another."""


class StartOptions(TypedDict, total=False):
    """As for `Agent.run`, but without `deps`."""

    run_id: str | None
    user: str | None
    after: str | None
    tool_choice: str | None
    tags: Sequence[str]


class Client(Generic[Output]):
    """An agent's runs, done by workers. Where a method is given `user`, the run must be theirs.

    Args:
        agent: The same one that the workers serve, on the same store. Its model and its tools are not called here.
        failover: The seconds after which a worker that has gone silent loses its run to another.
        temporal: A client of Temporal's SDK. By default, one is made from Temporal's usual configuration.
    """

    def __init__(
        self,
        agent: Agent[Output],
        *,
        queue: str = DEFAULT_QUEUE,
        failover: float = 15,
        temporal: temporalio.client.Client | None = None,
    ) -> None:
        if not isinstance(agent, Agent):
            raise UsageError(f"Client takes the Agent that the workers serve, not a {type(agent).__name__}.")
        require_text(queue=queue)
        if not (isinstance(failover, int | float) and 1 <= failover <= 86400):
            raise UsageError(f"failover must be from 1 second to a day, not {failover!r}.")
        self.agent, self._queue, self._failover, self._temporal = agent, queue, failover, temporal

    async def start(self, prompt: str, **options: Unpack[StartOptions]) -> str:
        """Queue a run, and return its id. If the id exists with the same prompt, that run is resumed."""
        if "deps" in options:
            raise UsageError("deps cannot travel to a worker. Give them to the Agent, in the file that workers load.")
        await self._connected()
        journal = await enter(self.agent, prompt, {**options, "deps": None}, self._queue)
        self._require_own_agent(journal)
        await self._enqueue(journal)
        if after := options.get("after"):  # If it was paused, its workflow can end now rather than at its timer.
            with contextlib.suppress(QueueError):
                async with self._calling(after) as temporal:
                    await wake(temporal, after, "continued")
        return journal.run_id

    async def run(self, prompt: str, **options: Unpack[StartOptions]) -> Result[Output]:
        """`start`, and then `result`."""
        return await self.result(await self.start(prompt, **options))

    async def result(
        self, run_id: str, *, user: str | None = ANYONE, past_pauses: bool = False, timeout: float | None = None
    ) -> Result[Output]:
        """Wait until the run ends or needs a person. To stop waiting does nothing to the run.

        Args:
            past_pauses: Wait for its end, while others answer its requests.
            timeout: The most seconds to wait, after which it raises `UnfinishedError`.
        """
        if not isinstance(timeout, int | float | None):
            raise UsageError(f"timeout must be a number of seconds, not {timeout!r}.")
        follower = await self._follower(run_id, user, past_pauses)
        try:
            async with asyncio.timeout(timeout):
                async for _ in follower.events():
                    pass
        except TimeoutError:
            advice = follower.obstacle or "Wait for it again."
            raise UnfinishedError(f"Run {run_id!r} still goes on after {timeout:g} s. {advice}") from None
        return await result_of(self.agent, follower.journal)

    async def watch(
        self, run_id: str, *, user: str | None = ANYONE, after: int = 0, past_pauses: bool = False
    ) -> AsyncGenerator[Event, None]:
        """The journal's events past the position `after`, as they are recorded, for as long as `result` would wait."""
        if not isinstance(after, int):
            raise UsageError(f"after must be an event's position, not {after!r}.")
        follower = await self._follower(run_id, user, past_pauses)
        async with contextlib.aclosing(follower.events()) as events:
            async for event in events:
                if event.position > after:
                    yield event

    async def resume(self, run_id: str, *, user: str | None = ANYONE) -> Result[Output]:
        """Go on after a limit or an error, and wait as `result` does. An answer to a request needs no `resume`."""
        await self._enqueue(await self._load(run_id, user))
        return await self.result(run_id)

    async def cancel(self, run_id: str, *, user: str | None = ANYONE) -> Result[Output]:
        """End a run for good and withdraw its requests. It waits for a write that is under way, and needs no worker."""
        await self._load(run_id, user)
        async with self._calling(run_id) as temporal:
            with if_it_exists():
                await temporal.get_workflow_handle(workflow_id(run_id)).cancel()
        while True:
            with contextlib.suppress(RunBusyError):  # Its worker has yet to hear of it, or to end a long write.
                await end_for_good(self.agent, run_id)
                return await self.result(run_id)

    start_sync = sync(start)
    run_sync = sync(run)
    result_sync = sync(result)
    watch_sync = sync_iterator(watch)
    resume_sync = sync(resume)
    cancel_sync = sync(cancel)

    async def _load(self, run_id: str, user: str | None) -> Journal:
        require_text(run_id=run_id)
        require_text_if_given(user=user)
        journal = await Journal.load(self.agent.runtime.store, run_id, user)
        self._require_own_agent(journal)
        return journal

    def _require_own_agent(self, journal: Journal) -> None:
        if (name := journal.start.get("agent")) != self.agent.name:
            whose = f"the agent {name!r}" if name else "execute()"
            raise RunError(f"Run {journal.run_id!r} belongs to {whose}, not to the agent {self.agent.name!r}.")

    async def _enqueue(self, journal: Journal) -> None:
        """One call starts its workflow or, if that is there, wakes it."""
        if not journal.is_over:
            async with self._calling(journal.run_id) as temporal:
                await temporal.start_workflow(
                    RunWorkflow.run,
                    Ticket(journal.run_id, self.agent.name, self._failover),
                    id=workflow_id(journal.run_id),
                    task_queue=self._queue,
                    task_timeout=timedelta(seconds=min(self._failover, _LONGEST_WORKFLOW_TASK)),
                    start_signal=WAKE,
                )

    async def _follower(self, run_id: str, user: str | None, past_pauses: bool) -> Follower:
        await self._load(run_id, user)
        journal = Journal(self.agent.runtime.store, run_id)
        return Follower(journal, await self._connected(), self._queue, past_pauses=past_pauses)

    async def _connected(self) -> temporalio.client.Client:
        self._temporal = self._temporal or await connect(lazy=True)
        return self._temporal

    @contextlib.asynccontextmanager
    async def _calling(self, run_id: str) -> AsyncGenerator[temporalio.client.Client, None]:
        temporal = await self._connected()
        with explained(temporal.service_client.config.target_host, run_id):
            yield temporal
