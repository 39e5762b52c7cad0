"""What runs ask of PostgreSQL, on a server that this starts. It needs Linux, to read the server's CPU time.

The model and the tools take long enough for each event to be stored alone, as with real ones, unless other runs of
the process have events to store at the same time. --runs is how many go at once, taking 1,000 steps a second.
"""

import asyncio
import contextlib
import itertools
import os
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from unittest import mock

import psycopg

from benchmarks.common import command, row, table
from ferrule import Agent, records, tool
from ferrule.models import Emit, ModelRequest, Reply, Text, Usage
from ferrule.store import Store
from ferrule.store.events import Quota
from ferrule.store.postgres import PostgresStore
from ferrule.testing import call
from tests.cluster.postgres import Postgres

PAUSE = 0.11
"""Longer than the store waits for more events."""
COLUMNS = {
    "trips": "Round trips",
    "commits": "Commits",
    "rows": "Rows written",
    "wal": "WAL, bytes",
    "disk": "Tables, bytes",
    "server_ms": "Server CPU, ms",
    "client_ms": "Client CPU, ms",
}
_WRITTEN = """
SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, (pg_current_wal_insert_lsn() - '0/0')::bigint,
    (SELECT coalesce(sum(pg_total_relation_size(relid)), 0)::bigint FROM pg_stat_user_tables)
"""
_ROWS = "SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)::bigint FROM pg_stat_user_tables"

MIXED = ["read", "read", "read", "write"]

Load = Callable[[Store], Awaitable[int]]
"""It returns the number of things that it did, by which its work is divided."""


@tool(effect="read", trusted=True)
async def read(number: int) -> str:
    await asyncio.sleep(PAUSE)
    return os.urandom(500).hex()


@tool(effect="irreversible", approval="never")
async def write(number: int) -> str:
    await asyncio.sleep(PAUSE)
    return os.urandom(50).hex()


@tool(effect="irreversible")
async def approved(number: int) -> str:
    return await write(number)


class Model:
    """It calls the tools that the prompt names, one a step, and then answers."""

    name, window = "paced", None

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        await asyncio.sleep(self.seconds)
        plan = getattr(request.messages[0], "text", "").split()[1:]
        step = sum(isinstance(message, Reply) for message in request.messages)
        calls = [call(name, number=step) for name in plan[step : step + 1]]
        return Reply([Text(os.urandom(100).hex()), *calls], usage=Usage(1000, 100), cost=0)


def runs(count: int, plan: list[str], *, step_seconds: float = PAUSE) -> Load:
    """Runs that are all under way at once. They start at random over the length of a step."""

    async def one(agent: Agent[str], user: str) -> None:
        await asyncio.sleep(random.uniform(0, step_seconds))
        result = await agent.run(" ".join(["Call", *plan]), user=user)
        while result.status == "paused":
            await agent.runtime.approve(result.pending[0].id, by="ana")
            result = await agent.resume(result.run_id)
        assert result.status == "done", result

    async def load(store: Store) -> int:
        agent = Agent(Model(step_seconds), [read, write, approved], store=store)
        await asyncio.gather(*(one(agent, f"user {number}") for number in range(count)))
        return count * (len(plan) + 1)

    return load


def in_turn(load: Load, times: int) -> Load:
    async def repeated(store: Store) -> int:
        return sum([await load(store) for _ in range(times)])

    return repeated


async def one_limit(store: Store) -> int:
    quotas = [Quota("shared", 1_000_000, 60)]
    return len(await asyncio.gather(*(store.spend(quotas) for _ in range(3000))))


async def pruning(store: Store) -> int:
    return len((await records.prune(store, 0, by="ana")).deleted)


class Meter:
    def __init__(self, url: str, watcher: psycopg.Connection[Any]) -> None:
        self._url, self._watcher = url, watcher

    async def measure(self, load: Load) -> dict[str, float]:
        warm_up = runs(1, ["read", "approved"])
        # A connection reports its rows when it ends, so those of the warm-up are found by doing it twice.
        rows = [await self._rows()]
        with contextlib.closing(PostgresStore(self._url)) as store:
            await warm_up(store)
        rows.append(await self._rows())
        with contextlib.closing(PostgresStore(self._url)) as store:
            await warm_up(store)
            trips, execute = itertools.count(), psycopg.Connection.execute

            def counted(*arguments: Any, **options: Any) -> Any:
                next(trips)
                return execute(*arguments, **options)

            before, began = self._work(), time.perf_counter()
            with mock.patch.object(psycopg.Connection, "execute", counted):
                count = await load(store)
                while any(link.worker.has_jobs for link in store._pool):  # Late calls are counted again afterwards.
                    await asyncio.sleep(0.01)
            seconds, work = time.perf_counter() - began, self._work()
        rows.append(await self._rows())
        work.subtract(before)
        work.update(trips=next(trips), rows=rows[2] - 2 * rows[1] + rows[0])
        return {name: work[name] / count for name in COLUMNS} | {"rate": count / seconds}

    async def _rows(self) -> int:
        while self._watcher.execute("SELECT FROM pg_stat_activity WHERE application_name = 'ferrule'").rowcount:
            await asyncio.sleep(0.01)
        [(rows,)] = self._watcher.execute(_ROWS)
        return int(rows)

    def _work(self) -> Counter[str]:
        [(commits, wal, disk)] = self._watcher.execute(_WRITTEN)
        server_ms, client_ms = self._server_nanoseconds() / 1e6, time.process_time() * 1e3
        return Counter(commits=commits, wal=wal, disk=disk, server_ms=server_ms, client_ms=client_ms)

    def _server_nanoseconds(self) -> int:
        """Of all its processes but the one that answers this meter."""
        pids = self._watcher.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for (pid,) in pids)


def loads(at_once: int) -> dict[str, Load]:
    return {
        "A run that only answers": in_turn(runs(1, []), 20),
        "A step with a read": runs(1, ["read"] * 24),
        "A step with a write": runs(1, ["write"] * 24),
        "A step with a write that waits for approval": runs(1, ["approved"] * 24),
        "A step, of 50 a second in one process": runs(50, MIXED * 2, step_seconds=1),
        f"A step, with {at_once:,} runs at once in one process": runs(at_once, MIXED, step_seconds=at_once / 1000),
        "Pruning one of those runs": pruning,
        "Counting a call against one busy limit": one_limit,
    }


@command
async def main(runs: int = 10_000) -> None:
    # A checkpoint or a vacuum would be charged to whichever load it fell in.
    settings = {"autovacuum": "off", "checkpoint_timeout": "1h"}
    with Postgres(**settings) as server, psycopg.connect(server.url(), autocommit=True) as watcher:
        meter = Meter(server.url(), watcher)
        print(f"PostgreSQL {watcher.info.parameter_status('server_version')}")
        table("", *COLUMNS.values(), "A second")
        for title, load in loads(runs).items():
            figures = (await meter.measure(load)).values()
            row(title, *(f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.2f}" for figure in figures))
