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


async def history_of(workflow: str, server: Temporal) -> str:
    events = (await (await server.connect()).get_workflow_handle(workflow).fetch_history()).events
    return f"{len(events)} events, {sum(event.ByteSize() for event in events) / 1000:.1f} kB"


@command
async def main(quick: bool = False) -> str | None:
    with Postgres() as postgres, Temporal(*LOW_LATENCY) as server:
        async with child(Path(sys.executable), "server") as model:
            os.environ.update(OPENAI_BASE_URL=f"{await model.read()}/v1", OPENAI_API_KEY="none")
            async with contenders(postgres.new_database(), await server.connect()) as found:
                meters = {name: Meter(each, stream=False) for name, each in found.items()}
                jobs = {name: functools.partial(meter.play, SCRIPT) for name, meter in meters.items()}
                seconds = await side_by_side(jobs, rounds=1 if quick else 7, each=2)
                bare = seconds.pop(BARE)
                histories = {name: await history_of(found[name].last_workflow, server) for name in seconds}
    ratios = {name: (seconds[BASELINE] - bare) / (taken - bare) for name, taken in seconds.items()}
    print(f"{BARE}: {bare * 1000:.1f} ms a run.")
    table("", "Overhead of a run", "Less by", "History")
    for name, taken in seconds.items():
        row(name, f"{(taken - bare) * 1000:.0f} ms", f"{ratios[name]:.1f}x", histories[name])
    is_met = quick or all(ratio >= TARGET for name, ratio in ratios.items() if name != BASELINE)
    return None if is_met else f"The overhead is not {TARGET}x less."
