"""What must hold of every provider. With FERRULE_LIVE_MODELS set, `pytest -m live` asks the real ones."""

import json
import os
from types import SimpleNamespace

import pytest

from ferrule import Agent
from ferrule.models import HostedModel, ModelRequest, ToolChoice, ToolSpec, UserMessage
from tests.models.provider import exchange, offer, photo, weather, weather_in
from tests.models.wires import WIRES, Call, Think

LIVE = [pytest.param(name, marks=pytest.mark.live) for name in os.environ.get("FERRULE_LIVE_MODELS", "").split()]


@pytest.fixture(params=[*WIRES, *LIVE], ids=str)
def subject(request):
    """A model, and a way to script it that does nothing to a real one."""
    if isinstance(request.param, str):
        yield SimpleNamespace(model=HostedModel(request.param), will_say=lambda *items: None)
        return
    provider = request.getfixturevalue("providers")[request.param.dialect]
    yield SimpleNamespace(model=provider.model(), will_say=provider.will_say)
    provider.assert_each_request_extends_the_last()


async def ask(subject, *messages, **fields):
    return await subject.model.reply(ModelRequest(list(messages), **fields), lambda delta: None)


async def test_calls_then_an_answer_then_another_question(subject):
    subject.will_say(Think("Both at once."), "Looking.", weather_in("Oslo", "a"), weather_in("Rome", "b"))
    subject.will_say(Think("Easy."), "21 degrees in both.")
    subject.will_say("42")
    agent = Agent(subject.model, [weather], instructions="Be brief, and write numbers in digits.")
    result = await agent.run("What is the weather in Oslo and in Rome?")
    assert [outcome.status for outcome in result.outcomes] == ["ok", "ok"]
    assert "21" in result.output
    assert min(result.usage.input_tokens, result.usage.output_tokens) > 0
    assert "42" in (await agent.run("What is twice that temperature?", after=result.run_id)).output


@pytest.mark.parametrize("choice", ["required", "weather"])
async def test_a_forced_choice(subject, choice):
    subject.will_say(weather_in("Oslo"))
    subject.will_say("Hello.")
    result = await Agent(subject.model, [weather], tool_choice=choice).run("Greetings from Oslo.")
    assert (result.status, result.outcomes[0].tool) == ("done", "weather")


async def test_no_calls_when_they_are_forbidden(subject):
    subject.will_say("I cannot look.")
    reply = await ask(subject, UserMessage("Weather in Oslo?"), tools=offer(weather), tool_choice=ToolChoice("none"))
    assert reply.text
    assert not reply.calls


async def test_an_image_in_a_result(subject):
    subject.will_say(Call("photo", ""))
    subject.will_say("Red.")
    assert "red" in (await Agent(subject.model, [photo]).run("Take a photo and name its colour.")).output.lower()


@pytest.mark.parametrize("tools", [(), (weather,)], ids=["no tools", "other tools"])
async def test_a_history_from_elsewhere(subject, tools):
    call_id = "functions.look up:0/" + "x" * 70
    past = exchange(call_id=call_id, name="3d/look up", arguments='{"cut": ', content="The code is 1234.")
    history = [UserMessage("Find the code."), *past, UserMessage("Never mind."), UserMessage("Repeat the code.")]
    subject.will_say("1234")
    reply = await ask(subject, *history, tools=offer(*tools))
    assert "1234" in reply.text


async def test_native_output(subject):
    schema = {"type": "object", "properties": {"sum": {"type": "integer", "minimum": 0}}, "required": ["sum"]}
    output = ToolSpec("answer", "The result.", schema)
    if subject.model.output_mode(output, offer()) != "native":
        pytest.skip("this model answers through a tool")
    subject.will_say('{"sum": 5}')
    assert json.loads((await ask(subject, UserMessage("Add 2 and 3."), output=output)).text) == {"sum": 5}
