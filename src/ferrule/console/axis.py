"""The time axis of a run. Long idle stretches are shortened, or an hour's wait for approval would hide all the work."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

_IDLE_KINDS = ("waiting", "outer")
_SHORTEST_BREAK = 1.0
_SHARE_OF_A_BREAK, _SHARE_OF_ALL_BREAKS = 0.12, 0.4


class Bar(NamedTuple):
    kind: str
    start: float
    end: float


class Break(NamedTuple):
    x: float
    width: float
    seconds: float


class Axis:
    """Positions are percentages of the width."""

    def __init__(self, bars: Sequence[Bar], origin: float) -> None:
        self._origin = origin
        first = min((bar.start for bar in bars), default=origin)
        last = max([first + 0.001, *(bar.end for bar in bars)])
        work = sorted((bar.start, bar.end) for bar in bars if bar.kind not in _IDLE_KINDS)
        gaps = _gaps([(first, first), *work, (last, last)])
        busy = max(last - first - sum(end - start for start, end in gaps), 0.001)
        gaps = [(start, end) for start, end in gaps if end - start > max(_SHORTEST_BREAK, busy / 2)]
        self._times = [first, *itertools.chain(*gaps), last]
        lengths = [end - start for start, end in itertools.pairwise(self._times)]
        shown = max(sum(lengths[::2]), 0.001)
        lengths[1::2] = [shown * min(_SHARE_OF_A_BREAK, _SHARE_OF_ALL_BREAKS / len(gaps)) for _ in gaps]
        self._places = [100 * place / sum(lengths) for place in itertools.accumulate(lengths, initial=0)]
        self.breaks = [Break(*self.span(Bar("", start, end)), end - start) for start, end in gaps]

    def span(self, bar: Bar) -> tuple[float, float]:
        """Where a bar starts, and its width."""
        left, right = (_between(at, self._times, self._places) for at in (bar.start, bar.end))
        return round(left, 2), round(right - left, 2)

    def ticks(self) -> list[tuple[int, float]]:
        """Each a position, and the seconds since the run began."""
        return [(x, max(_between(x, self._places, self._times) - self._origin, 0)) for x in range(0, 101, 25)]


def _gaps(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    reached = itertools.accumulate((end for _, end in spans), max)
    return [(end, start) for end, (start, _) in zip(reached, spans[1:], strict=False) if start > end]


def _between(value: float, known: Sequence[float], results: Sequence[float]) -> float:
    """Linear interpolation."""
    after = min(max(bisect.bisect_left(known, value), 1), len(known) - 1)
    share = (value - known[after - 1]) / ((known[after] - known[after - 1]) or 1)
    return results[after - 1] + share * (results[after] - results[after - 1])
