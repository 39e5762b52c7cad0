"""A recorded run as a case, and as a regression test."""

from dataclasses import dataclass

import pytest

from ferrule import Agent, Decision, Limits, Runtime, ToolError, tool
from ferrule.errors import NotFoundError, UsageError
from ferrule.evals import Case, case_from_run_sync, evaluate_sync, load_cases, replay_sync
from ferrule.evals.files import add_case
from ferrule.models import ToolCall
from ferrule.policy import Guardrail, Range, Restrict
from ferrule.testing import ScriptedModel, call
from tests.evals.shop import REFUND, TILL, TOTAL, Shop


@pytest.fixture
def record(tmp_path):
    """Runs the turns for real, and gives the case as it reads back from a file."""

    def record(*turns, tools=None, **options):
        agent = Agent(ScriptedModel(*turns), tools or Shop().tools, **{"approver": lambda request: True} | options)
        add_case(tmp_path / "cases.yaml", case_from_run_sync(agent.run_sync("Refund A1.", user="ana").run_id))
        return load_cases(tmp_path / "cases.yaml")[-1]

    return record


def test_a_run_becomes_a_case_that_tells_right_from_wrong(record):
    case = record(call("total"), [TOTAL, TILL], REFUND, "Done.")
    assert [[due.tool for due in step] for step in case.steps] == [["total", "till"], ["refund"]]

    def result(*turns):
        return evaluate_sync(Agent(ScriptedModel(*turns), Shop().tools), case).results[0]

    right = result(TILL, TOTAL, REFUND, "It is refunded.")
    assert right.passed and right.calls[-1].result == "Refunded 40."
    assert not result([TOTAL, TILL], "Done.").passed


def test_a_case_expects_what_the_approver_made_of_a_call(record):
    case = record(REFUND, "Done.", approver=lambda request: Decision(True, arguments={"amount": 9}))
    assert case.steps[0][0].arguments["amount"] == 9


def _lost(text: str):
    raise ConnectionResetError


def _down(text: str):
    raise ToolError("Down.")


@pytest.mark.parametrize(
    ("turns", "options"),
    [
        ([TILL, REFUND, TILL, "Done."], {}),
        ([call("refund", order="A1", amount=40, memo="x"), REFUND, REFUND, "Done."], {}),
        ([ToolCall("c", "total", '{"or'), call("nothing"), call("total", order="Z"), "Sorry."], {}),
        ([call("refund", order="A1", amount="40", memo=None), call("note", text='{"$gt": 1}'), "Done."], {}),
        ([REFUND, "Denied."], {"approver": lambda request: False}),
        ([REFUND, "Done."], {"approver": lambda request: Decision(True, arguments={"amount": 5})}),
        ([TOTAL, REFUND], {"approver": None}),
        ([TOTAL, TILL], {"limits": Limits(steps=2)}),
        ([call("_lost", text="x"), "Unsure."], {"tools": [tool(_lost, effect="reversible")]}),
        ([call("_down", text="x"), "Done."], {"tools": [tool(_down, effect="reversible", fallback=[Shop().note])]}),
        (
            [call("_down", text="x"), "Sorry."],
            {"tools": [tool(_down, effect="reversible", fallback=[tool(_down, name="b", effect="reversible")])]},
        ),
    ],
)
def test_an_unchanged_run_replays_with_no_model_and_no_write(record, turns, options):
    case, shop = record(*turns, **options), Shop()
    replay_sync(Runtime(options.get("tools", shop.tools), approver=shop.log.append), case).require()
    assert shop.log == []


def test_typed_output_replays(record):
    @dataclass
    class Cost:
        dollars: int

    case = record(TOTAL, call("final_answer", dollars=40), output=Cost)
    replay_sync(Agent("openai:unused", Shop().tools, output=Cost), case).require()


def cheaper(order: str, currency: str = "usd") -> int:
    return 39


def renamed(id: str) -> int:
    return 40


@pytest.mark.parametrize(
    ("change", "options", "phase", "step", "words"),
    [
        ({"total": tool(cheaper, name="total", effect="read")}, {}, "execution", 0, "now returns 39, not 40"),
        ({"total": tool(renamed, name="total", effect="read")}, {}, "schema", 0, "invalid_arguments"),
        ({"total": Shop().till}, {}, "selection", 0, "unknown_tool"),
        ({"refund": tool(Shop().refund, approval="never")}, {}, "execution", 1, "no longer needs approval"),
        ({}, {"policy": Restrict("refund", amount=Range(0, 9))}, "execution", 1, "was stopped (not_allowed) this time"),
        ({}, {"policy": Guardrail(call=lambda name, given: given | {"order": "B2"})}, "execution", 0, "runs with"),
        ({}, {"policy": Guardrail(output=str.upper)}, "response", 2, 'now answers "DONE."'),
        ({}, {"limits": Limits(steps=1)}, "response", 0, "ended here"),
    ],
)
def test_a_replay_finds_what_has_changed(record, change, options, phase, step, words):
    case, shop = record(TOTAL, REFUND, "Done."), Shop()
    tools = {"total": shop.total, "refund": shop.refund} | change
    [result] = replay_sync(Agent(ScriptedModel(), tools.values(), **options), case).results
    assert (result.phase, result.failures[0].step) == (phase, step) and words in result.reason


def test_a_write_that_a_loosened_policy_lets_through_is_found_and_does_not_run(record):
    case, shop = record(REFUND, "I may not.", policy=Restrict("refund", amount=Range(0, 9))), Shop()
    assert "succeeded this time" in replay_sync(Runtime(shop.tools), case).results[0].reason and shop.log == []


def test_writes_can_be_replayed_for_real_and_reads_from_the_recording(record):
    case, shop = record(TILL, REFUND, TILL, "Done."), Shop()
    assert replay_sync(Runtime(shop.tools), case, writes=True).accuracy == 1 and shop.cash == 960
    assert replay_sync(Runtime(shop.tools), case, writes=True, emulate="till").accuracy == 1
    assert replay_sync(Runtime(shop.tools), case, writes=True).accuracy == 0


def test_a_conversation_is_one_case():
    agent = Agent(ScriptedModel(TOTAL, "40.", TILL, "Plenty."), Shop().tools)
    last = agent.run_sync("And the till?", after=agent.run_sync("What did A1 cost?").run_id)
    case = case_from_run_sync(last.run_id, id="chat", tags="mine")
    assert (case.id, case.prompt) == ("chat", ["What did A1 cost?", "And the till?"])
    replay_sync(agent, case).require()


def test_a_run_of_ones_own_loop_replays_and_needs_a_prompt_to_be_evaluated():
    runtime = Runtime(Shop().tools)
    for batch in ([TOTAL, TILL], [call("total", order="B2")]):
        runtime.execute_sync(batch, run_id="own")
    replay_sync(runtime, case_from_run_sync("own")).require()
    with pytest.raises(UsageError, match="no prompt on record"):
        evaluate_sync(Agent(ScriptedModel(), runtime), case_from_run_sync("own"))


def test_what_cannot_be_replayed():
    with pytest.raises(NotFoundError):
        case_from_run_sync("nothing", store="memory")
    with pytest.raises(UsageError, match="No case has a recording"):
        replay_sync(Runtime(), Case(prompt="Go.", calls=[]))
