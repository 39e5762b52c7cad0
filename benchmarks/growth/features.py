"""The table. A case takes a size and a clock, sets itself up, and does its work on the clock."""

import functools
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.console.filling import fill
from benchmarks.growth import ways
from benchmarks.growth.office import catalog, fetch, file, follow, forward, rows, with_secrets, words
from benchmarks.growth.ways import PROMPT, TOOLS_FILE, Clock, Play, command, page
from ferrule import Agent, Limits, tool
from ferrule.agent import Summarizer
from ferrule.bridge import run_sync
from ferrule.models import ToolCall
from ferrule.policy import Faithful, RateLimit
from ferrule.records.tally import catch_up
from ferrule.sandbox import SandboxLimits, python_tool
from ferrule.select import ToolIndex
from ferrule.store import Store, open_store
from ferrule.testing import ScriptedModel, call

Case = Callable[[int, Clock], Awaitable[None]]
WAYS = {"Agent": ways.by_agent, "execute": ways.by_execute, "run": ways.by_cli, "serve": ways.by_serve}
LOOPS = ("Agent", "run")


class Feature(NamedTuple):
    size: int
    cases: dict[str, Case]
    """By the way in."""
    is_flat: bool = False
    """Its job stays the same as the size grows."""


def steps(size: int, name: str = "fetch", **arguments: Any) -> list[list[ToolCall]]:
    if name == "fetch":
        for at in range(size):
            rows(arguments.get("count", 2), at)  # So that making them up is not timed.
    return [[call(name, page=at, **arguments)] for at in range(size)]


def together(replies: list[list[ToolCall]]) -> list[list[ToolCall]]:
    return [[each for calls in replies for each in calls]]


def played(make: Callable[[int], Play], names: tuple[str, ...] = tuple(WAYS)) -> dict[str, Case]:
    return {name: lambda size, clock, way=WAYS[name]: way(make(size), clock) for name in names}


def remote(
    replies: Callable[[int], list[list[ToolCall]]], tools: Callable[[int], int] = lambda _: 0
) -> dict[str, Case]:
    async def case(way: Any, size: int, clock: Clock) -> None:
        with ways.upstream(tools(size)) as server:
            await way(Play(replies(size), [server]), clock)

    return {"MCP client": functools.partial(case, ways.by_execute), "gateway": functools.partial(case, ways.by_serve)}


def afterwards(
    prepare: Callable[[int], Awaitable[Play]], *jobs: str, **methods: Callable[[Play], Any]
) -> dict[str, Case]:
    """Jobs are pages and command lines, with FILE and RUN for the tools and the run."""

    async def case(job: Any, size: int, clock: Clock) -> None:
        play = await prepare(size)
        if callable(job):
            with clock:
                await job(play)
        elif (job := job.replace("RUN", play.run_id)).startswith("/"):
            await page(clock, play.runtime.store, job)
        else:
            command(clock, *(TOOLS_FILE if word == "FILE" else word for word in job.split()))

    return {name: functools.partial(case, job) for name, job in (methods | {job: job for job in jobs}).items()}


async def begun(play: Play) -> Play:
    await play.agent.run(PROMPT, run_id=play.run_id)
    return play


async def approved(size: int) -> Play:
    """A run that has paused after so many steps, and may go on."""
    play = Play([*steps(size), *steps(1, "file")], [fetch, ASKING])
    await play.approve([(await play.agent.run(PROMPT, run_id=play.run_id)).pending[0].id])
    return play


@functools.cache
def _filled(size: int, kind: type[Store]) -> str:
    """The first try's store, with about 20 requests waiting. Later ones of its size and kind go back to it."""
    run_sync(fill(store := open_store(), size, ended=size - 200))
    run_sync(catch_up(store))
    return os.environ["FERRULE_STORE"]


async def among_runs(size: int) -> Play:
    os.environ["FERRULE_STORE"] = _filled(size, type(open_store()))
    return await approved(2)


async def uncounted(size: int) -> Play:
    await fill((play := Play([])).runtime.store, size)
    return play


def conversation(size: int) -> Play:
    return Play([reply for calls in steps(size, count=10) for reply in (calls, [])], [fetch, forward], window=8192)


async def converse(size: int, clock: Clock) -> None:
    agent, last = conversation(size).agent, None
    with clock:
        for at in range(size):
            last = (await agent.run(f"Now page {at}.", after=last)).run_id


async def chat(size: int, clock: Clock) -> None:
    conversation(size)
    Path("typed.txt").write_text("".join(f"Now page {at}.\n" for at in range(size)))
    with Path("typed.txt").open() as typed, mock.patch("sys.stdin", typed):
        command(clock, "chat", TOOLS_FILE)


def mailing(size: int, to: str = "ana@mail.example") -> Play:
    """Each write names an id from the untrusted result before it."""
    mails = [[call("forward", ticket_id=f"T-{at}-3", to=to, body=words(40, at))] for at in range(size)]
    replies = [reply for pair in zip(steps(size, count=10), mails, strict=True) for reply in pair]
    return Play(replies, [fetch, forward], approver=lambda _: True)


def secretive(secrets: int, count: int) -> Play:
    values = {f"KEY_{at}": f"sk-{words(3, at)}" for at in range(secrets)}
    return Play(steps(5, count=count), [with_secrets([*values])], secrets=values)


def delegating(size: int, calls: int) -> Play:
    scripts = {f"Task {at}": [*steps(calls), "Done."] for at in range(size)}
    clerk = Agent(ScriptedModel.by_prompt(scripts), [fetch], name="clerk", limits=Limits(steps=calls + 1))
    return Play([[call("clerk", task=task)] for task in scripts], [clerk])


def planning(size: int, calls: int) -> Play:
    code = "print(sum(len(fetch(page)) for page in range({0}, {0} + {1})))"
    python = python_tool([fetch], limits=SandboxLimits(tool_calls=calls + 1))
    return Play([[call("run_python", code=code.format(at, calls))] for at in range(size)], [python])


def reporting(size: int) -> Play:
    answer = [f"Ticket {row['ticket']} belongs to {row['owner']}. " for row in rows(size)]
    return Play(steps(1, count=size), answer=answer, policy=Faithful())


async def with_cases(size: int) -> Play:
    """Files of cases and of drafts, and a model that gets them right."""
    asked = {
        f"Which are {words(5, at)} on page {at}?": {"tool": "fetch", "arguments": {"page": at}} for at in range(size)
    }
    files = {
        "cases.jsonl": [{"prompt": prompt, "calls": [due]} for prompt, due in asked.items()],
        "drafts.jsonl": [{"turns": [{"user": it}, {"calls": [asked[it]]}, {"says": "Done."}]} for it in asked],
    }
    for name, records in files.items():
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    play = Play([])
    play.agent.model = ScriptedModel.by_prompt({it: [call("fetch", **asked[it]["arguments"]), "Done."] for it in asked})
    return play


async def with_data(size: int) -> Play:
    play = await with_cases(size)
    command(Clock(), "data", "verify", TOOLS_FILE, "drafts.jsonl", "-o", "data.jsonl")
    return play


async def with_tools(size: int) -> Play:
    return Play([], catalog(size))


def _large_argument(size: int) -> list[list[ToolCall]]:
    return steps(1, like=rows(size))


ASKING = tool(file, approval="always")
CACHED, LIMITED = [tool(fetch, ttl=3600)], RateLimit("fetch", 10**6)
KEYWORDS = functools.partial(ToolIndex, embedder=None)
RESUME = {"Agent.resume": lambda play: play.agent.resume(play.run_id)}
PAGES = ("/", "/unknown", "/runs", "/runs?q=order", "/tools")

FEATURES = {
    "tools offered": Feature(
        30, played(lambda n: Play(steps(3), [fetch, *catalog(n)])) | remote(lambda _: steps(3), int)
    ),
    "tools listed": Feature(
        30,
        afterwards(with_tools, "tools list FILE", "tools schemas FILE", "tools call FILE fetch_0 page=1", "lint FILE"),
    ),
    "tools selected from": Feature(50, played(lambda n: Play(steps(3), [fetch, *catalog(n)], select=KEYWORDS), LOOPS)),
    "calls in a batch": Feature(30, played(lambda n: Play(together(steps(n))))),
    "steps or batches": Feature(50, played(lambda n: Play(steps(n))) | remote(steps)),
    "steps, compacted": Feature(50, played(lambda n: Play(steps(n, count=10), window=8192), LOOPS)),
    "messages in a conversation": Feature(30, {"Agent": converse, "chat": chat}),
    "rows in an argument": Feature(500, played(lambda n: Play(_large_argument(n))) | remote(_large_argument)),
    "rows in a result": Feature(1000, played(lambda n: Play(steps(1, count=n))) | remote(lambda n: steps(1, count=n))),
    "rows summarised": Feature(
        500, played(lambda n: Play(steps(1, count=n), summarize=Summarizer(embedder=None)), LOOPS)
    ),
    "rows in a checked answer": Feature(30, played(reporting, LOOPS)),
    "chunks of an answer": Feature(2000, played(lambda n: Play([], answer=[" word"] * n), LOOPS)),
    "chunks from a tool": Feature(300, played(lambda n: Play([[call("follow", lines=n)]], [follow]))),
    "writes": Feature(30, played(lambda n: Play(steps(n, "file")))),
    "writes undone": Feature(
        30,
        afterwards(
            lambda n: begun(Play(steps(n, "file"))),
            "runs undo FILE RUN",
            undo=lambda play: play.runtime.undo(play.run_id, by="bo"),
        ),
    ),
    "approvals in a batch": Feature(20, played(lambda n: Play(together(steps(n, "file")), [ASKING]))),
    "batches that wait": Feature(30, played(lambda n: Play(steps(n, "file"), [ASKING]), ("execute", "serve"))),
    "requests listed": Feature(
        30,
        afterwards(
            lambda n: begun(Play(together(steps(n, "file")), [ASKING])),
            *("approvals list", "/"),
            pending=lambda play: play.runtime.pending(),
        ),
    ),
    "steps on record": Feature(
        50, afterwards(approved, "resume FILE RUN", "runs show RUN", "costs", "/run?id=RUN", **RESUME)
    ),
    "cache misses and hits": Feature(30, played(lambda n: Play([*steps(n), *together(steps(n))], CACHED))),
    "rate-limited calls": Feature(30, played(lambda n: Play(steps(n), policy=LIMITED))),
    "writes after untrusted results": Feature(20, played(mailing)),
    "writes to an address in the first": Feature(20, played(lambda n: mailing(n, "p0.1@mail.example"))),
    "secrets": Feature(5, played(lambda n: secretive(n, 100))),
    "rows scrubbed": Feature(200, played(lambda n: secretive(5, n))),
    "plans": Feature(10, played(lambda n: planning(n, 3))),
    "calls in a plan": Feature(20, played(lambda n: planning(1, n))),
    "sub-agents": Feature(20, played(lambda n: delegating(n, 2))),
    "steps of a sub-agent": Feature(20, played(lambda n: delegating(1, n))),
    "runs stored": Feature(
        1500,
        afterwards(among_runs, "runs list", "runs show", "approvals list", "resume FILE RUN", *PAGES, **RESUME),
        is_flat=True,
    ),
    "runs read": Feature(
        100,
        afterwards(
            uncounted,
            *("runs list zebra", "approvals list --user ana", "runs prune --older-than 1d", "costs"),
            *("audit list", "audit export", "audit verify"),
        ),
    ),
    "cases": Feature(
        20, afterwards(with_cases, "eval FILE cases.jsonl", "data verify FILE drafts.jsonl -o data.jsonl")
    ),
    "trajectories": Feature(
        20, afterwards(with_data, "data split data.jsonl -o set", "data export data.jsonl -f trl -o trl.jsonl")
    ),
}
