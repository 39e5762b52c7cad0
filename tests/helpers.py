import asyncio
import inspect
import itertools
import json
import time

from ferrule import Runtime, Tool, tool
from ferrule.errors import ServerError


def raw(name, arguments, id="call_1"):
    """A Chat Completions call whose arguments are exactly this text."""
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def run_one(function, arguments, **options):
    """The outcome of one call to a function, as a read."""
    read = tool(function, effect="read", **options)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    [outcome] = Runtime([read], store="memory").execute_sync([raw(read.name, text)])
    return outcome


def echo(schema, name="f", **options):
    """A read that is made from raw JSON Schema, and returns its arguments."""
    return Tool.from_schema(name=name, parameters=schema, handler=dict, **{"effect": "read"} | options)


def giving(*turns):
    """A function that returns or raises each of these in turn, and then the last again. It may stand for a payment."""
    turns = itertools.chain(turns, itertools.repeat(turns[-1]))

    def give(amount: int = 0):
        if isinstance(turn := next(turns), BaseException):
            raise turn
        return turn

    return give


async def hang(amount: int = 0):
    await asyncio.Event().wait()


def message(outcome):
    return json.loads(outcome.content)["message"]


def told(outcome):
    """What the model reads of an untrusted result, and Ferrule's note on it."""
    content = json.loads(outcome.content)
    return content["result"], content.get("note")


def verdicts(outcomes):
    return [outcome.code or outcome.status for outcome in outcomes]


def eventually(condition, seconds=30):
    """What the condition gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.005)
    return result


async def until(condition, seconds=30, every=0.01):
    """`eventually` on an event loop. The condition may be async."""
    async with asyncio.timeout(seconds):
        while not (await value if inspect.isawaitable(value := condition()) else value):
            await asyncio.sleep(every)


class Listed:
    """A toolset."""

    def __init__(self, *tools, is_down=False):
        self.tools, self.is_down = tools, is_down

    async def list_tools(self):
        if self.is_down:
            raise ServerError("It exited.")
        return self.tools


class Bank:
    """Tools that leave a trace of what really ran."""

    def __init__(self):
        self.log = []

    @tool(effect="read")
    def balance(self) -> int:
        return 1000 - sum(amount for action, amount in self.log if action == "pay")

    @tool(effect="irreversible")
    def pay(self, amount: int, memo: str = "") -> str:
        self.log.append(("pay", amount))
        return f"paid {amount}"

    @tool(effect="reversible", approval="never")
    def note(self, text: str) -> str:
        self.log.append(("note", text))
        return "noted"

    @property
    def tools(self):
        return [self.balance, self.pay, self.note]
