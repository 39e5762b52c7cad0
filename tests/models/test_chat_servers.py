"""The ways in which servers that speak Chat Completions bend it."""

import json

import pytest

from ferrule.errors import ModelError
from ferrule.models import HostedModel, Opaque, ToolCall, ToolChoice, ToolResult, ToolResults, UserMessage
from tests.loopback import Response, sse
from tests.models.provider import PICTURE, exchange, fragment, offer, read, refusal, weather, weather_in
from tests.models.wires import CHAT


def counted(prompt, completion):
    return sse({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}})


STOP, ONE = CHAT.chunk("stop"), json.dumps({"choices": [{"delta": {"content": "a"}}]})
FRAMED = f"\ufeffdata:{ONE}\ndata: {ONE}\n\n: keep-alive\n\ndata:\n\nid: 4\ndata: {ONE[:12]}\ndata: {ONE[12:]}\n\n"
REASONS = {"max_tokens": "length", "MAX_TOKENS": "length", "refusal": "refusal", "eos": "stop"}
STREAMS = {
    "unusual framing": ([FRAMED.encode(), STOP.rstrip()], "aaa", "stop", 0),
    "a keep-alive": ([b"data: ping\n\n", *CHAT.events("Hi")], "Hi", "stop", 120),
    "a running total of usage": ([counted(9, 1), counted(9, 2), counted(9, 3), STOP], "", "stop", 12),
    "counts sent as text": ([STOP, counted("3", "many")], "", "stop", 3),
    "a refusal": ([CHAT.chunk(refusal="No."), STOP], "No.", "refusal", 0),
    **{f"another provider's {it}": (CHAT.events("Well", stop=it), "Well", REASONS[it], 120) for it in REASONS},
}


@pytest.mark.parametrize(("chunks", "text", "finish", "tokens"), STREAMS.values(), ids=STREAMS)
def test_what_is_read(chunks, text, finish, tokens):
    reply, _ = read(CHAT, chunks)
    assert (reply.text, reply.finish, reply.usage.total_tokens) == (text, finish, tokens)


def test_a_legacy_function_call():
    pieces = [{"name": "f", "arguments": '{"a"'}, {"arguments": ":1}"}]
    reply, _ = read(CHAT, [*[CHAT.chunk(function_call=piece) for piece in pieces], CHAT.chunk("function_call")])
    assert (reply.calls, reply.finish) == ([ToolCall("", "f", '{"a":1}')], "stop")


def test_a_message_stands_in_for_deltas_or_sums_them_up():
    items = ("Looking.", weather_in("Oslo"))
    message, expected = sse(CHAT.whole(*items)), read(CHAT, CHAT.events(*items))[0]
    assert read(CHAT, [message])[0] == read(CHAT, [*CHAT.events(*items)[:-1], message])[0] == expected


def test_a_stream_that_only_ends_is_no_reply():
    with pytest.raises(ModelError, match="ended before"):
        read(CHAT, [b"data: [DONE]\n\n"])


@pytest.mark.parametrize(
    "chunk",
    [
        CHAT.chunk("error"),
        sse({"error": {"type": "invalid_request_error", "code": "tool_use_failed", "status_code": 400}}),
        sse({"error": "overloaded"}),
        sse({"object": "error", "message": "boom", "code": 500}),
        b'event: error\ndata: {"message":"boom"}\n\n',
        b"event: error\ndata: boom\n",
        b'error: {"code":500,"message":"boom"}\n\n',
        b'{"error": {"message":"boom"}}\n',
    ],
)
def test_failures_that_may_pass(chunk):
    with pytest.raises(ModelError) as caught:
        read(CHAT, [fragment("{}", "purge", id="a", index=0), chunk, b"data: [DONE]\n\n"])
    assert caught.value.transient


def test_reasoning_details_are_put_back_together():
    details = [
        {"type": "reasoning.text", "index": 0, "text": "One "},
        {"type": "reasoning.text", "index": 0, "text": "two"},
        {"type": "reasoning.text", "index": 0, "signature": "s"},
        {"type": "reasoning.encrypted", "index": 1, "data": "x"},
    ]
    reply, _ = read(CHAT, [*[CHAT.chunk(reasoning_details=[detail]) for detail in details], CHAT.chunk("stop")])
    assert reply.parts == [
        Opaque({"reasoning_details": [details[0] | {"text": "One two", "signature": "s"}, details[3]]})
    ]


async def test_a_servers_own_state_and_ids_go_back_to_it(chat):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    call = fragment("{}", "f", id="functions.f:0", extra_content={"signature": "s"})
    chat.server.script(Response([CHAT.chunk(content=[thinking]), CHAT.chunk(content="So"), call, CHAT.chunk("stop")]))
    reply = await chat.ask()
    chat.will_say("Done")
    await chat.ask(UserMessage("Hi"), reply, ToolResults([ToolResult("functions.f:0", "f", "1")]))
    _, said, result = chat.server.requests[-1].body["messages"]
    assert said["content"] == [thinking, {"type": "text", "text": "So"}]
    assert said["tool_calls"][0]["extra_content"] == {"signature": "s"}
    assert said["tool_calls"][0]["id"] == result["tool_call_id"] == "functions.f:0"


async def test_mistral_gets_its_ids_and_its_turns(chat):
    history = [UserMessage("One"), UserMessage("Two"), *exchange(PICTURE, call_id="toolu_0123456789")]
    messages = (await chat.sent(*history, UserMessage("Three"), model=chat.model("mistral-large")))["messages"]
    assert "".join(message["role"][0] for message in messages) == "uauatauau"
    assert messages[4]["tool_call_id"].isalnum()
    assert len(messages[4]["tool_call_id"]) == 9


async def test_deepseek_gets_reasoning_on_every_reply(chat):
    body = await chat.sent(UserMessage("Hi"), *exchange(), model=chat.model(profile={"needs_reasoning": True}))
    assert body["messages"][1]["reasoning_content"] == ""


async def test_ollama_is_asked_in_words_for_what_it_ignores(chat, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", chat.server.url.removeprefix("http://"))
    body = await chat.sent(
        model=HostedModel("ollama:qwen3:8b"), tools=offer(weather), tool_choice=ToolChoice("required")
    )
    assert (chat.server.requests[0].path, body["model"]) == ("/v1/chat/completions", "qwen3:8b")
    assert "authorization" not in chat.server.requests[0].headers
    assert "strict" not in body["tools"][0]["function"]
    assert body["messages"][-1]["content"] == "Call one of the tools now."


async def test_a_model_that_needs_responses_is_pointed_there(chat):
    chat.server.script(refusal("Function tools with reasoning_effort are not supported. Use /v1/responses."))
    with pytest.raises(ModelError, match='Use "openai:gpt-5"'):
        await chat.ask(tools=offer(weather))
