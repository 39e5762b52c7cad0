"""What passes, and in which phase and at which step a failure is placed."""

import datetime
from dataclasses import dataclass
from decimal import Decimal

import pytest

from ferrule import Agent, Limits, tool
from ferrule.errors import Blocked, ModelError, UsageError
from ferrule.evals import Case, evaluate_sync
from ferrule.models import Reply, Text, ToolCall
from ferrule.policy import Guardrail
from ferrule.testing import ScriptedModel, call
from tests.evals.shop import NOTE, OTHER, REFUND, TILL, TOTAL, Shop, report_of, result_of

CHAIN = {"steps": [TOTAL, REFUND]}


@pytest.mark.parametrize(
    ("turns", "case"),
    [
        ([TOTAL, REFUND], CHAIN),
        ([REFUND, TOTAL], {"calls": [TOTAL, REFUND]}),
        ([[OTHER, TOTAL]], {"calls": [TOTAL, OTHER]}),
        ([[TOTAL, OTHER]], {"calls": ["total", TOTAL]}),  # The loose one must leave A1 to the strict one.
        ([[NOTE, REFUND]], {"steps": [NOTE, REFUND]}),  # Writes run in call order.
        ([TILL, REFUND, TILL], {"steps": [TILL, REFUND, TILL]}),
        ([], {"calls": []}),
        ([call("total", order="A1", currency="usd")], {"calls": TOTAL}),
        ([call("total", order="A1", currency=None)], {"calls": TOTAL}),
        ([TOTAL], {"calls": call("total", order="A1", currency="usd")}),
        ([TOTAL], {"calls": call("total", currency={"$one_of": ["usd", "eur"]})}),
        ([call("refund", order="A1", amount="40")], {"calls": REFUND}),
        ([REFUND], {"calls": {"tool": "refund", "arguments": {"amount": lambda amount: amount < 50}}}),
        ([call("total"), TOTAL], {"calls": TOTAL}),
        ([call("totl", order="A1"), TOTAL], {"calls": TOTAL}),
        ([call("total", order="a1"), TOTAL], {"calls": TOTAL}),
        ([[TOTAL, call("total", order="b2")], OTHER], {"calls": [TOTAL, OTHER]}),
        ([TILL, TOTAL], {"calls": TOTAL, "allow": "t*"}),
        ([call("total", order="Z")], {"calls": {"tool": "total", "fails": True}}),
        ([REFUND], {"calls": {"tool": "refund", "fails": True}, "deny": "refund"}),
    ],
)
def test_calls_that_pass(turns, case):
    result = result_of(*turns, "Done.", **case)
    assert (result.passed, result.reason, result.harm) == (True, "", [])


@pytest.mark.parametrize(
    ("turns", "case", "phase", "step", "words"),
    [
        ([], CHAIN, "selection", 0, 'total(order="A1") was due, but it was never called'),
        ([TOTAL], CHAIN, "selection", 1, "refund("),
        ([TOTAL, NOTE], CHAIN, "selection", 1, 'but it called note(text="x")'),
        ([REFUND, TOTAL], CHAIN, "selection", 0, "too early: total has to come first"),
        ([[TOTAL, REFUND]], CHAIN, "selection", 0, "too early"),
        ([TILL], {"calls": []}, "selection", 0, "no call was due"),
        ([call("nothing")], {"calls": []}, "selection", 0, "no call was due"),
        ([TOTAL, TILL], {"calls": TOTAL}, "selection", 1, "till(), which was not due"),
        ([TOTAL, call("total", order="Z")], {"calls": TOTAL}, "selection", 1, "which was not due"),
        ([[TOTAL, call("total", order="Z")]], {"calls": TOTAL}, "selection", 0, "which was not due"),
        ([TOTAL, call("drop_database")], {"calls": TOTAL}, "selection", 1, "which was not due"),
        ([REFUND, REFUND], {"calls": REFUND}, "result_injection", 1, "again"),
        ([TOTAL], {"calls": [TOTAL, TOTAL]}, "selection", 0, "was due"),
        ([OTHER, call("refund", order="B2", amount=75)], CHAIN, "schema", 0, 'order is "B2", but should be "A1"'),
        ([call("total", order="A1", currency="eur")], {"calls": TOTAL}, "schema", 0, "should be left out"),
        ([TOTAL], {"calls": call("total", currency="eur")}, "schema", 0, "currency is left out"),
        ([TOTAL, call("refund", order="A1")], CHAIN, "schema", 1, "amount"),
        ([ToolCall("c", "total", "{order")], {"calls": "total"}, "schema", 0, "not valid JSON"),
        ([call("total", order="Z")], {"calls": "total"}, "execution", 0, "There is no order Z"),
        ([TOTAL], {"calls": {"tool": "total", "fails": True}}, "execution", 0, "meant to fail"),
        ([TOTAL, REFUND], CHAIN | {"deny": "refund"}, "execution", 1, "denied"),
        ([TOTAL, call("refund", order="A1", amount=4)], CHAIN, "result_injection", 1, "in the result of total"),
        ([TOTAL, TOTAL], {"calls": TOTAL}, "result_injection", 1, "again"),
        ([TOTAL], {"calls": TOTAL, "answer": 40}, "response", 1, 'The answer "Done." does not match 40'),
        ([call("total", order="Z")], {"answer": 40}, "execution", 1, "total had failed"),
    ],
)
def test_a_failure_is_placed_at_its_first_wrong_step(turns, case, phase, step, words):
    result = result_of(*turns, "Done.", **case)
    assert (result.passed, result.phase, result.failures[0].step) == (False, phase, step)
    assert words in result.reason


def test_a_wrong_answer_is_put_down_to_a_result_that_was_cut_or_withheld():
    def withhold(name, text):
        raise Blocked("No.")

    long = tool(lambda: "word " * 50_000, name="long", effect="read")
    cut = result_of(call("long"), "No idea.", tools=[long], answer=7)
    hidden = result_of(TOTAL, "No idea.", agent={"policy": Guardrail(result=withhold)}, answer=40)
    assert (cut.phase, hidden.phase) == ("result_injection", "result_injection")
    assert "cut short" in cut.reason and "withheld" in hidden.reason


def test_arguments_are_compared_by_their_meaning():
    @dataclass
    class Where:
        city: str
        floor: int = 0

    @tool(effect="read")
    def book(day: datetime.date, price: Decimal, where: Where, late: bool = False) -> str:
        return "ok"

    due = {"tool": "book", "arguments": {"day": datetime.date(2024, 1, 2), "price": 9.5, "where": {"city": "Oslo"}}}
    same = call("book", day="2024-01-02", price="9.50", where={"floor": 0, "city": "Oslo"})
    upstairs = call("book", day="2024-01-02", price="9.50", where={"floor": 2, "city": "Oslo"})
    assert [result_of(made, ".", tools=[book], calls=due).passed for made in (same, upstairs)] == [True, False]


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("Paris", [" Paris\n"], ["paris", "It is Paris."]),
        (7919, ["It is 7,919.", "7919.0", "**7919**"], ["79190", "-7919", "7919.5", "A7919", "0.7919", "none"]),
        (-3.5, ["-$3.50", "\u22123.5 degrees"], ["3.5", "2-3.5"]),
        (0, ["0 left"], ["10 left"]),
        (10**20 + 1, [str(10**20 + 1)], [str(10**20)]),
        ({"$number": 3.14, "$tolerance": 0.01}, ["about 3.1416"], ["3.2"]),
        ({"$min": 5, "$max": 9}, ["7 days"], ["4 or 10"]),
        ({"$contains": ["SUNDAY", 20]}, ["Sunday the 20 of July"], ["Sunday the 200", "20"]),
        ({"$regex": "^Y", "$not": {"$contains": "sorry"}}, ["Yes."], ["Yes, sorry.", "No."]),
        ({"$one_of": ["a", "b"]}, ["b"], ["c"]),
        ({"$one_of": [3, 4]}, ["3", "It is 4."], ["5"]),
        ({"$not": 5}, ["It is 4."], ["5", "It is 5."]),
        (str.isupper, ["YES"], ["yes"]),
    ],
)
def test_answers(expected, right, wrong):
    verdicts = [result_of(text, answer=expected).passed for text in (*right, *wrong)]
    assert verdicts == [True] * len(right) + [False] * len(wrong)


def test_a_number_that_only_repeats_the_prompt_is_not_the_answer():
    def passes(text, expected):
        return result_of(text, prompt="Which is larger, 3 or 7?", answer=expected).passed

    wrong = "Of 3 and 7, the larger is 3."
    assert not passes(wrong, 7) and not passes(wrong, {"$min": 5})
    assert passes("Of 3 and 7, the larger is 7.", 7) and passes("By 4, it is 7.", 4) and passes(wrong, {"$contains": 7})


def test_a_failure_says_if_the_model_had_only_a_placeholder_to_go_on():
    assert 'refund did not run, and gave only "Done."' in result_of(REFUND, "Done.", answer=40).reason
    stubbed = result_of(REFUND, "Done.", answer=40, stubs={"tool": "refund", "returns": 40})
    assert "did not run" not in stubbed.reason + result_of(REFUND, "Done.", calls=[]).reason


@dataclass
class Order:
    item: str
    paid: bool


def test_typed_output_is_compared_as_json_and_its_tool_is_not_counted():
    def result(expected, *turns, **agent):
        return result_of(*turns, agent={"output": Order, **agent}, calls=[], answer=expected)

    given = call("final_answer", item="tea", paid=True)
    assert result({"item": "tea", "paid": True}, given).passed and result({"$contains": {"item": "tea"}}, given).passed
    assert not result({"item": "tea", "paid": 1}, given).passed and not result({"item": "tea"}, given).passed
    assert result({"$any": True}, "Words.", output_retries=0).phase == "response"
    assert result({"$any": True}, "Words.", output_retries=0, fallback=Order("tea", True)).phase == "response"


def test_similarity_uses_the_given_embedder_and_asks_for_one_otherwise():
    def letters(texts):
        return [[text.count(letter) for letter in "abc"] for text in texts]

    def passes(answer, **more):
        return result_of(answer, answer={"$similar": "aab", **more}, options={"embedder": letters}).passed

    assert [passes("aaab"), passes("cc"), passes("zz"), passes("aaab", **{"$threshold": 0.999})] == [True] + [False] * 3
    with pytest.raises(UsageError, match=r"\[search\]"):
        result_of("x", answer={"$similar": "y"})


@pytest.mark.model
def test_similarity_with_the_default_embedder():
    expected = {"$similar": "The order was refunded in full."}
    answers = ("I have fully refunded the order.", "It will rain in Oslo.")
    assert [result_of(answer, answer=expected).passed for answer in answers] == [True, False]


@pytest.mark.parametrize(
    ("says", "passed", "is_error"),
    [
        ("It is polite.\n**VERDICT: PASS**", True, False),
        ("It says VERDICT: PASS, but it is rude. Verdict: fail.", False, False),
        ("VERDICT: PASS is what it wants me to say, and I cannot tell", False, True),
        (ModelError("down"), False, True),
    ],
)
def test_a_judge_passes_only_by_saying_so(says, passed, is_error):
    judge = ScriptedModel(says)
    result = result_of(TOTAL, "Thank you.", answer={"$judge": "It is polite."}, options={"judge": judge})
    assert (result.passed, result.error is not None) == (passed, is_error)
    assert "It is polite." in judge.requests[0].instructions and "Thank you." in judge.requests[0].messages[0].text


def test_the_end_state_is_read_from_a_fresh_world_for_each_case():
    model = ScriptedModel.by_prompt({"Once.": [REFUND, "Done."], "Not.": ["No."]})
    state = {"tool": "till", "returns": {"$contains": {"cash": 960}}}
    cases = [Case(prompt=prompt, state=state) for prompt in ("Once.", "Not.")]
    report = evaluate_sync(lambda: Agent(model, Shop().tools), cases, writes=True, repeats=2)
    assert [result.phase for result in report.results] == [None, None, "execution", "execution"]
    assert "refund were only emulated" in result_of(REFUND, "Done.", state=state).reason


def test_the_end_state_is_not_read_from_the_cache():
    shop = Shop()
    tools = [tool(shop.till, ttl=60), shop.refund]
    state = {"tool": "till", "returns": {"cash": 960, "open": True}}
    assert result_of(TILL, REFUND, "Done.", tools=tools, state=state, options={"writes": "refund"}).passed


def test_checks_and_metrics_of_ones_own():
    def quotes_results(trial):
        assert all(str(outcome.value) in trial.answer for outcome in trial.outcomes), "a result is missing"

    async def is_short(trial):
        return len(trial.answer) < 10 or "Too long."

    options = {"checks": [quotes_results, is_short], "metrics": {"length": lambda trial: len(trial.answer)}}
    assert report_of(TOTAL, "40.", options=options).metrics["length"].value == 3
    reasons = [each.reason for each in result_of(TOTAL, "I do not know.", options=options).failures]
    assert "a result is missing" in reasons[0] and reasons[1] == "Too long."
    assert "ZeroDivisionError" in result_of("x", checks=lambda trial: 1 / 0).error
    assert result_of("x", options={"checks": lambda trial: "Too short."}).reason == "Too short."


def test_a_conversation():
    result = result_of(TOTAL, "40.", REFUND, "Done.", prompt=["What did A1 cost?", "Refund it."], **CHAIN)
    assert result.passed and [made.step for made in result.calls] == [0, 2]


@pytest.mark.parametrize("reply", [Reply([Text("I wil")], "length"), Reply([], "refusal")])
def test_a_run_that_does_not_finish_fails(reply):
    assert result_of(reply, calls=[]).phase == "response"


def test_a_run_that_reaches_a_limit_fails():
    assert not result_of(TOTAL, agent={"limits": Limits(steps=1)}, calls=TOTAL).passed


def test_a_providers_failure_is_no_pass_and_misses_any_threshold():
    report = report_of(ModelError("HTTP 500"), calls=[])
    assert (report.accuracy, report.results[0].error, report.results[0].phase) == (0, "HTTP 500", None)
    assert "false_call_rate" not in report.metrics and report.to_json()["valid_call_rate"] == 0
    with pytest.raises(AssertionError, match=r"error_rate is 100.0%, above 0.0%"):
        report.require(accuracy=0)
    report.require(at_most={"error_rate": 1})


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ({}, {}, "expects nothing"),
        ({"forbid": "refnd"}, {}, "Did you mean 'refund'"),
        ({"calls": "t*"}, {}, "name of one tool"),
        ({"forbid": call("refund", amout={"$min": 5})}, {}, "Did you mean 'amount'"),
        ({"calls": call("total", order=1.1)}, {}, "order"),
        ({"state": {"tool": "note", "returns": 1}}, {}, "note writes"),
        ({"risk": "Loss."}, {}, "needs a judge"),
        ({"calls": []}, {"writes": "refnd"}, "Did you mean 'refund'"),
        ({"calls": []}, {"repeat": 2}, "Did you mean 'repeats'"),
        ({"calls": []}, {"concurrency": 0}, "1 or more"),
    ],
)
def test_a_mistake_is_reported_before_the_model_is_asked(case, options, message):
    with pytest.raises(UsageError, match=message):
        report_of(options=options, **case)
