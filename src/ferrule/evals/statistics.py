"""95% intervals for ratios of sums, with the case as the unit, so that repeats and calls do not pass for more cases."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Tally: TypeAlias = tuple[float, float]
"""One case's amount, and the number of things that it is spread over."""

_Z = 1.959964
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float | None
    """With `high`, the 95% interval. There is none for the mean of a single case."""
    high: float | None
    cases: int


def estimate(tallies: Sequence[Tally], *, is_share: bool) -> Estimate | None:
    """Wilson's interval for a share, and Student's for any other ratio."""
    tallies = [tally for tally in tallies if any(tally)]
    if not (things := sum(count for _, count in tallies)):
        return None
    value, cases = ratio_of(tallies), len(tallies)
    residuals = _residuals(tallies)
    if not is_share:
        low, high = _student(value, residuals)
        is_never_negative = low is not None and min(amount for amount, _ in tallies) >= 0
        return Estimate(value, max(low or 0, 0) if is_never_negative else low, high, cases)
    # Things within a case go together, so they count as fewer independent trials: at worst, one a case.
    variance = sum(each**2 for each in residuals) / cases**2
    trials = min(things, value * (1 - value) / variance) if variance > 1e-15 else cases
    centre = (value + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    reach = _Z * math.sqrt(value * (1 - value) / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
    return Estimate(value, centre - reach if value > 0 else 0.0, centre + reach if value < 1 else 1.0, cases)


def difference(pairs: Sequence[tuple[Tally, Tally]], *, is_share: bool) -> Estimate | None:
    """The second ratio less the first, over the same cases.

    For a share this is Bonett and Price's interval, which adds a case that got better and one that got worse. So a few
    cases that agree do not pass for certainty.
    """
    pairs = [pair for pair in pairs if any(pair[0]) or any(pair[1])]
    before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if not all(sum(count for _, count in side) for side in (before, after)):
        return None
    change = ratio_of(after) - ratio_of(before)
    residuals = [new - old for old, new in zip(_residuals(before), _residuals(after), strict=True)]
    if not is_share:
        return Estimate(change, *_student(change, residuals), len(pairs))
    # A case weighs more where a side measures few of them, and so must the two that are added.
    weight = len(pairs) / min(sum(map(any, side)) for side in (before, after))
    changes = [*(change + each for each in residuals), weight, -weight]
    centre = sum(changes) / len(changes)
    reach = _Z * math.sqrt(sum((each - centre) ** 2 for each in changes)) / len(changes)
    return Estimate(change, max(centre - reach, -1), min(centre + reach, 1), len(pairs))


def ratio_of(tallies: Sequence[Tally]) -> float:
    return math.fsum(amount for amount, _ in tallies) / math.fsum(count for _, count in tallies)


def _residuals(tallies: Sequence[Tally]) -> list[float]:
    """Each case's pull on the ratio, whose error is then that of their mean."""
    ratio, mean_count = ratio_of(tallies), sum(count for _, count in tallies) / len(tallies)
    return [(amount - ratio * count) / mean_count for amount, count in tallies]


def _student(value: float, residuals: Sequence[float]) -> tuple[float | None, float | None]:
    if not (freedom := len(residuals) - 1):
        return None, None
    quantile = _STUDENT.get(freedom) or _Z + 2.372 / freedom + 3.2 / freedom**2  # Within 0.2% from six on.
    reach = quantile * math.sqrt(sum(each**2 for each in residuals) / freedom / len(residuals))
    return value - reach, value + reach
