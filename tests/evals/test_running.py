"""Concurrency, progress and resuming."""

import asyncio
import collections

import pytest

from ferrule import Agent, Context, tool
from ferrule.errors import ModelError
from ferrule.evals import Case, Report, evaluate, evaluate_sync
from ferrule.models import HostedModel, Reply, Text
from ferrule.testing import ScriptedModel, call
from tests.evals.shop import Shop
from tests.loopback import chat_reply

CASES = [Case(prompt=str(number), answer=number) for number in range(6)]


class Echo:
    name, window = "echo", None

    def __init__(self, fails=()):
        self.asked, self.fails = [], fails

    async def reply(self, request, emit):
        self.asked.append(prompt := request.messages[0].text)
        if prompt in self.fails:
            raise ModelError("down")
        return Reply([Text(prompt)])


class Interrupted(Exception):
    pass


def interrupt(progress):
    if progress.done == 4:
        raise Interrupted


def interrupted(agent, out, cases=CASES):
    with pytest.raises(Interrupted):
        evaluate_sync(agent, cases, out=out, concurrency=1, on_progress=interrupt)


async def test_cases_run_side_by_side_and_are_reported_in_order():
    meeting, seen = asyncio.Barrier(3), []

    class Waits(Echo):
        async def reply(self, request, emit):
            await asyncio.wait_for(meeting.wait(), 20)
            return await super().reply(request, emit)

    report = await evaluate(Agent(Waits()), CASES, concurrency=3, on_progress=seen.append)
    assert [result.id for result in report.results if result.passed] == list("012345")
    assert [(each.done, each.total) for each in seen] == [(done, 6) for done in range(7)]


def test_an_interrupted_evaluation_resumes_and_a_finished_one_runs_afresh(tmp_path):
    out, model = tmp_path / "out.json", Echo()
    interrupted(Agent(Echo(), Shop().tools), out)
    with (tmp_path / "out.json.partial").open("a") as partial:
        partial.write('\n["torn", {"id":')
    report = evaluate_sync(Agent(model, Shop().tools), CASES, out=out)
    assert sorted(model.asked) == ["4", "5"] and report.accuracy == 1 and Report.load(out) == report
    evaluate_sync(Agent(model, Shop().tools), CASES, out=out)
    assert len(model.asked) == 8 and list(tmp_path.iterdir()) == [out]


def test_only_the_cases_that_met_an_outage_are_run_again(tmp_path):
    out, model = tmp_path / "out.json", Echo()
    assert evaluate_sync(Agent(Echo(fails=["2"])), CASES, out=out).accuracy == 5 / 6
    assert evaluate_sync(Agent(model), CASES, out=out).accuracy == 1 and model.asked == ["2"]


@pytest.mark.parametrize("change", ["name", "setting", "instructions", "tools", "description", "approval", "option"])
def test_nothing_is_reused_after_a_change(change, tmp_path):
    out, model, shop = tmp_path / "out.json", Echo(), Shop()
    interrupted(Agent(Echo(), [shop.total]), out)
    vars(model).update({"name": {"name": "other"}, "setting": {"temperature": 0.5}}.get(change, {}))
    tools = {
        "tools": [shop.total, shop.till],
        "description": [tool(shop.total, description="Other words.")],
        "approval": [tool(shop.total, approval="always")],
    }
    agent = Agent(
        model, tools.get(change, [shop.total]), instructions="Be brief." if change == "instructions" else None
    )
    evaluate_sync(agent, CASES, out=out, **({"user": "bo"} if change == "option" else {}))
    assert len(model.asked) == 6


def test_an_edited_case_is_run_again(tmp_path):
    out, model = tmp_path / "out.json", Echo()
    interrupted(Agent(Echo()), out)
    report = evaluate_sync(Agent(model), [Case(prompt="0", answer=9), *CASES[1:]], out=out)
    assert sorted(model.asked) == ["0", "4", "5"] and [each.id for each in report.failures] == ["0"]


@pytest.mark.parametrize(("options", "requests"), [({}, 6), ({"temperature": 0}, 10)])
def test_a_hosted_models_options_are_part_of_it(options, requests, server, tmp_path):
    server.script(*(chat_reply("0") for _ in range(10)))
    interrupted(Agent("openai-chat:m"), tmp_path / "out.json")
    evaluate_sync(Agent(HostedModel("openai-chat:m", options=options)), CASES, out=tmp_path / "out.json")
    assert len(server.requests) == requests


@pytest.mark.parametrize("done_before", [0, 20])
def test_it_gives_up_early_if_no_case_can_be_run(done_before, tmp_path):
    cases, out = [Case(prompt=str(number), calls=[]) for number in range(100)], tmp_path / "out.json"
    fails = [str(number) for number in range(done_before, 100)]
    if done_before:
        evaluate_sync(Agent(Echo(fails)), cases, out=out)
    with pytest.raises(ModelError, match=r"first 16 cases.*down"):
        evaluate_sync(Agent(model := Echo(fails)), cases, out=out)
    assert len(model.asked) < 40


def test_a_tool_that_keeps_its_state_by_run_sees_each_case_apart():
    carts = collections.Counter()

    @tool(effect="read")
    def add(ctx: Context) -> int:
        carts[ctx.run_id] += 1
        return carts[ctx.run_id]

    model = ScriptedModel.by_prompt({"Add.": [call("add"), "Added."]})
    report = evaluate_sync(Agent(model, [add]), Case(prompt="Add.", calls="add"), repeats=3)
    assert [each.calls[0].result for each in report.results] == ["1"] * 3
