"""Several processes on one database."""

import asyncio
import os
import subprocess
import sys
import time

import psycopg
import pytest

from ferrule import records
from ferrule.errors import StoreError, TamperedError
from ferrule.runtime.leases import take_lease
from ferrule.store.events import Cached, Quota
from ferrule.store.postgres import schema
from tests.cluster.pooler import PROGRAM, pooler
from tests.store.samples import append, event, keys, sql, start

pytestmark = pytest.mark.cluster


async def test_processes_that_start_together_migrate_once(process, postgres_url, tmp_path, monkeypatch):
    assert await asyncio.gather(*(process().runs() for _ in range(6))) == [[]] * 6
    (second := tmp_path / "0002.sql").write_text("SELECT pg_sleep(0.1); CREATE TABLE later ()")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, second])
    assert await asyncio.gather(*(process().runs() for _ in range(6))) == [[]] * 6
    assert sql(postgres_url, "SELECT format FROM ferrule_formats ORDER BY 1") == [(1,), (2,)]
    monkeypatch.undo()
    with pytest.raises(StoreError, match="has format 2, but this Ferrule reads up to 1"):
        await process().runs()


async def test_a_migration_that_fails_leaves_nothing(process, tmp_path, monkeypatch):
    (broken := tmp_path / "0002.sql").write_text("SELECT 1 / 0")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, broken])
    with pytest.raises(StoreError, match="division by zero"):
        await process().runs()
    monkeypatch.undo()
    assert await process().runs() == []


async def test_only_a_schema_of_its_own_is_used_and_no_more_rights_are_needed(process, postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(
            "CREATE ROLE app LOGIN PASSWORD 'p@ss/word'; CREATE SCHEMA mine AUTHORIZATION app;"
            "CREATE SCHEMA theirs CREATE TABLE runs (); ALTER ROLE app SET default_transaction_isolation = serializable"
        )
    url = f"postgres://app:p%40ss%2Fword@127.0.0.1:{postgres.port}/postgres?schema="
    with pytest.raises(StoreError, match="another program's tables"):
        await process(f"{url}theirs").runs()
    with pytest.raises(StoreError, match="permission denied"):
        await process(f"{url}new").runs()
    (store := process(f"{url}mine")).append(start())
    assert await keys(store) == [""]


async def test_runs_are_numbered_without_gaps_and_each_claim_has_one_winner(process):
    async def work(store, name):
        for number in range(10):
            store.append(start(f"{name}-{number}"))
            await store.commit()
        return [await store.claim(event("request", str(number))) for number in range(10)]

    (first := process()).append(start())
    await first.commit()
    won = await asyncio.gather(*(work(process(), name) for name in range(4)))
    assert [sum(each) for each in zip(*won, strict=True)] == [1] * 10
    assert [run.number for run in await first.runs(limit=99)] == list(range(41, 0, -1))
    assert (await records.verify(first)).problems == []


async def test_a_lease_has_one_holder_among_processes_and_loops(process):
    holders = []

    async def work(store):
        for _ in range(5):
            release = await take_lease(store, "run")
            holders.append(store)
            await asyncio.sleep(0.001)
            assert len(holders) == 1
            holders.pop()
            await release()

    await asyncio.gather(*(asyncio.to_thread(asyncio.run, work(store)) for store in [process(), process()] * 2))


async def test_many_runs_share_a_few_connections(process, postgres_url):
    async def run(name):
        release = await store.lease(name)
        store.append(start(name))
        await store.spend([Quota(name, 1, 60)])
        assert len(await store.events(name)) == 1
        await release()

    store = process(connections=3, application_name="counted")
    await asyncio.gather(*(run(str(number)) for number in range(200)))
    assert sql(postgres_url, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'") == [(3,)]


@pytest.mark.skipif(not PROGRAM, reason="It needs pgbouncer.")
@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_a_pooler_that_shares_sessions_is_refused_before_anything_is_set(process, postgres, postgres_url, mode):
    with pooler(postgres, postgres_url, pool_mode=mode) as url:
        with pytest.raises(StoreError, match="set pool_mode=session"):
            await process(url).runs()
        with psycopg.connect(url.partition("?")[0], autocommit=True) as neighbour:
            assert neighbour.execute("SHOW enable_seqscan").fetchall() == [("on",)]


@pytest.mark.skipif(not PROGRAM, reason="It needs pgbouncer.")
async def test_a_pooler_in_session_mode_needs_no_spare_connection(process, postgres, postgres_url):
    with pooler(postgres, postgres_url, pool_mode="session", default_pool_size=2) as url:
        (store := process(url, connections=2)).append(start())
        assert await asyncio.gather(store.spend([Quota("name", 1, 60)]), keys(store)) == [None, [""]]
        store.close()


def test_nothing_is_stored_from_the_session_of_another_process(postgres_url):
    with pytest.raises(psycopg.Error, match="session mode"):
        sql(postgres_url, "SELECT write(1, 1, 0, 15, '{}')")


async def test_a_rate_limit_is_exact_among_processes(process):
    quotas = [Quota("a", 25, 600), Quota("b", 99, 600)]
    stores = [process() for _ in range(3)]
    answers = await asyncio.gather(*(it.spend(quotas[::way]) for it in stores for way in (1, -1) * 10))
    assert answers.count(None) == 25


@pytest.mark.parametrize("hours", [-1, 1])
async def test_a_machines_own_clock_does_not_matter(process, postgres_url, hours):
    program = f"""
import asyncio, time
time.time = lambda now=time.time: now() + {hours} * 3600
from ferrule.store import open_store
from ferrule.store.events import Cached, Quota

async def main(store):
    assert await store.lease("run") is None
    assert await store.spend([Quota("full", 1, 600)])
    assert not await store.spend([Quota("free", 1, 600)])
    assert -1 < time.time() - (await store.cached("ours")).at < 120
    store.cache("theirs", "other", Cached(time.time(), {{}}))
    store.invalidate(["tool"])

asyncio.run(main(open_store()))
"""
    store = process()
    await store.spend([Quota("full", 1, 600)])
    store.cache("ours", "tool", Cached(time.time(), {}))
    await store.lease("run")
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"FERRULE_STORE": postgres_url}, check=True)
    assert await store.spend([Quota("free", 1, 600)])
    assert await store.cached("ours") is None
    assert -1 < time.time() - (await store.cached("theirs")).at < 120
    store.invalidate(["other"])
    assert await store.cached("theirs") is None


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE events SET data = '{\"n\":2}' WHERE position = 2",
        "DELETE FROM events WHERE position = 2",
        "DELETE FROM events WHERE position = 3",
        "DELETE FROM events",
    ],
)
async def test_an_altered_record_shows(process, postgres_url, change):
    store = process()
    append(store, start(), event("note", "2", n=1), event("note", "3"))
    await store.commit()
    sql(postgres_url, change)
    with pytest.raises(TamperedError):
        await store.events("run")


async def test_an_event_that_could_never_be_stored_is_refused_at_once(process):
    store = process()
    for bad in (event("note", "\ud800"), event("note", "", "\ud800"), event("request", "k" * 5000)):
        with pytest.raises(StoreError, match="must be text"):
            store.append(bad)
    with pytest.raises(StoreError, match="over the store's limit of 200,000,000"):
        store.append(event("note", text="a" * 201_000_000))
    assert await store.events("\ud800") == await store.runs(user="\ud800") == []
    assert await store.request("\ud800\0") is None
