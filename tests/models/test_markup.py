import json

import pytest

from ferrule.models.markup import has_markup, split_markup
from tests.helpers import echo, run_one

CALL = '{"name": "f", "arguments": {"a": 1}}'


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"Sure. <tool_call>\n{CALL}\n</tool_call><tool_call>{CALL}</tool_call>", 2),
        (f"Sure. [TOOL_CALLS] [{CALL}, {CALL}]", 2),
        ('Sure. <|python_tag|>{"name": "f", "parameters": {"a": 1}}', 1),
        ('Sure. <function=f>{"a": 1}</function>', 1),
        ('Sure. <tool_call>{"name": "f", "arguments": "{\\"a\\": 1}"}', 1),
        (f"```json\n{CALL}\n```", 1),
        (CALL, 1),
        ('{"type": "function", "name": "f", "parameters": {"a": 1}}', 1),
    ],
)
def test_calls_in_text(text, count):
    words, calls = split_markup(text)
    assert has_markup(text)
    assert words == ("Sure." if text.startswith("Sure") else "")
    assert [(call.name, json.loads(call.arguments)) for call in calls] == [("f", {"a": 1})] * count


@pytest.mark.parametrize("text", ["", "Use a tool_call.", '{"name": "Ana", "age": 3}', f"It looks like {CALL}"])
def test_plain_text(text):
    assert not has_markup(text)
    assert split_markup(text) == (text, [])


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "f", "arguments": {"a": 1',
        '{"name": "f", "arguments": {"a": 1, "a": 2}}',
        '{"name": "f", "arguments": {}, "dry_run": true}\f',
        '{"name": "f", "arguments": {"a": 1}, "parameters": {"a": 2}}',
        '{"name": "f", "arguments": ' + "[" * 100_000,
    ],
    ids=["cut off", "a key twice", "a stray key", "two sets of arguments", "too deep"],
)
def test_markup_that_cannot_be_read_is_passed_on_whole(body):
    [call] = split_markup(f"<tool_call>{body}")[1]
    assert call.name == "f" and body.strip() in call.arguments
    assert run_one(echo({"type": "object"}), call.arguments).status == "error"


def test_a_tag_inside_an_argument_is_not_a_call():
    inner = json.dumps({"name": "f", "arguments": {"text": f"<tool_call>{CALL}"}})
    assert len(split_markup(f"<tool_call>{inner}</tool_call>")[1]) == 1


def test_a_long_number_keeps_its_digits():
    [call] = split_markup('<tool_call>{"name": "f", "arguments": {"amount": 0.12345678901234567890123}}')[1]
    assert "0.12345678901234567890123" in call.arguments


def test_json_without_a_tag_must_name_a_tool_on_offer():
    for text in (CALL, f"Here:\n```json\n{CALL}\n```"):
        assert (has_markup(text, {"f"}), has_markup(text, {"g"})) == (True, False)
    assert split_markup(CALL, {"g"}) == (CALL, [])
    assert has_markup(f"<tool_call>{CALL}", {"g"})


@pytest.mark.parametrize(
    "text",
    [
        "<\uff5ctool\u2581calls\u2581begin\uff5c>f",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0",
        "<|channel|>commentary to=functions.f <|message|>{}",
        '<function_calls><invoke name="f"></invoke>',
        "```tool_code\nf(a=1)\n```",
        f"I will call it.\n```json\n{CALL}\n```",
    ],
)
def test_markup_that_is_noticed_but_not_read(text):
    assert has_markup(text, {"f"})
    assert split_markup(text, {"f"}) == (text, [])


def test_leading_space_is_passed_over_once():
    assert not has_markup("\n" * 1_000_000 + "Hi")  # Hours, if it is tried again from each place.
