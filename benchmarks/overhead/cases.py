"""The measurements. Each function makes one round, inside the contender's process.

Times are that process's CPU time over all its threads, except in `early_start`. A turn is one request to the
model with the calls that it leads to. Unless a case says otherwise there are five tools, and a run has three
turns: one call, another call, then an answer of eight words.
"""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from .meter import Meter, cpu_seconds, rss_megabytes
from .script import Script

Figures = dict[str, float]

SHORT = Script()


async def start(meter: Meter) -> Figures:
    """From the start of a new process to the end of its first run, with bytecode already compiled."""
    await meter.play(SHORT)
    return {"start_s": await cpu_seconds(), "start_mb": rss_megabytes()}


async def turn(meter: Meter) -> Figures:
    return {"turn_ms": await _ms_a_turn(meter, SHORT)}


async def many_tools(meter: Meter) -> Figures:
    """A hundred tools, all offered in every request."""
    return {"many_tools_ms": await _ms_a_turn(meter, Script(tools=100))}


async def long_run(meter: Meter) -> Figures:
    """A hundred steps, each with arguments and a result of its own."""
    return {"long_run_ms": await _ms_a_turn(meter, Script(steps=100))}


async def parallel(meter: Meter) -> Figures:
    """What each further call adds, from one call in a reply to fifty."""
    one = await meter.cost(Script(steps=1, width=1))
    fifty = await meter.cost(Script(steps=1, width=50))
    return {"parallel_ms": (fifty - one) / 49 * 1e3}


async def concurrent(meter: Meter) -> Figures:
    """Two hundred runs at once. The first round opens the connections, and the median leaves it out."""
    return {"runs_per_s": 1 / await meter.cost(SHORT, at_once=200)}


async def chunk(meter: Meter) -> Figures:
    """What each further chunk of text adds, on its way to the user of the streaming API."""
    few = await meter.cost(Script(steps=0, words=10))
    many = await meter.cost(Script(steps=0, words=2010))
    return {"chunk_us": (many - few) / 2000 * 1e6}


async def early_start(meter: Meter) -> Figures:
    """Wall time when the model writes four calls in a second; the first tool takes 1 s, the others 0.1 s.

    That is 2 s for a loop that waits for the reply to end, and 1 s for one that starts each call as its
    arguments end. It is the best case for starting early.
    """
    began = time.perf_counter()
    await meter.play(Script(steps=1, width=4, gap=0.25, first_delay=1.0, other_delay=0.1))
    return {"early_start_s": time.perf_counter() - began}


async def memory(meter: Meter) -> Figures:
    """Resident memory as one process makes run after run."""
    figures = {}
    for runs in range(1, 10_001):
        await meter.play(SHORT)
        if runs in (1, 1_000, 10_000):
            figures[f"mb_after_{runs}"] = rss_megabytes()
    return figures


async def _ms_a_turn(meter: Meter, script: Script) -> float:
    return await meter.cost(script) / script.turns * 1e3


class Case(NamedTuple):
    measure: Callable[[Meter], Awaitable[Figures]]
    rounds: int = 5
    tools: int = 5
    stream: bool = False
    cold: bool = False  # Each round has a new process, and no warm-up.
    only: str | None = None  # The one contender that it is for.
    every_protocol: bool = False  # Otherwise Chat Completions.


CASES = {
    "start": Case(start, cold=True),
    # Five rounds would leave more doubt than these two have room above their target.
    "turn": Case(turn, rounds=25),
    "protocols": Case(turn, rounds=25, every_protocol=True),
    "many_tools": Case(many_tools, tools=100),
    "long_run": Case(long_run),
    "parallel": Case(parallel),
    "concurrent": Case(concurrent),
    "chunk": Case(chunk, stream=True),
    "early_start": Case(early_start, rounds=3, stream=True),
    "memory": Case(memory, rounds=1, cold=True, only="ferrule"),
}
