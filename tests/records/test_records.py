import json
import time

import pytest

from ferrule import Agent, Runtime, records, tool
from ferrule.errors import NotFoundError, TamperedError
from ferrule.models import Reply, Text, Usage
from ferrule.store import open_store
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank
from tests.store.samples import sqlite


@pytest.fixture
def store():
    store = open_store()
    agent = Agent(ScriptedModel([call("balance"), call("pay", amount=500)], "Paid.", "Hello.", "Bye."), Bank().tools)
    paused = agent.run_sync("Pay the rent.", run_id="rent", user="ana")
    agent.runtime.approve_sync(paused.pending[0].id, by="bo", arguments={"amount": 50}, reason="Half now.")
    agent.resume_sync("rent")
    agent.run_sync("Hi.", run_id="hi")
    agent.run_sync("Bye.", run_id="bye", after="hi")
    return store


def alter(store, statement):
    assert sqlite(store.path, f"{statement} RETURNING 1")


def reset():
    raise ConnectionResetError


def exported(store):
    lines = []
    records.export_sync(store, lines.append)
    return lines


def test_the_trail_says_who_did_what_why_and_on_whose_approval(store):
    trail = records.audit_trail_sync(store)
    assert [
        (each.who, each.action, each.tool, each.arguments, each.outcome, each.why, each.approved_by) for each in trail
    ] == [
        ("ana", "call", "balance", {}, "ok", "Pay the rent.", None),
        ("bo", "approved", "pay", {"amount": 50}, "edited", "Half now.", None),
        ("ana", "call", "pay", {"amount": 50}, "ok", "Pay the rent.", "bo"),
    ]
    assert records.audit_trail_sync(store, user="bo") == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET data = replace(data, '\"bo\"', '\"cy\"') WHERE kind = 'decision'",
        "UPDATE events SET at = at - 1 WHERE kind = 'intent'",
        "DELETE FROM events WHERE kind = 'intent'",
        "DELETE FROM events WHERE id = (SELECT max(id) FROM events)",
        "DELETE FROM runs WHERE id = 'rent'",
        "UPDATE runs SET user = 'cy' WHERE id = 'rent'",
    ],
)
def test_tampering_is_detected(store, statement):
    assert records.verify_sync(store).problems == []
    alter(store, statement)
    assert records.verify_sync(store).problems != []


def test_a_run_with_a_missing_intent_is_not_resumed(store):
    alter(store, "DELETE FROM events WHERE kind IN ('intent', 'settled', 'result')")
    with pytest.raises(TamperedError, match="rent"):
        Agent(ScriptedModel(), Bank().tools).resume_sync("rent")


def test_an_export_shows_what_the_seals_alone_cannot(store):
    lines = exported(store)
    Runtime(Bank().tools).execute_sync([call("balance")])
    assert records.verify_sync(store, lines).problems == []
    alter(store, "DELETE FROM runs WHERE number >= 3")
    assert (records.verify_sync(store).problems, records.verify_sync(store, lines).problems) == (
        [],
        ["The store does not hold run 'bye' as the export has it."],
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace('"amount": 50', '"amount": 5') for line in lines],
        lambda lines: lines[:1] + lines[2:],
        lambda lines: lines[:-2],
        lambda lines: ["nonsense", *lines],
    ],
)
def test_an_altered_export_is_detected(store, change):
    assert any("export" in problem for problem in records.verify_sync(store, change(exported(store))).problems)


def test_pruning_keeps_whatever_is_pending_or_needed(store, monkeypatch):
    runtime = Runtime([*Bank().tools, tool(reset, effect="reversible")])
    for run_id, each in {
        "pending": call("pay", amount=1),
        "approved": call("pay", amount=1),
        "unknown": call("reset"),
    }.items():
        [outcome] = runtime.execute_sync([each], run_id=run_id)
        if run_id == "approved":
            runtime.approve_sync(outcome.request.id, by="ana")
    runtime.execute_sync([call("note", text="a")], run_id="own loop")
    lines, now = exported(store), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1000)
    Agent(ScriptedModel("Back.")).run_sync("Hi again.", after="bye")
    assert records.prune_sync(store, 500, by="ana", dry_run=True).deleted == ["own loop", "rent"]
    report = records.prune_sync(store, 500, by="ana")
    assert (report.deleted, sorted(report.kept)) == (["own loop", "rent"], ["approved", "hi", "pending", "unknown"])
    with pytest.raises(NotFoundError):
        runtime.events_sync("rent")
    assert records.verify_sync(store, lines).problems == []
    assert records.audit_trail_sync(store)[-1].action == "prune"
    assert runtime.execute_sync([call("balance")], run_id="own loop")[0].key == "0.0"


async def test_pruning_lets_go_of_the_runs_that_it_keeps_as_it_goes(bank, monkeypatch):
    async def reading(run_id, *place):
        if run_id == "first":
            await (await store.lease("last"))()
        return await events(run_id, *place)

    runtime = Runtime(bank.tools)
    for run_id in ("first", *map(str, range(200)), "last"):
        await runtime.execute([call("pay", amount=1)], run_id=run_id, user=run_id)
    store, events = runtime.store, runtime.store.events
    monkeypatch.setattr(store, "events", reading)
    assert len((await records.prune(store, 0, by="ana")).kept) == 202


async def test_a_run_that_another_pruning_deleted_meanwhile_is_passed_over(bank, monkeypatch):
    async def too_late(run_id):
        monkeypatch.setattr(store, "lease", lease)
        assert (await records.prune(store, 0, by="bo")).deleted == [run_id]
        return await lease(run_id)

    runtime = Runtime(bank.tools)
    await runtime.execute([call("balance")])
    store, lease = runtime.store, runtime.store.lease
    monkeypatch.setattr(store, "lease", too_late)
    assert await records.prune(store, 0, by="ana") == records.Pruned()
    assert (await records.verify(store)).problems == []


async def test_a_pruning_during_a_check_is_not_taken_for_tampering(bank, monkeypatch):
    async def too_late(*where):
        monkeypatch.setattr(store, "events", events)
        assert (await records.prune(store, 0, by="bo")).deleted
        return await events(*where)

    runtime = Runtime(bank.tools)
    await runtime.execute([call("balance")])
    store, events = runtime.store, runtime.store.events
    monkeypatch.setattr(store, "events", too_late)
    assert (await records.verify(store)).problems == []


def test_costs_add_up_in_every_grouping_and_an_unknown_price_is_not_zero():
    def reply(model, *parts):
        return Reply(list(parts), usage=Usage(1_000_000, 0), model=model, provider="openai-chat@api.openai.com")

    bank = Bank()
    tools = [tool(bank.balance, price=0.25, tags=["bank"]), bank.note]
    known = [
        reply("openai-chat:gpt-4o", call("balance"), call("note", text="x")),
        reply("openai-chat:gpt-4o", Text("Done.")),
    ]
    agent = Agent(ScriptedModel(*known, reply("openai-chat:home-made", Text("Hi."))), tools)
    agent.run_sync("Go.", user="ana", tags=["trial"])
    agent.run_sync("Hi.", user="bo")

    def table(by, **options):
        rows = records.costs_sync(agent.runtime.store, by, **options)
        return {row.group: (row.calls, row.model_cost, row.tool_cost) for row in rows}

    assert table("user") == {"ana": (2, 5, 0.25), "bo": (0, None, None)}
    assert table("model") == {"openai-chat:gpt-4o": (2, 5, 0.25), "openai-chat:home-made": (0, None, None)}
    assert table("tool", user="ana") == {"balance": (1, 1.25, 0.25), "note": (1, 1.25, None), None: (0, 2.5, None)}
    assert table("tag") == {"trial": (2, 5, 0.25), "bank": (1, 1.25, 0.25), None: (0, None, None)}
    [row] = [row for row in records.costs_sync(agent.runtime.store) if row.group == "balance"]
    assert row.result_tokens == 17.5 and row.tool_seconds > 0
    assert row.schema_tokens == pytest.approx(3 * len(json.dumps(agent.runtime.schemas("anthropic")[0])) / 4, rel=0.3)


def test_a_price_by_the_second():
    runtime = Runtime([tool(lambda: time.sleep(0.01), name="render", effect="read", price_per_second=100)])
    runtime.execute_sync([call("render")])
    [row] = records.costs_sync(runtime.store)
    assert row.tool_cost == pytest.approx(100 * row.tool_seconds) and row.tool_cost >= 1


def test_a_pruned_id_that_is_used_again_gives_no_cover():
    runtime = Runtime(Bank().tools)
    runtime.execute_sync([call("balance")], run_id="t")
    records.prune_sync(runtime.store, 0, by="ana")
    runtime.execute_sync([call("balance")], run_id="t")
    lines = exported(runtime.store)
    alter(runtime.store, "DELETE FROM runs WHERE id = 't'")
    assert records.verify_sync(runtime.store, lines).problems != []


def test_one_damaged_run_does_not_hide_the_others_and_none_is_the_anonymous_user(store):
    alter(store, "UPDATE events SET at = 0 WHERE data LIKE '%Hello.%'")
    assert {entry.action for entry in records.audit_trail_sync(store)} == {"call", "approved", "damaged"}
    assert [entry.action for entry in records.audit_trail_sync(store, user=None)] == ["damaged"]


def test_a_write_in_doubt_is_counted_and_priced_once():
    runtime, calls = Runtime([tool(reset, effect="reversible", price=1)]), [call("reset")]
    for _ in range(3):
        runtime.execute_sync(calls)
    assert [(row.calls, row.tool_cost) for row in records.costs_sync(runtime.store)] == [(1, 1)]
