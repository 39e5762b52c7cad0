"""Two results, case by case."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from ferrule.errors import UsageError
from ferrule.evals.metrics import metric
from ferrule.evals.report import Report, failure_lines, tallies_by_case
from ferrule.evals.results import CaseResult
from ferrule.evals.statistics import Estimate, difference, ratio_of
from ferrule.text import Json


@dataclass(frozen=True, slots=True)
class Change:
    before: float
    after: float
    difference: Estimate
    verdict: Literal["better", "worse", "higher", "lower", "unclear"]
    """"unclear" if the interval of the difference holds zero."""


class Comparison:
    """It pairs the cases that are the same in both results, and that could be judged in both."""

    COLUMNS = ("Metric", "Before", "After", "Change", "95% interval", "")

    def __init__(self, before: Report, after: Report) -> None:
        self.before, self.after = before, after
        common = _judged(before) & _judged(after)
        if not common:
            raise UsageError(
                "No case is the same in both results and was judged in both, so there is nothing to compare."
            )
        sides = [
            [each for each in report.undistracted if (each.id, each.digest) in common] for report in (before, after)
        ]
        old, new = map(tallies_by_case, sides)
        self.cases = len(common)
        self.left_out = sorted({each.id for each in (*before.results, *after.results)} - {name for name, _ in common})
        """The cases that only one side has, that were edited, or that could not be judged."""
        self.changes: dict[str, Change] = {}
        for name in (name for name in new if name in old and name != "error_rate"):
            pairs = [(old[name].get(case, (0, 0)), new[name].get(case, (0, 0))) for case in old["accuracy"]]
            if found := difference(pairs, is_share=metric(name).unit == "share"):
                start = ratio_of([pair[0] for pair in pairs])
                self.changes[name] = Change(start, start + found.value, found, _verdict(name, found))
        rates = [{case: passed / runs for case, (passed, runs) in side["accuracy"].items()} for side in (old, new)]
        self.fixed = [case for case, rate in rates[1].items() if rate > rates[0][case]]
        self.broken: list[CaseResult] = list(
            {each.id: each for each in sides[1] if not each.passed and rates[1][each.id] < rates[0][each.id]}.values()
        )

    @property
    def is_worse(self) -> bool:
        """Fewer cases pass, or more do harm, by more than chance explains."""
        return any(self.changes[name].verdict == "worse" for name in ("accuracy", "harm_rate") if name in self.changes)

    @property
    def summary(self) -> str:
        change, accuracy = self.changes["accuracy"], metric("accuracy")
        verdict = "No clear change" if change.verdict == "unclear" else change.verdict.capitalize()
        return (
            f"{verdict}: accuracy went from {accuracy.show(change.before)} to {accuracy.show(change.after)} "
            f"({accuracy.show_interval(change.difference, signed=True)}). "
            f"Of {self.cases:,} cases, {len(self.fixed):,} got better and {len(self.broken):,} worse."
        ) + f" Left out as new, gone, edited or not judged: {len(self.left_out):,}." * bool(self.left_out)

    def rows(self) -> list[tuple[str, ...]]:
        """For a table with `COLUMNS`."""
        return [
            (
                about.label,
                about.show(change.before),
                about.show(change.after),
                about.show(change.difference.value, signed=True),
                about.show_interval(change.difference, signed=True),
                "" if change.verdict == "unclear" else change.verdict,
            )
            for name, change in self.changes.items()
            if (about := metric(name))
        ]

    def to_json(self) -> Json:
        return {
            "cases": self.cases,
            "is_worse": self.is_worse,
            "changes": {name: dataclasses.asdict(change) for name, change in self.changes.items()},
            "fixed": self.fixed,
            "broken": [each.id for each in self.broken],
            "left_out": self.left_out,
        }

    def __repr__(self) -> str:
        return "\n".join([f"<{self.summary}", *failure_lines(self.broken)]) + ">"


def _judged(report: Report) -> set[tuple[str, str]]:
    unjudged = {each.id for each in report.undistracted if each.error is not None}
    return {(each.id, each.digest) for each in report.undistracted if each.id not in unjudged}


def _verdict(name: str, change: Estimate) -> Literal["better", "worse", "higher", "lower", "unclear"]:
    if change.low is None or change.high is None or (change.low <= 1e-12 and change.high >= -1e-12):
        return "unclear"
    way: Literal["higher", "lower"] = "higher" if change.value > 0 else "lower"
    return way if (better := metric(name).better) is None else "better" if way == better else "worse"
