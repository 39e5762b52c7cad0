"""Trajectories from the journal."""

from __future__ import annotations

import functools
import time
from collections.abc import Collection, Sequence
from typing import Any, Unpack

from ferrule.agent import Agent
from ferrule.bridge import sync
from ferrule.errors import NotFoundError, TamperedError, UsageError
from ferrule.evals.isolation import tools_of
from ferrule.evals.recordings import conversation
from ferrule.evals.trace import by_name
from ferrule.records.scan import all_runs
from ferrule.runtime.journal import ANYONE
from ferrule.store import Store
from ferrule.text import require_known
from ferrule.train.harvest import Harvest, Harvester, HarvestOptions
from ferrule.train.reading import trajectory_of
from ferrule.train.trajectories import Trajectory, Unfit


class Options(HarvestOptions, total=False):
    store: Store | None
    """By default the agent's."""
    user: str | None
    """Only this user's runs."""
    since: float | None
    """Only runs of the last so many seconds."""
    tags: Collection[str]
    """Only runs with one of these."""


async def demonstrations(agent: Agent[Any], run_ids: Sequence[str] = (), **options: Unpack[Options]) -> Harvest:
    """These runs, or all, each with the conversation that it continues. No tool runs, and no model is asked."""
    require_known("option", options, Options.__annotations__)
    store, tags = options.get("store") or agent.runtime.store, set(options.get("tags", ()))
    picked = await _picked(store, [run_ids] if isinstance(run_ids, str) else run_ids, options)
    tools, covered = by_name(await tools_of(agent.runtime)), set[str]()
    harvester = Harvester(agent.runtime, options, len(picked))

    async def read(run_id: str, chain: list[str]) -> list[Trajectory]:
        try:
            runs = await conversation(store, run_id)
        except (NotFoundError, TamperedError, UsageError) as error:
            raise Unfit("unreadable", str(error)) from None
        chain += [events[0].run_id for events in runs]
        trajectory = await trajectory_of(runs, agent, tools)
        return [trajectory.model_copy(update={"id": run_id, "source": "demonstration", "group": chain[0]})]

    for run_id, user in picked.items():  # Newest first, so a conversation comes before its own beginning.
        if run_id not in covered and (not tags or tags & await _tags_of(store, run_id)):
            chain: list[str] = []
            if await harvester.consider(functools.partial(read, run_id, chain), run_id, user):
                covered.update(chain)
    return harvester.harvest


demonstrations_sync = sync(demonstrations)


async def _picked(store: Store, run_ids: Sequence[str], options: Options) -> dict[str, str | None]:
    """Each run's user."""
    since = time.time() - age if (age := options.get("since")) else 0
    users = {run.run_id: run.user async for run in all_runs(store, user=options.get("user") or ANYONE, since=since)}
    if missing := [run_id for run_id in run_ids if run_id not in users]:
        among = " among those picked" * bool(since or options.get("user"))
        raise NotFoundError(f"There is no run {missing[0]!r}{among} in {store!r}.")
    wanted = set(run_ids)
    return {run_id: user for run_id, user in users.items() if not wanted or run_id in wanted}


async def _tags_of(store: Store, run_id: str) -> set[str]:
    try:
        return {tag for start in (await store.events(run_id))[:1] for tag in start.data.get("tags", ())}
    except TamperedError:
        return set()
