import asyncio
import itertools
import json

import pytest

from ferrule import Agent, Image, tool
from ferrule.errors import ModelError, RunError
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank, giving, verdicts
from tests.loopback import chat_reply


def codes(model):
    return [json.loads(result.content)["error"] if result.is_error else "ok" for result in model.results]


def test_each_request_extends_the_last_across_pauses_processes_and_messages(server):
    tools = [*Bank().tools, tool(lambda: Image(b"\x89PNG"), name="draw", effect="read")]
    server.script(
        chat_reply("Looking.", ("balance", {}), ("draw", {}), ("bad name", '{"x": ')),
        chat_reply(("pay", {"amount": 5})),
        *[chat_reply("Paid.")] * 3,
    )

    def agent():
        return Agent("openai-chat:m", tools, instructions="Be brief.")

    paused = agent().run_sync("Pay.")
    agent().runtime.approve_sync(paused.pending[0].id, by="ana")
    last = agent().resume_sync(paused.run_id)
    for prompt in ("Thanks.", "Bye."):
        last = agent().run_sync(prompt, after=last.run_id)
    histories = [request.raw[: request.raw.rindex(b'],"model"')] for request in server.requests]
    assert len(histories) == 5
    assert all(later.startswith(earlier) and later != earlier for earlier, later in itertools.pairwise(histories))


def test_a_new_message_closes_an_unanswered_approval_for_good(bank):
    model = ScriptedModel([call("balance"), call("pay", amount=5), call("note", text="x")], "Fine.")
    agent = Agent(model, bank.tools)
    paused = agent.run_sync("Pay.")
    agent.run_sync("Never mind.", after=paused.run_id)
    assert codes(model) == ["ok", "not_run", "not_run"]
    with pytest.raises(RunError, match="withdrawn"):
        agent.runtime.approve_sync(paused.pending[0].id, by="ana")
    assert (agent.resume_sync(paused.run_id).reason, bank.log) == ("continued", [])


async def test_a_cancel_in_mid_write_stays_unknown_in_the_next_message():
    started = asyncio.Event()

    @tool(effect="irreversible", approval="never")
    async def send():
        started.set()
        await asyncio.Event().wait()

    model = ScriptedModel([call("balance"), call("send"), call("note", text="x")], call("send"), "Check it.")
    agent = Agent(model, [send, *Bank().tools])
    running = asyncio.create_task(agent.run("Send.", run_id="r"))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert (await agent.runtime.store.runs())[0].status == "cancelled"
    started.clear()
    await agent.run("Try again.", after="r")
    assert (codes(model), started.is_set()) == (["ok", "unknown", "not_run", "unknown"], False)


def test_a_settled_write_is_reported_once_and_may_then_be_asked_for_again():
    send = tool(giving(ConnectionResetError(), None), name="send", effect="irreversible", approval="never")
    agent = Agent(ScriptedModel(*[call("send"), "Hm."] * 3), [send])
    first = agent.run_sync("Send.")
    agent.runtime.resolve_sync(first.run_id, "0.0", happened=True, by="ana")
    second = agent.run_sync("Try again.", after=first.run_id)
    third = agent.run_sync("Send another.", after=second.run_id)
    assert verdicts(first.outcomes + second.outcomes + third.outcomes) == ["unknown", "duplicate", "ok"]


def test_a_conversation_can_branch():
    model = ScriptedModel(*"12345")
    agent = Agent(model)
    for prompt, after in [("a", None), ("b", "a"), ("c", "b"), ("d", "b"), ("e", "a")]:
        agent.run_sync(prompt, run_id=prompt, after=after)
    said = ["".join(message.text for message in request.messages) for request in model.requests]
    assert said == ["a", "a1b", "a1b2c", "a1b2d", "a1e"]


@pytest.mark.parametrize(("error", "verdict"), [(ConnectionResetError(), "unknown"), (None, "duplicate")])
def test_retrying_a_failed_message_does_not_repeat_its_write(error, verdict):
    acted = []

    @tool(effect="irreversible", approval="never")
    def send():
        acted.append(1)
        if error:
            raise error

    agent = Agent(ScriptedModel("Hello.", call("send"), ModelError("down"), call("send"), "Hm."), [send])
    agent.run_sync("Hi.", run_id="first")
    with pytest.raises(ModelError):
        agent.run_sync("Send it.", after="first")
    assert (verdicts(agent.run_sync("Send it.", after="first").outcomes), acted) == ([verdict], [1])


def test_two_attempts_at_one_message_write_once_in_either_order_however_often_the_model_asks(bank):
    twice = [call("note", text="x"), call("note", text="x")]
    agent = Agent(ScriptedModel("Hello.", ModelError("down"), twice, "Done.", twice, "Done."), bank.tools)
    agent.run_sync("Hi.", run_id="first")
    with pytest.raises(ModelError):
        agent.run_sync("Note it.", after="first", run_id="failed")
    agent.run_sync("Note it.", after="first")
    assert (verdicts(agent.resume_sync("failed").outcomes), len(bank.log)) == (["duplicate"] * 2, 1)


def test_another_branch_does_not_hold_back_what_is_asked_for_later(bank):
    agent = Agent(
        ScriptedModel("Hello.", call("note", text="x"), "Done.", "Fine.", call("note", text="x"), "Done."), bank.tools
    )
    for prompt, after in [("a", None), ("b", "a"), ("c", "a"), ("d", "c")]:
        agent.run_sync(prompt, run_id=prompt, after=after)
    assert len(bank.log) == 2
