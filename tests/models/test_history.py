"""Whatever happened before, the next request is valid for the provider that it goes to."""

import json

import pytest

from ferrule import Agent, File, tool
from ferrule.errors import ModelError
from ferrule.models import Reply, Text, ToolCall, ToolResult, ToolResults, UserMessage, turns
from ferrule.models import history as history_module
from ferrule.models.model import Retrying
from tests.helpers import giving
from tests.models.provider import PICTURE, exchange, offer, photo, refusal, weather, weather_in
from tests.models.wires import SIGNATURE, WIRES, Call, Think


async def thoughtful_history(provider, call_id="a"):
    provider.will_say(Think("Private thought."), "Looking.", weather_in("Oslo", call_id))
    reply = await provider.ask(tools=offer(weather))
    stored = json.loads(json.dumps(reply.dump()))
    return [UserMessage("Hello"), Reply.load(stored), ToolResults([ToolResult(call_id, "weather", "Mild")])]


async def test_reasoning_goes_back_as_the_provider_gave_it(provider, wire):
    body = await provider.sent(*await thoughtful_history(provider), tools=offer(weather))
    given = wire.whole(Think("Private thought."), "Looking.", weather_in("Oslo", "a"))
    expected = {
        "openai-chat": lambda: [given["choices"][0]["message"]],
        "openai": lambda: [*given["output"][:2], {k: v for k, v in given["output"][2].items() if k != "status"}],
        "anthropic": lambda: [{"role": "assistant", "content": given["content"]}],
        "gemini": lambda: given["steps"],
        "bedrock": lambda: [given["output"]["message"]],
    }
    assert provider.history(body)[1:-1] == expected[wire.dialect]()


@pytest.mark.parametrize("origin", WIRES, ids=repr)
async def test_a_conversation_moves_without_its_reasoning(provider, providers, origin):
    history = await thoughtful_history(providers[origin.dialect], "t:1 é" * 20)
    history[1].provider += ".elsewhere"
    text = json.dumps(await provider.sent(*history, tools=offer(weather)))
    assert "Looking." in text
    assert not any(private in text for private in ("Private", SIGNATURE, "fc_2", "msg_1", "t:1"))


async def test_gemini_is_told_not_to_check_a_foreign_call(gemini):
    calls = Reply([ToolCall("a", "f", "{}"), ToolCall("b", "f", "{}")])
    results = ToolResults([ToolResult("a", "f", "1"), ToolResult("b", "f", "2")])
    steps = (await gemini.sent(UserMessage("Hi"), calls, results))["input"]
    assert [step.get("signature") for step in steps[1:3]] == ["c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=", None]


async def test_one_bedrock_vendor_is_not_sent_anothers_reasoning(bedrock):
    history = await thoughtful_history(bedrock)
    assert SIGNATURE in str(await bedrock.sent(*history, model=bedrock.model("eu.anthropic.claude-opus-5")))
    assert SIGNATURE not in str(await bedrock.sent(*history, model=bedrock.model("us.amazon.nova-pro-v1:0")))


@pytest.mark.parametrize(
    "arguments",
    ["", '{"a": ', "[1]", "null", '{"a": NaN}', '{"a": 1e999}', "{}{}", '{"a":' * 300 + "1" + "}" * 300],
    ids=lambda text: text[:12],
)
async def test_bad_arguments_are_replayed_as_an_object(provider, arguments):
    body = await provider.sent(UserMessage("Hi"), *exchange(name="3d/render", arguments=arguments, is_error=True))
    assert "3d/render" not in json.dumps(body)


ODD_HISTORIES = {
    "two user messages": lambda: [UserMessage("One"), UserMessage("Two")],
    "an empty prompt": lambda: [UserMessage(" ")],
    "empty replies": lambda: [
        UserMessage("One"),
        Reply([]),
        UserMessage("Two"),
        Reply([Text("\n")]),
        UserMessage("Three"),
    ],
    "two replies": lambda: [UserMessage("One"), Reply([Text("A")], "pause"), Reply([Text("B")]), UserMessage("Two")],
    "a user message after results": lambda: [UserMessage("One"), *exchange(), UserMessage("Two")],
    "a pruned start": lambda: [*exchange(), UserMessage("Two")],
    "another provider's paused reply": lambda: [UserMessage("One"), Reply([Text("A")], "pause", provider="elsewhere")],
}


@pytest.mark.parametrize("case", ODD_HISTORIES)
async def test_odd_histories(provider, case):
    await provider.sent(*ODD_HISTORIES[case]())


async def test_reasoning_that_was_cut_off_is_not_replayed(provider, wire):
    provider.will_say(Think("Unfinished"), stop=wire.length)
    reply = await provider.ask()
    assert "Unfinished" not in str(await provider.sent(UserMessage("Hello"), reply, UserMessage("Well?")))


async def test_an_id_that_comes_back_on_a_later_turn(provider):
    for city in ("Oslo", "Rome"):
        provider.will_say(weather_in(city, "t:1"), weather_in(city * 2, "t:1"), weather_in(city * 3, ""))
    provider.will_say("Done")
    assert len((await provider.agent(weather).run("Go")).outcomes) == 6
    provider.assert_each_request_extends_the_last()


async def test_empty_results_can_be_told_apart(provider, wire):
    results = [[], "", None, " ", {}, 0, False, ValueError()]
    provider.will_say(*[Call("give", id=f"c{n}") for n in range(len(results))])
    provider.will_say("Done")
    await provider.agent(tool(giving(*results), effect="read")).run("Go")
    sent = {content for kind, _, content in wire.exchanges(provider.bodies()[-1]) if kind == "result"}
    assert len(sent) == len(results) and all(map(str.strip, sent))


async def test_an_approval_left_unanswered_is_closed(provider, wire):
    @tool(effect="irreversible")
    def launch():
        raise AssertionError

    provider.will_say(weather_in("Oslo", "a"), Call("launch", "", "b"))
    provider.will_say("As you wish.")
    agent = provider.agent(weather, launch)
    paused = await agent.run("Go")
    await agent.run("Stop", after=paused.run_id)
    results = [content for kind, _, content in wire.exchanges(provider.bodies()[-1]) if kind == "result"]
    assert "21 degrees" in results[0]
    assert "error" in results[1]


async def test_files_are_native_or_left_as_their_placeholder(provider):
    pdf, blob = File(b"%PDF-1.4 report", "application/pdf", "a/b.pdf"), File(b"\0opaque bytes", "application/zip")
    text = json.dumps(await provider.sent(UserMessage("Hi"), *exchange(PICTURE, pdf, blob)))
    assert (text.count(PICTURE.base64), text.count(pdf.base64), text.count(blob.base64)) == (1, 1, 0)


async def test_bedrock_models_that_want_results_alone(bedrock):
    body = await bedrock.sent(UserMessage("Hi"), *exchange(PICTURE), model=bedrock.model("us.meta.llama4-scout-v1:0"))
    assert body["messages"][2]["content"] == [{"toolResult": {"toolUseId": "a", "content": [{"text": "ok"}]}}]
    assert "image" in body["messages"][4]["content"][0]
    assert "cachePoint" not in str(body)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (400, "messages.2.content.0.image.source.base64: image exceeds 5 MB maximum"),
        (400, "llama-3 is not a multimodal model"),
        (500, "image input is not supported"),
    ],
)
async def test_a_model_that_refuses_images_gets_the_placeholder(provider, status, message):
    provider.will_say(Call("photo", "", "a"))
    provider.server.script(refusal(message, status))
    provider.will_say(weather_in("Oslo", "b"))
    provider.will_say("Done")
    model = provider.model(retries=0)
    assert (await Agent(model, [photo, weather]).run("Go")).output == "Done"
    assert [PICTURE.base64 in str(body) for body in provider.bodies()] == [False, True, False, False]
    # The fault may have been that one image's, so other conversations still get theirs.
    assert PICTURE.base64 in str(await provider.sent(UserMessage("Hi"), *exchange(PICTURE), model=model))


@pytest.mark.parametrize(
    "message",
    ["On-demand isn't supported. Use provisioned throughput", "Invalid revision 12", "Invalid model llama-3.2-vision"],
)
async def test_an_error_about_something_else_costs_no_images(provider, message):
    provider.server.script(refusal(message))
    with pytest.raises(ModelError, match=message):
        await provider.ask(UserMessage("Hi"), *exchange(PICTURE))
    assert len(provider.server.requests) == 1


async def test_after_a_500_the_same_request_is_tried_first(provider):
    provider.server.script(*[refusal("image input is not supported", 500)] * 2)
    await provider.sent(UserMessage("Hi"), *exchange(PICTURE))
    assert [PICTURE.base64 in str(body) for body in provider.bodies()] == [True, True, False]


@pytest.mark.parametrize("media_type", ["image/gif", "audio/x-wav", "video/mp4"])
async def test_gemini_gets_a_placeholder_for_what_it_may_refuse(gemini, media_type):
    file = File(b"some bytes", media_type)
    assert file.base64 not in str(await gemini.sent(UserMessage("Hi"), *exchange(file)))


async def test_reasoning_that_the_provider_no_longer_takes_is_dropped(provider):
    history = await thoughtful_history(provider, "t:1")
    provider.server.script(refusal("Invalid signature. The block is bound to a different conversation."))
    assert "Private" not in str(await provider.sent(*history))
    assert "earlier reasoning" in next(delta.reason for delta in provider.deltas if isinstance(delta, Retrying))


async def test_each_message_and_schema_is_encoded_once(provider, monkeypatch):
    encoded, compiled = [], []
    encode, compile_tools = history_module._encode, turns.compile_tools
    monkeypatch.setattr(history_module, "_encode", lambda *given: encoded.append(given[0]) or encode(*given))
    monkeypatch.setattr(
        turns, "compile_tools", lambda *given, **more: compiled.append(1) or compile_tools(*given, **more)
    )
    for step in range(4):
        provider.will_say(weather_in(f"City {step}", f"c{step}"))
    provider.will_say("Done")
    await provider.agent(weather).run("Go")
    assert (len(encoded), len(compiled)) == (9, 1)
