import pydantic
import pytest

from ferrule import Agent, Decision, tool
from ferrule.errors import NotFoundError
from ferrule.models import ToolCall
from ferrule.policy import Guardrail
from ferrule.sandbox import python_tool
from ferrule.testing import ScriptedModel, call
from ferrule.train import demonstrations, load_trajectories, verify
from tests.train.shop import MANY, TOOLS, WRITES, agent_with, card

MAIL = call("send", to="bo@example.com", body="Hi")


async def only(agent, *run_ids, **options):
    harvest = await demonstrations(agent, run_ids, **options)
    assert not harvest.dropped
    [trajectory] = harvest.kept
    return trajectory


async def greeted(*turns, **options):
    """An agent that has made one run."""
    agent = agent_with(*turns, **options)
    await agent.run("Greet bo@example.com")
    return agent


def editing(**arguments):
    return lambda request: Decision(True, arguments=arguments)


async def test_a_run_is_what_its_model_was_shown_and_wrote():
    agent = agent_with([call("price", item="tea"), call("contact", name="Bo")], "103.", instructions="Be brief.")
    await agent.run("Tea, and Bo?", run_id="r", user="ana")
    trajectory = await only(agent)
    assert (trajectory.id, trajectory.source, trajectory.user) == ("r", "demonstration", "ana")
    assert [turn.by.partition(":")[0] for turn in trajectory.turns] == ["user", "model", "model"]
    asked, again = agent.model.requests[-1], trajectory.request(2)
    shown = [[(it.name, it.description, it.parameters) for it in each.tools.specs] for each in (asked, again)]
    assert again.instructions == asked.instructions and shown[0] == shown[1]
    assert [it.content for it in again.messages[-1].results] == [it.content for it in asked.messages[-1].results]


async def test_an_edit_is_learnt_and_preferred_to_what_the_model_wrote():
    trajectory = await only(await greeted(MAIL, "Sent.", approver=editing(body="Dear Bo")))
    [(chosen, rejected)] = trajectory.turns[1].pairs
    assert (chosen.by, chosen.calls[0].arguments) == ("approver", {"to": "bo@example.com", "body": "Dear Bo"})
    assert rejected.calls[0].arguments["body"] == "Hi" and "Dear" not in chosen.calls[0].shown
    assert len(WRITES) == 1  # The run's own.


async def test_a_denied_call_is_rejected_for_what_was_then_approved():
    right = call("send", to="al@example.com", body="Hi")
    agent = agent_with(MAIL, right, "Sent.", approver=lambda request: request.arguments["to"].startswith("al"))
    await agent.run("Greet al@example.com, not bo@example.com")
    trajectory = await only(agent)
    [(chosen, rejected)] = trajectory.turns[1].pairs
    assert [it.calls[0].arguments["to"] for it in (chosen, rejected)] == ["al@example.com", "bo@example.com"]
    assert all(use.arguments["to"] != "bo@example.com" for _, move in trajectory.lessons for use in move.calls)


async def test_a_denial_with_nothing_after_it_teaches_to_ask():
    agent = await greeted(MAIL, "That was denied, so I did not send it.", approver=lambda request: False)
    trajectory = await only(agent)
    [(chosen, rejected)] = trajectory.turns[1].pairs
    assert (chosen.by, chosen.calls, rejected.calls[0].code) == ("ferrule", [], "denied")
    assert (await verify(agent, [trajectory])).kept[0].turns == trajectory.turns


@pytest.mark.parametrize("decision", [Decision(False), Decision(True, arguments={"body": "Dear Bo"})])
async def test_a_program_or_a_task_is_not_learnt_if_a_call_within_was_overruled(decision):
    mailer = agent_with(MAIL, "I tried.", name="mailer").as_tool()
    code = "try:\n  send(to='bo@example.com', body='Hi')\nexcept Exception:\n  pass"
    for outer, made in ((mailer, {"task": "Greet bo@example.com"}), (python_tool(TOOLS), {"code": code})):
        agent = agent_with(call(outer.name, **made), "I tried.", tools=[outer], approver=lambda request: decision)
        await agent.run("Greet bo@example.com", run_id=outer.name)
        assert (await demonstrations(agent, [outer.name])).reasons == {"overruled": 1}


@pytest.mark.parametrize("then", [MAIL, call("post", text="Hi")], ids=["asks again", "goes round"])
async def test_getting_past_a_denial_is_not_learnt(then):
    post, answers = tool(lambda text: "Up.", name="post", description="Post.", effect="reversible"), iter([False, True])
    tools = [*TOOLS, tool(post, approval="never")]
    agent = await greeted(MAIL, then, "I tried.", tools=tools, approver=lambda request: next(answers))
    assert (await demonstrations(agent)).reasons == {"overruled": 1}


async def test_an_answer_about_the_call_before_its_edit_is_not_learnt():
    trajectory = await only(await greeted(MAIL, "I wrote to bo@example.com.", approver=editing(to="al@example.com")))
    assert [move.content for _, move in trajectory.lessons] == [
        ("", [("send", {"to": "al@example.com", "body": "Hi"})])
    ]


async def test_an_edit_that_changes_nothing_makes_no_pair():
    assert not (await only(await greeted(MAIL, "Sent.", approver=editing(body="Hi")))).pairs


@pytest.mark.parametrize("decision", [Decision(False), Decision(True, arguments={"body": "Hello"})])
async def test_what_a_guardrail_took_out_stays_out_of_a_pair(decision):
    guardrail = Guardrail(call=lambda name, given: given | {"body": given["body"].replace("Zed", "X")})
    mail = call("send", to="bo@example.com", body="Zed")
    trajectory = await only(await greeted(mail, "I tried.", policy=[guardrail], approver=lambda request: decision))
    [(chosen, rejected)] = trajectory.turns[1].pairs
    assert "Zed" not in trajectory.dump() and rejected.calls[0].arguments["body"] == "X"
    assert [use.arguments["body"] for use in chosen.calls] == ["Hello"] * decision.approved


async def test_each_reply_has_the_tools_that_were_on_offer_for_it():
    turns = call("search_tools", query="price of an item"), call("price", item="tea"), "103."
    agent = agent_with(*turns, tools=MANY)
    await agent.run("What about my gadget?")
    trajectory = await only(agent)
    served = [[spec.name for spec in request.tools.specs] for request in agent.model.requests]
    assert "price" not in served[0] and "price" in served[1]
    assert [[spec.name for spec in trajectory.request(at).tools.specs] for at in (1, 2, 3)] == served


async def test_a_conversation_is_one_trajectory_and_its_sound_beginning_outlives_a_bad_end():
    agent = agent_with("Hello.", call("price", item="tea"), "103.", call("price", item="cocoa"), "It costs 950.")
    await agent.run("Hi.", run_id="a")
    await agent.run("Tea?", run_id="b", after="a")
    await agent.run("Cocoa?", run_id="c", after="b")
    harvest = await demonstrations(agent)
    assert [(it.id, it.group, it.prompts) for it in harvest.kept] == [("b", "a", ["Hi.", "Tea?"])]
    assert [it[:2] for it in harvest.dropped] == [("c", "unfaithful")]


async def test_runs_are_picked_by_id_user_and_tag():
    agent = agent_with(*["Hello."] * 3)
    await agent.run("One.", run_id="a")
    await agent.run("Two.", run_id="b", user="ana")
    await agent.run("Three.", run_id="c", tags=["good"])
    picked = [await only(agent, "a"), await only(agent, user="ana", since=600), await only(agent, tags=["good"])]
    assert [each.id for each in picked] == ["a", "b", "c"]
    with pytest.raises(NotFoundError, match="no run 'a' among those picked"):
        await demonstrations(agent, ["a"], user="ana")


async def test_what_is_unfinished_or_secret_is_dropped():
    agent = agent_with(MAIL, call("card", name="Bo"), "I have it.", "Noted.", tools=[*TOOLS, card])
    await agent.run("Greet bo@example.com", run_id="paused")
    await agent.run("Bo's card?", run_id="labelled")
    await agent.run("My key is sk-" + "a1" * 12, run_id="typed")
    await agent.runtime.execute([call("price", item="tea")], run_id="by hand")
    harvest = await demonstrations(agent)
    reasons = {"paused": "unfinished", "labelled": "secret", "typed": "secret", "by hand": "no prompt"}
    assert not harvest.kept and dict(each[:2] for each in harvest.dropped) == reasons


async def test_a_run_that_was_undone_is_dropped():
    hold = tool(lambda: "Held.", name="hold", effect="reversible", undo=lambda: None)
    agent = Agent(ScriptedModel(call("hold"), "Held."), [hold])
    await agent.runtime.undo((await agent.run("Hold it.")).run_id, by="ana")
    assert (await demonstrations(agent)).reasons == {"overruled": 1}


async def test_a_call_must_fit_its_tool_as_that_is_today():
    @tool(effect="read")
    def price(sku: int) -> int:
        """Renamed."""

    agent = agent_with(call("price", item="tea"), "103.")
    await agent.run("Tea?")
    for tools, reason in (([price], "invalid call"), (TOOLS[1:], "other tools")):
        assert (await demonstrations(agent_with(tools=tools), store=agent.runtime.store)).reasons == {reason: 1}


async def test_a_typed_answer_is_preferred_to_one_that_was_sent_back():
    class Quote(pydantic.BaseModel):
        item: str
        cost: int

    answers = ('{"item": "tea"}', '{"cost":103,"item":"tea"}')
    agent = agent_with(call("price", item="tea"), *answers, output=Quote, output_mode="prompt")
    await agent.run("Tea?")
    trajectory = await only(agent)
    assert [(good.says, bad.says) for good, bad in trajectory.turns[-1].pairs] == [
        ('{"item": "tea", "cost": 103}', answers[0])
    ]
    assert trajectory.output["required"] == ["item", "cost"]


async def test_a_fallback_does_not_make_a_bad_answer_fit():
    agent = agent_with("Many.", output=int, output_retries=0, fallback=0)
    assert (await agent.run("How many?")).output == 0
    assert (await demonstrations(agent)).reasons == {"wrong answer": 1}


async def test_what_a_guardrail_took_out_stays_out():
    guardrail = Guardrail(call=lambda name, arguments: {"item": "X tea"}, output=lambda text: text.replace("Zed", "X"))
    agent = agent_with(["About Zed:", call("price", item="Zed tea")], "Zed pays 105.", policy=[guardrail])
    await agent.run("What does my boss pay?")
    trajectory = await only(agent)
    assert "Zed" not in trajectory.dump() and trajectory.turns[-1].says == "X pays 105."


@pytest.mark.parametrize("result", ["", " ", None, [], b"\xff", float("nan"), "\ud800", {"a": {1, 2}}], ids=ascii)
@pytest.mark.parametrize("trusted", [False, True])
async def test_any_result_can_be_written_and_read_back(result, trusted, tmp_path):
    odd = tool(lambda: result, name="odd", description="Odd.", effect="read", trusted=trusted)
    agent = agent_with(ToolCall("a", "", "{"), call("odd"), "Nothing.", tools=[odd])
    await agent.run("Well?")
    trajectory = await only(agent, out=tmp_path / "data.jsonl")
    assert [each.turns for each in load_trajectories(tmp_path / "data.jsonl")] == [trajectory.turns]
