import json

import pydantic
import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

from ferrule.errors import UsageError
from ferrule.train import export
from tests.train.shop import CHAIN, LOOKUP, NO_CALL, SLIP, lines_of, verified


@pytest.fixture
def exported(tmp_path):
    def exported(format, *drafts):
        count = export(verified(*drafts, instructions="Be brief."), tmp_path / "out.jsonl", format)
        rows = lines_of(tmp_path / "out.jsonl")
        assert count == len(rows)
        return rows

    return exported


def test_openai_gets_a_conversation_that_its_types_take(exported):
    [row] = exported("openai", CHAIN)
    messages = row["messages"]
    assert [it["role"][0] for it in messages] == list("suatata")
    pydantic.TypeAdapter(list[ChatCompletionMessageParam]).validate_python(messages)
    # The types leave out a key that they do not know.
    assert pydantic.TypeAdapter(list[ChatCompletionFunctionToolParam]).validate_python(row["tools"]) == row["tools"]
    [call] = messages[2]["tool_calls"]
    assert call["function"] == {"name": "contact", "arguments": '{"name": "Ana"}'}
    assert messages[3]["tool_call_id"] == call["id"] != messages[5]["tool_call_id"]


def test_openai_learns_no_mistake(exported):
    rows = exported("openai", SLIP)
    assert [[it["weight"] for it in row["messages"] if "weight" in it] for row in rows] == [[0, 1, 1], [1]]
    assert rows[1]["messages"][-1]["tool_calls"][0]["function"]["arguments"] == '{"item": "milk"}'


def test_trl_gets_a_row_for_each_reply_to_learn(exported):
    rows = exported("trl", SLIP, NO_CALL)
    assert [len(row["prompt"]) for row in rows] == [2, 4, 6, 2] and rows[-1]["by"] == "model:m"
    assert {json.dumps(row["completion"][0]["tool_calls"][0]["function"]) for row in rows[:2]} == {
        '{"name": "price", "arguments": {"item": "milk"}}'
    }
    assert json.loads(rows[0]["tools"])[0]["function"]["name"] == "price"


def test_pairs(exported):
    [row] = exported("openai-pairs", NO_CALL, LOOKUP)
    assert row["input"]["messages"][-1] == {"role": "user", "content": "What is tea?"}
    assert row["preferred_output"] == [{"role": "assistant", "content": "A drink."}]
    assert row["non_preferred_output"][0]["tool_calls"][0]["function"]["name"] == "price"
    [row] = exported("trl-pairs", NO_CALL, LOOKUP)
    assert row["chosen"] == [{"role": "assistant", "content": "A drink."}] and row["rejected"][0]["tool_calls"]
    with pytest.raises(UsageError, match="no preference pairs"):
        exported("trl-pairs", LOOKUP)
