"""The rows that need a server or a real model. They are on wall time, since the work is not all this process's."""

import asyncio
import contextlib
import functools
import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path

from benchmarks.growth.features import FEATURES, Case, Feature, afterwards, begun, steps, uncounted, with_data
from benchmarks.growth.office import fetch, file
from benchmarks.growth.ways import PROMPT, SERVERS, TOOLS_FILE, Clock, Play, by_agent, command
from ferrule import Tool, tool
from ferrule.models import Emit, ModelRequest, Reply, Text, UserMessage
from ferrule.models.local import LocalModel
from ferrule.store import open_store
from ferrule.temporal import Client, Worker
from ferrule.testing import call
from ferrule.train.training import DEFAULT_MODEL
from tests.cluster.postgres import Postgres
from tests.cluster.temporal import Temporal

_postgres = functools.cache(lambda: SERVERS.enter_context(Postgres()))
_temporal = functools.cache(lambda: SERVERS.enter_context(Temporal()))


def on_postgres(case: Case) -> Case:
    async def moved(size: int, clock: Clock) -> None:
        os.environ["FERRULE_STORE"] = _postgres().new_database()
        with contextlib.closing(open_store()) as store:
            await store.runs()
            await case(size, clock)

    return moved


async def copying(size: int, clock: Clock) -> None:
    source = (await uncounted(size)).runtime.store
    command(clock, "store", "copy", str(source), _postgres().new_database())


def by_worker(make: Callable[[int], Play], runs: Callable[[int], int] = lambda _: 1) -> dict[str, Case]:
    async def case(size: int, clock: Clock) -> None:
        play, options = make(size), {"queue": uuid.uuid4().hex, "temporal": await _temporal().connect()}
        client, worker = Client(play.agent, **options), Worker(play.agent, **options)
        serving = asyncio.create_task(worker.serve())
        with clock:
            results = await asyncio.gather(*(client.run(PROMPT) for _ in range(runs(size))))
        worker.drain()
        await serving
        assert all(result.status == "done" for result in results)

    return {"Worker": on_postgres(case)}


class Overheard(Play):
    """The local model answers each request too. The script goes on whatever it says, so that sizes are exact."""

    local: LocalModel

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        self.heard = await self.local.reply(request, emit)
        return await super().reply(request, emit)


def by_local(make: Callable[[int], Overheard], tokens: Callable[[int], int] = lambda _: 4) -> dict[str, Case]:
    async def case(size: int, clock: Clock) -> None:
        play = make(size)
        play.local = LocalModel(DEFAULT_MODEL, max_tokens=tokens(size))  # A new one, which has read nothing.
        await play.local.reply(ModelRequest([UserMessage("Say yes.")]), lambda _: None)
        await by_agent(play, clock)
        del play.local  # Or its weights would stay.
        assert play.heard.usage.output_tokens == tokens(size), play.heard

    return {"local": case}


def short_tools(size: int) -> list[Tool]:
    return [tool(file, name=f"file_{at}") for at in range(size)]


class Teacher(Play):
    """It thinks of a request for a page, and solves it."""

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        if request.output:
            idea = {"request": f"List page {next(self._left)[0].arguments}.", "tools": ["fetch"], "is_possible": True}
            return Reply([Text(json.dumps(idea))])
        first, *rest = request.messages
        return Reply([Text("Done.") if rest else call("fetch", **json.loads(first.text[len("List page ") : -1]))])

    def output_mode(self, *_: object) -> str:
        return "native"


async def synthesizing(size: int, clock: Clock) -> None:
    Teacher(steps(size), [fetch])
    command(clock, "data", "synthesize", TOOLS_FILE, "-n", str(size), "--kind", "single", "-o", "data.jsonl")
    assert len(Path("data.jsonl").read_text().splitlines()) == size


async def with_runs(size: int) -> Play:
    play = Play([reply for calls in steps(size) for reply in (calls, [])])
    for at in range(size):
        await play.agent.run(f"Now page {at}.")
    return play


async def teaching(texts: int, sentences: int, clock: Clock) -> None:
    sums = (f"Ana has {at + 12} pens and gets 7 more, which makes {at + 19}." for at in range(texts * sentences))
    Path("corpus.txt").write_text("".join(" ".join(next(sums) for _ in range(sentences)) + "\n" for _ in range(texts)))
    options = f"-m {DEFAULT_MODEL} -o out -t calculator --positions 2 --samples 2 --no-tuning"
    command(clock, "toolformer", "teach", "corpus.txt", *options.split())


def _again(name: str, *ways: str) -> Feature:
    feature = FEATURES[name]
    return feature._replace(cases={way: on_postgres(feature.cases[way]) for way in ways})


JOURNAL = "data journal FILE -o data.jsonl"

EXTRAS = {
    "PostgreSQL, steps": _again("steps or batches", "Agent", "execute"),
    "PostgreSQL, writes": _again("writes", "Agent", "execute"),
    "PostgreSQL, approvals in a batch": _again("approvals in a batch", "Agent"),
    "PostgreSQL, rate-limited calls": _again("rate-limited calls", "Agent"),
    "PostgreSQL, steps on record": _again("steps on record", "Agent.resume", "runs show RUN"),
    "PostgreSQL, runs stored": _again("runs stored", "Agent.resume", "runs list", "approvals list", "/runs"),
    "PostgreSQL, runs read": _again("runs read", "runs prune --older-than 1d", "costs", "audit verify"),
    "PostgreSQL, runs copied": Feature(300, {"store copy": copying}),
    "Temporal, steps": Feature(50, by_worker(lambda n: Play(steps(n)))),
    "Temporal, writes": Feature(30, by_worker(lambda n: Play(steps(n, "file")))),
    "Temporal, runs at once": Feature(10, by_worker(lambda _: Play([]), int)),
    "training, requests synthesized": Feature(20, {"data synthesize": synthesizing}),
    "training, runs harvested": Feature(20, afterwards(with_runs, JOURNAL)),
    "training, steps harvested": Feature(200, afterwards(lambda n: begun(Play(steps(n))), JOURNAL)),
    "training, trajectories": Feature(2, afterwards(with_data, "train data.jsonl -o tuned --epochs 1")),
    "Toolformer, texts": Feature(2, {"toolformer teach": lambda n, clock: teaching(n, 2, clock)}),
    "Toolformer, sentences in a text": Feature(3, {"toolformer teach": lambda n, clock: teaching(1, n, clock)}),
    # Last, since training limits torch's caches of kernels, which it can only do before the first pass.
    # A token attends to all before it, and each step rereads the list of calls, so these jobs grow more than tenfold.
    "local, tools offered": Feature(3, by_local(lambda n: Overheard([], short_tools(n)))),
    "local, steps": Feature(2, by_local(lambda n: Overheard(steps(n, "file"), [file]))),
    "local, rows in a result": Feature(3, by_local(lambda n: Overheard(steps(1, count=n), [fetch]))),
    "local, tokens in an answer": Feature(30, by_local(lambda _: Overheard([], [], instructions="Count on."), int)),
}
