"""Stores that earlier versions wrote. If a change breaks these, it needs a migration, never a new fixture."""

import contextlib
import gzip
import shutil
import sqlite3

import psycopg
import pytest

from ferrule import Runtime, records
from tests.cli.commands import ferrule
from tests.store.freeze import FROZEN, LARGE, Shop

PAUSED = ["paused", "unknown", "compacted", "sub-agent", "plan"]
FILES = [*FROZEN.glob("*.db"), *(pytest.param(each, marks=pytest.mark.cluster) for each in FROZEN.glob("*.sql.gz"))]


@pytest.fixture(params=FILES, ids=lambda file: file.name)
def shop(request, path):
    if request.param.suffix == ".db":
        return Shop(shutil.copy(request.param, path))
    (server := request.getfixturevalue("postgres")).start()
    with psycopg.connect(url := server.new_database()) as connection:
        connection.execute(gzip.decompress(request.param.read_bytes()))
    return Shop(f"{url}?schema=frozen")


async def test_its_record_reads_as_it_was_written(shop):
    store = Runtime(store=shop.store).store
    assert await records.verify(store) == records.Verdict([], 7)
    statuses = {run.run_id: run.status for run in await store.runs()}
    assert statuses == {"done": "done", "own": "open"} | dict.fromkeys(PAUSED, "paused")
    paid = [entry for entry in await records.audit_trail(store) if (entry.tool, entry.outcome) == ("pay", "ok")]
    assert [(entry.who, entry.arguments, entry.approved_by) for entry in paid] == [
        ("ana", {"what": "done"}, "approver")
    ]
    [row] = await records.costs(store, "tag", run_id="done")
    assert (row.group, row.calls, row.tool_cost) == ("shop", 3, 0.25)
    assert row.input_tokens == sum(
        it.data["usage"]["input_tokens"] for it in await store.events("done") if it.kind == "reply"
    )
    for run_id in statuses:
        assert "asked for approval" in ferrule("runs", "show", run_id, "--store", shop.store).stdout
    assert (await shop.agent(output=int).resume("done")).output == 5
    assert shop.writes == []


async def test_its_paused_runs_go_on_to_their_ends(shop):
    runtime = Runtime(shop.tools, store=shop.store)
    [write] = await runtime.unsettled()
    await runtime.resolve(write.run_id, write.key, happened=True, by="bo")
    results = {}
    # A later version may well ask again.
    while requests := await runtime.pending():
        await runtime.approve(requests[0].id, by="bo")
        if (run_id := requests[0].run_id) == "own":
            [batch] = [event.data["calls"] for event in await runtime.events("own") if event.kind == "batch"]
            calls = [dict(zip(("id", "name", "arguments"), each, strict=True)) for each in batch]
            await runtime.execute(calls, run_id="own", user="ana")
        else:
            results[run_id] = await shop.agent("Done.").resume(run_id)
    assert {run_id: result.output for run_id, result in results.items()} == dict.fromkeys(PAUSED, "Done.")
    assert sorted(shop.writes) == sorted([*PAUSED, "own"])
    assert results["compacted"].outcomes[0].value == LARGE
    assert (await records.verify(runtime.store)).problems == []


async def test_its_cache_entries_can_be_read(shop, request):
    """Under the keys that they had, which a later version may work out otherwise."""
    file = FROZEN / request.node.callspec.id.replace(".sql.gz", ".db")
    with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
        [(key,)] = database.execute("SELECT key FROM cache WHERE data LIKE '%aaaa%'")
    assert "a" * 300 in str((await Runtime(store=shop.store).store.cached(key)).data)
