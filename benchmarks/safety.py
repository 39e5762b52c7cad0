"""What safety costs one call, in wall time. The tools and the model do nothing, so all of it is Ferrule's own."""

import contextlib
import itertools
import sqlite3
import tempfile
import time
from pathlib import Path
from typing import Annotated

from benchmarks.common import Job, command, row, side_by_side, table
from benchmarks.overhead.environments import WORKSPACE
from ferrule import Agent, Destination, Limits, Outcome, Runtime, tool
from ferrule.models import Reply, Text, ToolCall
from ferrule.policy import Only, Provenance, Range, RateLimit, Restrict
from ferrule.store import Event, open_store
from ferrule.testing import call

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


async def measure(folder: Path, way: str, rounds: int) -> None:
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
    for name, seconds in (("hit", hit), ("miss", miss)):
        _compare(f"Read with permission, rate limit and cache, {name} ({way})", seconds, "2 x a plain read", 2 * plain)
    # A write syncs once, for its intent.
    for name, seconds in (("the store's synced commit", own_commit), ("a bare one-row synced commit", bare_commit)):
        _compare(f"Write ({way})", write, f"2 x {name} ({seconds * 1e6:.0f} µs) + a plain read", 2 * seconds + plain)


async def measure_checks(megabytes: int, rounds: int) -> None:
    """Of where a call's destination, id and links came from. It is a read, so that no commit hides them."""

    async def read(page: int) -> str:
        return "\n".join(
            f"Ticket T-{page}{at} from user{at}@mail.example: the parcel is still late." for at in range(300)
        )

    async def send(to: Annotated[str, Destination()], order_id: str, body: str) -> str:
        return "Sent."

    async def sending(approval: str, policy: Provenance) -> Job:
        tools = [tool(read, effect="read"), tool(send, effect="read", approval=approval)]
        runtime = Runtime(tools, store="memory", policy=policy)
        for page in range(megabytes * 50):
            await runtime.execute([call("read", page=page)], run_id="r", user_words=words)

        async def job() -> None:
            [outcome] = await runtime.execute([call("send", **arguments)], run_id="r")
            assert outcome.status == "ok", outcome

        return job

    words = "Please send the notes of order ORD-55120 to ana@acme.example, and link https://acme.example/notes."
    body = "Here are the notes that you asked for, as of 2027-01-02 10:30. See https://acme.example/notes. " * 5
    arguments = {"to": "ana@acme.example", "order_id": "ORD-55120", "body": body}
    jobs = {"with": await sending("when_steered", Provenance())}
    jobs["without"] = await sending("never", Provenance(refuse_invented=False))
    timed = await side_by_side(jobs, rounds=rounds, each=30)
    _compare(f"What provenance adds, with {megabytes} MB of results", timed["with"] - timed["without"], "0.2 ms", 2e-4)


def _compare(name: str, seconds: float, target: str, most: float) -> None:
    share = f"{seconds / most:.2f}{' **missed**' * (seconds >= most)}"
    row(name, round(seconds * 1e6), target, round(most * 1e6), share)


@command
async def main(rounds: int = 15) -> None:
    table("What", "µs", "To be under", "µs", "Share of that")
    WORKSPACE.mkdir(exist_ok=True)  # Not the temporary folder, which is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=WORKSPACE) as folder:
        for way in ("execute", "Agent"):
            await measure(Path(folder), way, rounds)
    for megabytes in (1, 10):
        await measure_checks(megabytes, rounds)
