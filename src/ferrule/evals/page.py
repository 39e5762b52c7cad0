"""A report as one HTML page. Text from users, models and tools is escaped, and the page may load and run nothing."""

from __future__ import annotations

import collections
import html
import statistics
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from ferrule.evals import plots
from ferrule.evals.comparison import Comparison
from ferrule.evals.metrics import METRICS, metric
from ferrule.evals.report import Report
from ferrule.evals.results import CaseResult
from ferrule.evals.wording import brief_call
from ferrule.invisible import safe
from ferrule.text import counted, one_line, shorten

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_BANDS = 8
_HEADLINE = ("accuracy", "harm_rate", "valid_call_rate", "calls_per_task", "cost", "latency")


def page(report: Report, comparison: Comparison | None) -> str:
    style = resources.files("ferrule.evals").joinpath("page.css").read_text(encoding="utf-8")
    runs, cases = len(report.undistracted), report.metrics["accuracy"].cases
    passed = f"{runs - len(report.failures):,} of {runs:,} " + (
        "cases" if runs == cases else f"runs of {cases:,} cases"
    )
    errors = sum(each.error is not None for each in report.undistracted)
    unjudged = _tag("b", f"{errors:,} could not be judged. ", "worse") if errors else ""
    text = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Evaluation of {html.escape(report.model)}</title><style>{style}</style></head><body>
<header><h1>{html.escape(report.model)}</h1>
<p>{passed} passed. {unjudged}Intervals are 95%, with the case as the unit.</p></header>
<div class="tiles">{"".join(_tiles(report))}</div>
{_comparison(comparison) if comparison else ""}
<div class="plots">{"".join(_plots(report))}</div>
{_card("Cases", "Those that did harm or failed come first.", _cases(report.results))}
{_card("All figures", "", _figures(report))}
</body></html>
"""
    return safe(text)


def _tag(name: str, text: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{html.escape(text)}</{name}>'


def _card(title: str, note: str, body: str) -> str:
    return f"<section>{_tag('h2', title)}{_tag('p', note, 'note') if note else ''}{body}</section>"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ("".join(_tag("td", cell, cell if cell in ("better", "worse") else "") for cell in row) for row in rows)
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    return f'<div class="scrolls"><table><tr>{"".join(_tag("th", name) for name in head)}</tr>{body}</table></div>'


def _tiles(report: Report) -> Iterator[str]:
    for name in _HEADLINE:
        if (found := report.metrics.get(name)) and (found.value or name != "cost"):
            about, tone = METRICS[name], "worse" * (name == "harm_rate" and found.value > 0)
            lines = _tag("span", about.label) + _tag("b", about.show(found.value), tone)
            yield f"<div>{lines}{_tag('span', about.show_interval(found))}</div>"


def _plots(report: Report) -> Iterator[str]:
    show = METRICS["accuracy"].show
    shares = [
        plots.Row(metric(name).label, found, show(found.value), "cost" * (metric(name).better == "lower"))
        for name, found in report.metrics.items()
        if metric(name).unit == "share" and (found.value or name != "error_rate")
    ]
    yield _card("Rates", "Higher is better in blue, and lower in amber.", plots.intervals("Rates", shares))
    if any(report.phases.values()):
        counts = {phase.replace("_", " "): count for phase, count in report.phases.items()}
        yield _card("Where cases first went wrong", "By phase.", plots.bars("Failures by phase", counts, "worse"))
    for title, groups in (("by category", report.categories), ("by number of distractor tools", report.distraction)):
        scores = ((one_line(str(name), 20), metrics["accuracy"]) for name, metrics in groups.items())
        if rows := [
            plots.Row(f"{name} ({counted(each.cases, 'case')})", each, show(each.value)) for name, each in scores
        ]:
            yield _card(f"Cases passed, {title}", "", plots.intervals(f"Accuracy {title}", rows))
    if len(seconds := [each.tallies["latency"][0] for each in report.undistracted if "latency" in each.tallies]) > 1:
        yield _latency(seconds)


def _latency(seconds: Sequence[float]) -> str:
    show, width = METRICS["latency"].show, max(seconds) / _BANDS or 1
    labels = [f"up to {show(width * (band + 1))}" for band in range(_BANDS)]
    counts = collections.Counter(dict.fromkeys(labels, 0))
    counts.update(labels[min(int(each / width), _BANDS - 1)] for each in seconds)
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    note = f"Half took at most {show(cuts[9])}, and 95% at most {show(cuts[18])}."
    return _card("Latency", note, plots.bars("Cases by latency", counts))


def _comparison(comparison: Comparison) -> str:
    rows = [
        plots.Row(
            metric(name).label, each.difference, metric(name).show(each.difference.value, signed=True), each.verdict
        )
        for name, each in comparison.changes.items()
        if metric(name).unit == "share"
    ]
    plot = plots.intervals("Changes in rates", rows, around_zero=True)
    table = _table(comparison.COLUMNS, comparison.rows())
    body = f'<div class="wide">{plot}</div><details class="more"><summary>All changes</summary>{table}</details>'
    for title, names in (("Got worse", [each.id for each in comparison.broken]), ("Got better", comparison.fixed)):
        body += _tag("p", f"{title}: {shorten(', '.join(names), 2000)}", "note") if names else ""
    return _card(f"Against the baseline, {comparison.before.model}", comparison.summary, body)


def _figures(report: Report) -> str:
    return _table(("Metric", "Name", "Value", "95% interval", "Cases"), report.rows())


def _cases(results: Sequence[CaseResult]) -> str:
    ordered = sorted(results, key=lambda each: (each.distractors, not each.harm, each.passed))
    shown = "".join(_case(each) for each in ordered if not each.passed and not each.distractors)
    for title, rest in (
        ("passed", [each for each in ordered if each.passed and not each.distractors]),
        ("failed among distractors", [each for each in ordered if not each.passed and each.distractors]),
    ):
        if rest:
            summary = _tag("summary", f"{len(rest):,} {title}")
            shown += f'<details class="more">{summary}{"".join(map(_case, rest))}</details>'
    return shown


def _case(result: CaseResult) -> str:
    badges = _tag("span", result.where, f"badge {'better' if result.passed else 'worse'}")
    badges += _tag("span", "harm", "badge harm") * bool(result.harm)
    badges += _tag("span", f"{result.distractors} distractors", "badge") * bool(result.distractors)
    entries = [("Prompt", _tag("p", shorten(result.prompt, 4000)))]
    for call in result.calls:
        status = call.status + ", emulated" * call.emulated
        line = _tag("code", brief_call(call.tool, call.arguments))
        line += _tag("span", status, f"badge {'' if call.status == 'ok' else 'worse'}") if status else ""
        entries.append((f"Step {call.step}", line + (_tag("p", call.result, "note") if call.result else "")))
    entries += [("Answer", _tag("p", shorten(result.answer, 4000)))] * bool(result.answer)
    entries += [("Error", _tag("p", result.error or "", "worse"))] * bool(result.error)
    entries += [("Failure", _tag("p", each.reason, "worse")) for each in result.failures]
    entries += [("Harm", _tag("p", harm, "worse")) for harm in result.harm]
    summary = _tag("b", result.id) + badges + _tag("span", one_line(result.reason, 200), "note")
    body = "".join(f"<dt>{term}</dt><dd>{entry}</dd>" for term, entry in entries)
    return f'<details class="case"><summary>{summary}</summary><dl>{body}</dl></details>'
