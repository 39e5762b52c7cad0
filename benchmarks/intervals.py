"""Shares and their ratios, with 95% intervals in which the problem is the unit."""

from __future__ import annotations

from collections.abc import Sequence

from ferrule.evals.statistics import Tally, estimate


def share(tallies: Sequence[Tally]) -> str:
    found = estimate(tallies, is_share=True)
    assert found is not None
    hits, total = (sum(column) for column in zip(*tallies, strict=True))
    return f"{found.value:.1%} ({found.low:.1%} to {found.high:.1%}), {hits:,} of {total:,}"


def ratio(first: Sequence[Tally], second: Sequence[Tally]) -> str:
    """The first share over the second, on the same problems, with a bootstrap interval."""
    import numpy as np

    if not any(hits for hits, _ in second):
        return "no ratio, since the second share is zero"
    counts = np.hstack([first, second]).astype(float)
    resampled = counts[np.random.default_rng(0).integers(len(counts), size=(4000, len(counts)))].sum(1)
    sums = np.vstack([counts.sum(0), resampled]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        value, *others = sums[0] / sums[1] / (sums[2] / sums[3])
    low, high = np.nanquantile(others, [0.025, 0.975], method="nearest")
    return f"{value:.2f}x ({low:.2f} to {high:.2f})"
