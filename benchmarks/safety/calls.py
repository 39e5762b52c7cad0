"""The cost of one call. The tools and the model do nothing, so that all the time is Ferrule's own."""

import contextlib
import itertools
import sqlite3
import time
from pathlib import Path

from benchmarks.safety.timing import Job, Row, side_by_side
from ferrule import Agent, Limits, Outcome, Runtime, tool
from ferrule.models import Reply, Text, ToolCall
from ferrule.policy import Only, Range, RateLimit, Restrict
from ferrule.store import Event, open_store

STEPS = 10
"""An agent's run has this many calls, one to a step, so that little of its time is starting and ending."""
_PLENTY = 10**9
_POLICY = [Only("item", users={"ana"}), Restrict("item", number=Range(0, _PLENTY)), RateLimit("item", _PLENTY)]
_numbers = itertools.count(STEPS)


async def item(number: int) -> str:
    return "in stock"


def _call(*, is_repeat: bool) -> ToolCall:
    number = next(_numbers)
    return ToolCall(f"call_{number}", "item", f'{{"number":{number % STEPS if is_repeat else number}}}')


class _Model:
    name, window = "instant", None

    def __init__(self, is_repeat: bool) -> None:
        self._is_repeat = is_repeat

    async def reply(self, request, emit) -> Reply:
        return Reply([_call(is_repeat=self._is_repeat) if len(request.messages) < 2 * STEPS else Text("Done.")])


async def _job(way: str, runtime: Runtime, *, is_repeat: bool = False) -> Job:
    agent = Agent(_Model(is_repeat), runtime)

    async def job() -> list[Outcome]:
        if way == "Agent":
            return (await agent.run("Look them up.", user="ana")).outcomes
        return await runtime.execute([_call(is_repeat=is_repeat)], run_id="conversation", user="ana")

    for _ in range(STEPS + 1):
        outcomes = await job()
    assert len(outcomes) == (STEPS if way == "Agent" else 1)
    assert all(each.status == "ok" and ("cached" in each.details) == is_repeat for each in outcomes), outcomes
    return job


async def measure(folder: Path, way: str, rounds: int) -> list[Row]:
    def runtime(name: str, policy=None, **options) -> Runtime:
        limits = Limits(irreversible_per_minute=_PLENTY)  # Raised, not removed: counting is part of the cost.
        return Runtime([tool(item, **options)], store=folder / f"{way}-{name}.db", policy=policy, limits=limits)

    calls = STEPS if way == "Agent" else 1
    with contextlib.closing(sqlite3.connect(folder / f"{way}-bare.db", isolation_level=None)) as bare:
        bare.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE intents (data)"
        )

        async def commit() -> None:
            for _ in range(calls):
                bare.execute("INSERT INTO intents VALUES (?)", ("x" * 200,))

        store = open_store(folder / f"{way}-claims.db")
        store.append(Event("run", "start", "", time.time(), {"user": None}))

        async def claim() -> None:
            for _ in range(calls):
                await store.claim(Event("run", "intent", str(next(_numbers)), time.time(), {"data": "x" * 200}))

        jobs = {
            "plain": await _job(way, runtime("plain", effect="read")),
            "hit": await _job(way, runtime("hit", _POLICY, effect="read", ttl=3600), is_repeat=True),
            "miss": await _job(way, runtime("miss", _POLICY, effect="read", ttl=3600)),
            "write": await _job(way, runtime("write", effect="irreversible", approval="never")),
            "commit": commit,
            "claim": claim,
        }
        timed = await side_by_side(jobs, rounds=rounds, each=1000 // calls)
    plain, hit, miss, write, bare_commit, own_commit = (timed[name] / calls for name in jobs)
    # A write syncs once, for its intent.
    commits = {"the store's synced commit": own_commit, "a bare one-row synced commit": bare_commit}
    return [
        Row(f"Read with permission, rate limit and cache, hit ({way})", hit, "a plain read", plain, 2),
        Row(f"Read with permission, rate limit and cache, miss ({way})", miss, "a plain read", plain, 2),
        *(
            Row(f"Write ({way})", write, f"2 x {name} ({seconds * 1e6:.0f} µs) + a plain read", 2 * seconds + plain, 1)
            for name, seconds in commits.items()
        ),
    ]
