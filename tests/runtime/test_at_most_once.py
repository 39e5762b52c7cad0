import asyncio
import json
import sqlite3
import threading
import time
from datetime import datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from ferrule import Context, Decision, Runtime, ToolError, tool, untrusted
from ferrule.errors import RunError, UsageError
from ferrule.testing import call
from tests.helpers import Bank, eventually, giving, hang, until, verdicts

resets = giving(ConnectionResetError())


def write(function, **options):
    return tool(function, name="charge", effect="irreversible", approval="never", **options)


def charge(runtime, amount=5):
    [outcome] = runtime.execute_sync([call("charge", amount=amount)], run_id="r")
    return outcome


def wait_until_settled(runtime):
    eventually(lambda: not runtime.unsettled_sync())


def test_intent_is_on_disk_before_the_write_starts(tmp_path):
    def look(amount: int):
        connection = sqlite3.connect(tmp_path / "store.db")
        try:
            return [kind for (kind,) in connection.execute("SELECT kind FROM events")]
        finally:
            connection.close()

    assert charge(Runtime([write(look)], store=tmp_path / "store.db")).value[-1] == "intent"


def test_a_repeat_is_not_run_and_gets_the_earlier_result(bank):
    runtime = Runtime([write(bank.pay)])
    charge(runtime)
    [repeat] = runtime.execute_sync([{"name": "charge", "arguments": '{"memo": "", "amount": 5.0}'}], run_id="r")
    assert (repeat.code, json.loads(repeat.content)["earlier_result"]) == ("duplicate", "paid 5")
    assert (charge(runtime, 6).status, bank.log) == ("ok", [("pay", 5), ("pay", 6)])


def test_a_repeat_is_meant_after_a_minute_or_where_declared(bank, monkeypatch):
    runtime = Runtime([write(bank.pay)])
    charge(runtime)
    assert charge(Runtime([write(bank.pay, repeatable=True)])).status == "ok"
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 61)
    assert (charge(runtime).status, len(bank.log)) == ("ok", 3)


def test_a_write_that_definitely_failed_may_be_made_again():
    runtime = Runtime([write(giving(ToolError("Declined."), ConnectionRefusedError(), None))])
    assert [charge(runtime).status for _ in range(3)] == ["error", "error", "ok"]


def test_a_write_that_acts_and_then_loses_its_connection_is_unknown():
    acted = []

    def flaky(amount: int):
        acted.append(amount)
        raise ConnectionResetError

    runtime = Runtime([write(flaky, repeatable=True, fallback=[tool(Bank().pay, approval="never")])])
    assert ([charge(runtime).status for _ in range(2)], acted) == (["unknown", "unknown"], [5])
    assert [(each.tool, each.arguments) for each in runtime.unsettled_sync()] == [("charge", {"amount": 5})]


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_late_result_settles_a_timeout(repeatable):
    finish, acted = threading.Event(), []

    def slow(amount: int):
        finish.wait(5)
        acted.append(amount)
        return "receipt 7"

    runtime = Runtime([write(slow, timeout=0.02, idempotent=True, repeatable=repeatable)])
    assert [charge(runtime).status for _ in range(2)] == ["unknown", "unknown"]
    finish.set()
    wait_until_settled(runtime)
    repeat = charge(runtime)
    assert (repeat.code, "receipt 7" in repeat.content, acted) == ("duplicate", True, [5])


def test_a_late_refusal_frees_the_call():
    def cooperative(amount: int, ctx: Context):
        if not tries:
            tries.append(ctx.cancelled.wait(5))
            time.sleep(0.02)
            raise ToolError("Stopped before charging.")

    tries = []
    runtime = Runtime([write(cooperative, timeout=0.05)])
    assert charge(runtime).status == "unknown"
    wait_until_settled(runtime)
    assert (charge(runtime).status, tries) == ("ok", [True])


async def test_a_cancel_in_mid_write_is_unknown():
    started = asyncio.Event()

    async def slow(amount: int):
        started.set()
        await asyncio.Event().wait()

    runtime, calls = Runtime([write(slow)]), [call("charge", amount=5)]
    running = asyncio.create_task(runtime.execute(calls, run_id="r"))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert verdicts(await runtime.execute(calls, run_id="r")) == ["unknown"]


@pytest.mark.parametrize(
    ("found", "verdict"),
    [({"id": 7}, "ok"), (False, "not_applied")]
    + [(unclear, "unknown") for unclear in (None, KeyError(), [], {}, 0, "", {"error": "It is down."}, "Error: 503")],
)
def test_reconcile_settles_with_the_same_key(found, verdict):
    keys = []

    def flaky(amount: int, ctx: Context):
        keys.append(ctx.idempotency_key)
        raise ConnectionResetError

    async def reconcile(amount, ctx: Context):
        keys.append(ctx.idempotency_key)
        if isinstance(found, Exception):
            raise found
        return found

    assert verdicts([charge(Runtime([write(flaky, reconcile=reconcile)]))]) == [verdict]
    assert len(keys) == 2 and keys[0] == keys[1]


def test_while_a_write_still_runs_neither_reconcile_nor_a_person_can_say_that_it_did_not_happen():
    finish = threading.Event()
    runtime = Runtime([write(lambda amount: finish.wait(5), timeout=0.02, reconcile=lambda: False)])
    assert [charge(runtime).status for _ in range(2)] == ["unknown", "unknown"]
    with pytest.raises(RunError, match="still running"):
        Runtime().resolve_sync("r", "0.0", happened=False, by="ana")
    finish.set()
    wait_until_settled(runtime)


def test_each_write_has_its_own_key_and_a_retry_keeps_it():
    keys = []

    def flaky(amount: int, ctx: Context):
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise ConnectionResetError

    for store in ("memory", "memory"):
        runtime = Runtime([write(flaky, idempotent=True)], store=store)
        assert [charge(runtime, amount).status for amount in (1, 2)] == ["ok", "ok"]
    assert keys[0] == keys[1] and len(set(keys)) == 4


def test_a_rejected_retry_does_not_clear_the_doubt_of_the_first_attempt():
    flaky = giving(ConnectionResetError(), ToolError("Key in use."))
    assert charge(Runtime([write(flaky, idempotent=True)])).status == "unknown"


@pytest.mark.parametrize(("happened", "then"), [(True, "duplicate"), (False, "ok")])
def test_a_person_settles_an_unknown(happened, then):
    runtime = Runtime([write(giving(ConnectionResetError(), None))])
    outcome = charge(runtime)
    Runtime().resolve_sync("r", outcome.key, happened=happened, by="ana", note="Asked the bank.")
    with pytest.raises(RunError, match="already settled"):
        runtime.resolve_sync("r", outcome.key, happened=not happened, by="bo")
    assert verdicts([charge(runtime)]) == [then]


@pytest.mark.parametrize(("function", "verdict"), [(hang, "unknown"), (resets, "not_applied")])
def test_finding_no_trace_never_leads_to_a_fallback_and_says_nothing_just_after_a_timeout(bank, function, verdict):
    tool_ = write(function, timeout=0.02, reconcile=lambda: False, fallback=[tool(bank.pay, approval="never")])
    assert (verdicts([charge(Runtime([tool_]))]), bank.log) == ([verdict], [])


@pytest.mark.parametrize("order", [("pay", "charge"), ("charge", "pay")])
def test_a_fallback_and_a_direct_call_to_it_are_the_same_write(bank, order):
    pay = tool(bank.pay, approval="never")
    runtime = Runtime([pay, write(giving(ToolError("Declined.")), fallback=[pay])])
    assert [verdicts(runtime.execute_sync([call(name, amount=5)]))[0] for name in order] == ["ok", "duplicate"]
    assert bank.log == [("pay", 5)]


@pytest.mark.parametrize(("call_id", "verdict"), [("call_Zk3v9QpL2xW7", "duplicate"), ("call_0", "ok")])
def test_an_old_batch_delivered_again_is_known_by_its_id_unless_ids_are_reused(bank, monkeypatch, call_id, verdict):
    now = time.time()
    runtime = Runtime([write(bank.pay, repeatable=True), bank.balance])
    batch = [{"id": call_id, "name": "charge", "arguments": {"amount": 5}}]
    runtime.execute_sync(batch)
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    runtime.execute_sync([call("balance")])
    assert verdicts(runtime.execute_sync(batch)) == [verdict]


def test_a_judge_that_returns_a_coroutine_does_not_make_a_write_a_failure():
    assert charge(Runtime([write(Bank().pay, failed=lambda result: asyncio.sleep(0))])).status == "unknown"


class Line(BaseModel):
    sku: str
    quantity: int = 1
    price: Decimal = Decimal(5)


@pytest.mark.parametrize(
    ("again", "verdict"),
    [
        ({"lines": [{"quantity": 1, "sku": "A", "price": "5.00"}]}, "duplicate"),
        ({"tags": ["b", "a"]}, "duplicate"),
        ({"at": "2027-01-02T10:00:00.000+00:00"}, "duplicate"),
        ({"lines": [{"sku": "A", "quantity": 2}]}, "ok"),
        ({"at": "2027-01-02T10:00:00+01:00"}, "ok"),
    ],
)
def test_a_repeat_is_known_however_it_is_spelt(again, verdict):
    def order(lines: list[Line], tags: set[str], at: datetime): ...

    runtime = Runtime([write(order)])
    first = {"lines": [{"sku": "A"}], "tags": ["a", "b"], "at": "2027-01-02T10:00:00Z"}
    runtime.execute_sync([call("charge", **first)])
    assert verdicts(runtime.execute_sync([call("charge", **first | again)])) == [verdict]


def test_an_edited_write_in_doubt_is_not_repeated_as_the_model_wrote_it():
    runtime = Runtime(
        [tool(write(resets), approval="always")], approver=lambda request: Decision(True, arguments={"amount": 50})
    )
    assert [charge(runtime, 500).status for _ in range(2)] == ["unknown", "unknown"]
    assert len(runtime.unsettled_sync()) == 1


def test_a_watcher_that_raises_does_not_disturb_a_write():
    runtime = Runtime([write(Bank().pay)])
    assert verdicts(runtime.execute_sync([call("charge", amount=1)], on_event=lambda event: 1 / 0)) == ["ok"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("aac", ["ok", "duplicate", "ok"]),
        ("abac", ["ok", "ok", "duplicate", "skipped"]),
        ("ababc", ["ok", "ok", "duplicate", "duplicate", "ok"]),
        ("abbac", ["ok", "ok", "duplicate", "duplicate", "skipped"]),
    ],
)
def test_no_write_counts_on_a_duplicate_that_others_have_overtaken(bank, texts, expected):
    assert verdicts(Runtime(bank.tools).execute_sync([call("note", text=text) for text in texts])) == expected


def test_a_new_message_makes_the_same_write_a_new_one(bank):
    def ask(words, *calls):
        return verdicts(runtime.execute_sync(calls or [call("note", text="a")], run_id="run", user_words=words))

    runtime, unnamed = Runtime(bank.tools), {"name": "note", "arguments": {"text": "b"}}
    assert ask("Note it.") + ask(["Note it.", untrusted("Again.")]) + ask("Again.") == ["ok", "duplicate", "ok"]
    assert ask("Another.", unnamed) == ask("Another.", unnamed) == ["ok"]
    with pytest.raises(UsageError, match="random id"):
        ask("And again.", unnamed)
    assert len(bank.log) == 3


async def test_a_new_message_does_not_free_a_write_whose_outcome_was_never_returned(bank):
    runtime = Runtime([bank.note, tool(hang, effect="read")])
    batch = asyncio.create_task(runtime.execute([call("note", text="a"), call("hang")], run_id="run"))
    await until(lambda: bank.log)
    batch.cancel()
    await asyncio.wait([batch])
    [again] = await runtime.execute([call("note", text="a")], run_id="run", user_words="Hello?")
    assert again.code in ("duplicate", "unknown") and len(bank.log) == 1
