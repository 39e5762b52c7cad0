"""The ways in which servers that speak Chat Completions bend it."""

import json

import pytest

from ferrule.errors import ModelError
from ferrule.models import HostedModel, Opaque, Reply, ToolCall, ToolChoice, ToolResult, ToolResults, UserMessage
from tests.loopback import Response, sse
from tests.models.provider import PICTURE, fragment, offer, read, refusal, weather, weather_in
from tests.models.wires import CHAT


def test_unusual_framing():
    one = json.dumps({"choices": [{"delta": {"content": "a"}}]})
    stream = f"\ufeffdata:{one}\ndata: {one}\n\n: keep-alive\n\ndata:\n\nid: 4\ndata: {one[:12]}\ndata: {one[12:]}\n\n"
    assert read(CHAT, [stream.encode(), CHAT.chunk("stop").rstrip()])[0].text == "aaa"


def test_a_running_total_of_usage_is_not_added_up():
    chunks = [sse({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": n}}) for n in (1, 2, 3)]
    assert read(CHAT, [*chunks, CHAT.chunk("stop")])[0].usage.total_tokens == 12


def test_counts_sent_as_text():
    usage = sse({"choices": [], "usage": {"prompt_tokens": "3", "completion_tokens": "many"}})
    assert read(CHAT, [CHAT.chunk("stop"), usage])[0].usage.total_tokens == 3


def test_a_keep_alive_is_passed_over():
    assert read(CHAT, [b"data: ping\n\n", *CHAT.events("Hi")])[0].text == "Hi"


def test_a_legacy_function_call():
    pieces = [{"name": "f", "arguments": '{"a"'}, {"arguments": ":1}"}]
    reply, _ = read(CHAT, [*[CHAT.chunk(function_call=piece) for piece in pieces], CHAT.chunk("function_call")])
    assert (reply.calls, reply.finish) == ([ToolCall("", "f", '{"a":1}')], "stop")


def test_a_message_stands_in_for_deltas_or_sums_them_up():
    items = ("Looking.", weather_in("Oslo"))
    message, expected = sse(CHAT.whole(*items)), read(CHAT, CHAT.events(*items))[0]
    assert read(CHAT, [message])[0] == read(CHAT, [*CHAT.events(*items)[:-1], message])[0] == expected


@pytest.mark.parametrize(
    ("reason", "finish"), [("max_tokens", "length"), ("MAX_TOKENS", "length"), ("refusal", "refusal"), ("eos", "stop")]
)
def test_other_providers_stop_reasons(reason, finish):
    assert read(CHAT, CHAT.events("Well", stop=reason))[0].finish == finish


def test_a_stream_that_only_ends_is_no_reply():
    with pytest.raises(ModelError, match="ended before"):
        read(CHAT, [b"data: [DONE]\n\n"])


def test_a_refusal():
    reply, _ = read(CHAT, [CHAT.chunk(refusal="No."), CHAT.chunk("stop")])
    assert (reply.text, reply.finish) == ("No.", "refusal")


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
    history = [
        UserMessage("One"),
        UserMessage("Two"),
        Reply([ToolCall("toolu_0123456789", "photo", "{}")]),
        ToolResults([ToolResult("toolu_0123456789", "photo", "[file]", files=(PICTURE,))]),
        UserMessage("Three"),
    ]
    messages = (await chat.sent(*history, model=chat.model("mistral-large")))["messages"]
    assert "".join(message["role"][0] for message in messages) == "uauatauau"
    assert messages[4]["tool_call_id"].isalnum()
    assert len(messages[4]["tool_call_id"]) == 9


async def test_deepseek_gets_reasoning_on_every_reply(chat):
    model = chat.model(profile={"needs_reasoning": True})
    body = await chat.sent(
        UserMessage("Hi"), Reply([ToolCall("a", "f", "")]), ToolResults([ToolResult("a", "f", "1")]), model=model
    )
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
