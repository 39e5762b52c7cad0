"""A process that stalls past its lease does no harm when it wakes."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from ferrule import Runtime, records, tool
from ferrule.bridge import run_sync
from ferrule.errors import LeaseLostError
from ferrule.runtime.leases import take_lease
from ferrule.store import open_store
from ferrule.store.locks import lock_file
from ferrule.store.postgres.link import Server
from ferrule.testing import call
from tests.cluster.holder import payer
from tests.store.samples import append, event, keys, sql, start

pytestmark = pytest.mark.cluster

TAKE_A_LEASE = "import asyncio; from ferrule.store import open_store; asyncio.run((s := open_store()).lease('run'))"
CUT_OFF = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'holder'"


def lapse(url):
    """As if no process had renewed its leases in time."""
    sql(url, "UPDATE processes SET term = '-1 hour'")


@contextlib.contextmanager
def frozen(url, folder, moment, **variables):
    command = [sys.executable, "-m", "tests.cluster.holder", folder, moment]
    environment = os.environ | {"FERRULE_STORE": f"{url}&lease_seconds=0.5"} | variables
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as holder:
        try:
            assert os.WIFSTOPPED(os.waitpid(holder.pid, os.WUNTRACED)[1])
            yield holder
        finally:
            holder.kill()


def wake(holder):
    holder.send_signal(signal.SIGCONT)
    return holder.communicate(timeout=60)[0].strip()


async def fates(store):
    return [each.data["happened"] for each in await store.events("run") if each.kind == "settled"]


@pytest.mark.parametrize(
    ("moment", "ledger", "settled"),
    [
        ("before the intent", "5\n", [True]),
        ("after the intent", None, [False]),
        ("before the effect", "5\n", [True]),
        ("after the effect", "5\n", [True]),
    ],
)
async def test_a_frozen_process_repeats_nothing_and_tells_what_it_did(
    process, postgres_url, tmp_path, moment, ledger, settled
):
    store = process()
    with frozen(postgres_url, tmp_path, moment) as holder:
        assert (await payer(tmp_path, store).run("Pay.", run_id="run")).status == "done"
        taken_over = len(await store.events("run"))
        assert wake(holder) == "LeaseLostError"
    assert ((tmp_path / "ledger").read_text() if (tmp_path / "ledger").exists() else None) == ledger
    assert await fates(store) == settled
    assert all(it.kind == "settled" or "ended_late" in it.data for it in (await store.events("run"))[taken_over:])
    assert (await records.verify(store)).problems == []


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_no_trace_of_a_write_is_believed_once_its_process_is_dead(
    process, postgres, postgres_url, tmp_path, is_restarted
):
    await (await (store := process()).lease("early"))()
    with frozen(postgres_url, tmp_path, "before the effect"):
        pass
    if is_restarted:
        postgres.restart()
    assert (await payer(tmp_path, store).run("Pay.", run_id="run")).status == "done"
    assert (await fates(store), (tmp_path / "ledger").read_text()) == ([False, True], "5\n")


async def test_a_death_on_another_machine_is_known_once_a_process_there_has_seen_it(process, postgres_url, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    store = process()
    with frozen(postgres_url, tmp_path, "before the effect", TMPDIR=str(elsewhere)):
        pass
    await payer(tmp_path, store).run("Pay.", run_id="run")
    [intent] = await store.unanswered("intent")
    assert await store.is_stranded(intent) and not (tmp_path / "ledger").exists()
    environment = os.environ | {"FERRULE_STORE": postgres_url, "TMPDIR": str(elsewhere)}
    subprocess.run([sys.executable, "-c", TAKE_A_LEASE], env=environment, check=True)
    assert not await store.is_stranded(intent)
    assert list(elsewhere.iterdir()) == []


def test_the_files_of_dead_processes_that_nobody_buries_go_after_a_week(postgres_url, tmp_path):
    old, recent, idle = (tmp_path / f"ferrule-{name}.alive" for name in ("old", "recent", "idle"))
    (lock := lock_file(str(idle))).try_lock(0)
    for path, days in ((old, 8), (recent, 6), (idle, 8)):
        path.touch()
        os.utime(path, (0, time.time() - days * 86400))
    environment = os.environ | {"FERRULE_STORE": postgres_url, "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", TAKE_A_LEASE], env=environment, check=True)
    assert set(tmp_path.glob("*.alive")) == {recent, idle}
    lock.unlock(0)


@pytest.mark.parametrize("cut_by", ["a restart", "a reset"])
async def test_a_process_without_connections_is_not_taken_for_dead(process, postgres, postgres_url, tmp_path, cut_by):
    store = process()
    with frozen(f"{postgres_url}&application_name=holder", tmp_path, "before the effect") as holder:
        if cut_by == "a restart":
            postgres.kill()
            postgres.start()
        else:
            sql(postgres_url, CUT_OFF)
        await payer(tmp_path, store).run("Pay.", run_id="run")
        assert await fates(store) == []
        wake(holder)
    assert (await fates(store), (tmp_path / "ledger").read_text()) == ([True], "5\n")


async def test_a_stall_that_nobody_used_costs_nothing(postgres_url, tmp_path):
    with frozen(postgres_url, tmp_path, "before the intent") as holder:
        await asyncio.sleep(0.6)
        assert wake(holder) == "done"


async def test_a_lease_is_renewed_while_a_tool_blocks_the_loop(process):
    other, taken = process(), []

    @tool(effect="reversible")
    async def block() -> None:
        thread = threading.Thread(target=lambda: taken.append(asyncio.run(other.lease("run"))))
        time.sleep(2.5)
        thread.start()
        thread.join()

    [outcome] = await Runtime([block], store=process(lease_seconds=2)).execute([call("block")], run_id="run")
    assert (outcome.status, taken) == ("ok", [None])


async def test_the_fence_is_checked_where_events_are_stored(process, postgres_url):
    old, new = process(), process()
    release = await old.lease("run")
    old.append(start())
    await old.claim(event("request", "id"))
    lapse(postgres_url)
    let_go = await new.lease("run")
    assert await new.claim(event("intent", "k"))
    assert old.holds("run")  # It does not know yet.
    old.append(event("note", "stale"))
    with pytest.raises(LeaseLostError, match="lost its lease on run 'run'"):
        await old.claim(event("intent", "other"))
    with pytest.raises(LeaseLostError):
        old.append(event("note", "stale"))
    old.append(event("settled", "k"))  # Not its own intent, so it cannot know.
    assert await old.claim(event("decision", "id"))
    assert not old.holds("run")
    with pytest.raises(LeaseLostError):
        await release()
    assert await keys(new) == ["", "id", "k", "id"]
    assert await old.lease("run") is None
    await let_go()
    await (await old.lease("run"))()


async def test_a_holder_goes_on_after_a_decision_from_elsewhere(process):
    holder, console = process(), process()
    release = await holder.lease("run")
    holder.append(start())
    await holder.claim(event("request", "id"))
    assert await console.claim(event("decision", "id", by="ana"))
    assert not await holder.claim(event("decision", "id", by="bo"))
    holder.append(event("note", "after"))
    await release()
    assert [(it.key, it.data.get("by")) for it in await console.events("run")][2:] == [("id", "ana"), ("after", None)]


async def test_a_cancelled_request_for_a_lease_leaves_it_free(process):
    store, other = process(), process()
    asking = asyncio.create_task(store.lease("run"))
    await asyncio.sleep(0)
    asking.cancel()
    await asyncio.wait([asking])
    await store.commit()
    await (await other.lease("run"))()
    await (await store.lease("run"))()


async def test_a_process_frozen_in_a_transaction_holds_others_up_for_one_term(process, postgres_url):
    store = process()
    store.append(start())
    await store.commit()
    with contextlib.closing(Server(process(lease_seconds=0.5).address).connect()) as stalled:
        stalled.execute("BEGIN")
        stalled.execute("SELECT FROM runs FOR UPDATE")
        assert await store.claim(event("request", "id"))


async def test_a_run_whose_events_a_failover_lost_is_not_added_to(process, postgres_url):
    store = process()
    release = await store.lease("run")
    append(store, first := start(), event("note", "lost"))
    await store.commit()
    sql(postgres_url, "DELETE FROM events WHERE position = 2")
    sql(postgres_url, "UPDATE runs SET events = 1, seal = %s", first.seal)
    with pytest.raises(LeaseLostError):
        await store.claim(event("intent", "k"))
    with pytest.raises(LeaseLostError):
        await release()
    assert await keys(store) == [""]


async def test_a_process_that_exits_gives_up_its_leases(process, postgres_url):
    subprocess.run([sys.executable, "-c", TAKE_A_LEASE], env=os.environ | {"FERRULE_STORE": postgres_url}, check=True)
    assert await process().lease("run")


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
async def test_a_forked_child_shares_no_lease_or_connection(postgres_url):
    async def in_child():
        store.append(start("child"))
        await store.commit()
        return await store.lease("run") is None

    store = open_store(postgres_url)
    release = await take_lease(store, "run")
    store.append(start())
    await store.runs()
    sessions = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND pid <> pg_backend_pid()"
    before = sql(postgres_url, sessions)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if run_sync(in_child()) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert len(set(before) & set(sql(postgres_url, sessions))) >= 2
    await release()
    assert [run.run_id for run in await store.runs()] == ["child", "run"]
    store.close()
