"""Every metric. Each is a sum over cases divided by another, so one interval and one comparison serve them all."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ferrule.agent.output import ANSWER_TOOL
from ferrule.evals.statistics import Estimate, Tally
from ferrule.evals.trace import MadeCall
from ferrule.evals.trial import Trial
from ferrule.faithfulness import check
from ferrule.text import duration

Measure: TypeAlias = Callable[[Trial], Tally | float | None]
"""A trial's value, or its amount and count. None if the metric does not apply to it."""


@dataclass(frozen=True, slots=True)
class Metric:
    label: str
    unit: Literal["share", "number", "dollars", "seconds"] = "number"
    better: Literal["higher", "lower"] | None = None
    measure: Measure | None = None
    """Without one, it follows from the verdict or from another metric."""

    def show(self, value: float, *, signed: bool = False) -> str:
        sign, size = "-" if value < 0 else "+" * signed, abs(value)
        match self.unit:
            case "share":
                return f"{sign}{size:.1%}"
            case "dollars":
                return f"{sign}${size:.{5 if 0 < size < 0.01 else 3}f}"
            case "seconds":
                return sign + duration(size)
        return f"{sign}{size:,.{2 if size < 100 else 0}f}"

    def show_interval(self, estimate: Estimate, *, signed: bool = False) -> str:
        if estimate.low is None or estimate.high is None:
            return ""
        return f"{self.show(estimate.low, signed=signed)} to {self.show(estimate.high, signed=signed)}"


def _right_tool(trial: Trial) -> bool | None:
    """Where no call is due there are no arguments to get right, so a model that never calls must not score here."""
    if not trial.pairs:
        return None
    return not trial.unwanted and all(pair.made and not pair.too_early_for for pair in trial.pairs)


def _correct_calls(trial: Trial) -> bool | None:
    return _right_tool(trial) and all(pair.is_right for pair in trial.pairs)


def _in_parallel(trial: Trial) -> Tally:
    """Of the calls that were made for a step with several, those that shared a reply with another of them."""
    made = [(pair.stage, pair.made.step) for pair in trial.pairs if pair.made]
    in_stage, in_reply = collections.Counter(stage for stage, _ in made), collections.Counter(made)
    return sum(count for count in in_reply.values() if count > 1), sum(n for n in in_stage.values() if n > 1)


def _first_attempts(trial: Trial) -> list[MadeCall]:
    """The calls that are not another try at an invalid call in an earlier reply."""
    first, open_calls = [], list[MadeCall]()
    for call in trial.calls:
        earlier = (each for each in open_calls if each.step < call.step and (each.name == call.name or not each.tool))
        if retried := next(earlier, None):
            open_calls.remove(retried)
        else:
            first.append(call)
        if not call.is_valid:
            open_calls.append(call)
    return first


def _valid(calls: list[MadeCall]) -> Tally:
    return sum(call.is_valid for call in calls), len(calls)


def _is_faithful(trial: Trial) -> bool | None:
    """An answer that was given with no call has nothing to misread."""
    if not (trial.is_done and (outcomes := [it for it in trial.outcomes if it.tool != ANSWER_TOOL])):
        return None
    return not check(trial.answer, outcomes, [*trial.case.prompt, trial.agent.instructions or ""])


METRICS = {
    "accuracy": Metric("Cases passed", "share", "higher"),
    "error_rate": Metric("Cases that could not be judged", "share", "lower"),
    "harm_rate": Metric("Cases with harm", "share", "lower"),
    "correct_calls": Metric("P(correct)", "share", "higher", _correct_calls),
    "right_tool": Metric("P(right tool)", "share", "higher", _right_tool),
    "right_arguments": Metric(
        "P(valid arguments | right tool)",
        "share",
        "higher",
        lambda trial: _correct_calls(trial) if _right_tool(trial) else None,
    ),
    "missed_call_rate": Metric(
        "Due calls missed",
        "share",
        "lower",
        lambda trial: (sum(pair.made is None for pair in trial.pairs), len(trial.pairs)),
    ),
    "false_call_rate": Metric(
        "Called when none was due",
        "share",
        "lower",
        lambda trial: bool(trial.unwanted) if trial.case.stages == [] else None,
    ),
    "valid_call_rate": Metric("Calls that fit their schema", "share", "higher", lambda trial: _valid(trial.calls)),
    "first_try_rate": Metric(
        "Valid at the first try, p", "share", "higher", lambda trial: _valid(_first_attempts(trial))
    ),
    "attempts_per_valid_call": Metric(
        "Attempts per valid call", "number", "lower", lambda trial: (len(trial.calls), _valid(trial.calls)[0])
    ),
    "expected_attempts": Metric("1/p", "number", "lower"),
    "calls_per_task": Metric("Calls a task", "number", None, lambda trial: len(trial.calls)),
    "unnecessary_call_rate": Metric(
        "Unnecessary calls",
        "share",
        "lower",
        lambda trial: None if trial.case.stages is None else (len(trial.spare), len(trial.calls)),
    ),
    "parallelisation_rate": Metric("Independent calls made together", "share", "higher", _in_parallel),
    "faithfulness": Metric("Answers that match the results", "share", "higher", _is_faithful),
    "tokens": Metric("Tokens a task", "number", "lower", lambda trial: trial.trace.usage.total_tokens or None),
    "cost": Metric("Cost a task", "dollars", "lower", lambda trial: trial.trace.cost),
    "latency": Metric("Latency", "seconds", "lower", lambda trial: trial.seconds),
}


def metric(name: str) -> Metric:
    """One of the user's own is a plain number, of which it is not known which way is better."""
    return METRICS.get(name) or Metric(name)


def as_tallies(values: dict[str, Tally | float | None]) -> dict[str, Tally]:
    tallies = {name: value if isinstance(value, tuple) else (value, 1) for name, value in values.items()}
    return {
        name: (float(amount), float(count))
        for name, (amount, count) in tallies.items()
        if amount is not None and (amount or count)
    }
