"""python -m benchmarks.temporal

It starts its own PostgreSQL, Temporal dev server and scripted model. Clients and workers share this process. A run is
timed from the client's call to its answer, and its overhead is that less the same run in a bare loop with no Temporal.
--quick makes fewer runs, and gives no verdict.
"""

import asyncio
import contextlib
import functools
import os
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

import temporalio.client

from benchmarks.common import command, row, side_by_side, table
from benchmarks.overhead.contenders import CHAT, floor
from benchmarks.overhead.meter import Meter
from benchmarks.overhead.processes import child
from benchmarks.overhead.script import MODEL, Script
from benchmarks.overhead.tools import make_tools
from benchmarks.temporal.stepwise import Stepwise
from ferrule import Agent, tool
from ferrule.temporal import Client, Worker
from ferrule.temporal.workflow import workflow_id
from tests.cluster.postgres import Postgres
from tests.cluster.temporal import Temporal

SCRIPT = Script(steps=20)
TARGET = 2
BARE, BASELINE = "Bare loop, no Temporal", "One activity a step"
LOW_LATENCY = ("system.enableActivityEagerExecution=true", "history.transferProcessorMaxPollRPS=10000")
"""By default the server looks for a workflow's next task 20 times a second, and the baseline would mostly wait."""


class Ferrule:
    """On its defaults, with the journal in PostgreSQL."""

    last_workflow = ""

    def __init__(self, effect: str, store: str, temporal: temporalio.client.Client) -> None:
        tools = [tool(function, effect=effect, approval="never") for function in make_tools(SCRIPT.tools)]
        agent = Agent(f"{CHAT}:{MODEL}", tools, store=store)
        self._client = Client(agent, queue=effect, temporal=temporal)
        self.worker = Worker(agent, queue=effect, temporal=temporal)

    async def run(self, prompt: str) -> str:
        result = await self._client.run(prompt)
        self.last_workflow = workflow_id(result.run_id)
        return result.output


@contextlib.asynccontextmanager
async def contenders(store: str, temporal: temporalio.client.Client) -> AsyncIterator[dict]:
    tools = make_tools(SCRIPT.tools)
    bare, stepwise = floor.Contender(tools, CHAT), Stepwise(tools, temporal)
    ours = {
        "Ferrule, reads": Ferrule("read", store, temporal),
        "Ferrule, writes": Ferrule("reversible", store, temporal),
    }
    async with stepwise.worker, bare.session, stepwise.session, asyncio.TaskGroup() as serving:
        for each in ours.values():
            serving.create_task(each.worker.serve())
        yield {BARE: bare, BASELINE: stepwise, **ours}
        for each in ours.values():
            each.worker.drain()


def cpu_of(*pids: int) -> float:
    """Of those processes and their children, living or ended."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if int(stat.parent.name) in pids or int(fields[1]) in pids:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def under_load(meter: Meter, server: Temporal, postgres: Postgres, runs: int) -> list[str]:
    """For a run, when many go at once: this process's CPU, the two servers', and the history that is left."""
    servers, own = cpu_of(server.pid, postgres.pid), time.process_time()
    await meter.play(SCRIPT, runs)
    await asyncio.sleep(0.5)  # Temporal's own bookkeeping comes later.
    own, servers = time.process_time() - own, cpu_of(server.pid, postgres.pid) - servers
    history = await (await server.connect()).get_workflow_handle(meter.contender.last_workflow).fetch_history()
    size = sum(event.ByteSize() for event in history.events)
    cpu = (f"{seconds / runs * 1000:.1f} ms" for seconds in (own, servers))
    return [*cpu, f"{len(history.events)} events, {size / 1000:.1f} kB"]


@command
async def main(quick: bool = False) -> str | None:
    rounds, at_once = (1, 4) if quick else (7, 30)
    with Postgres() as postgres, Temporal(*LOW_LATENCY) as server:
        async with child(Path(sys.executable), "server") as model:
            os.environ.update(OPENAI_BASE_URL=f"{await model.read()}/v1", OPENAI_API_KEY="none")
            async with contenders(postgres.new_database(), await server.connect()) as found:
                meters = {name: Meter(each, stream=False) for name, each in found.items()}
                jobs = {name: functools.partial(meter.play, SCRIPT) for name, meter in meters.items()}
                seconds = await side_by_side(jobs, rounds=rounds, each=2)
                bare = seconds.pop(BARE)
                loads = {name: await under_load(meters[name], server, postgres, at_once) for name in seconds}
    ratios = {name: (seconds[BASELINE] - bare) / (taken - bare) for name, taken in seconds.items()}
    print(f"{BARE}: {bare * 1000:.1f} ms a run. CPU is for each of {at_once} runs at once.")
    table("", "Overhead of a run", "Less by", "Client and worker CPU", "Servers' CPU", "History")
    for name, taken in seconds.items():
        row(name, f"{(taken - bare) * 1000:.0f} ms", f"{ratios[name]:.1f}x", *loads[name])
    is_met = quick or all(ratio >= TARGET for name, ratio in ratios.items() if name != BASELINE)
    return None if is_met else f"The overhead is not {TARGET}x less."
