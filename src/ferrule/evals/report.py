"""The results of an evaluation, and their figures."""

from __future__ import annotations

import collections
import dataclasses
import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pydantic

from ferrule.errors import UsageError
from ferrule.evals.metrics import METRICS, metric
from ferrule.evals.results import PHASES, CaseResult, Phase
from ferrule.evals.statistics import Estimate, Tally, estimate
from ferrule.files import read_text, write_text
from ferrule.text import Json, one_line, require_known

if TYPE_CHECKING:
    from ferrule.evals.comparison import Comparison

_FORMAT = 1
_MOST_LISTED = 20
_RECIPROCALS = {"attempts_per_valid_call": "valid_call_rate", "expected_attempts": "first_try_rate"}
"""Each takes its interval from the share that it inverts, and so never reaches below one attempt."""


def tallies_by_case(results: Iterable[CaseResult]) -> dict[str, dict[str, Tally]]:
    """For each metric, what each case adds to it over all its repeats."""
    sums: dict[str, dict[str, Tally]] = {name: {} for name in METRICS}
    for result in results:
        verdict = {"accuracy": (result.passed, 1), "error_rate": (result.error is not None, 1)}
        for name, (amount, count) in (result.tallies | verdict).items():
            known = sums.setdefault(name, {}).get(result.id, (0, 0))
            sums[name][result.id] = known[0] + amount, known[1] + count
    return sums


def _estimates(results: Iterable[CaseResult]) -> dict[str, Estimate]:
    found = {
        name: estimate(list(cases.values()), is_share=metric(name).unit == "share")
        for name, cases in tallies_by_case(results).items()
    }
    for name, share in _RECIPROCALS.items() if found["first_try_rate"] else ():
        if (p := found[share]) and p.low and p.high:
            found[name] = Estimate(1 / p.value, 1 / p.high, 1 / p.low, p.cases)
    return {name: each for name, each in found.items() if each}


@dataclass(frozen=True, repr=False)
class Report:
    """The results of an evaluation, and their figures."""

    model: str
    results: list[CaseResult]
    """One for each case, repeat and number of distractors. The figures are of those with no distractors."""

    @functools.cached_property
    def metrics(self) -> dict[str, Estimate]:
        """Those that apply to some case, each with its 95% interval."""
        return _estimates(self.undistracted)

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"].value

    @property
    def undistracted(self) -> list[CaseResult]:
        return [result for result in self.results if not result.distractors]

    @property
    def failures(self) -> list[CaseResult]:
        """With the cases that could not be judged."""
        return [result for result in self.undistracted if not result.passed]

    @property
    def phases(self) -> dict[Phase, int]:
        """How many cases first went wrong in each."""
        counts = collections.Counter(result.phase for result in self.failures)
        return {phase: counts[phase] for phase in PHASES}

    @functools.cached_property
    def categories(self) -> dict[str, dict[str, Estimate]]:
        """The metrics for each tag."""
        groups = collections.defaultdict(list)
        for result in self.undistracted:
            for tag in dict.fromkeys(result.tags):
                groups[tag].append(result)
        return {tag: _estimates(results) for tag, results in groups.items()}

    @functools.cached_property
    def distraction(self) -> dict[int, dict[str, Estimate]]:
        """The metrics for each number of distractor tools, if any were added."""
        counts = sorted({result.distractors for result in self.results})
        by_count = {count: [result for result in self.results if result.distractors == count] for count in counts}
        return {count: _estimates(results) for count, results in by_count.items() if len(counts) > 1}

    def shortfalls(self, at_least: Mapping[str, float], at_most: Mapping[str, float]) -> list[str]:
        """The thresholds that are missed. Cases that could not be judged miss them, unless `error_rate` has one."""
        missed = []
        bounds = [(*each, 1) for each in at_least.items()] + [(*each, -1) for each in at_most.items()]
        for name, bound, sign in [*bounds, *([("error_rate", 0, -1)] if "error_rate" not in at_most else [])]:
            check_threshold(name, bound, self.metrics)
            if (found := self.metrics.get(name)) is None:
                missed.append(f"{name} has a threshold, but no case measures it.")
            elif not sign * (found.value - bound) >= -1e-12:
                show = metric(name).show
                missed.append(f"{name} is {show(found.value)}, {'below' if sign > 0 else 'above'} {show(bound)}.")
        return missed

    def require(self, *, at_most: Mapping[str, float] | None = None, **at_least: float) -> None:
        """Raise `AssertionError`, with the failures, unless the thresholds are met. With none, every case must pass."""
        __tracebackhide__ = True
        if missed := self.shortfalls(at_least if at_least or at_most else {"accuracy": 1}, at_most or {}):
            raise AssertionError("\n".join([*missed, *failure_lines(self.failures)]))

    def compare(self, baseline: Report) -> Comparison:
        """How this differs from an earlier result, on the cases that are the same in both."""
        from ferrule.evals.comparison import Comparison

        return Comparison(baseline, self)

    def rows(self) -> list[tuple[str, ...]]:
        """For a table: each metric's label, name, value, interval and number of cases."""
        return [
            (about.label, name, about.show(found.value), about.show_interval(found), f"{found.cases:,}")
            for name, found in self.metrics.items()
            if (about := metric(name)) and (found.value or name not in ("error_rate", "cost"))
        ]

    def to_html(self, baseline: Report | None = None) -> str:
        """One page that needs no other file, no script and no network."""
        from ferrule.evals.page import page

        return page(self, self.compare(baseline) if baseline else None)

    def to_json(self) -> Json:
        return {
            "format": _FORMAT,
            "model": self.model,
            **_headline(self.metrics),
            "errors": sum(result.error is not None for result in self.results),
            "categories": {tag: _headline(metrics) for tag, metrics in self.categories.items()},
            "distractors": {str(count): _headline(metrics) for count, metrics in self.distraction.items()},
            "phases": self.phases,
            "metrics": {name: dataclasses.asdict(each) for name, each in self.metrics.items()},
            "results": [
                {"id": each.id, "passed": each.passed, "phase": each.phase, **dataclasses.asdict(each)}
                for each in self.results
            ],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(Path(path), json.dumps(self.to_json(), indent=1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Report:
        """A result that `out=` or `--out` saved."""
        text = read_text(Path(path))
        try:
            record = json.loads(text)
            report = pydantic.TypeAdapter(cls).validate_python(record)
            if record.get("format") == _FORMAT and report.undistracted:
                return report
        except (ValueError, RecursionError):
            pass
        raise UsageError(f"{path} is not a saved evaluation. Make one with `ferrule eval ... --out FILE`.")

    def __repr__(self) -> str:
        count = len(self.undistracted)
        headline = f"<Report: {count - len(self.failures)} of {count} passed with {self.model}"
        return "\n".join([headline, *failure_lines(self.failures)]) + ">"


def check_threshold(name: str, bound: float, own: Iterable[str] = ()) -> None:
    require_known("metric", [name], [*METRICS, *own])
    if metric(name).unit == "share" and not 0 <= bound <= 1:
        raise UsageError(f"{name} is a share, so its threshold is from 0 to 1, not {bound:g}.")


def failure_lines(results: Sequence[CaseResult]) -> list[str]:
    lines = [f"  {each.id} [{each.where}] {one_line(each.reason, 500)}" for each in results[:_MOST_LISTED]]
    return lines + [f"  and {len(results) - _MOST_LISTED} more"] * (len(results) > _MOST_LISTED)


def _headline(metrics: Mapping[str, Estimate]) -> Json:
    accuracy, valid = metrics["accuracy"], metrics.get("valid_call_rate")
    return {
        "cases": accuracy.cases,
        "accuracy": accuracy.value,
        "accuracy_interval": [accuracy.low, accuracy.high],
        # With no call, none was invalid. But a model that never answered has not shown that.
        "valid_call_rate": valid.value if valid else float(metrics["error_rate"].value < 1),
    }
