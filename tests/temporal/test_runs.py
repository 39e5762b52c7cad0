"""Runs through a real Temporal server, with the worker in this process."""

import asyncio
import dataclasses
import uuid

import pytest
from pydantic import BaseModel

from ferrule import Agent, Context, Limits, tool
from ferrule.errors import ModelError, NotFoundError, OutputError, QueueError, RunError, ServerError, UnfinishedError
from ferrule.policy import Guardrail
from ferrule.temporal import Client, Worker
from ferrule.testing import ScriptedModel, call
from tests.helpers import Listed
from tests.temporal.support import Shop, ends_as, history, serving, until, workflow

pytestmark = pytest.mark.cluster


class Receipt(BaseModel):
    total: int


def fails(*errors, then="Done."):
    """A turn that raises each error once."""
    left = list(errors)
    return lambda request: left.pop(0) if left else then


async def test_a_run_keeps_its_user_tags_and_typed_output(queue, temporal_server):
    turns = call("look"), call("reserve", item="tea"), '{"total": 3}'
    shop, in_client = Shop(), Shop()
    client = Client(in_client.agent(output=Receipt, output_mode="prompt"), queue=queue)
    async with serving(shop.agent(*turns, output=Receipt, output_mode="prompt", deps="shelves"), queue):
        result = await client.run("Go.", user="ana", tags=["web"])
        assert await ends_as(temporal_server, result.run_id) == "COMPLETED"
    assert result.output == Receipt(total=3) and result.usage.total_tokens > 0
    assert [outcome.value for outcome in result.outcomes] == ["ana sees shelves", "reserved"]
    assert (shop.log, in_client.log, client.agent.model.requests) == (["tea"], [], [])
    assert (await client.agent.runtime.events(result.run_id))[0].data["tags"] == ["web"]
    for method in (client.result, client.resume, client.cancel):
        with pytest.raises(NotFoundError):
            await method(result.run_id, user="bo")


async def test_one_id_started_many_times_is_one_run(queue):
    shop, run_id = Shop(), uuid.uuid4().hex * 40
    agent = shop.agent(call("reserve", item="tea", slowly=True), "Done.")
    async with serving(agent, queue) as client:
        await asyncio.gather(*(client.start("Go.", run_id=run_id) for _ in range(4)))
        await shop.is_held.wait()
        await client.start("Go.", run_id=run_id)
        with pytest.raises(RunError, match="another prompt"):
            await client.start("And?", run_id=run_id)
        with pytest.raises(UnfinishedError, match="still goes on"):
            await client.result(run_id, timeout=0.1)
        shop.may_go_on.set()
        assert (await client.result(run_id)).output == "Done."
    assert (await client.run("Go.", run_id=run_id)).output == "Done."
    assert shop.log == ["tea"]


async def test_a_paused_run_holds_no_worker_and_each_answer_wakes_it(queue, shop):
    agent = shop.agent(call("look"), [call("pay", amount=1), call("pay", amount=2)], "Done.")
    async with serving(agent, queue, concurrency=1) as client:
        paused = await client.run("Go.")
        here = await agent.resume(paused.run_id)
        assert (paused.status, paused.pending, paused.usage) == ("paused", here.pending, here.usage)
        assert [(it.status, it.tool, it.call_id, it.requests) for it in paused.outcomes] == [
            (it.status, it.tool, it.call_id, it.requests) for it in here.outcomes
        ]
        assert (await client.run("And?")).output == "That is all."
        first, second = paused.pending
        await agent.runtime.approve(first.id, by="bo")
        assert (await client.result(paused.run_id)).pending == [second] and shop.log == [1]
    await agent.runtime.deny(second.id, by="bo")  # With no worker up.
    async with serving(agent, queue):
        result = await client.result(paused.run_id)
    assert [outcome.code for outcome in result.outcomes] == [None, None, "denied"] and shop.log == [1]


async def test_a_later_request_may_be_answered_first(queue, shop):
    async with serving(shop.agent([call("pay", amount=1), call("pay", amount=2)], "Done."), queue) as client:
        paused = await client.run("Go.")
        first, second = paused.pending
        await client.agent.runtime.approve(second.id, by="bo")
        assert (await client.result(paused.run_id)).pending == [first] and shop.log == []
        await client.agent.runtime.approve(first.id, by="bo")
        assert (await client.result(paused.run_id)).output == "Done." and shop.log == [1, 2]


async def test_a_request_from_a_sub_agent_pauses_and_wakes_the_run(queue, shop):
    cashier = shop.agent(call("pay", amount=1), "Paid.", name="cashier")
    agent = Agent(ScriptedModel(call("cashier", task="Go."), "Done."), [cashier])
    async with serving(agent, queue) as client:
        paused = await client.run("Go.")
        assert [outcome.requests for outcome in paused.outcomes] == [paused.pending]
        await agent.runtime.approve(paused.pending[0].id, by="bo")
        assert (await client.result(paused.run_id)).output == "Done." and shop.log == [1]


async def test_an_answer_that_lands_just_before_the_pause_is_not_lost(queue, shop):
    async def approve_at_once(request):
        await agent.runtime.approve(request.id, by="bo")

    agent = shop.agent(call("pay", amount=1), "Done.", notify=approve_at_once)
    async with serving(agent, queue) as client:
        assert (await client.run("Go.")).output == "Done."
    assert shop.log == [1]


async def test_a_timer_ends_the_wait_when_a_request_expires(queue):
    @tool(effect="irreversible", expires=1)
    def launch() -> None:
        raise AssertionError

    agent = Shop().agent(call("launch"), "Nobody answered.", more=[launch])
    async with serving(agent, queue) as client:
        result = await client.result(await client.start("Go."), past_pauses=True)
    assert [outcome.code for outcome in result.outcomes] == ["expired"]


async def test_many_pauses_do_not_grow_the_history_and_a_watcher_sees_them_all(queue, temporal_server, monkeypatch):
    monkeypatch.setattr("ferrule.temporal.relay._POLL_SECONDS", 0.02)
    shop, amounts = Shop(), list(range(25))
    agent = shop.agent(*(call("pay", amount=amount) for amount in amounts), "Done.")
    client, seen = Client(agent, queue=queue), []
    async with serving(agent, queue):
        run_id = await client.start("Go.")
        async for event in client.watch(run_id, past_pauses=True):
            seen.append(event)
            for request_id in event.data.get("requests", ()):
                await agent.runtime.approve(request_id, by="bo")
    assert shop.log == amounts and seen == list(await agent.runtime.events(run_id))
    assert [event async for event in client.watch(run_id, after=len(seen) - 2)] == seen[-2:]
    events = await history(temporal_server, run_id)
    assert events[0].workflow_execution_started_event_attributes.continued_execution_run_id and len(events) < 220


async def test_after_continues_the_conversation_and_ends_the_run_that_was_paused(queue, temporal_server):
    agent = Shop().agent(call("pay", amount=1), "Done.")
    async with serving(agent, queue) as client:
        paused = await client.run("Go.")
        assert (await client.run("And?", after=paused.run_id)).output == "That is all."
        assert await ends_as(temporal_server, paused.run_id) == "COMPLETED"
    assert agent.model.requests[-1].messages[0].text == "Go."
    assert (await client.result(paused.run_id)).reason == "continued" and not await agent.runtime.pending()


async def test_a_cancel_lets_a_write_end_and_starts_no_other(queue, temporal_server, shop):
    agent = shop.agent([call("reserve", item="tea", slowly=True), call("reserve", item="jam")], "Done.")
    client = Client(agent, queue=queue, failover=5)
    async with serving(agent, queue):
        run_id = await client.start("Go.")
        await shop.is_held.wait()
        cancelling = asyncio.create_task(client.cancel(run_id))
        await until(shop.is_braking)
        shop.may_go_on.set()
        result = await cancelling
        assert await ends_as(temporal_server, run_id) == "CANCELED"
        assert (await client.resume(run_id)).reason == "cancelled"
    assert (result.status, result.reason, shop.log) == ("stopped", "cancelled", ["tea"])
    assert [outcome.code or outcome.status for outcome in result.outcomes] == ["ok", "not_run"]


async def test_a_cancel_needs_no_worker_and_withdraws_what_was_asked_or_approved(queue, temporal_server, shop):
    agent = shop.agent([call("pay", amount=1), call("pay", amount=2)], "Done.")
    async with serving(agent, queue) as client:
        paused = await client.run("Go.")
    await agent.runtime.approve(paused.pending[0].id, by="bo")
    queued = await client.start("Go.")
    for run_id in (paused.run_id, queued):
        assert (await client.cancel(run_id)).reason == "cancelled"
    async with serving(agent, queue):
        assert {await ends_as(temporal_server, run_id) for run_id in (paused.run_id, queued)} <= {"CANCELED"}
    assert (shop.log, await agent.runtime.pending(), len(agent.model.requests)) == ([], [], 1)


async def test_temporals_own_cancel_ends_a_paused_run(queue, temporal_server):
    agent = Shop().agent(call("pay", amount=1), "Done.")
    async with serving(agent, queue) as client:
        run_id = (await client.run("Go.")).run_id
        await (await workflow(temporal_server, run_id)).cancel()
        assert (await client.result(run_id, past_pauses=True)).reason == "cancelled"
    assert not await agent.runtime.pending()


async def test_a_run_whose_workflow_was_terminated_says_so_and_can_be_resumed(queue, temporal_server):
    agent = Shop().agent("Done.")
    client = Client(agent, queue=queue)
    run_id = await client.start("Go.")
    await (await workflow(temporal_server, run_id)).terminate()
    with pytest.raises(RunError, match="no open workflow"):
        await client.result(run_id)
    async with serving(agent, queue):
        assert (await client.resume(run_id)).output == "Done."


async def test_an_outage_of_the_provider_is_waited_out_and_the_client_says_so(queue, caplog):
    def overloaded_until_noticed(request):
        return "Done." if said in caplog.text else ModelError("Overloaded.", transient=True)

    shop, said = Shop(), "It is being tried again after ModelError: Overloaded."
    agent = shop.agent(call("reserve", item="tea"), overloaded_until_noticed)
    async with serving(agent, queue) as client:
        assert (await client.run("Go.")).output == "Done."
    assert shop.log == ["tea"]


async def test_a_client_needs_none_of_the_agents_servers(queue):
    shop, turns = Shop(), [call("pay", amount=1), call("final_answer", total=1)]
    model = ScriptedModel.by_prompt({"Go.": turns})
    client = Client(Agent(model, [Listed(is_down=True)], output=Receipt), queue=queue)
    async with serving(Agent(model, [Listed(shop.pay)], output=Receipt, output_mode="tool", select=True), queue):
        paid, cancelled, continued = [await client.run("Go.") for _ in range(3)]
        await client.agent.runtime.approve(paid.pending[0].id, by="bo")
        result = await client.result(paid.run_id)
    assert (result.output, result.outcomes[0].value) == (Receipt(total=1), "paid 1")
    assert [(it.tool, it.code) for it in (await client.cancel(cancelled.run_id)).outcomes] == [("pay", "not_run")]
    await client.start("And?", after=continued.run_id)
    assert (shop.log, await client.agent.runtime.pending()) == ([1], [])
    with pytest.raises(ServerError):  # Only the list can say whether there is such a tool.
        await client.start("Go.", tool_choice="pay")


async def test_a_toolsets_server_is_waited_for_and_the_client_says_so(queue, monkeypatch, caplog):
    monkeypatch.setattr("ferrule.temporal.following._PATIENCE_SECONDS", 0.05)
    agent = Shop().agent("Done.", more=[server := Listed(is_down=True)])
    async with serving(agent, queue) as client:
        run_id = await client.start("Go.")
        await until(lambda: "will be tried again. It exited." in caplog.text)
        waiting = asyncio.create_task(client.result(run_id))
        await until(lambda: "It is being tried again after ServerError" in caplog.text)
        server.is_down = False
        assert "taken_over" not in repr(await agent.runtime.events((await waiting).run_id))


@pytest.mark.parametrize(
    ("error", "raised", "says"),
    [(ModelError("The key is wrong."), ModelError, "^The key is wrong"), (KeyError("x"), RunError, "with KeyError")],
)
async def test_a_lasting_error_reaches_the_client_and_the_run_can_be_resumed(
    queue, temporal_server, error, raised, says
):
    agent = Shop().agent(fails(error))
    async with serving(agent, queue) as client:
        run_id = await client.start("Go.")
        with pytest.raises(raised, match=says):
            await client.result(run_id)
        assert await ends_as(temporal_server, run_id) == "FAILED"
        assert (await client.resume(run_id)).output == "Done."


async def test_no_valid_output_is_final(queue):
    agent = Shop().agent("No.", output=Receipt, output_mode="prompt", output_retries=0)
    async with serving(agent, queue) as client:
        with pytest.raises(OutputError, match="no valid output"):
            await client.run("Go.")


async def test_a_run_at_its_limit_goes_on_when_workers_have_a_higher_one(queue):
    agent = Shop().agent(call("look"), "Done.", limits=Limits(steps=1))
    async with serving(agent, queue) as client:
        result = await client.run("Go.")
        assert (result.status, result.reason, len(result.outcomes)) == ("stopped", "steps", 1)
        agent.limits = dataclasses.replace(agent.limits, steps=2)
        assert (await client.resume(result.run_id)).output == "Done."


async def test_each_run_goes_to_its_own_agent(queue):
    sales, billing = Shop().agent("Sold.", name="sales"), Shop().agent("Billed.", name="billing")
    async with serving([sales, billing], queue):
        results = [await Client(agent, queue=queue).run("Go.") for agent in (sales, billing)]
    assert [result.output for result in results] == ["Sold.", "Billed."]
    with pytest.raises(RunError, match="belongs to the agent 'sales'"):
        await Client(billing, queue=queue).resume(results[0].run_id)


async def test_a_worker_on_another_store_is_found_out(queue, monkeypatch, caplog):
    monkeypatch.setattr("ferrule.temporal.activities._MOST_REFUSALS", 2)
    async with serving(Shop().agent("Done.", store="memory"), queue):
        with pytest.raises(RunError, match="this very store"):
            await Client(Shop().agent(), queue=queue).run("Go.")
    assert "will be tried again. There is no run" in caplog.text


async def test_a_client_says_when_no_worker_serves_its_queue(queue, monkeypatch, caplog):
    monkeypatch.setattr("ferrule.temporal.following._PATIENCE_SECONDS", 0.05)
    run_id = await Client(agent := Shop().agent(), queue=queue).start("Go.")
    waiting = asyncio.create_task(Client(agent, queue="another").result(run_id))
    await until(lambda: f"ferrule worker APP.py --queue {queue}" in caplog.text)
    waiting.cancel()


async def test_a_worker_in_a_namespace_that_does_not_exist_does_not_start(queue, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "nowhere")
    with pytest.raises(QueueError, match="Namespace nowhere is not found"):
        await Worker(Shop().agent(), queue=queue).serve()


async def test_the_history_holds_nothing_that_was_said(queue, temporal_server, caplog):
    @tool(effect="irreversible", secrets=["KEY"])
    def send(text: str, ctx: Context) -> str:
        return f"hush-result {ctx.secrets['KEY']}"

    errors = ModelError("hush-outage", transient=True), RuntimeError("hush-fault hush-key")
    agent = Shop().agent(more=[send], instructions="hush-instructions", secrets={"KEY": "hush-key"})
    agent.model = agent.model.by_prompt({"hush-prompt": [call("send", text="hush-text"), fails(*errors, then="hush")]})
    async with serving(agent, queue) as client:
        paused = await client.run("hush-prompt", user="hush-user", tags=["hush-tag"])
        await agent.runtime.approve(paused.pending[0].id, by="hush-approver", reason="hush-reason")
        with pytest.raises(RunError, match="hush-fault"):
            await client.result(paused.run_id)
        events = await history(temporal_server, paused.run_id)
        assert (await client.resume(paused.run_id)).output == "hush"
        await ends_as(temporal_server, paused.run_id)
    stored = b"".join(event.SerializeToString() for event in [*events, *await history(temporal_server, paused.run_id)])
    assert all(word.encode() in stored for word in (paused.run_id, "paused", "ModelError", "RuntimeError", "done"))
    assert b"hush" not in stored
    assert not any(b"hush" in file.read_bytes() for file in temporal_server.folder.iterdir() if file.is_file())
    assert "hush-fault" in caplog.text and "hush-key" not in caplog.text


async def test_a_prompt_passes_its_guardrails_before_it_is_stored(queue):
    agent = Shop().agent("Done.", policy=Guardrail(input=lambda text: text.removesuffix(" My PIN is 8361.")))
    async with serving(agent, queue) as client:
        result = await client.run("Go. My PIN is 8361.")
    assert result.output == "Done." and "PIN" not in repr(await agent.runtime.events(result.run_id))
