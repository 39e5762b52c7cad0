"""What a toolset promises, held against servers built with the SDK: over each transport, and in both eras."""

import asyncio
import contextlib
import sys

import pytest
import uvicorn

from ferrule import Agent, Image, Runtime
from ferrule.listening import listen
from ferrule.mcp import Server, Servers
from ferrule.testing import ScriptedModel, call
from ferrule.tools import Toolset
from tests.helpers import eventually, message, told, verdicts
from tests.loopback import in_a_thread
from tests.mcp.client import sdk_server
from tests.mcp.client.puppets import names, outcome_of

WAYS = ["stdio stateless", "stdio handshake", "http stateless", "http handshake", "json handshake", "sse handshake"]


@pytest.fixture(scope="module", params=WAYS)
def way(request):
    return request.param.split()


@pytest.fixture(scope="module")
def server(way):
    transport, era = way
    with contextlib.ExitStack() as stack:
        if transport == "stdio":
            reach = {"command": sys.executable, "args": [sdk_server.__file__, era]}
        else:
            shop, (listener, url) = sdk_server.build(), listen("127.0.0.1", 0)
            app = shop.sse_app() if transport == "sse" else shop.streamable_http_app(json_response=transport == "json")
            app = sdk_server.handshake_only(app) if era == "handshake" and transport != "sse" else app
            config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
            stack.enter_context(in_a_thread(uvicorn.Server(config), listener))
            reach = {"url": f"{url}/sse" if transport == "sse" else f"{url}/mcp"}
        yield stack.enter_context(Server("shop", trust="hints", **reach))


@pytest.fixture(params=["alone", "among others"])
def shop(request, server):
    return server if request.param == "alone" else Servers([server])


def test_it_lists_the_same_objects_while_nothing_changes(shop):
    first = shop.list_tools_sync()
    assert isinstance(shop, Toolset) and not shop.is_incomplete
    assert (first[0].name, first[0].description) == ("shop__add", "Add two numbers.")
    assert all(one is other for one, other in zip(first, asyncio.run(shop.list_tools()), strict=True))


def test_arguments_are_checked_before_they_are_sent(shop):
    assert outcome_of(shop, "shop__add", a=1, b=2).value == 3
    assert outcome_of(shop, "shop__add", a=1, b="two").code == "invalid_arguments"
    assert outcome_of(shop, "shop__add", a=1, b=2, c=3).code == "invalid_arguments"


def test_a_new_tool_is_there_for_the_next_run(shop):
    name = f"tool_{len(names(shop))}"
    assert outcome_of(shop, "shop__learn", name=name).status == "ok"
    eventually(lambda: f"shop__{name}" in names(shop))
    assert outcome_of(shop, f"shop__{name}", a=2, b=2).value == 4


def test_the_era_is_the_servers_and_progress_is_reported(server, way):
    events = []
    [outcome] = Runtime([server], store="memory").execute_sync([call("shop__era")], on_event=events.append)
    assert way[0] == "sse" or outcome.value == {"stateless": "2026-07-28", "handshake": "2025-11-25"}[way[1]]
    assert way[0] == "json" or "halfway" in [getattr(event, "text", None) for event in events]


def test_results_and_failures(server):
    assert told(outcome_of(server, "shop__order", id="A1"))[0] == {"id": "A1", "total": 9.5}
    assert outcome_of(server, "shop__photo").value == Image(sdk_server.PNG, "image/png")
    missing = outcome_of(server, "shop__order", id="Ä 2")
    assert missing.code == "tool_error" and "There is no order Ä 2." in message(missing)


def test_a_write_that_crashes_is_unknown(server, way):
    runtime = Runtime([server], store="memory", approver=lambda request: True)
    assert verdicts(runtime.execute_sync([call("shop__crash")])) == ["unknown"]
    [refused] = runtime.execute_sync([call("shop__note", text="")])
    assert way[0] == "sse" or refused.status == {"stateless": "error", "handshake": "unknown"}[way[1]]


def test_reads_overlap(server):
    outcomes = Runtime([server], store="memory").execute_sync([call("shop__meet"), call("shop__meet")])
    assert verdicts(outcomes) == ["ok", "ok"]


def test_a_write_waits_for_approval_and_runs_once(server):
    agent = Agent(ScriptedModel(call("shop__note", text="milk"), "Noted."), [server])
    result = agent.run_sync("Note milk.")
    agent.runtime.approve_sync(result.pending[0].id, by="ana")
    assert agent.resume_sync(result.run_id).output == agent.resume_sync(result.run_id).output == "Noted."
    [outcome] = Runtime([server], approver=lambda request: True).execute_sync([call("shop__note", text="tea")])
    assert outcome.value == ["milk", "tea"]


async def test_any_loop_and_thread_can_call_it(server):
    runtime = Runtime([server], store="memory")

    def add(a):
        return runtime.execute([call("shop__add", a=a, b=1)])

    batches = await asyncio.gather(add(1), asyncio.to_thread(asyncio.run, add(2)))
    batches.append(runtime.execute_sync([call("shop__add", a=3, b=1)]))
    assert [outcome.value for [outcome] in batches] == [2, 3, 4]
