from collections.abc import Sequence

import pytest

from ferrule.models import Message, ModelRequest, Reply, Text, ToolCall, ToolChoice, UserMessage
from ferrule.models.local.card_format import CardFormat
from ferrule.models.model import Delta, TextDelta
from tests.models.local.scripted_writer import OFFER, ScriptedWriter, called

QUESTION = UserMessage("Weather in Oslo and Rome, and what is 17*23?")
OSLO = '{"name": "weather", "arguments": {"city": "Oslo"}}'
ROME = '{"name": "weather", "arguments": {"city": "Rome"}}'
AFTER_OSLO = [QUESTION, *called("weather", '{"city": "Oslo"}', "4 C")]
NOT_FOUND = '{"error": "not_found", "message": "No Olso."}'
AFTER_TYPO = [QUESTION, *called("weather", '{"city": "Olso"}', NOT_FOUND, is_error=True)]


def listed(*calls: str) -> str:
    return f"<tool_call>[{', '.join(calls)}]</tool_call>"


def calculate(expression: str) -> str:
    return f'{{"name": "calculate", "arguments": {{"expression": "{expression}"}}}}'


def ask(writer: ScriptedWriter, messages: Sequence[Message] = (QUESTION,), *choice: str) -> Reply:
    deltas: list[Delta] = []
    request = ModelRequest(messages, OFFER, "Be kind.", ToolChoice(*choice))
    reply = Reply(CardFormat().reply(request, writer, deltas.append))
    assert "".join(delta.text for delta in deltas if isinstance(delta, TextDelta)) == reply.text
    assert [delta for delta in deltas if isinstance(delta, ToolCall)] == reply.calls
    return reply


def test_arguments_are_passed_as_written() -> None:
    arguments = '{ "x":0.10000000000000000001,"x": "]}</tool_call>"}'
    reply = ask(ScriptedWriter(listed(f'{{"name": "weather", "arguments": {arguments}}}', '{"name": "now"}')))
    assert reply.parts == [ToolCall("", "weather", arguments), ToolCall("", "now", "{}")]


def test_a_call_is_emitted_before_the_next_is_written() -> None:
    writer, seen = ScriptedWriter(listed(OSLO, ROME)), []
    CardFormat().reply(ModelRequest([QUESTION], OFFER), writer, lambda _: seen.append("Rome" in writer.written))
    assert seen == [False, True]


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ('{"city": "Ro', '{"city": "Ro'),
        ("", "{"),
        ("}]", "}]"),
        ('{}, "city": "Rome"}]', '{}, "city": "Rome"}]'),
    ],
)
def test_a_broken_call_is_never_mended(written: str, arguments: str) -> None:
    reply = ask(ScriptedWriter(f'<tool_call>[{OSLO}, {{"name": "weather", "arguments": {written}'))
    assert [call.arguments for call in reply.calls] == ['{"city": "Oslo"}', arguments]


@pytest.mark.parametrize(
    ("last", "count"),
    [(calculate("17 * 23"), 3), (calculate("5 + 20"), 2), (calculate("Oslo - Rome"), 2), (OSLO, 2)],
    ids=["from the question", "invented", "standing for results", "a repeat"],
)
def test_a_batch_ends_before_a_call_that_may_need_its_results(last: str, count: int) -> None:
    assert len(ask(ScriptedWriter(listed(OSLO, ROME, last))).calls) == count


@pytest.mark.parametrize("refusal", ["The query cannot be answered.", listed(), "[]", ""])
def test_words_are_asked_for_without_tools_when_no_call_is_due(refusal: str) -> None:
    writer = ScriptedWriter(refusal, "Hello.")
    assert ask(writer).parts == [Text("Hello.")]
    assert "query" not in writer.written
    calls_system, words_system = (prompt.messages[0]["content"] for prompt in writer.prompts)
    assert '"parameters": {"type": "object", "properties": {"city": {"type": "string"}}}' in calls_system
    assert calls_system.endswith("Be kind.")
    assert words_system == "Be kind."


def test_after_results_the_model_adds_to_its_list() -> None:
    writer = ScriptedWriter('calculate", "arguments": {"expression": "4 * 2"}}]')
    assert ask(writer, AFTER_OSLO).calls == [ToolCall("", "calculate", '{"expression": "4 * 2"}')]
    assert writer.prompts[0].opening == f'<tool_call>[{OSLO}, {{"name": "'
    assert not writer.prompts[0].trusted_opening
    assert 'weather(city="Oslo") returned 4 C' in writer.prompts[0].messages[-1]["content"]


def test_closing_the_list_leads_to_an_answer_from_the_results() -> None:
    writer = ScriptedWriter("It is 4 C.", odds=-9)
    assert ask(writer, AFTER_OSLO).parts == [Text("It is 4 C.")]
    assert "returned 4 C" in writer.prompts[0].messages[-1]["content"]


def test_a_repeat_leads_to_an_answer() -> None:
    writer = ScriptedWriter('weather", "arguments": {"city":"Oslo"}}]', "It is 4 C.")
    assert ask(writer, AFTER_OSLO).parts == [Text("It is 4 C.")]


def test_a_new_question_may_repeat_a_call() -> None:
    history = [*AFTER_OSLO, Reply([Text("4 C.")]), UserMessage("And now?")]
    assert len(ask(ScriptedWriter(listed(OSLO)), history).calls) == 1


def test_a_failure_is_shown_for_correction_and_then_forgotten() -> None:
    writer = ScriptedWriter(listed(OSLO))
    assert len(ask(writer, AFTER_TYPO).calls) == 1
    assert NOT_FOUND in writer.prompts[0].messages[-1]["content"]

    writer = ScriptedWriter("4 C.", odds=-9)
    ask(writer, AFTER_TYPO + AFTER_OSLO[1:])
    assert "Olso" not in str(writer.prompts)


def test_a_failure_that_is_not_corrected_is_reported() -> None:
    writer = ScriptedWriter(listed(OSLO.replace("Oslo", "Olso")), "I found no Olso.")
    assert ask(writer, AFTER_TYPO).calls == []
    assert NOT_FOUND in writer.prompts[1].messages[-1]["content"]


@pytest.mark.parametrize("code", ["denied", "expired", "unknown"])
def test_no_way_is_sought_round_a_refusal_or_a_doubtful_write(code: str) -> None:
    history = [QUESTION, *called("weather", "{}", f'{{"error":"{code}"}}', is_error=True)]
    assert ask(ScriptedWriter("I could not."), history).parts == [Text("I could not.")]


def test_markup_echoed_in_an_answer_is_neither_run_nor_shown() -> None:
    assert ask(ScriptedWriter(f"It says {listed(ROME)}", odds=-9), AFTER_OSLO).parts == [Text("It says")]


def test_tool_choice_none_shows_no_tools() -> None:
    writer = ScriptedWriter("No idea.")
    assert ask(writer, [QUESTION], "none").parts == [Text("No idea.")]
    assert "Does weather" not in str(writer.prompts)


def test_tool_choice_required_forces_a_call_even_a_repeat() -> None:
    writer = ScriptedWriter('weather", "arguments": {"city": "Oslo"}}]', odds=-9)
    assert len(ask(writer, AFTER_OSLO, "required").calls) == 1


def test_a_named_tool_is_the_only_one_called() -> None:
    writer = ScriptedWriter(f' {{"expression": "17*23"}}}}, {OSLO}]')
    assert [call.name for call in ask(writer, [QUESTION], "required", "calculate").calls] == ["calculate"]
    assert writer.prompts[0].opening == '<tool_call>[{"name": "calculate", "arguments":'
