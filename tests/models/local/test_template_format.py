import json

import pytest

from ferrule.models import ModelRequest, Text, ToolCall, ToolChoice, UserMessage
from ferrule.models.local.template_format import TemplateFormat
from ferrule.text import Json
from tests.models.local.scripted_writer import OFFER, ScriptedWriter, called

FORMAT = TemplateFormat('<tool_call>\n{"name": "', '", "arguments":')
CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
QUESTION = UserMessage("Weather in Oslo?")


def with_tools(messages: list[Json], tools: list[Json]) -> str:
    text = f"system: {json.dumps(tools)}\n"
    for message in messages:
        calls = [f"<tool_call>\n{json.dumps(call['function'])}\n</tool_call>" for call in message.get("tool_calls", [])]
        text += f"{message['role']}: {message['content']}{''.join(calls)}\n"
    return text + "assistant: "


def without_tools(messages: list[Json], tools: list[Json]) -> str:
    return "".join(f"{message['role']}: {message['content']}\n" for message in messages)


def with_unknown_markup(messages: list[Json], tools: list[Json]) -> str:
    return with_tools(messages, tools).replace("<tool_call>", "CALL")


def refusing(messages: list[Json], tools: list[Json]) -> str:
    raise RuntimeError("Roles must alternate")


def test_a_template_is_used_only_if_its_calls_can_be_read() -> None:
    assert TemplateFormat.detect(with_tools) == FORMAT
    assert not any(map(TemplateFormat.detect, [without_tools, with_unknown_markup, refusing]))


def test_the_template_gets_instructions_tools_calls_and_results() -> None:
    writer = ScriptedWriter(f"Once more.\n{CALL}")
    request = ModelRequest([QUESTION, *called("weather", '{"city": "Rome"}', "20 C")], OFFER, "Be kind.")
    parts = FORMAT.reply(request, writer, lambda _: None)
    assert parts == [Text("Once more."), ToolCall("", "weather", '{"city": "Oslo"}')]
    system, _, assistant, result = writer.prompts[0].messages
    assert system == {"role": "system", "content": "Be kind."}
    assert assistant["tool_calls"][0]["function"] == {"name": "weather", "arguments": {"city": "Rome"}}
    assert (result["content"], result["tool_call_id"]) == ("20 C", assistant["tool_calls"][0]["id"])
    assert len(writer.prompts[0].tools or []) == 2


@pytest.mark.parametrize(
    ("choice", "opening"),
    [
        (ToolChoice("required"), '<tool_call>\n{"name": "'),
        (ToolChoice("required", "weather"), '<tool_call>\n{"name": "weather", "arguments":'),
    ],
)
def test_a_call_is_forced_by_beginning_it(choice: ToolChoice, opening: str) -> None:
    writer = ScriptedWriter(CALL.removeprefix(opening))
    parts = FORMAT.reply(ModelRequest([QUESTION], OFFER, tool_choice=choice), writer, lambda _: None)
    assert parts == [ToolCall("", "weather", '{"city": "Oslo"}')]
    assert writer.prompts[0].opening == opening


def test_tool_choice_none_gives_no_calls() -> None:
    writer = ScriptedWriter(f"Hm. {CALL}")
    request = ModelRequest([QUESTION], OFFER, tool_choice=ToolChoice("none"))
    assert FORMAT.reply(request, writer, lambda _: None) == [Text("Hm.")]
    assert writer.prompts[0].tools is None
