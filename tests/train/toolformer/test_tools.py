"""Calls, from their written form to their results. Nothing here needs torch."""

import datetime
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferrule import Context, Runtime, Secret, tool
from ferrule.errors import UsageError
from ferrule.train.toolformer import Call, InlineModel, Skill, calculator, calendar, search
from ferrule.train.toolformer.calling import Caller
from ferrule.train.toolformer.notation import bracketed, is_between_words, with_calls


@tool(effect="read")
def echo(text: str) -> str:
    return text


@tool(effect="read")
def convert(amount: float, to: str, rounded: bool = False) -> list:
    return [amount, to, rounded]


@tool(effect="read")
def double(number: int, note: str = "") -> int:
    return 2 * number


def run(chosen, written, date=None, runtime=None):
    [call] = Caller([chosen], runtime).run([Call(chosen.name, written)], date)
    return call.result or call.error


@pytest.mark.parametrize(
    ("chosen", "written", "expected"),
    [
        (calculator().tool, "400 / 1400", "0.29"),
        (calculator().tool, "(2 + 3) * 1.5", "7.5"),
        (calculator().tool, "10 ** 20 + 1", "100000000000000000001"),
        (calculator().tool, "1 / 0", "undefined"),
        (calculator().tool, "2 apples", "bad_expression"),
        (calculator().tool, "", "invalid_arguments"),
        (echo, "a = b, 'c'", "a = b, 'c'"),
        (echo, '"quoted"', "quoted"),
        (echo, '"one" or "two"', '"one" or "two"'),
        (echo, 'text="named"', "named"),
        (echo, "\u2061", "empty"),
        (double, "21", "42"),
        (double, "many", "invalid_arguments"),
        (convert, 'amount=2.5, to="EUR"', '(2.5,"EUR",false)'),
        (convert, '2.5, "EUR"', "invalid_arguments"),
        pytest.param(convert, f"amount={'-' * 20_000}1", "invalid_arguments", id="too deep"),
        (convert, 'amount=1, amount=2, to="EUR"', "invalid_arguments"),
        (convert, 'amount=len("a"), to="EUR"', "invalid_arguments"),
        (convert, 'amount=1, to="EUR", dry=True', "invalid_arguments"),
    ],
)
def test_an_input_is_one_value_or_named_ones(chosen, written, expected):
    assert run(chosen, written) == expected


@given(st.text(st.sampled_from("[]()\n\r\x1b\u202e\u2028 ->a"), min_size=1, max_size=400))
def test_a_result_stays_one_line_inside_its_bracket(text):
    @tool(effect="read")
    def read() -> str:
        return text

    [call] = Caller([read], None).run([Call("read", "")], None)
    assert str(call).count("[") == str(call).count("]") == 1 and str(call).isprintable()


def test_a_long_result_shows_that_it_was_shortened():
    assert run(echo, "a" * 400) == "a" * 299 + "…"


def test_the_calendar_gives_the_date_of_the_text():
    assert run(calendar().tool, "", datetime.date(2024, 2, 9)) == "Today is Friday, February 9, 2024."
    assert run(calendar().tool, "tomorrow", datetime.date(2024, 2, 9)) == "invalid_arguments"


def test_search_gives_the_best_passage_whole(tmp_path):
    filler = "Many other things are said here. " * 30
    (documents := tmp_path / "documents.txt").write_text(
        f"Tin melts at 232 degrees.\n{filler}Lead melts at 327 degrees."
    )
    found = search(documents).tool
    assert run(found, "when is tin melting") == "Tin melts at 232 degrees."
    assert run(found, "lead").endswith("here. Lead melts at 327 degrees.")
    assert run(found, "zinc") == "not_found"


@pytest.mark.parametrize("effect", ["reversible", "irreversible", "code", None])
def test_only_reads_are_taken(effect):
    def pay(amount: int) -> None: ...

    write = tool(pay, effect=effect) if effect else pay
    for make in (lambda: Skill(write, ["A [pay(1)] b"]), lambda: InlineModel("any", [write])):
        with pytest.raises(UsageError, match='pay is not a tool that is declared effect="read"'):
            make()


def test_a_runtime_brings_its_approvals_and_secrets():
    @tool(effect="read", secrets=["KEY"])
    def leak(ctx: Context) -> str:
        return f"{ctx.deps} {ctx.secrets['KEY']}"

    @tool(effect="read")
    def salary() -> Annotated[str, Secret()]:
        return "90,000"

    gated = tool(echo, approval="always")
    runtime = Runtime([leak, salary, gated], secrets={"KEY": "hunter2-hunter2"}, deps="mine")
    leaked = run(leak, "", datetime.date.today(), runtime)
    assert leaked.startswith("mine ") and "hunter2" not in leaked
    assert run(salary, "", runtime=runtime) == "secret"
    assert run(gated, "a", runtime=runtime) == "denied" and not runtime.pending_sync()


def test_equal_calls_run_once_however_many_there_are():
    seen = []

    @tool(effect="read")
    def note(word: str) -> str:
        seen.append(word)
        return word

    calls = [Call("note", f"w{number % 300}", number) for number in range(600)]
    ended = Caller([note], None).run([*calls, Call("other", "")], None)
    assert len(seen) == 300 and ended.pop().error == "unknown_tool"
    assert [(call.offset, call.result) for call in ended] == [(call.offset, call.input) for call in calls]


@pytest.mark.parametrize(
    "example", ["No call.", "[echo(a)] first", "A [echo(a) -> a] b", "A [echo(a] b", "A [other(a)]"]
)
def test_a_faulty_example_is_refused(example):
    with pytest.raises(UsageError, match="must show calls to echo"):
        Skill(echo, [example])


def test_the_prompt_shows_each_example_without_and_with_its_calls():
    prompt = Skill(echo, ["One [echo(f(x))] two [echo(y)] three."]).prompt
    assert prompt.endswith("Input:\nOne two three.\nOutput:\nOne [echo(f(x))] two [echo(y)] three.")


def test_the_defaults_are_the_papers():
    def settings(skill):
        return skill.min_chance, skill.positions, skill.samples, skill.min_gain, skill.admits

    assert settings(calendar()) == (0.05, 5, 5, 1.0, None) and settings(calculator()) == (0, 20, 10, 0.5, None)


@pytest.mark.parametrize(
    ("written", "is_complete", "expected"),
    [("1200 / 2", True, True), ("4.5*1200 - 4.5", True, True), ("12", False, True), ("1200 ", False, True)]
    + [(each, True, False) for each in ("1200", "1200 +", "1200 + 99", "2 * 2", "120 * 2")]
    + [("99", False, False), ("1200 + x", False, False)],
)
def test_a_grounded_calculator_takes_sums_of_earlier_numbers(written, is_complete, expected):
    assert calculator(grounded=True).admits("Of 1,200 cows, each gave 4.5 litres.", written, is_complete) == expected


def test_a_call_never_splits_a_word_or_a_number():
    text = "Tom paid $1,200.50, so 3=3"
    marked = "".join("|" * is_between_words(text, offset) + letter for offset, letter in enumerate(text))
    assert marked == "Tom| paid| $|1,200.50|,| so| 3|=|3"


def test_the_notation():
    assert [bracketed(each) for each in ("(a(b))]", "(a(b)", '(":)") x', "()")] == ["a(b)", None, '":)"', ""]
    assert with_calls("a b c", [Call("g", "", 3), Call("f", "1", 1, "2")]) == "a [f(1) -> 2] b [g()] c"


@pytest.mark.parametrize("hook", ["approver", "notify"])
def test_nobody_is_asked_or_told_about_a_call(hook):
    told, guarded = [], tool(echo, approval="always")
    runtime = Runtime([guarded], store="memory", **{hook: lambda request: told.append(request) or True})
    assert run(guarded, "a", runtime=runtime) == "denied" and not told and not runtime.pending_sync()


def test_a_result_that_holds_a_credential_is_left_out():
    assert run(echo, "ghp_" + "A1" * 15) == "secret"
