"""Whether listing and resuming slow down as a store grows."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.safety import shop
from benchmarks.safety.timing import Job, Row, side_by_side
from ferrule import Agent
from ferrule.store import Event

SMALL = 10_000
AS_QUICK = 1.25
"""The ratio that still counts as "as quick", given the noise of a shared machine."""
_PENDING = 20
_RESUMES = 20
_LISTINGS = 300


async def _approved_run(agent: Agent) -> str:
    result = await agent.run("Buy tea and milk.", user="ana")
    await agent.runtime.approve(result.pending[0].id, by="bo")
    return result.run_id


async def _fill(agent: Agent, events: int, resumes: int) -> list[str]:
    """Copies of a real finished run, with paused ones spread among them. It returns those that can be resumed."""
    store, resumable = agent.runtime.store, []
    original = await store.events((await agent.resume(await _approved_run(agent))).run_id)
    copies = events // len(original) - resumes - _PENDING
    assert copies >= resumes, "So many rounds need a larger store."
    for number in range(copies):
        request_id = os.urandom(8).hex()
        for event in original:
            key = request_id if event.kind in ("request", "decision") else event.key
            store.append(Event(f"{number:08x}-copy", event.kind, key, time.time(), event.data))
        if number % 200 == 0:
            await store.commit()
        if number * resumes % copies < resumes:
            resumable.append(await _approved_run(agent))
        if number * _PENDING % copies < _PENDING:
            await agent.run("Buy tea and milk.", user="ana")
    assert len(await agent.runtime.pending()) == _PENDING
    return resumable


async def _jobs(path: Path, events: int, rounds: int) -> dict[str, Job]:
    agent = shop.shopper(path)
    resumable = await _fill(agent, events, (rounds + 1) * (_RESUMES + 1))

    async def resume() -> None:
        assert (await agent.resume(resumable.pop())).output == "Bought."

    async def command(*words: str) -> None:
        line = [sys.executable, "-m", "ferrule", *words, "--store", str(path)]
        await asyncio.to_thread(subprocess.run, line, check=True, capture_output=True)

    return {
        "store.runs()": agent.runtime.store.runs,
        "runtime.pending()": agent.runtime.pending,
        "agent.resume()": resume,
        "ferrule runs list": lambda: command("runs", "list"),
        "ferrule approvals list": lambda: command("approvals", "list"),
        "ferrule resume": lambda: command("resume", shop.__file__, resumable.pop()),
    }


async def measure(folder: Path, large: int, rounds: int) -> list[Row]:
    jobs = [await _jobs(folder / f"{name}.db", size, rounds) for name, size in (("small", SMALL), ("large", large))]
    rows = []
    for name in jobs[0]:
        each = 1 if name.startswith("ferrule") else _RESUMES if "resume" in name else _LISTINGS
        timed = await side_by_side({"small": jobs[0][name], "large": jobs[1][name]}, rounds=rounds, each=each)
        rows.append(Row(f"`{name}`, {large:,} events", timed["large"], f"{SMALL:,} events", timed["small"], AS_QUICK))
    return rows
