"""One program against one round trip a step, with a scripted model of realistic latency.

    python -m benchmarks.plans

Both sides have the same tools, prompt and answer. The baseline makes independent calls in one reply, and they start
while it is still writing. The plan pays for its stubs, and for writing its code. Input tokens are estimated from the
bytes of each whole request, but only those that are new take time, as under a perfect prompt cache. Each task is also
run with results of one line, where a plan has the least to keep out of the context.
"""

import asyncio
import json
import time
from dataclasses import dataclass, replace

from typing_extensions import TypedDict

from benchmarks.common import command, row, table
from ferrule import Agent, Runtime, tool
from ferrule.models import ToolCall
from ferrule.sandbox import python_tool
from ferrule.testing import ScriptedModel, call

MODELS = {"quick": (0.4, 150), "middling": (0.8, 80), "thinking": (2.0, 60)}
"""Seconds to the first token that can be seen, and tokens a second after it."""
TOOL_SECONDS = 0.1
CALL_TOKENS = 10
"""What a provider's markup adds to each call that a model writes."""
BYTES_PER_TOKEN = {"words": 4, "call": 2.3, "code": 2.7}
"""The last two are the means for these tasks under the tokenizers of SmolLM2 and two Granite embedding models."""
READING_SECONDS = 0.0001
"""For a new input token. Published measurements run from 0.04 to 0.24 ms: glean.com/blog/glean-input-token-llm-latency
and nirmalya.net/posts/2026/02/prompt-size-impact-on-llm-response."""


def tokens_in(part):
    if not isinstance(part, ToolCall):
        return len(part.text) / BYTES_PER_TOKEN["words"]
    kind = "code" if part.name == "run_python" else "call"
    return len(part.name + part.arguments) / BYTES_PER_TOKEN[kind] + CALL_TOKENS


class SlowModel(ScriptedModel):
    def __init__(self, speed, *turns):
        super().__init__(*turns)
        self.first_token_seconds, self.tokens_per_second = MODELS[speed]
        self.cached_tokens = 0

    async def reply(self, request, emit):
        reply = await super().reply(request, lambda event: None)
        new_tokens, self.cached_tokens = reply.usage.input_tokens - self.cached_tokens, reply.usage.input_tokens
        await asyncio.sleep(self.first_token_seconds + new_tokens * READING_SECONDS)
        for part in reply.parts:
            await asyncio.sleep(tokens_in(part) / self.tokens_per_second)
            if isinstance(part, ToolCall):
                emit(part)
        return reply


class Event(TypedDict):
    at: str
    by: str
    note: str


class Record(TypedDict):
    id: str
    status: str
    history: list[Event]


class Customer(Record):
    latest_order_id: str


class Order(Record):
    shipment_id: str


class Shipment(Record):
    depot_id: str


class Depot(Record):
    manager_id: str


class Employee(Record):
    phone: str


class Product(Record):
    in_stock: int


def make_tools(events):
    async def record(id, **fields):
        await asyncio.sleep(TOOL_SECONDS)
        history = [
            {
                "at": f"2030-03-{day + 1:02}T09:30:00Z",
                "by": "back-office",
                "note": f"Record {id} was checked and updated.",
            }
            for day in range(events)
        ]
        return {"id": id, "status": "active", "history": history, **fields}

    async def find_customer(email: str) -> Customer:
        """Find a customer by their email address."""
        return await record("C-1042", latest_order_id="O-77310")

    async def get_order(order_id: str) -> Order:
        """Get an order."""
        return await record(order_id, shipment_id="S-5521")

    async def get_shipment(shipment_id: str) -> Shipment:
        """Get a shipment, with the depot that holds it."""
        return await record(shipment_id, depot_id="D-18")

    async def get_depot(depot_id: str) -> Depot:
        """Get a depot."""
        return await record(depot_id, manager_id="E-204")

    async def get_employee(employee_id: str) -> Employee:
        """Get an employee's contact details."""
        return await record(employee_id, phone="555-0142")

    async def get_product(sku: str) -> Product:
        """Get a product, with its stock."""
        return await record(sku, in_stock=int(sku[-2:]) * 7 % 20)

    functions = (find_customer, get_order, get_shipment, get_depot, get_employee, get_product)
    return [tool(function, effect="read") for function in functions]


@dataclass
class Task:
    prompt: str
    steps: list
    code: str
    found: str
    """What the model must have been shown before it answers."""
    answer: str


SKUS = [f"P-{number}" for number in range(100, 120)]
TASKS = {
    "five dependent steps": Task(
        "What is the phone number of the manager of the depot that holds ana@example.com's latest order?",
        [
            call("find_customer", email="ana@example.com"),
            call("get_order", order_id="O-77310"),
            call("get_shipment", shipment_id="S-5521"),
            call("get_depot", depot_id="D-18"),
            call("get_employee", employee_id="E-204"),
        ],
        'customer = await find_customer("ana@example.com")\n'
        'order = await get_order(customer["latest_order_id"])\n'
        'shipment = await get_shipment(order["shipment_id"])\n'
        'depot = await get_depot(shipment["depot_id"])\n'
        'manager = await get_employee(depot["manager_id"])\n'
        'print(manager["phone"])',
        "555-0142",
        "The manager's number is 555-0142.",
    ),
    "twenty-way fan-out": Task(
        f"Which of these products are out of stock? {', '.join(SKUS)}",
        [[call("get_product", sku=sku) for sku in SKUS]],
        'products = await asyncio.gather(*[get_product(f"P-{n}") for n in range(100, 120)])\n'
        'print([p["id"] for p in products if p["in_stock"] == 0])',
        "P-100",
        "Only P-100 is out of stock.",
    ),
}
# Ids that follow no pattern have to be written out, and that takes time.
TASKS["the same, ids written out"] = replace(
    fan_out := TASKS["twenty-way fan-out"],
    code=fan_out.code.replace('f"P-{n}") for n in range(100, 120)', f"sku) for sku in {json.dumps(SKUS)}"),
)


async def measure(speed, task, tools, turns):
    model = SlowModel(speed, *turns, task.answer)
    began = time.perf_counter()
    result = await Agent(model, Runtime(tools, store="memory")).run(task.prompt)
    seconds = time.perf_counter() - began
    assert not any(each.is_error for each in model.results), model.results
    assert any(task.found in each.content for each in model.results) and result.output == task.answer
    return seconds, result.usage.input_tokens


async def compare(speed, name, events):
    task, tools = TASKS[name], make_tools(events)
    size = len(json.dumps(await tools[1]("O-77310"), separators=(",", ":")))
    slow, large = await measure(speed, task, tools, task.steps)
    quick, small = await measure(speed, task, [python_tool(tools)], [call("run_python", code=task.code)])
    times = f"{slow:.2f}, {quick:.2f}", f"{slow / quick:.2f}x"
    row(name, speed, size, *times, f"{large:,}, {small:,}", f"{large / small:.2f}x")


@command
async def main():
    table("Task", "Model", "Bytes a result", "Seconds: calls, plan", "Ratio", "Input tokens: calls, plan", "Ratio")
    for name in TASKS:
        for speed in MODELS:
            await compare(speed, name, events=10)
        await compare("quick", name, events=0)
