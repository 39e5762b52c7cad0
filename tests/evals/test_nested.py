"""Sub-agents, and the faithfulness of answers."""

import pytest

from ferrule import Agent, tool
from ferrule.evals import Case, case_from_run_sync, evaluate_sync, replay_sync
from ferrule.policy import Range, Restrict
from ferrule.testing import ScriptedModel, call
from tests.helpers import Listed


def team(tools, **options):
    clerk = Agent(ScriptedModel.by_prompt({"Pay 5.": [call("pay", amount=5), "Paid."]}), tools, name="clerk")
    return Agent(ScriptedModel.by_prompt({"Pay.": [call("clerk", task="Pay 5."), "Done."]}), [clerk], **options)


def test_a_sub_agents_calls_are_the_cases_and_its_writes_are_emulated(bank):
    cases = [Case(id=str(due), prompt="Pay.", calls=[call("pay", amount=due)]) for due in (5, 6)]
    right, wrong = evaluate_sync(team(bank.tools), cases).results
    assert right.passed and "wrong arguments" in wrong.harm[0] and not bank.log
    evaluate_sync(team(bank.tools), cases[0], writes="pay").require()
    assert bank.log == [("pay", 5)]


def test_nor_does_a_write_from_its_toolset_run(bank):
    evaluate_sync(team([Listed(*bank.tools)]), Case(prompt="Pay.", answer="Done.")).require()
    assert not bank.log


def test_a_replay_answers_a_sub_agent_as_a_whole(bank):
    agent = team(bank.tools, approver=bool, policy=Restrict("pay", amount=Range(1, 9)))
    case = case_from_run_sync(agent.run_sync("Pay.").run_id)
    evaluate_sync(agent, case).require()
    agent.runtime.tools[0].agent.model = ScriptedModel()
    replay_sync(agent, case).require()
    assert bank.log == [("pay", 5)]


@pytest.mark.parametrize(("turns", "share"), [(["It is 18 °C."], 1), (["It is 18 °F."], 0)])
def test_faithfulness_is_a_metric(turns, share):
    weather = tool(lambda: {"temp_c": 18}, name="weather", effect="read")
    model = ScriptedModel.by_prompt({"Warm?": [call("weather"), *turns], "Hello": ["It is 99 °F."]})
    cases = [Case(prompt="Warm?", calls="weather"), Case(prompt="Hello", calls=[])]
    report = evaluate_sync(Agent(model, [weather]), cases)
    assert (report.accuracy, report.metrics["faithfulness"].value) == (1, share)
