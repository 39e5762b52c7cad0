"""The ways in. All are in this process, so no figure holds the start of Python. Each checks how its calls ended."""

import asyncio
import contextlib
import itertools
import os
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import jiter

from benchmarks.growth import office
from benchmarks.serving.load import HANDSHAKE, StdioClient
from ferrule import Agent, Limits, Runtime, cli
from ferrule.console.access import Access, new_token
from ferrule.console.app import create_app
from ferrule.console.guard import SESSION_HEADER
from ferrule.mcp import Server
from ferrule.mcp.serving.assembly import assemble
from ferrule.mcp.serving.forms import Config
from ferrule.mcp.serving.stdio import serve_stdio
from ferrule.models import Emit, ModelRequest, Reply, Text, ToolCall, ToolResults
from ferrule.models.model import TextDelta
from ferrule.runtime.run import new_run_id
from ferrule.store import Store

PROMPT = "Go through the tickets, and send them on to ana@mail.example."
TOOLS_FILE = str(Path(__file__).with_name("loaded.py"))
SERVERS = contextlib.ExitStack()
"""Those that cases start when they first need one, and share."""
_PLENTY = 10**9
_RAISED = dict.fromkeys(("steps", "calls_per_step", "irreversible_per_minute", "argument_bytes"), _PLENTY)
_NOWHERE = Path(os.devnull).open("w")  # noqa: SIM115


class Clock:
    """The time inside its `with` blocks: by default, the CPU time of all this process's threads."""

    def __init__(self, now: Callable[[], float] = time.process_time) -> None:
        self._now, self.seconds = now, 0.0

    def __enter__(self) -> None:
        self.seconds -= self._now()

    def __exit__(self, *_: object) -> None:
        self.seconds += self._now()


class Play:
    """A model that gives these replies and then an answer, and the agent that it drives."""

    latest: ClassVar["Play"]
    name, window = "play", None

    def __init__(
        self,
        replies: Sequence[list[ToolCall]],
        tools: Sequence[Any] = (office.fetch, office.file),
        *,
        answer: Sequence[str] = ("Done.",),
        window: int | None = None,
        **options: Any,
    ) -> None:
        self.replies, self._left, self._answer, self.run_id = replies, iter(replies), answer, new_run_id()
        self.agent = Agent(self, tools, limits=Limits(window=window, **_RAISED), **{"select": False} | options)
        self.runtime, Play.latest = self.agent.runtime, self

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        if isinstance(last := request.messages[-1], ToolResults):
            assert not any(result.is_error for result in last.results), last.results[0]
        if calls := next(self._left, None):
            return Reply(list(calls))
        for piece in self._answer:
            emit(TextDelta(piece))
        return Reply([Text("".join(self._answer))])

    async def approve(self, requests: Sequence[str]) -> bool:
        for request in requests:
            await self.runtime.approve(request, by="bo")
        return bool(requests)


async def by_agent(play: Play, clock: Clock) -> None:
    with clock:
        while True:
            *_, end = [event async for event in play.agent.stream(PROMPT, run_id=play.run_id)]
            if not await play.approve([request.id for request in end.result.pending]):
                break
    assert end.result.status == "done", end.result


async def by_execute(play: Play, clock: Clock) -> None:
    async def execute(calls: list[ToolCall]) -> list[Any]:
        play.runtime.schemas("anthropic")
        outcomes = await play.runtime.execute(calls, run_id=play.run_id, user_words=PROMPT, on_event=lambda _: None)
        if not (requests := [request.id for outcome in outcomes for request in outcome.requests]):
            assert all(outcome.status == "ok" for outcome in outcomes), outcomes[0]
            play.runtime.messages(outcomes, "anthropic")
        return requests

    with clock:
        waiting = [(calls, requests) for calls in play.replies if (requests := await execute(calls))]
        for calls, requests in waiting:
            assert await play.approve(requests) and not await execute(calls)


async def by_cli(play: Play, clock: Clock) -> None:
    while command(clock, "run", TOOLS_FILE, PROMPT, "--run-id", play.run_id):
        await play.approve([request.id for request in await play.runtime.pending()])


async def by_serve(play: Play, clock: Clock) -> None:
    async def ask(method: str, **params: Any) -> dict[str, Any]:
        params["_meta"] = {"progressToken": (number := next(numbers))}
        return (await client.send({"id": number, "method": method, "params": params}))["result"]

    async def make(call: ToolCall) -> list[str]:
        result = await ask("tools/call", name=call.name, arguments=jiter.from_json(call.arguments.encode()))
        return jiter.from_json(result["content"][0]["text"].encode())["requests"] if result.get("isError") else []

    numbers = itertools.count(_PLENTY)
    with clock:
        async with _served(play.runtime) as client:
            await ask("tools/list")
            answers = [zip(calls, await asyncio.gather(*map(make, calls)), strict=True) for calls in play.replies]
            for call, requests in (each for batch in answers for each in batch):
                assert not (await play.approve(requests) and await make(call))


@contextlib.asynccontextmanager
async def _served(runtime: Runtime) -> AsyncIterator[StdioClient]:
    """The server has a thread of its own, since it blocks while it writes."""

    async def serve() -> None:
        service = assemble(Config(search=False), Path(TOOLS_FILE), [runtime], lambda *_: "ferrule")
        async with service.running():
            while not service.tools:  # An upstream server that is slow to start joins later.
                await asyncio.sleep(0.1)
            await serve_stdio(service, "ana", far.makefile("rb"), far.makefile("wb"))

    near, far = socket.socketpair()
    serving = asyncio.create_task(asyncio.to_thread(asyncio.run, serve()))
    serving.add_done_callback(lambda _: far.close())
    client = StdioClient(*await asyncio.open_connection(sock=near, limit=_PLENTY), HANDSHAKE)
    with contextlib.closing(client.writer):
        await client.open()
        yield client
    await serving


@contextlib.contextmanager
def upstream(tools: int) -> Iterator[Server]:
    """A toolset whose server, in another process, has yet to be started."""
    options = {
        "args": ["-m", "benchmarks.growth.upstream", str(tools)],
        "env": {"PYTHONPATH": os.pathsep.join(sys.path)},
    }
    server = Server("office", command=sys.executable, prefix="", tools={"*": {"effect": "read"}}, **options)
    with contextlib.closing(server):
        yield server


def command(clock: Clock, *words: str) -> bool:
    """Whether it paused. What it prints is thrown away."""
    with clock, contextlib.redirect_stdout(_NOWHERE), contextlib.redirect_stderr(_NOWHERE):
        try:
            cli.main(words)
        except SystemExit as end:
            assert end.code in (None, 0, 3), f"{words} exited with {end.code}"
            return end.code == 3


async def page(clock: Clock, store: Store, address: str) -> None:
    """One of a console that has just started."""
    access = Access({"bo": (token := new_token())}, "http://localhost")
    headers = [(b"host", b"localhost"), (SESSION_HEADER.lower().encode(), access.sign_in(token).encode())]
    app, (path, _, query), sent = create_app(store, access), address.partition("?"), asyncio.Queue()
    request = {"type": "http", "method": "GET", "path": path, "query_string": query.encode(), "headers": headers}
    with clock:
        await app(request, asyncio.Queue().get, sent.put)
    assert (await sent.get())["status"] == 200, address
