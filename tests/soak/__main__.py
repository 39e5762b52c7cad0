"""`python -m tests.soak`. The seed fixes who is killed and after how long, but not how the system schedules them."""

import argparse
import functools
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.durability.processes import Child
from tests.soak.crew import Crew
from tests.soak.disks import small_disk
from tests.soak.inspection import VIOLATIONS, inspect
from tests.soak.worker import Site, work

_KILLS_TO_MEET_A_FULL_DISK = 30
_SECONDS_TO_FINISH = 40


def kill_often(site, options, chance):
    with Crew(site, options.workers, chance) as crew:
        while crew.kills < options.kills:
            crew.kill_one()
    return conclude(site, Counter({"kill -9": crew.kills}), may_be_full=False)


def fill_often(site, options, chance):
    counts = Counter()
    with small_disk(site.disk, may_mount=not options.no_mount) as disk:
        print(f"The full disk is {disk.name}.", flush=True)
        with Crew(site, options.workers, chance) as crew:
            for _ in range(options.fills):
                for _ in range(3):
                    crew.kill_one()
                refusals = len(site.troubles.logged("store"))
                disk.fill(crew)
                # The store's log reuses its own room, so it may be a while before the disk is missed.
                for _ in range(_KILLS_TO_MEET_A_FULL_DISK):
                    crew.kill_one()
                    if len(site.troubles.logged("store")) > refusals:
                        counts["Times the disk was full and refused a write"] += 1
                        crew.kill_one()
                        break
                disk.free(crew)
        if options.fills and not counts:
            site.troubles.log("raised", "soak", "The disk never refused a write, so nothing was shown.")
        counts["kill -9"] = crew.kills
        return conclude(site, counts, may_be_full=True)


def conclude(site, counts, *, may_be_full):
    """Let one last worker finish the open runs, then inspect."""
    try:
        Child(functools.partial(work, site, 0, opens_more=False), lifetime=_SECONDS_TO_FINISH).result()
    except AssertionError as error:
        site.troubles.log("raised", "the last worker", str(error))
    more, found = Child(functools.partial(inspect, site, may_be_full=may_be_full), lifetime=120).result()
    return counts + more, found


def report(phases):
    print(f"\n| | {' | '.join(phases)} |\n|---|{'--:|' * len(phases)}")
    for name in dict.fromkeys(name for counts, _ in phases.values() for name in counts):
        print(f"| {name} | {' | '.join(f'{counts[name]:,}' for counts, _ in phases.values())} |")
    for kind, name in VIOLATIONS.items():
        totals = [sum(each == kind for each, _ in found) for _, found in phases.values()]
        print(f"| **{name}** | {' | '.join(map(str, totals))} |")
    found = [violation for _, some in phases.values() for violation in some]
    for kind, what in found[:20]:
        print(f"{kind}: {what}", file=sys.stderr)
    return len(found)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="on an ordinary disk (default: %(default)s)")
    parser.add_argument("--fills", type=int, default=15, help="times to fill a small disk (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=4, help="processes on the store (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-mount", action="store_true", help="use RLIMIT_FSIZE even where a tmpfs can be mounted")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that workers are ended and the disk is unmounted.
    began, chance, phases = time.monotonic(), random.Random(options.seed), {}
    print(f"Seed {options.seed}, {options.workers} workers, {options.kills:,} kills.", flush=True)
    with tempfile.TemporaryDirectory(prefix="ferrule-soak-") as folder:
        for name, phase in (("Kills", kill_often), ("Full disk and kills", fill_often)):
            site = Site(Path(folder) / phase.__name__)
            site.open_runs(2 * options.workers)
            phases[name] = phase(site, options, chance)
    count = report(phases)
    print(f"\n{count or 'No'} violations, in {time.monotonic() - began:.0f} s.")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
