"""A shop whose tools can be held in mid-call, and ways to serve it."""

import asyncio
import contextlib
import contextvars
import functools

from ferrule import Agent, Context, tool
from ferrule.runtime.brake import is_braking
from ferrule.temporal import Client, Worker
from ferrule.temporal.workflow import workflow_id
from ferrule.testing import ScriptedModel
from tests import helpers

PATIENCE = 90
until = functools.partial(helpers.until, seconds=PATIENCE)


@contextlib.asynccontextmanager
async def serving(agents, queue, **options):
    """With a client for the agent, or for the first."""
    worker = Worker(agents, queue=queue, **{"grace": 0} | options)
    task = asyncio.create_task(worker.serve())
    try:
        async with asyncio.timeout(PATIENCE):
            yield Client(agents[0] if isinstance(agents, list) else agents, queue=queue)
    finally:
        worker.drain()
        await task


async def workflow(server, run_id):
    return (await server.connect()).get_workflow_handle(workflow_id(run_id))


async def history(server, run_id):
    return (await (await workflow(server, run_id)).fetch_history()).events


async def ends_as(server, run_id):
    handle = await workflow(server, run_id)
    async with asyncio.timeout(PATIENCE):
        while (status := (await handle.describe()).status.name) == "RUNNING":
            await asyncio.sleep(0.01)
    return status


class Shop:
    def __init__(self):
        self.log, self.is_held, self.may_go_on = [], asyncio.Event(), asyncio.Event()

    async def _hold(self):
        self._context = contextvars.copy_context()
        self.is_held.set()
        await self.may_go_on.wait()

    def is_braking(self):
        """Whether the worker has been told to let go of the run that is held."""
        return self._context.run(is_braking)

    @tool(effect="read", trusted=True)
    async def look(self, ctx: Context, slowly: bool = False) -> str:
        if slowly:
            await self._hold()
        return f"{ctx.user} sees {ctx.deps}"

    @tool(effect="reversible", approval="never")
    async def reserve(self, item: str, slowly: bool = False) -> str:
        if slowly:
            await self._hold()
        self.log.append(item)
        return "reserved"

    @tool(effect="irreversible")
    async def pay(self, amount: int) -> str:
        self.log.append(amount)
        return f"paid {amount}"

    def agent(self, *turns, more=(), **options):
        """It takes those turns when it is told "Go."."""
        model = ScriptedModel.by_prompt({"Go.": turns, "And?": ["That is all."]})
        return Agent(model, [self.look, self.reserve, self.pay, *more], **options)
