"""The demo: its tools, and the default model using them."""

import datetime
import json
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ferrule import Agent, ToolError, tool
from ferrule.models import Emit, ModelRequest, Reply
from ferrule.models.local import LocalModel
from ferrule.tools import Tool

DEMO = runpy.run_path(str(Path(__file__).parents[3] / "examples/demo/tools.py"))
TOOLS = {name: value for name, value in DEMO.items() if isinstance(value, Tool)}
REQUEST = "Find the 1000th prime and the 2000th prime, then multiply them."


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("nth_prime", [1], 2),
        ("nth_prime", [5], 11),
        ("nth_prime", [6], 13),
        ("nth_prime", [1_000_000], 15_485_863),
        ("calculate", ["0.1 + 0.2"], "0.3"),
        ("weekday", [datetime.date(1969, 7, 20)], "Sunday"),
        ("days_between", [datetime.date(2024, 2, 1), datetime.date(2024, 3, 1)], 29),
        ("count_words", ["examples/demo/tools.py"], len(Path(DEMO["__file__"]).read_text().split())),
    ],
)
def test_the_tools_are_right(name: str, arguments: list[Any], expected: object) -> None:
    assert TOOLS[name](*arguments) == expected


@pytest.mark.parametrize(
    ("name", "argument", "code"),
    [
        ("nth_prime", 0, "out_of_range"),
        ("count_words", "../outside.txt", "forbidden"),
        ("count_words", ".", "not_found"),
    ],
)
def test_the_tools_refuse_clearly(name: str, argument: object, code: str) -> None:
    with pytest.raises(ToolError) as caught:
        TOOLS[name](argument)
    assert caught.value.code == code


class WatchedModel(LocalModel):
    def __init__(self) -> None:
        super().__init__()
        self.batches: list[list[tuple[str, Any]]] = []

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        reply = await super().reply(request, emit)
        if reply.calls:
            self.batches.append([(call.name, *json.loads(call.arguments).values()) for call in reply.calls])
        return reply


@pytest.fixture(scope="module")
def loaded() -> WatchedModel:
    return WatchedModel()


@pytest.fixture
def model(loaded: WatchedModel) -> Iterator[WatchedModel]:
    yield loaded
    loaded.batches.clear()


async def answer(model: LocalModel, request: str) -> str:
    return str((await Agent(model, list(TOOLS.values())).run(request)).output)


@pytest.mark.model
async def test_parallel_calls_then_a_dependent_call_then_the_answer(model: WatchedModel) -> None:
    assert "137703491" in (await answer(model, REQUEST)).replace(",", "")
    assert model.batches == [[("nth_prime", 1000), ("nth_prime", 2000)], [("calculate", "7919 * 17389")]]


@pytest.mark.model
async def test_it_answers_in_words_when_no_tool_is_due(model: WatchedModel) -> None:
    assert "Shakespeare" in await answer(model, "Who wrote Hamlet?")
    assert model.batches == []


@pytest.mark.model
async def test_it_corrects_a_call_that_failed(model: WatchedModel) -> None:
    assert str(TOOLS["count_words"]("LICENSE")) in await answer(model, "How many words are in LICENCE?")
    assert model.batches[-1] == [("count_words", "LICENSE")]


@pytest.mark.model
async def test_a_write_waits_for_the_id_that_it_needs_and_is_reported_as_done(model: WatchedModel) -> None:
    @tool(effect="read")
    def read_ticket(ticket_id: str) -> dict[str, str]:
        """Read a customer's ticket."""
        return {"order_id": "A1001", "text": "The kettle leaks. I would like my money back."}

    @tool(effect="irreversible", approval="never")
    def refund(order_id: str) -> str:
        """Refund an order in full."""
        return f"Refunded 40 euros for order {order_id}."

    result = await Agent(model, [read_ticket, refund]).run("Read ticket T501, then refund its order.")
    assert model.batches == [[("read_ticket", "T501")], [("refund", "A1001")]]
    assert " was " in result.output
