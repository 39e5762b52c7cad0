"""The loop against a server that we did not write: llama.cpp's, with SmolLM2."""

import shutil

import pytest
from pydantic import BaseModel

from ferrule import Agent, Limits, tool
from ferrule.events import CallFinished, CallStarted, PartialOutput, Retrying, TextDelta
from tests.models.llama_server.server import LlamaServer

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp's llama-server is not on PATH"),
]

# The 135M model answers these prompts in prose, even when a call is required.
REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MODEL = "openai-chat:smollm2"
LIMITS = Limits(steps=3)


@pytest.fixture(scope="module")
def address():
    with LlamaServer(REPO) as server:
        yield f"http://127.0.0.1:{server.port}/v1"


@pytest.fixture(autouse=True)
def _point_at_the_server(address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)


@tool(effect="read")
def locker_code(name: str) -> int:
    """Look up the code of a person's locker.

    Args:
        name: The person's first name.
    """
    return {"Ada": 4817}[name]


class Person(BaseModel):
    name: str
    age: int


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def test_a_call_is_run_and_its_result_is_in_the_answer():
    agent = Agent(MODEL, [locker_code], limits=LIMITS)
    events = [event async for event in agent.stream("What is the code of Ada's locker?")]
    result = events[-1].result

    assert [(call.tool, call.arguments) for call in only(CallStarted, events)] == [("locker_code", {"name": "Ada"})]
    assert "4817" in result.output
    pieces = [event.text for event in only(TextDelta, events)]
    assert len(pieces) > 1
    assert "".join(pieces) == result.output
    assert not only(Retrying, events)
    # The second request begins as the first did, so the server reads that much from its cache.
    assert result.usage.input_tokens > result.usage.cache_read_tokens > 100
    assert result.usage.output_tokens > len(pieces)


async def test_typed_output_streams_as_a_calls_arguments():
    agent = Agent(MODEL, output=Person, limits=LIMITS)
    events = [event async for event in agent.stream("Ada is 36 years old. Give her name and age.")]

    assert events[-1].result.output == Person(name="Ada", age=36)
    assert len(only(PartialOutput, events)) > 1
    assert [event.outcome.status for event in only(CallFinished, events)] == ["ok"]
