"""What `ferrule eval` shows while it runs and at its end, and how it exits."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from ferrule.cli.aside import prints_set_aside
from ferrule.cli.meter import Meter
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import counted, line, print_json, say, say_error, styled
from ferrule.errors import UsageError
from ferrule.evals import CaseResult, Comparison, Report
from ferrule.evals.metrics import METRICS
from ferrule.evals.runner import Progress
from ferrule.evals.statistics import Estimate
from ferrule.files import require_replaceable, write_text

MISSED = 5

_MOST_SHOWN = 20


@dataclass
class Output:
    as_json: bool = False
    html: Path | None = None
    baseline: Path | None = None
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Now, since it may be unreadable, or be the very file that the new result replaces.
        self._before = Report.load(self.baseline) if self.baseline else None
        if self.html:
            require_replaceable(self.html, "a page", "<!doctype html>")

    def watch(self, evaluate: Callable[..., Report], *arguments: Any, **options: Any) -> Report:
        meter = Meter()
        try:
            with meter, prints_set_aside():
                return evaluate(*arguments, on_progress=functools.partial(_show_progress, meter), **options)
        except KeyboardInterrupt:
            advice = "The same command goes on from here." if options.get("out") else "With --out, it could resume."
            say((f"Interrupted after {counted(meter.done, 'case')}. {advice}", "yellow"), stderr=True)
            raise

    def finish(self, report: Report, *, brief: bool = False) -> NoReturn:
        comparison, faults = None, _unjudged(report)
        has_failed = all(each.error is not None for each in report.results)
        try:
            comparison = report.compare(self._before) if self._before else None
            if self.html:
                write_text(self.html, report.to_html(self._before))
        except UsageError as error:  # The result itself is still worth showing.
            faults, has_failed = [*faults, str(error)], True
        is_gate = self.at_least or self.at_most or self.baseline
        missed = report.shortfalls(self.at_least, self.at_most) if is_gate else []
        if self.as_json:
            print_json(report.to_json() | {"missed": missed, "comparison": comparison and comparison.to_json()})
        else:
            _show(report, brief=brief)
            if comparison:
                _show_comparison(comparison)
        for fault in faults:
            say_error(line(fault, 1000))
        for shortfall in () if brief else missed:
            say(("Threshold missed: ", "bold red"), shortfall, stderr=True)
        sys.exit(1 if has_failed else MISSED if missed or (comparison and comparison.is_worse) else 0)


def _unjudged(report: Report) -> list[str]:
    errors = {each.id: each.error for each in report.results if each.error is not None}
    first = next(iter(errors.values()), None)
    return [f"{counted(len(errors), 'case')} could not be judged, and so failed. The first: {first}"] if errors else []


def _show_progress(meter: Meter, progress: Progress) -> None:
    if progress.resumed and progress.latest is None:
        say((f"Resuming: {progress.resumed:,} of {progress.total:,} are done already.", "dim"), stderr=True)
    meter.show(progress.done, progress.total, f"{progress.passed:,} passed, {progress.done - progress.passed:,} failed")


def _show(report: Report, *, brief: bool) -> None:
    _show_failures(report.failures)
    if not brief:
        _table(("Metric", "Name", ">Value", ">95% interval", ">Cases"), report.rows())
        _show_groups("Category", report.categories)
        _show_groups("Distractors", {f"{count:,}": metrics for count, metrics in report.distraction.items()})
    runs, failed = len(report.undistracted), len(report.failures)
    phases = ", ".join(f"{count:,} {phase.replace('_', ' ')}" for phase, count in report.phases.items() if count)
    headline = (f"{runs - failed:,} of {runs:,} passed", "bold red" if failed else "bold green")
    say(headline, f" with {line(report.model)}.", f" First wrong in: {phases}." * bool(phases))


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        print_table(columns, rows, empty="")
        say()


def _show_failures(results: Sequence[CaseResult]) -> None:
    for result in sorted(results, key=lambda each: not each.harm)[:_MOST_SHOWN]:
        say(("✗ ", "red"), (line(result.id), "bold"), (f"  {result.where}", "dim"))
        say(f"  {line(result.reason, 500)}")
        for harm in result.harm:
            say(("  Harm: ", "bold red"), line(harm, 500))
    if len(results) > _MOST_SHOWN:
        say((f"{len(results) - _MOST_SHOWN:,} more failed. --html and --json have them all.", "dim"))
    if results:
        say()


def _show_groups(title: str, groups: Mapping[str, Mapping[str, Estimate]]) -> None:
    share = METRICS["accuracy"]
    rows = [
        [
            name,
            f"{metrics['accuracy'].cases:,}",
            share.show(metrics["accuracy"].value),
            share.show_interval(metrics["accuracy"]),
            *(share.show(metrics[each].value) if each in metrics else "" for each in ("right_tool", "valid_call_rate")),
        ]
        for name, metrics in groups.items()
    ]
    _table((title, ">Cases", ">Passed", ">95% interval", ">Right tool", ">Valid calls"), rows)


def _show_comparison(comparison: Comparison) -> None:
    colours = {"better": "green", "worse": "red"}
    say((f"\nAgainst the baseline, {line(comparison.before.model)}:", "bold"))
    _show_failures(comparison.broken)
    columns = [comparison.COLUMNS[0], *(f">{name}" for name in comparison.COLUMNS[1:])]
    _table(columns, [(*row[:-1], styled((row[-1], colours.get(row[-1], "")))) for row in comparison.rows()])
    say((comparison.summary, "bold red" if comparison.is_worse else "bold"))
