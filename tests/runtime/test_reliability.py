import asyncio
import json
import time
import urllib.request

import aiohttp
import httpx2
import pytest
import requests

from ferrule import Runtime, ToolError, tool
from ferrule.policy import Only
from ferrule.testing import call
from tests.helpers import giving, hang, message, run_one, told, verdicts
from tests.loopback import Response, whole


def with_urllib(url: str):
    try:
        urllib.request.urlopen(url, b"{}").read()
    except urllib.error.HTTPError as error:
        error.close()
        raise


def with_requests(url: str):
    requests.post(url).raise_for_status()


def with_httpx(url: str):
    httpx2.post(url).raise_for_status()


async def with_aiohttp(url: str):
    async with aiohttp.request("POST", url) as response:
        response.raise_for_status()
        await response.read()


clients = pytest.mark.parametrize("client", [with_urllib, with_requests, with_httpx, with_aiohttp])


@pytest.fixture
def waits(monkeypatch):
    waits, sleep = [], asyncio.sleep

    async def record(seconds):
        waits.extend([seconds] if seconds else [])
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record)
    return waits


@clients
def test_a_read_is_retried_on_429_and_5xx_but_not_on_other_4xx(server, client, waits):
    server.script(whole({}, 503), whole({}, 429, {"Retry-After": "7"}), whole({}), whole({}, 404), whole({}))
    assert run_one(client, {"url": server.url}).details["attempts"] == 3
    assert 0.05 <= waits[0] <= 0.1 and waits[1] == 7
    assert "HTTP 404" in message(run_one(client, {"url": server.url}))
    assert len(server.requests) == 4


@clients
def test_a_write_has_simply_failed_only_if_it_was_rejected(server, closed_port, client):
    server.script(whole({}, 402), whole({}, 429), whole({}, 500), Response([b"{"], drop=True))
    post = tool(client, name="post", effect="irreversible", approval="never")
    urls = [closed_port, *[server.url] * 4]
    statuses = [Runtime([post]).execute_sync([call("post", url=url)])[0].status for url in urls]
    assert (statuses, len(server.requests)) == (["error", "error", "error", "unknown", "unknown"], 4)


def test_a_fault_while_handling_a_refusal_is_not_taken_for_one():
    def two_tries():
        try:
            raise ConnectionRefusedError
        except OSError:
            raise KeyError("after the second server took it")  # noqa: B904

    runtime = Runtime([tool(two_tries, effect="reversible")])
    assert verdicts(runtime.execute_sync([call("two_tries")])) == ["unknown"]


def test_backoff_doubles_until_the_retries_are_used_up(waits):
    assert run_one(giving(ToolError("Busy.", retryable=True)), {}, retries=4).details["attempts"] == 5
    assert all(0.05 * 2**n <= wait <= 0.1 * 2**n for n, wait in enumerate(waits)) and len(waits) == 4


def test_a_read_that_times_out_is_tried_once_more():
    outcome = run_one(hang, {}, timeout=0.01)
    assert (outcome.code, outcome.details["attempts"]) == ("timeout", 2)


def test_a_tool_can_say_what_failure_looks_like():
    outcome = run_one(lambda: {"code": 17}, {}, name="legacy", failed=lambda result: result["code"] != 0)
    assert (outcome.status, message(outcome)) == ("error", '{"code":17}')


def source(name, behaviour, **options):
    async def search(query: str):
        if behaviour == "hang":
            await hang()
        if behaviour == "raise":
            raise RuntimeError("private")
        return behaviour

    return tool(search, name=name, effect="read", timeout=0.02, retries=0, **options)


@pytest.mark.parametrize("behaviour", ["raise", "hang", [], {"error": "down"}, "Error: down"])
def test_a_read_falls_back_on_an_error_a_timeout_or_too_little(behaviour):
    chain = source("web", behaviour, sufficient=len, fallback=[source("wiki", "raise"), source("notes", ["found"])])
    outcome = run_one(chain, {"query": "q"})
    assert (outcome.value, told(outcome)) == (["found"], (["found"], "web failed, so this is from notes."))


@pytest.mark.parametrize("own_knowledge", [False, True])
def test_a_chain_ends_in_one_error(own_knowledge):
    outcome = run_one(
        source("web", "raise", fallback=[source("wiki", "hang")], own_knowledge=own_knowledge), {"query": "q"}
    )
    report = json.loads(outcome.content)
    assert report["error"] == "fallbacks_exhausted" and report["message"].startswith("All fallbacks exhausted. web:")
    assert "wiki:" in report["message"] and "private" not in outcome.content
    assert ("uncertain" in report["suggestion"]) is own_knowledge


def test_a_stale_result_is_the_last_resort_and_shows_its_age(monkeypatch):
    now = time.time()
    runtime = Runtime([tool(giving("sunny", KeyError()), name="weather", effect="read", ttl=60, stale=3600)])
    runtime.execute_sync([call("weather")])
    monkeypatch.setattr(time, "time", lambda: now + 600.2)
    assert told(runtime.execute_sync([call("weather")])[0]) == (
        "sunny",
        "Stale: weather is failing, so this is its result from 600 s ago.",
    )
    monkeypatch.setattr(time, "time", lambda: now + 4000)
    assert verdicts(runtime.execute_sync([call("weather")])) == ["fallbacks_exhausted"]


def test_a_fallback_is_judged_as_itself(bank):
    free = tool(giving(ToolError("Down.")), name="refuse", effect="irreversible", approval="never", fallback=[bank.pay])
    assert verdicts(Runtime([free]).execute_sync([call("refuse", amount=1)])) == ["fallbacks_exhausted"]
    asking = tool(free, approval="always")
    guarded = Runtime([asking], approver=lambda request: True, policy=Only("pay", users=["bo"]))
    assert verdicts(guarded.execute_sync([call("refuse", amount=2)], user="ana")) == ["fallbacks_exhausted"]
    for verdict in ("ok", "duplicate"):
        assert verdicts(guarded.execute_sync([call("refuse", amount=3)], user="bo")) == [verdict]
    assert bank.log == [("pay", 3)]


def test_a_deprecated_tool_answers_but_is_not_offered():
    runtime = Runtime([source("search", "old", deprecated="search_v2"), source("search_v2", "new")])
    assert [schema["name"] for schema in runtime.schemas("anthropic")] == ["search_v2"]
    [outcome] = runtime.execute_sync([call("search", query="q")])
    assert told(outcome) == ("old", "search is deprecated. Use search_v2 from now on.")


@pytest.mark.parametrize("client", [with_urllib, with_requests, with_aiohttp])
def test_a_refusal_after_a_redirect_does_not_clear_a_write(server, client):
    server.script(whole({}, 303, {"Location": "/receipt"}), whole({}, 404))
    post = tool(client, name="post", effect="reversible")
    assert verdicts(Runtime([post]).execute_sync([call("post", url=server.url)])) == ["unknown"]


def test_a_retry_gets_the_arguments_afresh():
    def total(ids: list[int]):
        if len(seen := [*seen_before, ids.pop()]) == 1:
            seen_before.extend(seen)
            raise ConnectionResetError
        return seen

    seen_before = []
    assert run_one(total, {"ids": [1, 2, 3]}).value == [3, 3]


def test_an_exception_that_cannot_be_inspected_is_still_only_the_tools_fault():
    class Odd(Exception):
        response = property(lambda self: 1 / 0)

    assert run_one(giving(Odd()), {}).code == "tool_failed"
