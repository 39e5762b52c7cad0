import dataclasses
import datetime
import json
import subprocess
import sys
import time
from typing import Literal

import pytest
from pydantic import BaseModel, PositiveInt, model_validator

from ferrule import Agent, tool
from ferrule.errors import OutputError, UsageError
from ferrule.events import PartialOutput
from ferrule.models import HostedModel, Reply, Text, ToolCall
from ferrule.policy import Guardrail, Only
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank
from tests.loopback import Response, chat_call, chat_delta, chat_end, chat_reply


class Trip(BaseModel):
    city: str
    nights: PositiveInt = 1


class Tree(BaseModel):
    kids: list["Tree"]


@dataclasses.dataclass
class Day:
    on: datetime.date


OSLO = Trip(city="Oslo", nights=2)
ANSWER = '{"city": "Oslo", "nights": 2}'
modes = pytest.mark.parametrize("mode", ["native", "tool", "prompt"])


def answering(mode, text, finish="stop"):
    return Reply([ToolCall("", "final_answer", text) if mode == "tool" else Text(text)], finish)


@modes
def test_output_is_validated_with_tools_and_on_resume(mode):
    model = ScriptedModel(call("balance"), answering(mode, ANSWER))
    agent = Agent(model, Bank().tools, output=Trip, output_mode=mode)
    assert agent.run_sync("Plan.", run_id="r").output == agent.resume_sync("r").output == OSLO
    assert {outcome.status for outcome in agent.resume_sync("r").outcomes} == {"ok"}
    request = model.requests[0]
    asked = (
        request.output is not None,
        request.tools.specs[0].name == "final_answer",
        "nights" in (request.instructions or ""),
    )
    assert (asked, request.tool_choice.mode) == ((mode == "native", mode == "tool", mode == "prompt"), "auto")


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (list[int], '{"value": [1, 2]}', [1, 2]),
        (list[int], "[1, 2]", [1, 2]),
        (Literal["yes", "no"], '{"value": "no"}', "no"),
        (Trip | None, '{"value": null}', None),
        (dict[str, int], '{"value": {"a": 1}}', {"a": 1}),
        (Day, '{"on": "2027-01-02"}', Day(datetime.date(2027, 1, 2))),
        (Tree, '{"kids": [{"kids": []}]}', Tree(kids=[Tree(kids=[])])),
        (Trip, f"Here it is:\n```json\n{ANSWER}\n```", OSLO),
        (Trip, '{"city": "Oslo", "nights": null}', Trip(city="Oslo")),
    ],
)
def test_any_type_can_be_asked_for(kind, text, value):
    assert Agent(ScriptedModel(text), output=kind, output_mode="prompt").run_sync("Go.").output == value


@modes
def test_invalid_output_goes_back_with_its_errors(mode):
    model = ScriptedModel(
        answering(mode, '{"city": "Oslo", "nights": 0}'), "Oslo!", answering(mode, ANSWER), answering(mode, ANSWER)
    )
    agent = Agent(model, output=Trip, output_mode=mode)
    result = agent.run_sync("Plan.")
    assert (result.output, result.is_fallback) == (OSLO, False)
    assert "nights: 0 is less than or equal to the minimum" in str(model.requests[1].messages[-1])
    agent.run_sync("Again.", after=result.run_id)
    assert model.requests[3].messages[:5] == model.requests[2].messages


@modes
def test_retries_are_bounded_and_end_in_the_fallback_or_an_error(mode):
    def agent(**options):
        return Agent(ScriptedModel(*[answering(mode, '{"town": 1}')] * 3), output=Trip, output_mode=mode, **options)

    with pytest.raises(OutputError, match=r"town: there is no such.*fallback=") as raised:
        agent().run_sync("Plan.")
    result = agent(fallback=OSLO).run_sync("Plan.")
    assert (result.output, result.is_fallback, len(result.warnings)) == (OSLO, True, 1)
    assert agent(fallback=str.upper, output_retries=0).run_sync("Plan.").output == '{"TOWN": 1}'
    patient = Agent(ScriptedModel(answering(mode, ANSWER)), output=Trip, output_mode=mode, output_retries=3)
    assert patient.resume_sync(raised.value.run_id).output == OSLO


@modes
@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_a_refusal_or_a_cut_off_is_never_parsed(mode, finish):
    agent = Agent(ScriptedModel(answering(mode, ANSWER, finish)), output=Trip, output_mode=mode, fallback=OSLO)
    assert agent.run_sync("Plan.").reason == finish


@pytest.mark.parametrize("beside", [call("nope"), call("final_answer", city="Oslo", nights=2)])
def test_an_answer_beside_a_failed_call_or_a_different_answer_is_not_taken(beside):
    second_try = [call("final_answer"), call("final_answer", city="Rome")]
    model = ScriptedModel([beside, call("final_answer", city="Bergen")], second_try)
    assert Agent(model, output=Trip).run_sync("Book.").output == Trip(city="Rome")


def test_the_policy_leaves_the_answer_tool_alone_but_guards_the_answer():
    policy = [
        Only("*", users=[]),
        Guardrail(call=lambda name, arguments: False, output=lambda text: text.replace("Bergen", "Oslo")),
    ]
    agent = Agent(
        ScriptedModel(call("final_answer", city="Bergen", nights=2)), Bank().tools, output=Trip, policy=policy
    )
    assert agent.run_sync("Plan.").output == OSLO


def test_a_tool_that_ends_the_run_must_give_the_type():
    def agent(value):
        return Agent(
            ScriptedModel(call("end")), [tool(lambda: value, name="end", effect="read", ends_run=True)], output=Trip
        )

    assert agent(OSLO).run_sync("Go.").output == OSLO
    with pytest.raises(OutputError):
        agent("words").run_sync("Go.")


@pytest.mark.parametrize("mode", ["native", "tool"])
def test_partial_objects_are_streamed(server, mode):
    seen = []

    def wait_for(count):
        while len(seen) < count:
            time.sleep(0.001)

    def piece(text):
        return (
            chat_delta(content=text)
            if mode == "native"
            else chat_delta(tool_calls=[{"index": 0, "function": {"arguments": text}}])
        )

    opening = [chat_call(0, "final_answer", "")] if mode == "tool" else []
    chunks = [*opening, piece('{"city": "Os'), lambda: wait_for(1), piece('lo", "nights": 2}'), chat_end()]
    server.script(Response(chunks))
    for event in Agent("openai-chat:m", output=Trip, output_mode=mode).stream_sync("Plan."):
        if isinstance(event, PartialOutput):
            seen.append(event.value)
    assert (seen, event.result.output) == ([{"city": "Os"}, json.loads(ANSWER)], OSLO)


def test_the_providers_own_schema_mode_is_used_where_it_has_one(server):
    server.script(chat_reply(ANSWER))
    model = HostedModel("openai-chat:m", profile={"native_output": True})
    assert Agent(model, output=Trip).run_sync("Plan.").output == OSLO
    body = server.requests[0].body
    assert body["response_format"]["type"] == "json_schema" and "tools" not in body


def test_output_and_tools_are_statically_typed(tmp_path):
    (tmp_path / "program.py").write_text("""
from typing import assert_type
from ferrule import Agent, Runtime, tool

@tool(effect="read")
def double(n: int) -> float: return n * 2

assert_type(double(1), float)
assert_type(Agent("m:m", [double]).run_sync("x", user="ana").output, str)
assert_type(Agent("m:m", output=int).run_sync("x").output, int)
assert_type(Agent("m:m", output=list[int]).resume_sync("r").output, list[int])
assert_type(Agent("m:m", output=int | None).run_sync("x").output, int | None)
assert_type(Runtime([double]).execute_sync([])[0].content, str)
""")
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", str(tmp_path / "program.py")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_output_that_the_provider_disowns_uses_up_the_retries_and_a_fallback_is_final():
    async def fallback(text):
        return OSLO

    model = ScriptedModel(*[Reply([Text(ANSWER)], "invalid")] * 2)
    assert Agent(model, output=Trip, output_retries=1, fallback=fallback).run_sync("Go.", run_id="r").is_fallback
    assert Agent(model, output=Trip, output_retries=9, fallback=fallback).resume_sync("r").output == OSLO


def test_the_last_partial_is_whole():
    items = list(range(3000))
    events = Agent(ScriptedModel(json.dumps(items)), output=list[int], output_mode="prompt").stream_sync("Go.")
    assert [event.value for event in events if isinstance(event, PartialOutput)][-1] == items


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"fallback": "x"}, "output"),
        ({"output": subprocess.Popen}, "output"),
        ({"output": Trip, "output_retries": -1}, "output_retries"),
        ({"output": Trip, "tools": [tool(lambda: 1, name="final_answer", effect="read")]}, "final_answer"),
    ],
)
def test_options_that_cannot_work_are_refused(options, named):
    with pytest.raises(UsageError, match=named):
        Agent(ScriptedModel(), **options)


def test_a_schema_in_the_instructions_is_compressed():
    class Stay(BaseModel):
        trip: Trip

    model = ScriptedModel(f'{{"trip": {ANSWER}}}')
    assert Agent(model, output=Stay, output_mode="prompt").run_sync("Plan.").output == Stay(trip=OSLO)
    assert "nights" in model.requests[0].instructions and "$defs" not in model.requests[0].instructions


def test_a_validator_of_the_whole_answer_is_quoted_plainly():
    class Count(BaseModel):
        n: int

        @model_validator(mode="after")
        def refuse(self):
            raise ValueError("Not said.")

    result = Agent(ScriptedModel('{"n": 1}'), output=Count, output_retries=0, fallback=None).run_sync("Count.")
    assert result.warnings[0].endswith("Of the last answer: Not said.")
