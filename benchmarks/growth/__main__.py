"""Time every feature by every way in, at a usual size and at a multiple of it. It exits with 1 if any grows too fast.

A figure is the CPU time of the better of two tries, each with a new store on disk. --only is a pattern to find in
"FEATURE: WAY", --factor leads from the usual size to the large one, and --scale multiplies both.
--extras gives, on wall time, the rows for PostgreSQL, Temporal, the local model and training in place of the others.
"""

import contextlib
import gc
import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import command, row, table
from benchmarks.growth.features import FEATURES, Case
from benchmarks.growth.ways import SERVERS, Clock
from benchmarks.overhead.environments import WORKSPACE
from ferrule.store import open_store

_NOISE = 1.5
"""How much faster than its job a time may grow."""


async def timed(case: Case, size: int, now: Callable[[], float]) -> float:
    clocks = Clock(now), Clock(now)
    for clock in clocks:
        with contextlib.chdir(tempfile.mkdtemp(dir=Path.cwd())):
            os.environ["FERRULE_STORE"] = str(Path("journal.db").resolve())
            await open_store().runs()  # Making the file is no part of any feature.
            gc.collect()
            gc.freeze()  # Or each try would pay for looking through all that was loaded.
            await case(size, clock)
    return min(clock.seconds for clock in clocks)


@command
async def main(only: str = "", factor: int = 10, scale: int = 1, extras: bool = False) -> bool:
    features, now = FEATURES, time.process_time
    if extras:
        from benchmarks.growth.extras import EXTRAS

        features, now = EXTRAS, time.perf_counter
    chosen = [(name, way) for name in features for way in features[name].cases if re.search(only, f"{name}: {way}")]
    table("Feature", "Way in", "Usual size", "ms", f"ms at {factor}x", "µs for each", "Growth")
    WORKSPACE.mkdir(exist_ok=True)  # On the project's disk, since /tmp may be in memory.
    misses = 0
    with tempfile.TemporaryDirectory(dir=WORKSPACE) as folder, contextlib.chdir(folder), SERVERS:
        for name, way in chosen:
            usual, cases, is_flat = features[name]
            small, large = [await timed(cases[way], usual * scale * times, now) * 1e3 for times in (1, factor)]
            misses += (is_miss := large / small > _NOISE * (1 if is_flat else factor))
            each = "" if is_flat else f"{large * 1e3 / (usual * scale * factor):,.1f}"
            growth = f"{large / small:.1f}{' **too fast**' * is_miss}"
            row(name, f"`{way}`", usual * scale, f"{small:,.1f}", f"{large:,.1f}", each, growth)
    return misses > 0
