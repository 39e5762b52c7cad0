"""Timing things side by side, so that whatever else the machine does falls on all of them alike."""

import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

Job = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Row:
    name: str
    seconds: float
    baseline: str
    baseline_seconds: float
    target: float
    """The ratio that it must stay under."""

    @property
    def ratio(self) -> float:
        return self.seconds / self.baseline_seconds


async def side_by_side(jobs: dict[str, Job], *, rounds: int, each: int) -> dict[str, float]:
    """Wall seconds for one call of each job: the median, over rounds, of the mean in a round.

    The mean keeps in the costs that come only now and then, such as checkpoints. A first round warms up.
    """
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(rounds + 1):
        for name in reversed(jobs) if number % 2 else jobs:
            began = time.perf_counter()
            for _ in range(each):
                await jobs[name]()
            samples[name].append((time.perf_counter() - began) / each)
    return {name: statistics.median(seconds[1:]) for name, seconds in samples.items()}
