"""What the benchmarks share: a command line, a fresh process, timing, and tables in Markdown."""

import argparse
import asyncio
import inspect
import multiprocessing
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

Job = Callable[[], Awaitable[object]]


def command(main: Callable[..., Any]) -> Callable[..., Any]:
    """If its module is the program, run it and exit with what it returns. The module's docstring is the help.

    Its parameters are the arguments: those with a default are options, and each is read as the type that it names.
    """
    if main.__module__ != "__main__":
        return main
    parser = argparse.ArgumentParser(
        description=main.__globals__["__doc__"], formatter_class=argparse.RawTextHelpFormatter
    )
    for name, parameter in inspect.signature(main).parameters.items():
        flag, kind, default = f"--{name.replace('_', '-')}", parameter.annotation, parameter.default
        if default is parameter.empty:
            parser.add_argument(name, type=kind)
        elif kind is bool:
            parser.add_argument(flag, action="store_true")
        else:
            parser.add_argument(flag, type=kind, default=default, help="default: %(default)r")
    result = main(**vars(parser.parse_args()))
    sys.exit(asyncio.run(result) if inspect.iscoroutine(result) else result)


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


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


def table(*titles: object) -> None:
    """Start a table whose first column is a name, and whose others are figures."""
    print()
    row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def row(*cells: object) -> None:
    print(f"| {' | '.join(f'{cell:,}' if type(cell) is int else str(cell) for cell in cells)} |", flush=True)


def share(hits: int, total: int) -> str:
    return f"{hits:,} of {total:,} ({hits / max(total, 1):.1%})"
