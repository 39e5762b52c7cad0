"""Writes that outlive the wait for them, and waits that are cancelled before the write starts."""

import asyncio
import contextlib
import os
import sqlite3
import subprocess
import sys
import threading

import pytest

from ferrule import Agent, Context, Runtime, tool
from ferrule.testing import ScriptedModel, call
from tests.durability.processes import KILLED, Child, Signal
from tests.durability.scenario import look_up
from tests.durability.world import World
from tests.helpers import eventually
from tests.store.samples import sqlite


@tool(effect="irreversible", approval="never", reconcile=look_up)
def pay(ctx: Context) -> str:
    return ctx.deps.act("pay", ctx.idempotency_key)


IMPATIENT = tool(pay, timeout=0.02)


def stored(kind):
    return len(sqlite(os.environ["FERRULE_STORE"], "SELECT id FROM events WHERE kind = ?", kind))


async def pay_again(world, way):
    """The code that the model gets for the same payment."""
    if way == "execute":
        return (await Runtime([pay], deps=world).execute(call("pay"), run_id="run"))[0].code
    agent = Agent(ScriptedModel(call("pay"), "So be it."), [pay], deps=world)
    return (await agent.run("Try again.", after="run")).outcomes[0].code


async def time_out(world, way):
    if way == "execute":
        outcomes = await Runtime([IMPATIENT], deps=world).execute(call("pay"), run_id="run")
    else:
        agent = Agent(ScriptedModel(call("pay"), "It is not clear."), [IMPATIENT], deps=world)
        outcomes = (await agent.run("Pay.", run_id="run")).outcomes
    assert outcomes[0].status == "unknown"


@pytest.mark.parametrize("way", ["agent", "execute"])
def test_a_late_result_is_recorded_after_its_event_loop_has_closed(tmp_path, way):
    may_act = threading.Event()
    world = World(tmp_path, "world", lambda name: may_act.wait(60))
    asyncio.run(time_out(world, way))
    assert stored("settled") == 0
    may_act.set()
    eventually(lambda: stored("settled"))
    assert Child(pay_again, world, way).result() == "duplicate"
    assert world.effects == ["pay"]


def test_a_late_result_is_recorded_though_the_program_exits_right_after(tmp_path):
    program = """
import threading
from ferrule import Runtime, tool
from ferrule.testing import call

may_end = threading.Event()
runtime = Runtime([tool(lambda: may_end.wait(), name="pay", effect="irreversible", approval="never", timeout=0.02)])
assert runtime.execute_sync(call("pay"))[0].status == "unknown"
append, appended = runtime.store.append, threading.Event()
runtime.store.append = lambda event: (append(event), appended.set())
may_end.set()
appended.wait()
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, stored("settled")) == (0, "", 1)


@pytest.mark.parametrize("way", ["agent", "execute"])
@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_write_that_is_still_running_is_not_reconciled_as_absent(tmp_path, way, where):
    may_act, world = threading.Event(), World(tmp_path, "world")
    asyncio.run(time_out(World(tmp_path, "world", lambda name: may_act.wait(60)), way))
    try:
        code = asyncio.run(pay_again(world, way)) if where == "here" else Child(pay_again, world, way).result()
    finally:
        may_act.set()
    eventually(lambda: stored("note") and stored("settled"))
    assert (code, world.effects) == ("unknown", ["pay"])


def test_once_its_process_is_dead_such_a_write_is_reconciled(tmp_path):
    timed_out, never, world = Signal(), Signal(), World(tmp_path, "world")

    def hang():
        asyncio.run(time_out(World(tmp_path, "world", lambda name: never.wait()), "execute"))
        timed_out.send()
        never.wait()

    with Child(hang) as child:
        timed_out.wait()
        assert child.kill() == KILLED
    assert asyncio.run(pay_again(world, "execute")) is None
    assert world.effects == ["pay"]


async def test_so_is_one_that_ends_late_and_in_doubt(tmp_path):
    may_act = threading.Event()

    def moment(name):
        may_act.wait(60)
        if name == "after pay":
            raise ConnectionResetError

    world, same = World(tmp_path, "world", moment), call("pay")
    runtime = Runtime([IMPATIENT], deps=world)
    assert runtime.execute_sync(same)[0].status == "unknown"
    may_act.set()
    eventually(lambda: runtime.execute_sync(same)[0].status == "ok")
    assert world.effects == ["pay"]


@pytest.mark.parametrize("fresh", [False, True], ids=["same-runtime", "new-runtime"])
async def test_a_cancel_while_the_intent_is_being_stored_leaves_nothing_in_doubt(tmp_path, monkeypatch, fresh):
    world, same = World(tmp_path, "world"), call("pay")
    runtime = Runtime([tool(pay, effect="reversible")], deps=world)
    await runtime.pending()
    claim = runtime.store.claim
    with contextlib.closing(sqlite3.connect(os.environ["FERRULE_STORE"], isolation_level=None)) as other:

        async def held_up(event):
            other.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_soon(task.cancel)
            asyncio.get_running_loop().call_later(0.02, other.rollback)
            return await claim(event)

        with monkeypatch.context() as patch:
            patch.setattr(runtime.store, "claim", held_up)
            task = asyncio.create_task(runtime.execute(same, run_id="run"))
            await asyncio.wait([task])
    assert task.cancelled()
    assert await runtime.unsettled() == []
    runtime = Runtime([tool(pay, reconcile=None)], deps=world) if fresh else runtime
    assert (await runtime.execute(same, run_id="run"))[0].code == "not_applied"
    assert (await runtime.execute(call("pay"), run_id="run"))[0].status == "ok"
    assert world.effects == ["pay"]
