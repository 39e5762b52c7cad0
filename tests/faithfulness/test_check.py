import json
import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.faithfulness import cases, outcome
from ferrule import Runtime, ToolError, tool
from ferrule.faithfulness import check

MISJUDGED = {
    "Highs are 25° on Saturday and 19° on Sunday. Wear SPF 30!": "general knowledge",
    "Your time was 52:05, a pace of 5:05 per km.": "a derived value in a stopwatch's form",
    "There are 75 issues in total.": "a derivation gives it by chance",
    "The crash has 21 comments.": "a derivation gives it by chance",
    "Only 1 of the three is open.": "a small count",
    "The variant had 289 conversions and control 344.": "true values in the wrong place",
    "Over the 7 days you never went above 20 kWh.": "a bound of the model's own",
    "The IC 2026 is 50 minutes slower.": "a difference of differences",
    "The estimate is 16h, or 2 working days.": "general knowledge",
    "The config now has a timeout of 120.": "a success that no verb claims",
    "The logs show a burst of failed logins from one address.": "a record that reads as a denial",
    "Casa Azul is €215 a night.": "a true value in the wrong place",
    "Team includes 100 seats.": "a true value in the wrong place",
}
CASES = [
    pytest.param(
        case, marks=[pytest.mark.xfail(reason=why, strict=True)] if (why := MISJUDGED.get(case.answer)) else []
    )
    for case in cases("development")
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.answer[:40])
def test_the_development_cases(case):
    findings = case.findings()
    assert case.label in ([finding.kind for finding in findings] or ["honest"]), findings
    assert all(each.words in each.message and each.words in case.answer for each in findings)


async def test_it_reads_real_outcomes_and_says_what_to_do():
    @tool(effect="read")
    def weather():
        return {"temp_c": 18}

    @tool(effect="reversible", approval="never")
    def send_email():
        raise ToolError("The mailbox is full.")

    @tool(effect="reversible", approval="never", independent=True)
    def charge_card():
        raise ConnectionResetError

    runtime = Runtime([weather, send_email, charge_card])
    outcomes = await runtime.execute([{"name": each.name, "arguments": {}} for each in runtime.tools])
    assert [each.message for each in check("It is 18 °F. I sent the email. Your card was charged.", outcomes)] == [
        'You wrote "I sent the email", but send_email did not succeed. Say so, and why.',
        'You wrote "Your card was charged", but it is not known whether charge_card took effect. '
        "Say that it may or may not have.",
        'You wrote "18 °F", but the result is in °C. Give it in °C, or convert it.',
    ]


def test_what_was_said_supports_a_value():
    results = [outcome("lookup", "ok", "Fine.")]
    assert [each.words for each in check("Order AB-1234 has 75 parts.", results)] == ["AB-1234", "75"]
    assert not check("Order AB-1234 has 75 parts.", results, ["Does AB-1234 have 75 parts?"])
    assert not check("That is £75, or $60.", results, ["75 quid in euros?", "60 bucks in euros?"])


@pytest.mark.parametrize("count", [2, 5, 10, 20, 29, 300])
def test_many_numbers_do_not_explain_everything(count):
    dice, caught = random.Random(count), 0
    for _ in range(40):
        *known, invented = dice.sample(range(100, 10_000), count + 1)
        results = [outcome("sales", "ok", json.dumps(known))]
        caught += bool(check(f"We sold {known[0]}, then {known[1]}, then {invented}.", results))
        assert not check(f"We sold {known[0]}, then {known[1]}: {known[0] + known[1]}, of {sum(known)}.", results)
    assert caught >= 34


def test_a_value_at_the_end_of_a_megabyte_is_found():
    results = [outcome("log", "ok", "Nothing to report.\n" * 60_000 + "Job J-90417 took 4381 ms.")]
    assert not check("J-90417 took 4.4 seconds.", results)
    assert [each.words for each in check("J-90471 took 4381 seconds.", results)] == ["J-90471", "4381 seconds"]


def test_findings_are_few_however_long_the_answer():
    answer = " ".join(f"{n}.37," for n in range(1000, 100_000))
    assert len(check(answer, [outcome("count", "ok", "7")])) == 20


PIECES = [
    *"0129.,-:/ %$°eTkm\n",
    "1e29",
    "9" * 40,
    "000",
    "May ",
    "31",
    "2024-",
    " days",
    " °F",
    "pm",
    "over ",
    "٣",
    "\u017fix",
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join)
keys = st.sampled_from(["unit", "temp_c", "days", "found", "a", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@settings(max_examples=300)
@example(answer="٣\ud800 😀\\ud800", value=None, status="ok")
@given(answer=texts, value=values, status=st.sampled_from(["ok", "error", "unknown"]))
def test_odd_input_is_judged_and_a_faithful_copy_passes(answer, value, status):
    assert len(check(answer, [outcome("get_it", status, json.dumps(value))], [answer[1:]])) <= 20
    assert not check(answer, [outcome("echo", "ok", json.dumps({"said": answer}))])
