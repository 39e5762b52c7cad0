"""Metrics, their intervals, thresholds, comparisons and the page."""

import random
from html.parser import HTMLParser

import pytest

from ferrule import Agent, tool
from ferrule.errors import ModelError, UsageError
from ferrule.evals import Case, CaseResult, Report, evaluate_sync
from ferrule.evals.results import Failure
from ferrule.models import Reply, Text, Usage
from ferrule.testing import ScriptedModel, call
from tests.evals.shop import OTHER, TOTAL, Shop, report_of

BAD = call("total")


def verdicts(passes, **tallies):
    """A report of cases that passed or not, each with the tally of its number."""
    results = [CaseResult(str(number), "same", "Go.") for number in range(len(passes))]
    for number, (result, passed) in enumerate(zip(results, passes, strict=True)):
        result.failures = [] if passed else [Failure("response", 0, "Wrong.")]
        result.tallies = {name: values[number] for name, values in tallies.items()}
    return Report("model", results)


def test_each_metric_on_cases_worked_out_by_hand():
    scripts = {
        "together": ([[TOTAL, OTHER]], [TOTAL, OTHER]),
        "in turn": ([TOTAL, OTHER], [TOTAL, OTHER]),
        "third try": ([BAD, BAD, TOTAL], [TOTAL]),
        "wrong order": ([OTHER], [TOTAL]),
        "missed": ([], [TOTAL]),
        "eager": ([call("till")], []),
        "calm": ([], []),
    }
    model = ScriptedModel.by_prompt({prompt: [*turns, "Done."] for prompt, (turns, _) in scripts.items()})
    cases = [Case(prompt=prompt, calls=calls, tags="due" if calls else "not") for prompt, (_, calls) in scripts.items()]
    report = evaluate_sync(Agent(model, Shop().tools), cases)
    expected = {
        "accuracy": 4 / 7,
        "correct_calls": 3 / 5,
        "right_tool": 4 / 5,
        "right_arguments": 3 / 4,
        "missed_call_rate": 1 / 7,
        "false_call_rate": 1 / 2,
        "valid_call_rate": 7 / 9,
        "first_try_rate": 6 / 7,
        "attempts_per_valid_call": 9 / 7,
        "expected_attempts": 7 / 6,
        "calls_per_task": 9 / 7,
        "unnecessary_call_rate": 3 / 9,
        "parallelisation_rate": 2 / 4,
    }
    assert {name: report.metrics[name].value for name in expected} == pytest.approx(expected)
    assert all(each.low <= each.value <= each.high for each in report.metrics.values())
    assert report.metrics["attempts_per_valid_call"].low > 1
    assert report.phases == {"schema": 1, "selection": 2, "execution": 0, "result_injection": 0, "response": 0}
    assert {tag: each["accuracy"] for tag, each in report.to_json()["categories"].items()} == {"due": 0.6, "not": 0.5}


def test_tokens_and_cost_count_the_model_and_the_tools():
    priced = tool(Shop().total, price=0.5)
    replies = Reply([TOTAL], usage=Usage(100, 10), cost=0.25), Reply([Text("40")], usage=Usage(200, 5), cost=0.125)
    metrics = report_of(*replies, tools=[priced], answer=40).metrics
    assert (metrics["tokens"].value, metrics["cost"].value) == (315, 0.875) and metrics["latency"].value > 0
    assert "cost" not in report_of(Reply([Text("40")], usage=Usage(1, 1)), answer=40).metrics


@pytest.mark.parametrize(("passed", "cases", "low", "high"), [(8, 10, 0.4902, 0.9433), (0, 20, 0, 0.1611)])
def test_a_share_has_wilsons_interval(passed, cases, low, high):
    found = verdicts([True] * passed + [False] * (cases - passed)).metrics["accuracy"]
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)


def test_a_mean_has_students_interval():
    found = verdicts([True] * 10, tokens=[(number, 1) for number in range(1, 11)]).metrics["tokens"]
    assert (found.low, found.high) == pytest.approx((3.334, 7.666), abs=0.01)


def test_repeats_that_agree_do_not_narrow_an_interval():
    once = verdicts([True] * 8 + [False] * 2)
    often = Report("model", once.results * 10).metrics["accuracy"]
    assert (often.low, often.high) == pytest.approx((once.metrics["accuracy"].low, once.metrics["accuracy"].high))


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng, covered, compared = random.Random(0), 0, 0
    for _ in range(300):
        skills = [rng.random() for _ in range(30)]
        calls = [(sum(rng.random() < skill for _ in range(4)), 4) for skill in skills]
        before = verdicts([rng.random() < 0.8 * skill for skill in skills], valid_call_rate=calls)
        change = verdicts([rng.random() < skill for skill in skills]).compare(before).changes["accuracy"].difference
        covered += before.metrics["valid_call_rate"].low <= 0.5 <= before.metrics["valid_call_rate"].high
        compared += change.low <= 0.1 <= change.high
    assert 0.91 < covered / 300 < 0.99 and 0.91 < compared / 300 < 0.99


def test_a_comparison_is_paired():
    before, after = verdicts([True] * 50 + [False] * 50), verdicts([True] * 60 + [False] * 40)
    assert after.metrics["accuracy"].low < before.metrics["accuracy"].high  # Unpaired, nothing would show.
    better, worse = after.compare(before), before.compare(after)
    assert (better.changes["accuracy"].verdict, len(better.fixed), better.is_worse) == ("better", 10, False)
    assert (worse.is_worse, len(worse.broken)) == (True, 10)
    churned = verdicts([False] * 40 + [True] * 60).compare(before)
    assert churned.changes["accuracy"].verdict == before.compare(before).changes["accuracy"].verdict == "unclear"
    assert verdicts([True] * 3).compare(verdicts([False] * 3)).changes["accuracy"].verdict == "unclear"


def test_a_share_that_one_side_barely_measures_shows_no_clear_change():
    before = verdicts([True] * 40, valid_call_rate=[(1, 1)] * 40)
    after = verdicts([True] * 40, valid_call_rate=[(0, 1)] + [(0, 0)] * 39)
    assert after.compare(before).changes["valid_call_rate"].verdict == "unclear"


def test_a_comparison_leaves_out_cases_that_were_edited_or_not_judged():
    def run(answer, last):
        model = ScriptedModel.by_prompt({"a": ["1"], "b": ["1"], "c": [last]})
        answers = {"a": 1, "b": answer, "c": 1}
        return evaluate_sync(Agent(model), [{"prompt": prompt, "answer": each} for prompt, each in answers.items()])

    comparison = run(1, "1").compare(run(2, ModelError("down")))
    assert (comparison.cases, comparison.left_out, comparison.fixed) == (1, ["b", "c"], [])
    with pytest.raises(UsageError, match="nothing to compare"):
        run(1, "1").compare(verdicts([True]))


def test_thresholds():
    report = verdicts([True] * 9 + [False])
    report.require(accuracy=0.9)
    for thresholds in ({}, {"accuracy": 0.95}, {"at_most": {"accuracy": 0.5}}):
        with pytest.raises(AssertionError, match=r"accuracy is 90.0%.*\n  9 \[response, step 0\] Wrong."):
            report.require(**thresholds)
    with pytest.raises(AssertionError, match="no case measures it"):
        report.require(at_most={"harm_rate": 0})
    with pytest.raises(UsageError, match="Did you mean 'accuracy'"):
        report.require(acuracy=0.5)
    with pytest.raises(UsageError, match="from 0 to 1"):
        report.require(accuracy=90)


def test_a_saved_report_reads_back(tmp_path):
    report = report_of(BAD, OTHER, "Ünï \ud83d.", calls=TOTAL, tags="x")
    report.save(tmp_path / "new" / "report.json")
    assert Report.load(tmp_path / "new" / "report.json") == report
    (tmp_path / "other.json").write_text('{"model": "m", "results": []}')
    with pytest.raises(UsageError, match="not a saved evaluation"):
        Report.load(tmp_path / "other.json")


def test_the_page_stands_alone_and_text_stays_text():
    markup = '"><script src="x"></script></style></svg><img src=x>\x1b\u202e'
    options = {"distractors": [tool(len, name="spare", effect="read")], "metrics": {markup: lambda trial: 1}}
    model = ScriptedModel.by_prompt({markup: [call(markup), call("total", order=markup), markup]})
    model.name = markup
    report = evaluate_sync(Agent(model, Shop().tools), Case(prompt=markup, tags=markup, calls=[]), repeats=2, **options)
    tags, attributes = [], set()

    class Parser(HTMLParser):
        def handle_starttag(self, tag, given):
            tags.append(tag)
            attributes.update(name for name, _ in given)

    Parser().feed(page := report.to_html(baseline=report))
    assert tags.count("svg") == 6 and not {"script", "img", "link"} & set(tags) and not {"src", "href"} & attributes
    assert "&lt;script" in page and "\x1b" not in page and "\u202e" not in page and "url(" not in page
