import json

import pytest

from ferrule.models.markup import has_markup, split_markup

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
        '{"name": "f", "arguments": {}, "dry_run": true}',
        '{"name": "f", "arguments": {"a": 1}, "parameters": {"a": 2}}',
        '{"name": "f", "arguments": ' + "[" * 100_000,
    ],
    ids=["cut off", "a key twice", "a stray key", "two sets of arguments", "too deep"],
)
def test_markup_that_cannot_be_read_is_passed_on_whole(body):
    [call] = split_markup(f"<tool_call>{body}")[1]
    assert (call.name, call.arguments) == ("f", body)


def test_a_tag_inside_an_argument_is_not_a_call():
    inner = json.dumps({"name": "f", "arguments": {"text": f"<tool_call>{CALL}"}})
    assert len(split_markup(f"<tool_call>{inner}</tool_call>")[1]) == 1


def test_a_long_number_keeps_its_digits():
    [call] = split_markup('<tool_call>{"name": "f", "arguments": {"amount": 0.12345678901234567890123}}')[1]
    assert "0.12345678901234567890123" in call.arguments
