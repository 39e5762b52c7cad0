"""Measure the overhead of Ferrule, its peers and a bare loop. A missed target is not an error."""

import argparse
import asyncio
import json
import pstats
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from .cases import CASES
from .contenders import TITLES
from .entries import entries
from .environments import profile_path
from .harness import Harness
from .report import report
from .results import Results


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.replace("-", "_").split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"no {unknown[0]!r}; choose from {', '.join(known)}")
        return [name for name in known if name in chosen]

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    add = parser.add_argument
    add("--only", type=some_of(TITLES), default=list(TITLES), metavar="A,B", help=", ".join(TITLES))
    add("--cases", type=some_of(CASES), metavar="A,B", help=", ".join(CASES))
    add("--quick", action="store_true", help="one round of each case, and no memory case unless it is named")
    add("--json", type=Path, metavar="FILE", help="also write the medians and every round to this file")
    add("--profile", action="store_true", help="show a cProfile of the main thread in place of the figures")
    arguments = parser.parse_args()
    if arguments.cases is None:
        arguments.cases = [case for case in CASES if not (arguments.quick and case == "memory")]
    return arguments


def show_profiles(names: list[str], cases: list[str], results: Results) -> None:
    for case in cases:
        for entry in entries(names, case):
            if (entry.name, entry.trial) not in results.failures:
                pstats.Stats(str(profile_path(entry.name, entry.trial))).sort_stats("tottime").print_stats(30)


def main() -> int:
    arguments = parse_arguments()
    try:
        harness = Harness(arguments.only, quick=arguments.quick, profile=arguments.profile)
    except subprocess.CalledProcessError:
        sys.exit("Could not install that peer. Run again, or leave it out with --only.")
    results = asyncio.run(harness.run(arguments.cases))
    if arguments.profile:
        show_profiles(arguments.only, arguments.cases, results)
    else:
        print(report(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(results.to_json(), indent=2) + "\n")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
