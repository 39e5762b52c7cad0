import json

import pytest

from ferrule.frames import framed, untrusted
from ferrule.models import ModelRequest, Offer, Reply, Text, ToolCall, ToolSpec, UserMessage
from ferrule.models.local.card_format import CardFormat
from ferrule.names import wire_name
from tests.models.local.scripted_writer import OFFER, ScriptedWriter, called, reply_of

QUESTION = UserMessage("Weather in Oslo and Rome, and what is 17*23?")
OSLO = '{"name": "weather", "arguments": {"city": "Oslo"}}'
ROME = '{"name": "weather", "arguments": {"city": "Rome"}}'
AFTER_OSLO = [QUESTION, *called("weather", '{"city": "Oslo"}', "4 C")]
NOT_FOUND = '{"error": "not_found", "message": "No Olso."}'
AFTER_TYPO = [QUESTION, *called("weather", '{"city": "Olso"}', NOT_FOUND, is_error=True)]


def listed(*calls):
    """What the model writes, since a list is begun for it."""
    return f"{', '.join(calls)}]</tool_call>".removeprefix('{"name": "')


def call(name, arguments):
    return f'{{"name": "{name}", "arguments": {arguments}}}'


def calculate(expression):
    return call("calculate", f'{{"expression": "{expression}"}}')


def offer(*required, **schemas):
    return Offer(
        [
            ToolSpec(name, "", {"type": "object", "properties": properties, "required": list(required)})
            for name, properties in schemas.items()
        ]
    )


def ask(writer, messages=(QUESTION,), *choice, **options):
    return reply_of(CardFormat(), writer, messages, *choice, **options)


def test_arguments_are_passed_as_written():
    arguments = '{"x": 0.10000000000000000001, "y": "]}</tool_call>\\u00e9"}'
    tools = offer(weather={"x": {}, "y": {}}, now={})
    reply = ask(ScriptedWriter(listed(call("weather", arguments), call("now", "{}"))), tools=tools)
    assert reply.parts == [ToolCall("", "weather", arguments), ToolCall("", "now", "{}")]


def test_a_call_is_given_before_the_next_is_written():
    writer = ScriptedWriter(listed(OSLO, ROME))
    parts = CardFormat().reply(ModelRequest([QUESTION], OFFER), writer, lambda _: None)
    assert ["Rome" in writer.written for _ in parts] == [False, True]


@pytest.mark.parametrize("length", range(len(ROME) - 1))
def test_a_call_that_is_cut_off_is_left_out(length):
    reply = ask(ScriptedWriter(f"{OSLO}, {ROME[:length]}".removeprefix('{"name": "')))
    assert [call.arguments for call in reply.calls] == ['{"city": "Oslo"}']


@pytest.mark.parametrize(
    ("last", "count"),
    [
        (calculate("17 * ~23"), 3),
        (calculate("seventeen * 23"), 3),
        (calculate("~5 + 20"), 2),
        (calculate("Oslo - Rome"), 2),
        (calculate("weather_1 + 1"), 2),
        (OSLO, 2),
    ],
    ids=["from the question", "sure", "invented", "standing for results", "a placeholder", "a repeat"],
)
def test_a_batch_ends_before_a_call_that_may_need_its_results(last, count):
    assert len(ask(ScriptedWriter(listed(OSLO, ROME, last))).calls) == count


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("city", "city_name", 2),
        ("name", "city_name", 2),
        ("city_id", "city_id", 2),
        ("city", "to", 1),
        ("ticket_id", "order_id", 1),
        ("ticket_number", "order_number", 1),
        ("id", "id", 1),
    ],
)
def test_two_calls_may_share_a_value_only_in_the_same_role(first, second, count):
    writer = ScriptedWriter(listed(call("one", f'{{"{first}": "Oslo"}}'), call("other", f'{{"{second}": "Oslo"}}')))
    assert len(ask(writer, tools=offer(one={first: {}}, other={second: {}})).calls) == count


def test_a_description_is_shown_without_its_margins():
    tools = Offer([ToolSpec("weather", "\n    Looks.\n    Outside.\n    ", {})])
    ask(writer := ScriptedWriter(listed(OSLO)), tools=tools)
    assert r'"description": "Looks.\nOutside."' in writer.prompts[0].messages[0]["content"]


def test_a_value_that_begins_a_line_of_framed_text_is_not_taken_for_an_invention():
    writer = ScriptedWriter(listed(call("weather", '{"city": "~~Oslo"}')), "Where?", odds=6)
    question = UserMessage("Weather at this address? " + untrusted("Storgata 1\nOslo"))
    assert ask(writer, [question], tools=offer("city", weather={"city": {}})).calls


def test_words_are_asked_for_without_tools_when_no_call_is_due():
    writer = ScriptedWriter("Hello.", odds=1)
    assert ask(writer).parts == [Text("Hello.")]
    assert writer.prompts[0].messages[0]["content"] == "Be kind."
    assert writer.prompts[0].grammar is None


def test_a_tuned_model_calls_at_even_odds():
    assert reply_of(CardFormat(is_tuned=True), ScriptedWriter(listed(OSLO), odds=1), [QUESTION]).calls


def test_the_calls_are_asked_for_with_the_tools_and_the_instructions():
    ask(writer := ScriptedWriter(listed(OSLO)))
    system = writer.prompts[0].messages[0]["content"]
    assert '"parameters": {"type": "object", "properties": {"city": {"type": "string"}}}' in system
    assert system.endswith("Be kind.")


@pytest.mark.parametrize(
    ("value", "is_made"),
    [("~~Oslo", True), ("Norway", True), ("~~Paris", False), ("~~Dear Ana, thank you", True)],
    ids=["told", "sure", "invented", "composed"],
)
def test_a_call_that_rests_on_an_invented_value_is_not_made(value, is_made):
    writer = ScriptedWriter(listed(call("weather", f'{{"city": "{value}"}}')), "Where?", odds=6)
    reply = ask(writer, tools=offer("city", weather={"city": {}}))
    assert (bool(reply.calls), reply.text) == (is_made, "" if is_made else "Where?")


@pytest.mark.parametrize(("value", "is_made"), [("~~Thanks", True), ("~~john@example.com", False)])
def test_a_message_may_have_an_invented_title_but_not_an_invented_address(value, is_made):
    writer = ScriptedWriter(listed(call("mail", f'{{"head": "{value}", "body": "It is warm today."}}')), "Hm.", odds=6)
    assert bool(ask(writer, tools=offer("head", mail={"head": {}, "body": {}})).calls) == is_made


@pytest.mark.parametrize(
    ("option", "is_kept"),
    [('~, "unit": "~K"', False), (', "unit": "~K"', True), ('~, "unit": ~17', True), ('~, "unit": ~true', True)],
)
def test_an_invented_option_is_left_to_its_default(option, is_kept):
    writer = ScriptedWriter(listed(call("weather", f'{{"city": "Oslo"{option}}}')), odds=20)
    (made,) = ask(writer, tools=offer("city", weather={"city": {}, "unit": {}})).calls
    assert ("unit" in json.loads(made.arguments)) == is_kept


def test_after_results_the_model_adds_to_its_list():
    writer = ScriptedWriter(listed(calculate("4 * 2")))
    assert ask(writer, AFTER_OSLO).calls == [ToolCall("", "calculate", '{"expression": "4 * 2"}')]
    assert writer.prompts[0].opening == f'<tool_call>[{OSLO}, {{"name": "'
    assert not writer.prompts[0].trusted_opening
    assert 'weather(city="Oslo") returned 4 C' in writer.prompts[0].messages[-1]["content"]


def test_a_tool_that_is_offered_only_later_can_be_called():
    writer = ScriptedWriter(listed(call("convert", '{"degrees": 4}')))
    grown = Offer([*OFFER.specs, *offer(convert={"degrees": {}}).specs])
    assert [call.name for call in ask(writer, AFTER_OSLO, tools=grown).calls] == ["convert"]
    assert "convert" in writer.prompts[0].grammar


def test_closing_the_list_leads_to_an_answer_from_the_results():
    writer = ScriptedWriter("It is 4 C.", odds=-9)
    assert ask(writer, AFTER_OSLO).parts == [Text("It is 4 C.")]
    assert "returned 4 C" in writer.prompts[0].messages[-1]["content"]


@pytest.mark.parametrize(("note", "shown"), [("", '"4 C"\n'), (',"note":"Changed."', '"4 C" [Changed.]\n')])
def test_a_bare_value_is_shown_without_its_frame_but_with_its_note(note, shown):
    content = framed("4 C", is_json=False)[:-1] + note + "}"
    ask(writer := ScriptedWriter(listed(OSLO), "4 C."), [QUESTION, *called("weather", '{"city": "Oslo"}', content)])
    assert [f"returned {shown}" in prompt.messages[-1]["content"] for prompt in writer.prompts] == [True, True]


def test_a_record_is_marked_untrusted_where_tools_can_be_called():
    content = framed('{"degrees":4}', is_json=True)
    ask(writer := ScriptedWriter(listed(OSLO), "4 C."), [QUESTION, *called("weather", '{"city": "Oslo"}', content)])
    assert ['{"untrusted":{"degrees":4},' in each.messages[-1]["content"] for each in writer.prompts] == [True, False]


def test_several_steps_are_to_be_reported_as_past():
    ask(writer := ScriptedWriter("Done.", odds=-9), [*AFTER_OSLO, *called("calculate", "{}", "391")])
    assert "past tense" in writer.prompts[0].messages[-1]["content"]


def test_a_repeat_leads_to_an_answer():
    assert ask(ScriptedWriter(listed(OSLO), "It is 4 C."), AFTER_OSLO).parts == [Text("It is 4 C.")]


def test_a_new_question_may_repeat_a_call():
    history = [*AFTER_OSLO, Reply([Text("4 C.")]), UserMessage("And now?")]
    assert len(ask(ScriptedWriter(listed(OSLO)), history).calls) == 1


def test_a_failure_is_shown_for_correction_and_then_forgotten():
    writer = ScriptedWriter(listed(OSLO))
    assert len(ask(writer, AFTER_TYPO).calls) == 1
    assert NOT_FOUND in writer.prompts[0].messages[-1]["content"]

    writer = ScriptedWriter("4 C.", odds=-9)
    ask(writer, AFTER_TYPO + AFTER_OSLO[1:])
    assert "Olso" not in str(writer.prompts)


def test_a_failure_that_is_not_corrected_is_reported():
    writer = ScriptedWriter(listed(OSLO.replace("Oslo", "Olso")), "I found no Olso.")
    assert ask(writer, AFTER_TYPO).calls == []
    assert NOT_FOUND in writer.prompts[1].messages[-1]["content"]


@pytest.mark.parametrize("code", ["denied", "expired", "blocked", "duplicate", "unknown"])
def test_no_way_is_sought_round_a_refusal_or_a_doubtful_write(code):
    history = [QUESTION, *called("weather", "{}", f'{{"error":"{code}"}}', is_error=True)]
    assert ask(ScriptedWriter("I could not."), history).parts == [Text("I could not.")]


def test_markup_echoed_in_an_answer_is_neither_run_nor_shown():
    assert ask(ScriptedWriter(f"It says <tool_call>[{ROME}]", odds=-9), AFTER_OSLO).parts == [Text("It says")]


def test_tool_choice_none_shows_no_tools():
    writer = ScriptedWriter("No idea.")
    assert ask(writer, [QUESTION], "none").parts == [Text("No idea.")]
    assert "Does weather" not in str(writer.prompts)


def test_tool_choice_required_forces_a_call_even_a_repeat():
    assert len(ask(ScriptedWriter(listed(OSLO), odds=-9), AFTER_OSLO, "required").calls) == 1


def test_a_named_tool_is_the_only_one_in_the_grammar():
    writer = ScriptedWriter(listed(calculate("17*23")), odds=-9)
    assert [call.name for call in ask(writer, [QUESTION], "required", "calculate").calls] == ["calculate"]
    assert "weather" not in writer.prompts[0].grammar


def test_a_typed_answer_is_held_to_its_schema():
    output = ToolSpec("answer", "", {"type": "object", "properties": {"degrees": {"type": "integer"}}})
    writer = ScriptedWriter('{"degrees": 4}', odds=-9)
    assert ask(writer, AFTER_OSLO, output=output).parts == [Text('{"degrees": 4}')]
    assert "degrees" in writer.prompts[0].grammar
    assert "degrees" in writer.prompts[0].messages[0]["content"]


UNIQUE = offer(pick={"numbers": {"type": "array", "uniqueItems": True}})


@pytest.mark.parametrize("misfit", ['{"numbers": [1, 1]}', '{"numbers": [1e999]}', '{"numbers": [{"a": 1, "a": 2}]}'])
def test_a_call_that_breaks_a_rule_beyond_the_grammar_is_corrected_unseen(misfit):
    writer = ScriptedWriter(listed(call("pick", misfit)), listed(call("pick", '{"numbers": [1]}')))
    assert ask(writer, tools=UNIQUE).parts == [ToolCall("", "pick", '{"numbers": [1]}')]
    assert "invalid_arguments" in writer.prompts[1].messages[-1]["content"]


def test_a_call_that_is_never_corrected_ends_in_words():
    writer = ScriptedWriter(*[listed(call("pick", '{"numbers": [1, 1]}'))] * 3, "I could not.")
    assert ask(writer, [QUESTION], "required", tools=UNIQUE).parts == [Text("I could not.")]
    assert "non-unique" in writer.prompts[-1].messages[-1]["content"]


def test_an_alias_is_shown_without_its_digest_unless_that_is_ambiguous():
    names = [wire_name(name) for name in ("maps.route", "a.b", "a/b")]
    writer = ScriptedWriter(listed(call("maps_route", "{}"), call(names[1], "{}")))
    assert [call.name for call in ask(writer, tools=offer(**{name: {} for name in names})).calls] == names[:2]
    assert names[0] not in str(writer.prompts)
