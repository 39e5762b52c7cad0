"""What every `Store` must do. A new kind of store is added to the fixture."""

import asyncio
import dataclasses
import threading
import time

import pytest

from ferrule import Agent, records, tool
from ferrule.errors import NotFoundError, UsageError
from ferrule.store import RunFilter, open_store
from ferrule.store.events import ANSWERS, Cached, Quota
from ferrule.store.tallies import Total
from ferrule.testing import ScriptedModel, call
from tests.store.samples import append, event, keys, sql, start

questions = pytest.mark.parametrize(("answer", "question"), ANSWERS.items())


@pytest.fixture(params=["file", "memory", pytest.param("postgres", marks=pytest.mark.cluster)])
def store(request, path):
    if request.param == "postgres":
        yield (store := open_store(request.getfixturevalue("postgres_url")))
        store.close()
    else:
        yield open_store(path if request.param == "file" else "memory")


@pytest.fixture
def let_pass(store, request, monkeypatch):
    """Makes a number of seconds pass for rate limits, on whichever clock they go by."""

    def let_pass(seconds):
        if hasattr(store, "address"):
            sql(request.getfixturevalue("postgres_url"), "UPDATE spends SET expires = expires - %s", seconds)
        else:
            monkeypatch.setattr(time, "time", lambda now=time.time: now() + seconds)

    return let_pass


async def test_an_empty_store_has_nothing(store):
    assert await store.events("run") == await store.runs() == await store.unanswered("request") == []
    assert await store.request("id") is await store.cached("key") is None
    await store.commit()


async def test_events_come_back_whole_in_order_and_by_run(store):
    data = {"text": 'é\0"\n😀', "nested": [1, 2.5, None, {"big": 2**70}], "long": "x" * 200_000}
    appended = [
        start("a"),
        start("b"),
        event("note", "1", "a", **data),
        event("note", "2", "b"),
        event("note", "3", "a"),
    ]
    append(store, *appended)
    found = await store.events("a")
    assert found == [appended[0], appended[2], appended[4]]
    assert [each.position for each in found] == [1, 2, 3]
    assert len({each.seal for each in appended}) == 5


async def test_an_event_is_stored_as_it_was_when_appended(store):
    store.append(first := start(tags=["a"]))
    first.data["tags"].append("b")
    assert (await store.events("run"))[0].data["tags"] == ["a"]


async def test_reading_goes_on_from_a_known_event(store):
    append(store, start(), second := event("note", "2"), third := event("note", "3"))
    await store.commit()
    assert await store.events("run", 2, second.seal) == [third]
    assert await store.events("run", 3, third.seal) == []
    with pytest.raises(NotFoundError):
        await store.events("run", 2, third.seal)


async def test_any_thread_may_append(store):
    def write(name):
        for number in range(200):
            store.append(event("note", f"{name}{number}"))

    store.append(start())
    threads = [threading.Thread(target=write, args=(name,)) for name in "abc"]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        await store.commit()
        await asyncio.sleep(0)
    found = await keys(store)
    for name in "abc":
        assert [key for key in found if key.startswith(name)] == [f"{name}{number}" for number in range(200)]


async def test_an_event_of_no_run_is_dropped(store):
    append(store, event("note", "stray", "other"), start(), event("note", "1"))
    assert await keys(store) == ["", "1"]
    assert [run.run_id for run in await store.runs()] == ["run"]


@questions
async def test_a_question_is_asked_once_and_answered_once(store, question, answer):
    store.append(start())
    assert sorted(await asyncio.gather(*(store.claim(event(question, "k")) for _ in range(3)))) == [False, False, True]
    assert [each.key for each in await store.unanswered(question)] == ["k"]
    won = await asyncio.gather(*(store.claim(event(answer, "k", by=by)) for by in range(3)))
    store.append(event(answer, "k", by="late"))
    assert [each.data["by"] for each in await store.events("run") if each.kind == answer] == [won.index(True)]
    assert (won.count(True), await store.unanswered(question)) == (1, [])


@questions
async def test_an_answer_needs_its_question(store, question, answer):
    store.append(start())
    assert not await store.claim(event(answer, "k"))
    assert await store.claim(event(question, "k"))
    assert len(await store.unanswered(question)) == 1


async def test_claims_are_apart_by_run_and_listed_oldest_first(store):
    append(store, start("a"), start("b", user="bo"))
    asked = [event("request", "1", "b", n=1), event("intent", "1", "a"), event("intent", "1", "b")]
    asked.append(event("request", "2", "a", n=2))
    assert [await store.claim(each) for each in asked] == [True] * 4
    assert await store.unanswered("request") == [asked[0], asked[3]]
    assert await store.unanswered("request", "bo") == [asked[0]]
    await store.claim(event("decision", "2", "a"))
    assert await store.request("2") == asked[3]


async def test_a_claim_keeps_its_place_even_if_it_is_cancelled(store):
    store.append(start())
    claiming = asyncio.create_task(store.claim(event("intent", "k")))
    await asyncio.sleep(0)
    claiming.cancel()
    store.append(event("settled", "k"))
    assert [each.kind for each in await store.events("run")] == ["start", "intent", "settled"]


async def test_a_paused_run_is_answered_from_a_decision_until_its_next_status(store):
    for name in "abc":
        append(store, start(name), event("request", f"{name}1", name), event("request", f"{name}2", name))
    for name in "ab":
        store.append(event("status", "", name, status="paused"))
    assert await store.answered() == []
    await store.claim(event("decision", "b1", "b"))
    await store.claim(event("decision", "c1", "c"))
    assert await store.answered() == [("b", 5)]
    await store.claim(event("decision", "b2", "b"))
    await store.claim(event("decision", "a1", "a"))
    assert await store.answered() == [("a", 5), ("b", 6)]
    store.append(event("status", "", "a", status="paused"))
    assert await store.answered() == [("b", 6)]


async def test_names_can_be_any_text_of_any_length(store):
    name = "\0\x010000'\"\\%s é😀" + "".join(map(str, range(3000)))
    store.append(first := start(name, name, prompt=name))
    assert await store.claim(asked := event("request", name[:100], name))
    assert (await store.events(name), await store.request(name[:100])) == ([first, asked], asked)
    [run] = await store.runs(user=name)
    assert (run.run_id, run.user, run.title[:199]) == (name, name, name[:199])
    assert await store.runs(user=name[:-1]) == await store.events(name[:-1]) == []
    assert [await store.spend([Quota(name, 1, 60)]) is None for _ in range(2)] == [True, False]
    release = await store.lease(name)
    assert store.holds(name) and await store.lease(name) is None
    await release()


async def test_a_run_keeps_its_nuls_and_a_lone_surrogate_does_not_stop_it(store):
    odd, kept = "a\0\\u0000\ud800", "a\0\\u0000?"

    @tool(effect="irreversible")
    def save(text: str) -> str:
        return text + "\ud800"

    agent = Agent(ScriptedModel.by_prompt({kept: [[odd, call("save", text=odd[:-1])], odd]}), [save], store=store)
    [request] = (await agent.run(odd, run_id="run")).pending
    await agent.runtime.approve(request.id, by="ana")
    await agent.resume("run")
    assert (await agent.resume("run")).output == kept.replace("\0", "\\x00")  # It follows an untrusted result.
    assert (await store.runs())[0].title == kept
    assert [it.data["arguments"] for it in await store.events("run") if it.kind == "intent"] == [{"text": odd[:-1]}]
    assert (await records.verify(store)).problems == []


async def test_a_lease_has_one_holder_and_its_release_commits(store):
    release, other = await store.lease("run"), await store.lease("other")
    assert await store.lease("run") is None
    store.append(first := start())
    await release()
    assert first.position == 1
    await (await store.lease("run"))()
    assert await store.lease("other") is None
    await other()


async def test_a_release_goes_ahead_when_it_is_cancelled(store):
    release = await store.lease("run")
    store.append(start(long="x" * 1_000_000))
    releasing = asyncio.create_task(release())
    await asyncio.sleep(0)
    releasing.cancel()
    assert len(await store.events("run")) == 1
    await (await store.lease("run"))()


async def test_runs_are_listed_newest_first_in_pages(store):
    for number in range(5):
        store.append(start(f"run{number}", "ana" if number % 2 else None, prompt=f"Prompt {number}"))
    append(store, last := event("status", "", "run3", status="done"), start("own loop"))
    listed = await store.runs(limit=3)
    assert [(run.number, run.status) for run in listed] == [(6, "open"), (5, "running"), (4, "done")]
    assert (listed[2].run_id, listed[2].title, listed[2].updated) == ("run3", "Prompt 3", last.at)
    assert [run.number for run in await store.runs(before=4)] == [3, 2, 1]
    assert [run.run_id for run in await store.runs(user="ana")] == ["run3", "run1"]


async def found(store, search="", **filters):
    return [run.run_id for run in await store.runs(only=RunFilter(search, **filters))]


async def tally(store, run_id, **fields):
    """Count all of a run's events."""
    [behind] = [each for each in await store.untallied() if each.run_id == run_id]
    kept = dataclasses.replace(behind, position=behind.events, seal=(await store.events(run_id))[-1].seal, **fields)
    await store.keep_tallies([kept])
    return kept


async def test_a_search_needs_each_word_somewhere_in_either_case(store):
    store.append(start("ticket-1", "ana", prompt="Refund 50% of the ÉCLAIRS [é*]"))
    store.append(start("ticket-2", None, prompt="Refund 500 for my_order! 退款申请"))
    await tally(store, "ticket-2", tools=["send_mail"], terms="A-1043")
    assert await found(store, "refund TICKET") == await found(store, " \0") == ["ticket-2", "ticket-1"]
    for search in ("ana REFUND", "50%", "éclair", "[É*]", "t-1"):
        assert await found(store, search) == ["ticket-1"]
    for search in ("_", "order!", "款申", "a-104", "mail"):
        assert await found(store, search) == ["ticket-2"]
    for search in ("ana 500", "é?", "\\", "'", "x" * 200):
        assert await found(store, search) == []
    with pytest.raises(UsageError, match="200 characters"):
        await found(store, "x" * 201)


async def test_runs_are_filtered_by_status_tool_and_failure(store):
    append(store, start("a", prompt="A"), start("b", prompt="B"), event("status", "", "b", status="done"), start("c"))
    await tally(store, "a", tools=["get", "put"], failed=["put"])
    await tally(store, "b", tools=["get_all", "put"])
    assert (await found(store, status="done"), await found(store, status="open")) == (["b"], ["c"])
    assert (await found(store, tool="get"), await found(store, tool="put")) == (["a"], ["b", "a"])
    assert await found(store, failing=True) == await found(store, tool="put", failing=True) == ["a"]
    assert await found(store, tool="get", failing=True) == []
    [run] = await store.runs(before=2, only=RunFilter(tool="put"))
    assert (run.tools, run.failed) == (("get", "put"), ("put",))


async def test_open_questions_come_in_pages_without_the_expired_and_the_newer(store):
    store.append(start())
    asked = [dataclasses.replace(event("request", str(at), expires=at + 4.0), at=float(at)) for at in range(9, 0, -1)]
    append(store, *asked, event("decision", "6"), intent := event("intent", "k"))
    total, page = await store.waiting("request", until=8, skip=1, limit=1)
    assert (total, page) == (3, [asked[2]])
    assert [each.key for each in (await store.waiting("request", until=8)).events] == ["5", "7", "8"]
    assert await store.waiting("intent", until=time.time(), limit=0) == (1, [])
    assert await store.waiting("intent", until=time.time()) == (1, [intent])


async def test_the_version_changes_with_what_is_stored(store):
    versions = [await store.version()]
    for each in (start(), start("pruning"), event("note", "1")):
        store.append(each)
        await store.commit()
        versions.append(await store.version())
    await tally(store, "run")
    versions.append(await store.version())
    await store.delete(["run"], event("note", "why", "pruning"))
    assert len({*versions, await store.version()}) == 6


async def test_a_run_is_untallied_until_all_its_events_are_counted(store):
    for name in "abc":
        store.append(start(name))
    assert [(each.number, each.events, each.position) for each in await store.untallied(before=3, limit=1)] == [
        (2, 1, 0)
    ]
    kept = await tally(store, "b", tools=["get"], failed=["get"], terms="é x", figures={"get": {"300": {"calls": 1}}})
    assert [each.run_id for each in await store.untallied()] == ["c", "a"]
    store.append(event("note", "1", "b"))
    assert (await store.untallied())[1] == dataclasses.replace(kept, events=2)


async def test_totals_count_each_run_once_until_it_is_deleted(store):
    for name in ("a", "b", "pruning"):
        store.append(start(name))
    early = await tally(store, "a", figures={"get": {"300": {"calls": 1, "errors": 1}}})
    store.append(event("note", "1", "a"))
    late = await tally(store, "a", figures={"get": {"300": {"calls": 2, "errors": 1}, "3600": {"calls": 4}}})
    await tally(store, "b", figures={"get": {"600": {"calls": 8}}, "put": {"600": {"cost": 2**40}}})
    await asyncio.gather(store.keep_tallies([early]), store.keep_tallies([late]))
    put = Total(0, "put", {"cost": 2**40})
    assert await store.totals(86_400, 0) == [Total(0, "get", {"calls": 14, "errors": 1}), put]
    assert await store.totals(3600, 1) == [Total(3600, "get", {"calls": 4})]
    await store.delete(["a"], event("note", "why", "pruning"))
    await store.keep_tallies([dataclasses.replace(late, position=3)])
    assert await store.totals(3600, 0) == [Total(0, "get", {"calls": 8}), put]


async def test_deleting_takes_all_of_a_run_and_leaves_a_note(store):
    append(store, start(), asked := event("request", "id"), start("pruning"))
    await store.delete(["run", "absent"], event("note", "why", "pruning"))
    assert await store.events("run") == await store.unanswered("request") == []
    assert (await store.request("id"), await keys(store, "pruning")) == (None, ["", "why"])
    store.append(start())
    assert [run.number for run in await store.runs()] == [3, 2]
    with pytest.raises(NotFoundError):
        await store.events("run", asked.position, asked.seal)


async def test_a_call_counts_against_all_its_quotas_or_none(store):
    narrow, wide = Quota("narrow", 1, 600), Quota("wide", 3, 600)
    assert await store.spend([wide, narrow], dry=True) is await store.spend([wide, narrow]) is None
    for dry in (True, False):
        full, wait = await store.spend([wide, narrow], dry=dry)
        assert full == narrow and 0 < wait <= 600
    assert [await store.spend([wide]) is None for _ in range(3)] == [True, True, False]


async def test_a_quota_is_a_sliding_window(store, let_pass):
    async def fits(seconds):
        let_pass(seconds)
        return await store.spend([Quota("name", 2, 600)]) is None

    fitted = [await fits(seconds) for seconds in (0, 300, 270, 40, 260, 40, 10)]
    assert fitted == [True, True, False, True, False, True, False]


async def test_a_call_that_was_held_up_counts_from_then_unless_its_place_is_taken(store, let_pass):
    quotas = [Quota("name", 1, 600)]
    assert await store.spend(quotas, ticket=7) is None
    let_pass(500)
    assert await store.spend(quotas, ticket=7, again=True) is None
    let_pass(500)
    assert await store.spend(quotas, ticket=8) is not None
    let_pass(200)
    assert await store.spend(quotas, ticket=8) is None
    assert await store.spend(quotas, ticket=7, again=True) is not None


async def test_invalidation_voids_a_tools_results_and_reads_in_flight(store):
    began = time.time() - 1
    store.cache("a", "tool", entry := Cached(began, {"n": 1}))
    store.cache("b", "other", entry)
    assert await store.cached("a") == entry
    store.invalidate(["tool"])
    store.cache("in flight", "tool", entry)
    assert [await store.cached(key) for key in ("a", "in flight", "b")] == [None, None, entry]
    store.cache("a", "tool", fresh := Cached(time.time() + 1, {"n": 2}))
    assert await store.cached("a") == fresh


async def test_the_cache_is_bounded(store):
    for number in range(12_000):
        store.cache(str(number), "tool", Cached(1, {}))
    await store.commit()
    assert (await store.cached("0"), await store.cached("11999")) == (None, Cached(1, {}))
