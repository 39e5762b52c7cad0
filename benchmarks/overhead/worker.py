"""A contender's process: `worker CONTENDER CASE PROTOCOL [PROFILE]`.

It prints a line when it is ready, then one line of figures for each line that it reads. It imports little of
its own, because the `start` case counts every import.
"""

import asyncio
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from .cases import CASES
from .meter import Meter
from .script import Script
from .tools import make_tools

WARM_UP_RUNS = 10


@contextmanager
def profiled(path: str | None) -> Iterator[None]:
    if path is None:
        yield
        return
    import cProfile

    with cProfile.Profile() as profile:
        yield
    profile.dump_stats(path)


async def main(name: str, case_name: str, protocol: str, profile: str | None = None) -> None:
    channel, sys.stdout = sys.stdout, sys.stderr  # What a library prints must not pass for figures.
    case = CASES[case_name]
    # In a cold case, imports and set-up are part of what is measured.
    with profiled(profile if case.cold else None):
        contender = import_module(f".contenders.{name}", __package__).Contender(make_tools(case.tools), protocol)
        meter = Meter(contender, stream=case.stream)
        try:
            for _ in range(0 if case.cold else WARM_UP_RUNS):
                await meter.play(Script(tools=case.tools))
            print("{}", file=channel, flush=True)
            with profiled(None if case.cold else profile):
                # Blocking the loop keeps this process still while the others are measured.
                while sys.stdin.readline():
                    print(json.dumps(await case.measure(meter)), file=channel, flush=True)
        finally:
            await contender.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
