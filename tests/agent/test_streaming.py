import asyncio
import contextlib
import threading

import pytest

from ferrule import Agent, Context, tool
from ferrule.events import CallProgress, Retrying, TextDelta
from ferrule.frames import unframed
from ferrule.models import HostedModel
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank, verdicts
from tests.loopback import Response, chat_call, chat_delta, chat_end, chat_reply, sse


async def test_events_are_typed_and_in_order():
    @tool(effect="read")
    def work(ctx: Context):
        ctx.progress("half")

    events = [event async for event in Agent(ScriptedModel(call("work"), "All done."), [work]).stream("Go.")]
    first_step = ["StepStarted", "CallStarted", "CallProgress", "CallFinished"]
    second_step = ["StepStarted", "TextDelta", "TextDelta"]
    assert [type(event).__name__ for event in events] == [*first_step, *second_step, "Finished"]
    assert [event.text for event in events if isinstance(event, TextDelta | CallProgress)] == ["half", "All", " done."]
    assert events[-1].result.output == "All done."


@pytest.fixture
def watched():
    """A read and a write that say when they start."""
    started = {"read": threading.Event(), "write": threading.Event()}
    log = []

    def act(kind, n):
        log.append((kind, n))
        started[kind].set()
        return n

    tools = [
        tool(lambda n: act("read", n), name="read", effect="read"),
        tool(lambda n: act("write", n), name="write", effect="reversible"),
    ]
    return tools, started, log


def test_a_write_and_any_read_after_it_wait_for_the_verdict(server, watched):
    tools, started, log = watched
    chunks = [chat_call(0, "write", {"n": 1}), chat_call(1, "read", {"n": 2}), lambda: started["read"].wait(0.1)]
    server.script(Response([*chunks, lambda: log.append("verdict"), chat_end()]), chat_reply("Done."))
    Agent("openai-chat:m", tools).run_sync("Go.")
    assert log == ["verdict", ("write", 1), ("read", 2)]


@pytest.mark.parametrize("drop", [True, False])
def test_an_early_read_belongs_to_its_attempt_alone(server, watched, drop, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda low, high: 0.001)
    tools, started, log = watched
    failure = [] if drop else [sse({"error": {"message": "overloaded", "code": 503}})]
    chunks = [
        chat_call(0, "read", {"n": 1}),
        chat_call(1, "write", {"n": 2}),
        lambda: started["read"].wait(5),
        *failure,
    ]
    server.script(Response(chunks, drop=drop), chat_reply(("read", {"n": 3})), chat_reply("Done."))
    agent = Agent(HostedModel("openai-chat:m"), tools)
    events = list(agent.stream_sync("Go.", run_id="r"))
    assert log == [("read", 1), ("read", 3)] and sum(isinstance(event, Retrying) for event in events) == 1
    assert [unframed(event.data["content"]) for event in agent.runtime.events_sync("r") if event.kind == "result"] == [
        "3"
    ]


def test_an_early_result_is_dropped_if_the_arguments_go_on(server, watched):
    tools, started, _ = watched
    more = chat_delta(tool_calls=[{"index": 0, "function": {"arguments": '{"n": 2}'}}])
    server.script(
        Response([chat_call(0, "read", {"n": 1}), lambda: started["read"].wait(5), more, chat_end()]), chat_reply("Oh.")
    )
    assert verdicts(Agent("openai-chat:m", tools).run_sync("Go.").outcomes) == ["invalid_json"]


async def test_a_run_does_nothing_new_once_its_reader_has_left(bank):
    before = asyncio.all_tasks()
    agent = Agent(ScriptedModel(["Noting.", call("note", text="x")], "Done."), bank.tools)
    async with contextlib.aclosing(agent.stream("Go.", run_id="r")) as events:
        async for event in events:
            if isinstance(event, TextDelta):
                await asyncio.sleep(0.02)
                break
    assert (bank.log, asyncio.all_tasks()) == ([], before)
    assert ((await agent.resume("r")).output, bank.log) == ("Done.", [("note", "x")])


def test_leaving_a_sync_stream_frees_the_run():
    agent = Agent(ScriptedModel(call("balance"), "Done."), Bank().tools)
    for _ in agent.stream_sync("Go.", run_id="r"):
        break
    assert agent.resume_sync("r").output == "Done."
