"""When the database is down, writes do not start, and runs carry on when it is back."""

import asyncio
import itertools
import threading
import time
import traceback

import pytest

from ferrule import Agent, Runtime, records, tool
from ferrule.errors import StoreError
from ferrule.policy import RateLimit
from ferrule.store.events import Quota
from ferrule.testing import ScriptedModel, call
from tests.cluster.postgres import Postgres
from tests.cluster.relay import Relay
from tests.cluster.server import free_port
from tests.helpers import until
from tests.store.samples import event, keys, start

pytestmark = pytest.mark.cluster


@pytest.fixture
def relay(postgres):
    with Relay(postgres.port) as relay:
        yield relay


def paying(store, paid, before_paying=lambda: None, **options):
    @tool(effect="irreversible", approval="never")
    async def pay(amount: int) -> str:
        paid.append(time.monotonic())
        return "Paid."

    def first(request):
        before_paying()
        return call("pay", amount=5)

    return Agent(ScriptedModel.by_prompt({"Pay.": [first, "Done."]}), [pay], store=store, **options)


@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_runs_wait_out_a_restart(process, postgres, caplog, how):
    store, paid, replies = process(), [], itertools.count(1)
    agent = paying(store, paid, lambda: next(replies) == 1 and getattr(postgres, how)())
    runs = asyncio.gather(*(agent.run("Pay.") for _ in range(10)))
    await until(lambda: "Waiting for the store" in caplog.text)
    assert paid == [] and not runs.done()
    postgres.start()
    assert ([result.output for result in await runs], len(paid)) == (["Done."] * 10, 10)
    assert await records.verify(store) == records.Verdict([], 10)
    assert postgres.password not in caplog.text


async def test_a_long_outage_ends_the_run_clearly_and_it_can_be_resumed(process, postgres):
    paid = []
    agent = paying(process(outage_seconds=0.2), paid, postgres.stop)
    with pytest.raises(StoreError, match=r"unavailable for over 0\.2 s .*Resume the run"):
        await agent.run("Pay.", run_id="run")
    assert paid == []
    postgres.start()
    assert ((await agent.resume("run")).output, len(paid)) == ("Done.", 1)


async def test_a_process_that_is_leaving_waits_to_tell_that_a_write_happened(process, postgres, caplog, monkeypatch):
    monkeypatch.setattr("ferrule.store.postgres.writer._EXIT_SECONDS", 0)
    (store := process()).append(start())
    await store.claim(event("intent", "k"))
    postgres.stop()
    store.append(event("settled", "k", happened=True))
    leaving = asyncio.create_task(asyncio.to_thread(store.close))
    await until(lambda: "Waiting for the store" in caplog.text)
    assert not leaving.done()
    postgres.start()
    await leaving
    assert await process().unanswered("intent") == []


async def test_of_several_hosts_it_follows_the_one_that_takes_writes(process, postgres, postgres_url):
    with Postgres(default_transaction_read_only="on", password=postgres.password) as standby:
        (store := process(postgres_url.replace("@", f"@127.0.0.1:{standby.port},"))).append(start())
        await store.commit()
    assert await keys(process()) == [""]


async def test_a_claim_that_raised_is_not_stored_later_and_a_settlement_is(process, postgres_url, relay):
    store = process(relay.url(postgres_url), outage_seconds=0.1)
    store.append(start())
    await store.claim(event("intent", "done"))
    relay.is_open = False
    store.append(event("settled", "done"))
    with pytest.raises(StoreError, match="unavailable"):
        await store.claim(event("intent", "never"))
    relay.is_open = True
    assert await keys(store) == ["", "done", "done"]


async def test_a_commit_whose_answer_was_lost_counts_once(process, postgres_url, relay):
    store, other = process(relay.url(postgres_url)), process()
    relay.lose_answer_to = b'"take"'
    release = await store.lease("run")
    assert await other.lease("run") is None
    relay.lose_answer_to = b'"intent"'
    store.append(start())
    assert await store.claim(intent := event("intent", "k"))
    assert (await other.events("run"))[1:] == [intent]
    relay.lose_answer_to = b"123456.0"
    assert [await store.spend([Quota("name", 2, 123456.0)]) is None for _ in range(3)] == [True, True, False]
    relay.lose_answer_to = b'"give"'
    await release()
    assert relay.lose_answer_to is None
    assert await other.lease("run")


async def test_an_intent_stored_as_the_store_went_away_is_settled_as_not_started(process, postgres_url, relay):
    store, paid = process(relay.url(postgres_url), outage_seconds=0.1), []
    relay.lose_answer_to, relay.then = b'"intent"', lambda: setattr(relay, "is_open", False)
    with pytest.raises(StoreError, match="unavailable"):
        await paying(store, paid).run("Pay.", run_id="run")
    relay.is_open = True
    assert [it.data["happened"] for it in await store.events("run") if it.kind == "settled"] == [False]
    assert paid == []


async def test_a_write_that_outlasts_its_timeout_and_an_outage_is_not_taken_to_be_over(process, postgres_url, relay):
    store, other, may_end = process(relay.url(postgres_url), outage_seconds=0.1), process(), threading.Event()

    @tool(effect="reversible", timeout=0.1, reconcile=lambda: False)
    def hold() -> None:
        relay.is_open = False
        may_end.wait()

    try:
        with pytest.raises(StoreError, match="unavailable"):
            await Runtime([hold], store=store).execute([calling := call("hold")], run_id="run")
        relay.is_open = True
        [outcome] = await Runtime([hold], store=other).execute([calling], run_id="run")
        assert outcome.status == "unknown"
    finally:
        may_end.set()


async def test_a_write_that_an_outage_held_up_does_not_start_on_top_of_the_next(process, postgres_url, relay):
    paid, limit = [], RateLimit("pay", 1, per=0.8)
    relay.lose_answer_to, relay.then = b'"intent"', lambda: setattr(relay, "is_open", False)
    held_up = asyncio.create_task(paying(process(relay.url(postgres_url)), paid, policy=limit).run("Pay."))
    await until(lambda: not relay.is_open)
    await asyncio.sleep(0.8)
    await paying(process(), paid, policy=limit).run("Pay.")
    relay.is_open = True
    await held_up
    assert len(paid) == 1 or paid[1] - paid[0] > 0.7


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda url, server: url.replace("@", "wrong@"), "password authentication failed"),
        (lambda url, server: url.replace("/postgres?", "/absent?"), 'database "absent" does not exist'),
        (lambda url, server: url.replace(f":{server.port}/", f":{free_port()}/"), "Connection refused"),
    ],
)
async def test_a_wrong_url_fails_at_once_without_its_password(process, postgres, postgres_url, change, said):
    store = process(change(postgres_url, postgres), outage_seconds=3600)
    for attempt in (Runtime([], store=store).pending(), paying(store, []).run("Pay.")):
        with pytest.raises(StoreError, match=f"Cannot connect to the store .*{said}") as caught:
            await attempt
        assert postgres.password not in "".join(traceback.format_exception(caught.value))
