"""Runs scripts on a contender, checks that each run was right, and reads what it cost."""

import asyncio
import gc
import os
import time
from itertools import count
from pathlib import Path

from . import tools
from .contenders import Base
from .script import Script

BATCH_SECONDS = 0.4


class WrongRun(Exception):
    pass


class Meter:
    def __init__(self, contender: Base, *, stream: bool) -> None:
        self.contender = contender
        self.stream = stream
        self.runs = count()

    async def play(self, script: Script, at_once: int = 1) -> None:
        """Run the script `at_once` times concurrently."""
        before = tools.calls_run
        if at_once == 1:
            await self._play_one(script)
        else:
            await asyncio.gather(*(self._play_one(script) for _ in range(at_once)))
        ran, expected = tools.calls_run - before, script.steps * script.width * at_once
        if ran != expected:
            raise WrongRun(f"{ran} calls ran, not {expected}")

    async def cost(self, script: Script, at_once: int = 1) -> float:
        """Mean CPU seconds a run, over as many as fill a batch: the faster the contender, the more."""
        gc.collect()
        began, runs = await cpu_seconds(), 0
        deadline = time.perf_counter() + BATCH_SECONDS
        while time.perf_counter() < deadline:
            await self.play(script, at_once)
            runs += at_once
        return (await cpu_seconds() - began) / runs

    async def _play_one(self, script: Script) -> None:
        script = script._replace(run=next(self.runs))
        if self.stream:
            answer = "".join(await self.contender.stream(script.prompt))
        else:
            answer = await self.contender.run(script.prompt)
        if answer != "".join(script.answer):
            raise WrongRun(f"the answer was {answer!r:.200}")


async def cpu_seconds() -> float:
    """CPU time of all threads since the process began, once work left in the background has died down."""
    for _ in range(50):
        before = time.process_time()
        await asyncio.sleep(0.02)
        if time.process_time() - before < 0.002:
            break
    return time.process_time()


def rss_megabytes() -> float:
    """Resident memory now, in units of 2**20 bytes. `ru_maxrss` would count the parent's too."""
    statm = Path("/proc/self/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    with os.popen(f"ps -o rss= -p {os.getpid()}") as ps:
        return int(ps.read()) / 2**10
