"""`ferrule store copy`, and the other commands on what it made."""

import dataclasses
import subprocess
import sys
import time
import tracemalloc

import pytest

from ferrule import Agent, Image, records, tool
from ferrule.errors import StoreError, TamperedError
from ferrule.store import RunFilter, open_store
from ferrule.store.events import Cached, Quota
from ferrule.store.postgres.copy import copy_store
from ferrule.testing import ScriptedModel, call
from tests.cli.commands import TOOLS, as_json
from tests.cluster.relay import Relay
from tests.store.samples import append, event, keys, sqlite, start

pytestmark = pytest.mark.cluster

ODD = "É\0\x01\t\\N\n😀"


@pytest.fixture
async def source(tmp_path):
    store = open_store(tmp_path / "store.db")
    append(store, start("pruned", nonce="n"), start("run", ODD, prompt=ODD), start("pruning"))
    await store.commit()
    for kind, key in [("request", "open"), ("request", "shut"), ("intent", ODD)]:
        store.append(event(kind, key, expires=2**40, text=ODD, big=2**70))
    store.append(event("status", status="paused"))
    store.append(event("decision", "shut"))
    await store.delete(["pruned"], event("note", "", "pruning", pruned={"1": "pruned"}, nonces=["n"]))
    figures = {"get": {"300": {"calls": 1}}}
    await store.keep_tallies(
        [dataclasses.replace((await store.untallied())[1], position=1, tools=["get", "a b"], figures=figures)]
    )
    await store.spend([Quota("name", 2, 600)])
    for name in ("kept", "void"):
        store.cache(name, name, Cached(time.time(), {"text": ODD}))
    store.invalidate(["void"])
    return store


async def everything(store):
    runs = await store.runs()
    return [
        *(runs, [await store.events(run.run_id) for run in runs], await store.answered(), await store.request("shut")),
        *(
            await store.unanswered("request"),
            await store.unanswered("intent"),
            await store.waiting("request", until=2**39),
        ),
        *(await store.untallied(), await store.totals(300, 0), await store.runs(only=RunFilter("é GET", tool="a b"))),
        *((await store.cached("kept")).data, await store.cached("void"), await records.verify(store)),
    ]


async def test_a_copy_is_whole_and_goes_on_where_the_source_stopped(source, process):
    target = process()
    assert copy_store(source, target) == (2, 8, 1, 1)
    assert await everything(target) == await everything(source)
    assert [await target.spend([Quota("name", 2, 600)]) is None for _ in range(2)] == [True, False]
    assert [await target.claim(event("decision", key)) for key in ("open", "shut")] == [True, False]
    target.append(start("next"))
    target.cache("next", "tool", Cached(1, {}))
    assert (await target.runs())[0].number == 4
    assert (await records.verify(target)).problems == []


async def test_a_file_that_a_tool_returned_is_there_for_the_next_request(source, process):
    image = Image(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 100)
    draw = tool(lambda: image, name="draw", effect="read")
    await Agent(ScriptedModel(call("draw"), "Drawn."), [draw], store=source).run("Draw.", run_id="drawn")
    copy_store(source, target := process())
    await Agent(model := ScriptedModel("Yes."), [draw], store=target).run("Is it there?", after="drawn")
    assert list(model.results[0].files) == [image]


async def test_a_target_that_is_not_empty_is_left_alone(source, process):
    (target := process()).append(start("theirs"))
    await target.commit()
    with pytest.raises(StoreError, match="is not empty"):
        copy_store(source, target)
    assert [run.run_id for run in await target.runs()] == ["theirs"]


async def test_an_interrupted_copy_leaves_nothing_and_can_be_repeated(source, process, postgres):
    def interrupt(table):
        if table == "spends":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy_store(source, target := process(), interrupt)
    with pytest.raises(StoreError, match="Run the command again"):
        copy_store(source, target, lambda table: table == "spends" and postgres.restart())
    assert await target.runs() == []
    copy_store(source, target)
    assert await everything(target) == await everything(source)


async def test_a_copy_whose_commit_was_not_answered_can_be_repeated(source, process, postgres, postgres_url):
    await (target := process()).runs()
    with Relay(postgres.port) as relay, pytest.raises(StoreError, match="Run the command again"):
        copy_store(source, process(relay.url(postgres_url)), lambda _: setattr(relay, "lose_answer_to", b"COMMIT"))
    assert await everything(target) == await everything(source)
    assert copy_store(source, target) == (2, 8, 1, 1)


@pytest.mark.parametrize("use", ["asyncio.run(store.runs())", "held = asyncio.run(store.lease('run')); store.close()"])
async def test_a_source_that_is_in_use_is_refused(source, process, use):
    program = f"import asyncio, ferrule.store as s; store = s.open_store({str(source.path)!r}); {use}; input('.')"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        user.stdout.read(1)
        with pytest.raises(StoreError, match="is in use"):
            copy_store(source, process())
        user.communicate(b"\n")
    assert copy_store(source, process()).runs == 2


@pytest.mark.parametrize(
    "change", ["UPDATE events SET key = 'x' WHERE key = 'open'", "DELETE FROM events WHERE kind = 'decision'"]
)
async def test_an_altered_source_is_refused(source, process, change):
    await source.commit()
    sqlite(source.path, change)
    with pytest.raises(TamperedError, match="run 'run'"):
        copy_store(source, target := process())
    assert await target.runs() == []


async def test_a_long_run_is_never_in_memory_whole(source, process):
    for number in range(200):
        source.append(event("note", str(number), text="x" * 100_000))
    await source.commit()
    tracemalloc.start()
    try:
        copy_store(source, target := process())
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert await keys(target) == await keys(source)


def test_a_call_that_waited_in_sqlite_is_approved_and_run_in_postgresql(tmp_path, monkeypatch, shown, postgres_url):
    (tmp_path / "tools.py").write_text(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FERRULE_STORE")
    pay = ("tools", "call", "tools.py", "pay", "amount=5", "--run-id", "run")
    shown(*pay, code=3)
    assert "1 open request" in shown("store", "copy", ".ferrule", postgres_url)
    assert "was copied to PostgreSQL" in shown(*pay, code=1) and "pay" in shown("runs", "show", "run")
    assert "was copied" in shown("approvals", "approve", as_json("approvals", "list")[0]["id"], code=1)
    assert "--store 'postgresql://ferrule@127.0.0.1" in shown(*pay, "--store", postgres_url, code=3)
    monkeypatch.setenv("FERRULE_STORE", postgres_url)
    assert as_json("store", "copy", ".ferrule")["open_requests"] == 1
    [request] = as_json("approvals", "list")
    shown("approvals", "approve", request["id"])
    assert "not empty" in shown("store", "copy", ".ferrule", code=1)
    shown(*pay)
    assert (tmp_path / "paid").read_text() == "5 \n"
    assert "pay" in shown("runs", "show", "run")
    assert "no run 'absent'" in shown("runs", "show", "absent", code=1)
    shown("runs", "prune", "--older-than", "0s")
    assert as_json("audit", "verify") == {"intact": True, "problems": [], "runs": 1}
