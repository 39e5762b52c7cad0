"""Measure the overhead of Ferrule, its peers and a bare loop. A missed target is not an error.

--only and --cases take names with commas between them.
--quick makes one round of each case, and leaves out the memory case unless only some are named.
--profile shows a cProfile of the main thread in place of the figures.
"""

import asyncio
import pstats
import subprocess
import sys
from collections.abc import Collection

from benchmarks.common import command

from .cases import CASES
from .contenders import TITLES
from .entries import entries
from .environments import profile_path
from .harness import Harness
from .report import report
from .results import Results

EVERYONE, EVERY_CASE = ",".join(TITLES), ",".join(CASES)


def some_of(known: Collection[str], text: str) -> list[str]:
    chosen = text.replace("-", "_").split(",")
    if unknown := [name for name in chosen if name not in known]:
        sys.exit(f"There is no {unknown[0]!r}. Choose from {', '.join(known)}.")
    return [name for name in known if name in chosen]


def show_profiles(names: list[str], cases: list[str], results: Results) -> None:
    for case in cases:
        for entry in entries(names, case):
            if (entry.name, entry.trial) not in results.failures:
                pstats.Stats(str(profile_path(entry.name, entry.trial))).sort_stats("tottime").print_stats(30)


@command
def main(only: str = EVERYONE, cases: str = EVERY_CASE, quick: bool = False, profile: bool = False) -> int:
    names, chosen = some_of(TITLES, only), some_of(CASES, cases)
    if quick and cases == EVERY_CASE:
        chosen.remove("memory")
    try:
        harness = Harness(names, quick=quick, profile=profile)
    except subprocess.CalledProcessError:
        sys.exit("Could not install that peer. Run again, or leave it out with --only.")
    results = asyncio.run(harness.run(chosen))
    if profile:
        show_profiles(names, chosen, results)
    else:
        report(results)
    return 1 if results.failures else 0
