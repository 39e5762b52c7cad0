"""Many calls, several processes, and a store on another machine."""

import asyncio
import contextlib
import gc
import tracemalloc
from pathlib import Path

import pytest

from ferrule import Runtime, tool
from ferrule.mcp.serving import stretches
from ferrule.mcp.serving.assembly import assemble
from ferrule.mcp.serving.forms import Config
from ferrule.policy import origins
from ferrule.records import audit_trail, prune
from ferrule.runtime import sessions
from ferrule.store import sqlite_journal
from tests.cli.commands import TOOLS
from tests.helpers import Bank, until
from tests.mcp.serving.served import code, over_stdio, request_in, text
from tests.store.samples import sqlite


@pytest.fixture
async def started():
    """Starts a server with no transport, and gives the function that calls it."""

    async def start(runtime):
        service = assemble(Config(), Path("gateway.toml"), [runtime], str)
        await stack.enter_async_context(service.running())

        async def call(name, **arguments):
            return (await service.call("ana", name, arguments, None)).status

        return call

    async with contextlib.AsyncExitStack() as stack:
        yield start


async def after_the_burst():
    await until(lambda: not any("_keep_open" in repr(task) for task in asyncio.all_tasks()))


async def test_memory_does_not_grow_with_the_calls(started, monkeypatch):
    monkeypatch.setattr(sessions, "_KEPT_RUNS", 2)
    monkeypatch.setattr(stretches, "_CALLS_PER_RUN", 20)
    monkeypatch.setattr(origins, "_KEPT_CHARACTERS", 10_000)

    async def echo(value: int) -> int:
        return value

    tools = [tool(echo, name=effect, effect=effect) for effect in ("read", "reversible", "irreversible")]
    call, counts = await started(Runtime(tools, store="memory")), []
    for start in range(0, 600, 200):
        for number in range(start, start + 200):
            await call("read", value=number)
            await call("missing", value=number)
            await call("reversible", value=number)
            await call("reversible", value=-1)
            await call("irreversible", value=number)
        await after_the_burst()
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[2] - counts[1] < 200, "Less than one object for each call of a kind."


async def test_the_large_results_of_writes_are_not_kept_in_memory(started, tmp_path, monkeypatch):
    monkeypatch.setattr("ferrule.runtime.sessions._KEPT_BYTES", 2**20)
    export = tool(lambda page: "a" * 2**20, name="export", effect="reversible")
    call = await started(Runtime([export], store=tmp_path / "journal.db"))
    tracemalloc.start()
    statuses = {await call("export", page=page) for page in range(20)}
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert statuses == {"ok"} and kept < 15 * 2**20


async def test_a_call_made_many_times_is_taken_up_from_its_last_repeats(started, monkeypatch):
    tries, read = [], []

    @tool(effect="reversible")
    async def beat() -> None:
        tries.append(1)
        if len(tries) == 102:
            raise ConnectionResetError

    runtime = Runtime([beat], store="memory")
    call, events = await started(runtime), runtime.store.events

    async def counted(*place):
        read.extend(found := await events(*place))
        return found

    for _ in range(100):
        await call("beat")
    monkeypatch.setattr(runtime.store, "events", counted)
    assert await (await started(runtime))("beat") == "ok" and 0 < len(read) <= 4 * 8
    call = await started(runtime)
    assert {await call("beat") for _ in range(20)} == {"unknown"}
    assert await (await started(runtime))("beat") == "unknown" and len(tries) == 102


async def called(runtime):
    return sorted(each.tool for each in await audit_trail(runtime.store) if each.action == "call")


async def test_calls_go_on_after_their_runs_were_pruned(started):
    runtime = Runtime(Bank().tools, store="memory")
    call = await started(runtime)
    for _ in range(10):
        await call("note", text="hi")
        await call("balance")
    assert await called(runtime) == ["balance"] * 10 + ["note"] * 10
    await after_the_burst()
    await prune(runtime.store, older_than=0, by="bo")
    assert not await called(runtime)
    for each in (call, await started(runtime)):
        assert [await each("note", text="hi"), await each("balance")] == ["ok"] * 2
    assert await called(runtime) == ["balance"] * 2 + ["note"] * 2


async def test_a_read_that_outlasts_its_burst_keeps_its_run(started):
    go = asyncio.Event()

    async def slow() -> None:
        await go.wait()

    runtime = Runtime([*Bank().tools, tool(slow, effect="read")], store="memory")
    call = await started(runtime)
    await call("balance")
    await asyncio.sleep(0.02)
    waiting = asyncio.create_task(call("slow"))
    await asyncio.sleep(0.15)
    assert await call("balance") == "ok"
    await prune(runtime.store, older_than=0, by="bo")
    go.set()
    assert await waiting == "ok" and await called(runtime) == ["balance", "balance", "slow"]


async def test_writes_side_by_side_are_synced_before_they_start_and_stored_when_they_end(
    started, tmp_path, monkeypatch
):
    synced, insert = [], sqlite_journal.insert

    def watched(connection, entries):
        if connection.execute("PRAGMA synchronous").fetchone() == (2,):  # FULL
            synced.append({event.data["arguments"]["number"] for event, _ in entries if event.kind == "intent"})
        insert(connection, entries)

    def stored(number):
        query = "SELECT kind FROM events WHERE data LIKE ? ORDER BY id"
        return [kind for (kind,) in sqlite(path, query, f"%mark-{number}-%")]

    @tool(effect="reversible")
    async def keep(mark: str, number: int) -> str:
        assert stored(number) == ["batch", "intent"] and any(number in each for each in synced)
        return mark

    async def caller(first):
        for number in range(first, first + 5):
            assert await call("keep", mark=f"mark-{number}-", number=number) == "ok"
            assert stored(number) == ["batch", "intent", "settled", "result"]

    monkeypatch.setattr(sqlite_journal, "insert", watched)
    call = await started(Runtime([keep], store=(path := tmp_path / "journal.db")))
    await asyncio.gather(*map(caller, range(0, 80, 5)))
    assert all(synced), "Nothing but an intent waits for the disk."


PROCESS = "import os\n@tool(effect='read', ttl=60)\ndef process(): return os.getpid()"


@pytest.mark.parametrize("kind", ["file", pytest.param("postgres_url", marks=pytest.mark.cluster)])
async def test_two_servers_share_a_store_and_an_approval_is_used_once(kind, request, tmp_path, monkeypatch):
    store = str(tmp_path / "journal.db") if kind == "file" else request.getfixturevalue(kind)
    monkeypatch.setenv("FERRULE_STORE", store)
    monkeypatch.chdir(tmp_path)
    (tools := tmp_path / "tools.py").write_text(TOOLS + PROCESS)
    async with over_stdio(tools, "--user", "ana") as one, over_stdio(tools, "--user", "ana", mode="legacy") as other:
        assert text(await one.call_tool("process")) == text(await other.call_tool("process"))
        for _ in range(10):
            waiting = await asyncio.gather(*(each.call_tool("pay", {"amount": 5}) for each in (one, other)))
            [request_id] = set(map(request_in, waiting))
            await Runtime().approve(request_id, by="bo")
            repeats = await asyncio.gather(*(each.call_tool("pay", {"amount": 5}) for each in (one, other) * 3))
            assert sorted(map(code, repeats)) == ["approval_pending"] * 5 + ["ok"]
    assert (tmp_path / "paid").read_text() == "5 \n" * 10
    assert [each.action for each in await audit_trail(Runtime().store)].count("approved") == 10
