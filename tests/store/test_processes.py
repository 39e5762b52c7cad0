"""One file, and the processes that share it."""

import asyncio
import contextlib
import functools
import sqlite3
import subprocess
import sys
import threading

import pytest

from ferrule import Runtime, tool
from ferrule.bridge import run_sync
from ferrule.records import verify
from ferrule.store import open_store
from ferrule.store.database import Database
from ferrule.testing import call
from tests.durability.processes import KILLED, Child, Signal, die, together
from tests.store.samples import event, keys, start


async def add_run(location, run_id):
    store = open_store(location)
    store.append(start(run_id))
    assert await store.claim(event("intent", "k", run_id))


async def run_ids(location):
    store = open_store(location)
    assert (await verify(store)).problems == []
    return sorted(run.run_id for run in await store.runs(limit=1000))


async def test_several_processes_can_create_one_store_at_once(tmp_path):
    for attempt in range(6):
        path = tmp_path / str(attempt) / ".ferrule" / "journal.db"
        together(*[functools.partial(add_run, path, run_id) for run_id in "abcdef"])
        assert await run_ids(path) == list("abcdef")


async def test_what_was_committed_survives_a_kill(path):
    async def write():
        (store := open_store(path)).append(start())
        await store.commit()
        die()

    assert Child(write).result() == KILLED
    assert await run_ids(path) == ["run"]


@pytest.mark.parametrize("in_memory", [False, True], ids=["file", "memory"])
async def test_a_forked_child_has_the_store_but_not_its_parents_buffer(path, in_memory):
    await add_run(store := open_store("memory" if in_memory else path), "run")
    store.append(event("note", "parent"))

    async def child():
        await add_run(store, "child")
        return await run_ids(store)

    assert Child(child).result() == ["child", "run"]
    assert await keys(store) == ["", "k", "parent"]
    assert await run_ids(store) == (["run"] if in_memory else ["child", "run"])


async def test_a_fork_in_the_midst_of_writing_is_safe(path):
    store, stop, written = open_store(path), threading.Event(), []
    await add_run(store, "run")

    def write():
        while not stop.is_set():
            run_sync(store.claim(event("intent", str(len(written)))))
            written.append(str(len(written)))

    (thread := threading.Thread(target=write)).start()
    try:
        for number in range(15):
            Child(add_run, path, f"child{number}").result()
    finally:
        stop.set()
        thread.join()
    assert (len(await run_ids(path)), await keys(store)) == (16, ["", "k", *written])


def test_a_child_that_outlives_its_parent_loses_nothing_and_holds_none_of_its_leases(path):
    opened, parent_gone, written = Signal(), Signal(), Signal()

    async def child():
        await add_run(store := open_store(path), "early")
        opened.send()
        parent_gone.wait()
        await add_run(store, "late" if await store.lease("run") else "still leased")
        written.send()

    async def parent():
        await add_run(store := open_store(path), "run")
        held = await store.lease("run")
        Child(child)
        opened.wait()
        store.close()
        return bool(held)

    assert Child(parent).result() is True
    parent_gone.send()
    written.wait()
    assert asyncio.run(run_ids(path)) == ["early", "late", "run"]


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, closing any descriptor of a file drops its locks.")
async def test_a_tool_that_reads_every_file_of_the_project_drops_no_lock(path):
    def elsewhere(program):
        lines = f"from ferrule.store import open_store; import asyncio; store = open_store({str(path)!r}); {program}"
        return subprocess.run([sys.executable, "-c", lines], capture_output=True, text=True, check=True).stdout

    await add_run(store := open_store(path), "run")
    release = await store.lease("run")
    for file in path.parent.iterdir():
        file.read_bytes()
    assert elsewhere("print(asyncio.run(store.lease('run')))") == "None\n"
    await add_run(store, "later")
    assert elsewhere("print(len(asyncio.run(store.runs())))") == "2\n"
    await release()


def test_a_program_that_ends_leaves_everything_in_the_one_file(path):
    program = (
        "from ferrule.store import Event, open_store; import asyncio, sys; store = open_store(sys.argv[1]); "
        "asyncio.run(store.runs()); store.append(Event('run', 'start', '', 1.0, {'user': None}))"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", program, path], check=True)
    (copy := path.with_name("copy.db")).write_bytes(path.read_bytes())
    assert asyncio.run(run_ids(copy)) == ["run"]


@pytest.mark.parametrize("effect", ["read", "irreversible"])
@pytest.mark.parametrize("holder", ["ferrule", "another program"])
async def test_the_event_loop_stays_live_while_another_process_holds_the_write_lock(path, effect, holder):
    runtime = Runtime([tool(lambda: "done", name="work", effect=effect, approval="never")], store=path)
    locked, may_end = Signal(), Signal()

    def hold():
        if holder == "ferrule":
            Database(path).transact(lambda _: (locked.send(), may_end.wait()), 0)
        else:
            (connection := sqlite3.connect(path)).execute("BEGIN IMMEDIATE")
            locked.send()
            may_end.wait()
            connection.rollback()

    with Child(lambda: (may_end.wait(), hold())[1]) as child:
        await runtime.execute(call("work"), run_id="first")
        may_end.send()
        locked.wait()
        working = asyncio.create_task(runtime.execute(call("work"), run_id="run"))
        # Only this loop can end the wait. Were it blocked, the store would give up first.
        for _ in range(10):
            await asyncio.sleep(0.002)
        assert not working.done()
        may_end.send()
        assert (await working)[0].value == "done"
        child.result()


async def test_calls_that_wait_for_a_lock_in_vain_are_refused_and_nothing_runs(path, monkeypatch):
    monkeypatch.setattr("ferrule.store.sqlite._BUSY_SECONDS", 0.2)
    ran = []
    runtime = Runtime([tool(lambda: ran.append(1), name="work", effect="reversible")], store=path)
    await runtime.store.runs()
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        ends = await asyncio.gather(*(runtime.execute(call("work")) for _ in range(100)), return_exceptions=True)
    assert not ran and all("locked for 0.2 s" in str(end) for end in ends)
    assert (await runtime.execute(call("work")))[0].status == "ok"
