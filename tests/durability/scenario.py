"""One run through every kind of call. It can be started again after a crash anywhere, and goes on from there.

The model is stubborn: it makes every batch twice, whatever it was told the first time.
"""

import contextlib
import json

from ferrule import Agent, Context, Runtime, ToolError, tool
from ferrule.errors import RunError
from ferrule.models import ToolCall
from tests.agent.context import Strict


@tool(effect="read", ttl=60)
def stock(item: str) -> int:
    return 3


@tool(effect="read")
async def price(item: str) -> int:
    return 500


def release(item: str, ctx: Context) -> str:
    return ctx.deps.act(f"release {item}")


@tool(effect="reversible", approval="never", undo=release, invalidates=[stock])
def reserve(item: str, ctx: Context) -> str:
    return ctx.deps.act(f"reserve {item}")


def look_up(ctx: Context) -> str | bool:
    return ctx.deps.find(ctx.idempotency_key)


@tool(effect="irreversible", reconcile=look_up)
def charge(amount: int, ctx: Context) -> str:
    return ctx.deps.act(f"charge {amount}", ctx.idempotency_key)


@tool(effect="irreversible")
async def mail(to: str, ctx: Context) -> str:
    return ctx.deps.act(f"mail {to}")


@tool(effect="irreversible")
def wire(amount: int, ctx: Context) -> str:
    return ctx.deps.act(f"wire {amount}")


@tool(effect="irreversible", approval="never", reconcile=look_up)
def text(words: str, ctx: Context) -> str:
    return ctx.deps.act(f"text {words}", ctx.idempotency_key)


@tool(effect="irreversible", approval="never", fallback=[text])
def page(words: str) -> str:
    raise ToolError("The pager is off.")


@tool(effect="irreversible", approval="never", reconcile=look_up)
def ship(item: str, ctx: Context) -> str:
    ctx.deps.act(f"ship {item}", ctx.idempotency_key)
    raise ConnectionResetError


TOOLS = [stock, price, reserve, charge, mail, wire, page, ship]
_BATCHES = [
    [("stock", {"item": "a"}), ("price", {"item": "a"}), ("reserve", {"item": "a"}), ("reserve", {"item": "b"})],
    [("charge", {"amount": 500}), ("mail", {"to": "ana"}), ("wire", {"amount": 9})],
    [("page", {"words": "hi"}), ("stock", {"item": "a"}), ("ship", {"item": "a"})],
]
STEPS = [batch for batch in _BATCHES for _ in range(2)]
EFFECTS = ["reserve a", "reserve b", "charge 5", "mail ana", "text hi", "ship a", "release b", "release a"]
"""Of a run that nothing disturbs. The charge is edited, the wire is denied, and the page falls back to a text."""
GATED = ("charge", "mail", "wire")


def calls_at(step):
    return [
        ToolCall(f"call_{step}_{index}", name, json.dumps(arguments))
        for index, (name, arguments) in enumerate(STEPS[step])
    ]


def effect_of(name, arguments):
    return f"{name} {next(iter(arguments.values()))}"


class Scenario:
    """The application and its people. Whatever a call to Ferrule returns is logged as acknowledged."""

    def __init__(self, store, world):
        self.runtime = Runtime(TOOLS, store=store, deps=world)
        self.world, self.run_id = world, world.run_id

    async def play(self, way):
        await (self._with_agent() if way == "agent" else self._with_own_loop())
        for _ in range(20):
            reports = await self.runtime.undo(self.run_id, by="bo")
            for report in reports:
                self.world.log("undo", report.key, report.status)
            if not (doubtful := [report.key for report in reports if report.status == "unknown"]):
                return
            await self.settle(doubtful)
        raise AssertionError("The undo never ends.")

    async def _with_agent(self):
        model = Strict.by_prompt({"Order it.": [*map(calls_at, range(len(STEPS))), "Finished."]})
        agent = Agent(model, self.runtime)
        for _ in range(20):
            result = await agent.run("Order it.", run_id=self.run_id, user=self.run_id)
            await self._take(result.outcomes)
            if result.status != "paused":
                assert result.output == "Finished."
                self.world.log("done")
                await self.settle([outcome.key for outcome in result.outcomes if outcome.status == "unknown"])
                return
        raise AssertionError("The run never ends.")

    async def _with_own_loop(self):
        for _ in range(20 * len(STEPS)):
            if (step := len(self.world.logged("step"))) == len(STEPS):
                return
            calls = calls_at(step)
            outcomes = await self.runtime.execute(calls, run_id=self.run_id, user=self.run_id)
            await self._take(outcomes)
            if all(outcome.status != "pending" for outcome in outcomes):
                messages = self.runtime.messages(outcomes, "openai-chat")
                assert [message["tool_call_id"] for message in messages] == [call.id for call in calls]
                await self.settle([outcome.key for outcome in outcomes if outcome.status == "unknown"])
                self.world.log("step")
        raise AssertionError("The run never ends.")

    async def _take(self, outcomes):
        told = [[outcome.key, outcome.content] for outcome in outcomes if outcome.status != "pending"]
        requests = [outcome.request for outcome in outcomes if outcome.request]
        self.world.log("outcomes", told, [request.id for request in requests])
        for request in requests:
            with contextlib.suppress(RunError):  # Another process was first.
                await self._answer(request)

    async def _answer(self, request):
        if request.tool == "wire":
            await self.runtime.deny(request.id, by="bo")
        else:
            edits = {"amount": 5} if request.tool == "charge" else {}
            self.world.log("consent", effect_of(request.tool, request.arguments | edits))
            await self.runtime.approve(request.id, by="bo", arguments=edits)
        self.world.log("decision", request.id, "denied" if request.tool == "wire" else "approved")

    async def settle(self, calls=None):
        """As a person would: look at the world, and say what became of these calls' writes, or of all."""
        for write in await self.runtime.unsettled(user=self.run_id) if calls != [] else ():
            call, is_undo = write.key.partition("-")[0].partition("~")[0], "undo" in write.key
            if calls is None or call in calls:
                happened = effect_of("release" if is_undo else write.tool, write.arguments) in self.world.effects
                with contextlib.suppress(RunError):  # Another process was first.
                    await self.runtime.resolve(self.run_id, write.key, happened=happened, by="bo")
                    self.world.log("resolved", write.key, happened)
