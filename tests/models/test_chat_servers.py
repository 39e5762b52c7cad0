"""The ways in which servers that speak Chat Completions bend it."""

import json

import pytest

from ferrule.errors import ModelError
from ferrule.models import HostedModel, Opaque, Reply, ToolCall, ToolChoice, ToolResult, ToolResults, UserMessage
from tests.loopback import Response, sse
from tests.models.provider import PICTURE, offer, read, refusal, weather
from tests.models.wires import CHAT


def fragment(arguments=None, name=None, **fields):
    function = {key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None}
    return CHAT.chunk(tool_calls=[{"function": function, **fields}])


STREAMS = {
    "no index": (
        [fragment('{"a"', "f", id="1"), fragment(":1}"), fragment("{", "g", id="2"), fragment("}")],
        [("1", "f", '{"a":1}'), ("2", "g", "{}")],
    ),
    "name and id in every chunk": (
        [fragment(piece, "f", id="1", index=0) for piece in ("", '{"a":', "{}", "}", "")],
        [("1", "f", '{"a":{}}')],
    ),
    "a new id in every chunk": (
        [fragment('{"a"', "f", id="1", index=0), fragment(":1}", id="2", index=0)],
        [("1", "f", '{"a":1}')],
    ),
    "the name in pieces": (
        [fragment("", "get_", id="1", index=0), fragment("", "time", index=0), fragment("{}", index=0)],
        [("1", "get_time", "{}")],
    ),
    "one index for all": (
        [fragment("{}", "f", id="1", index=0), fragment("{}", "f", id="2", index=0)],
        [("1", "f", "{}"), ("2", "f", "{}")],
    ),
    "one id and no index": (
        [fragment('{"a":1}', "f", id="t:1"), fragment('{"a":2}', "f", id="t:1")],
        [("t:1", "f", '{"a":1}'), ("t:1", "f", '{"a":2}')],
    ),
    "one id, no index, and arguments after the name": (
        [
            fragment("", "f", id="t:1"),
            fragment('{"a":1}'),
            fragment("", "f", id="t:1"),
            fragment('{"a"'),
            fragment(":2}"),
        ],
        [("t:1", "f", '{"a":1}'), ("t:1", "f", '{"a":2}')],
    ),
    "no ids and no parameters": (
        [fragment("", "f", id="", index=0), fragment("", "g", id="", index=0)],
        [("", "f", ""), ("", "g", "")],
    ),
    "interleaved": (
        [
            fragment("{", "f", id="1", index=0),
            fragment("{", "g", id="2", index=1),
            *[fragment("}", index=n) for n in (1, 0)],
        ],
        [("1", "f", "{}"), ("2", "g", "{}")],
    ),
    "two objects in one call are left for the pipeline to refuse": (
        [fragment('{"port":"X"}', "f", id="1", index=0), fragment('{"port":"Y"}', index=0)],
        [("1", "f", '{"port":"X"}{"port":"Y"}')],
    ),
    "arguments as an object": ([fragment({"a": 1}, "f", id=7)], [("7", "f", '{"a":1}')]),
}


@pytest.mark.parametrize("case", STREAMS)
@pytest.mark.parametrize(
    "end", [CHAT.chunk("stop"), CHAT.chunk("tool_calls"), b"data: [DONE]"], ids=["stop", "calls", "done"]
)
def test_calls(case, end):
    chunks, expected = STREAMS[case]
    reply, _ = read(CHAT, [*chunks, end])
    assert (reply.calls, reply.finish) == ([ToolCall(*call) for call in expected], "stop")


def test_unusual_framing():
    one = json.dumps({"choices": [{"delta": {"content": "a"}}]})
    stream = f"\ufeffdata:{one}\ndata: {one}\n\n: keep-alive\n\ndata:\n\nid: 4\ndata: {one[:12]}\ndata: {one[12:]}\n\n"
    assert read(CHAT, [stream.encode(), CHAT.chunk("stop").rstrip()])[0].text == "aaa"


def test_a_running_total_of_usage_is_not_added_up():
    chunks = [sse({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": n}}) for n in (1, 2, 3)]
    assert read(CHAT, [*chunks, CHAT.chunk("stop")])[0].usage.total_tokens == 12


def test_a_refusal():
    reply, _ = read(CHAT, [CHAT.chunk(refusal="No."), CHAT.chunk("stop")])
    assert (reply.text, reply.finish) == ("No.", "refusal")


@pytest.mark.parametrize(
    "chunk",
    [
        CHAT.chunk("error"),
        sse({"error": {"type": "invalid_request_error", "code": "tool_use_failed", "status_code": 400}}),
        sse({"error": "overloaded"}),
    ],
)
def test_failures_that_may_pass(chunk):
    with pytest.raises(ModelError) as caught:
        read(CHAT, [chunk])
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


async def test_a_servers_own_state_and_ids_go_back_to_it(providers):
    provider = providers["openai-chat"]
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    call = fragment("{}", "f", id="functions.f:0", extra_content={"signature": "s"})
    provider.server.script(
        Response([CHAT.chunk(content=[thinking]), CHAT.chunk(content="So"), call, CHAT.chunk("stop")])
    )
    reply = await provider.ask()
    provider.will_say("Done")
    await provider.ask(UserMessage("Hi"), reply, ToolResults([ToolResult("functions.f:0", "f", "1")]))
    _, said, result = provider.server.requests[-1].body["messages"]
    assert said["content"] == [thinking, {"type": "text", "text": "So"}]
    assert said["tool_calls"][0]["extra_content"] == {"signature": "s"}
    assert said["tool_calls"][0]["id"] == result["tool_call_id"] == "functions.f:0"


async def test_mistral_gets_its_ids_and_its_turns(providers):
    provider = providers["openai-chat"]
    history = [
        UserMessage("One"),
        UserMessage("Two"),
        Reply([ToolCall("toolu_0123456789", "photo", "{}")]),
        ToolResults([ToolResult("toolu_0123456789", "photo", "[file]", files=(PICTURE,))]),
        UserMessage("Three"),
    ]
    messages = (await provider.sent(*history, model=provider.model("mistral-large")))["messages"]
    assert "".join(message["role"][0] for message in messages) == "uauatauau"
    assert messages[4]["tool_call_id"].isalnum()
    assert len(messages[4]["tool_call_id"]) == 9


async def test_deepseek_gets_reasoning_on_every_reply(providers):
    provider = providers["openai-chat"]
    model = provider.model(profile={"needs_reasoning": True})
    body = await provider.sent(
        UserMessage("Hi"), Reply([ToolCall("a", "f", "")]), ToolResults([ToolResult("a", "f", "1")]), model=model
    )
    assert body["messages"][1]["reasoning_content"] == ""


async def test_ollama_is_asked_in_words_for_what_it_ignores(providers, monkeypatch):
    provider = providers["openai-chat"]
    monkeypatch.setenv("OLLAMA_HOST", provider.server.url.removeprefix("http://"))
    body = await provider.sent(
        model=HostedModel("ollama:qwen3:8b"), tools=offer(weather), tool_choice=ToolChoice("required")
    )
    assert (provider.server.requests[0].path, body["model"]) == ("/v1/chat/completions", "qwen3:8b")
    assert "authorization" not in provider.server.requests[0].headers
    assert "strict" not in body["tools"][0]["function"]
    assert body["messages"][-1]["content"] == "Call one of the tools now."


async def test_a_model_that_needs_responses_is_pointed_there(providers):
    provider = providers["openai-chat"]
    provider.server.script(refusal("Function tools with reasoning_effort are not supported. Use /v1/responses."))
    with pytest.raises(ModelError, match='Use "openai:gpt-5"'):
        await provider.ask(tools=offer(weather))
