"""Tool choice, caching, storage, options and native output."""

import json

import pytest

from ferrule import Agent, tool
from ferrule.errors import ModelError, UsageError
from ferrule.models import ToolChoice, ToolLeftOutWarning, ToolSpec
from ferrule.names import wire_name
from tests.helpers import echo
from tests.loopback import whole
from tests.models.provider import offer, photo, refusal, weather, weather_in

OUTPUT = ToolSpec("answer", "A forecast.", weather.parameters)
CHOICES = {
    "openai-chat": ("required", {"type": "function", "function": {"name": "weather"}}, "none"),
    "openai": ("required", {"type": "function", "name": "weather"}, "none"),
    "anthropic": ({"type": "any"}, {"type": "tool", "name": "weather"}, {"type": "none"}),
    "gemini": ("any", {"allowed_tools": {"mode": "any", "tools": ["weather"]}}, "none"),
    "bedrock": ({"any": {}}, {"tool": {"name": "weather"}}, None),
}


def choice_in(body):
    holder = body.get("generation_config") or body.get("toolConfig") or body
    return holder.get("tool_choice") or holder.get("toolChoice")


def many_tools(count):
    return [tool(weather, name=f"tool_{number}") for number in range(count)]


async def test_tool_choice(provider, wire):
    choices = (ToolChoice("required"), ToolChoice("required", "weather"), ToolChoice("none"))
    for choice, expected in zip(choices, CHOICES[wire.dialect], strict=True):
        assert choice_in(await provider.sent(tools=offer(weather, photo), tool_choice=choice)) == expected
        assert choice_in(await provider.sent(tool_choice=choice)) is None


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
@pytest.mark.parametrize("name", ["claude-sonnet-5-5", "claude-opus-5-6", "claude-fable-5-1", "claude-mythos-5-2"])
async def test_models_known_to_reject_forcing_are_asked_in_words(providers, dialect, name):
    provider = providers[dialect]
    provider.will_say(weather_in("Oslo"))
    provider.will_say("Mild")
    provider.will_say("Bye")
    model = provider.model(f"anthropic.{name}" if dialect == "bedrock" else name)
    agent = Agent(model, [weather])
    result = await agent.run("Hi", tool_choice="weather")
    await agent.run("Thanks", after=result.run_id)  # From the journal.
    first = provider.bodies()[0]
    assert choice_in(first) is None
    assert "Call the tool weather now." in str(first["messages"][-1])
    provider.assert_each_request_extends_the_last()


async def test_a_model_that_turns_out_to_reject_forcing(provider):
    model, fields = provider.model(), {"tools": offer(weather), "tool_choice": ToolChoice("required")}
    provider.server.script(refusal("tool_choice is not supported while thinking"))
    for _ in range(2):
        assert "Call one of the tools now." in str(await provider.sent(model=model, **fields))
    assert len(provider.server.requests) == 3


async def test_a_server_that_refuses_strict_tools(provider):
    provider.server.script(refusal("tools.0.strict: Extra inputs are not permitted"))
    text = json.dumps(await provider.sent(tools=offer(weather)))
    assert '"strict": true' not in text
    assert "validated" not in text


async def test_nothing_is_conceded_twice(provider):
    provider.server.script(*[refusal("strict tool_choice cache_control response_format image")] * 9)
    with pytest.raises(ModelError):
        await provider.ask(tools=offer(weather), tool_choice=ToolChoice("required"), output=OUTPUT)
    assert len(provider.server.requests) <= 5


@pytest.mark.parametrize("dialect", ["openai", "gemini"])
async def test_conversations_are_stored_only_on_request(providers, dialect):
    provider = providers[dialect]
    assert (await provider.sent())["store"] is False
    assert (await provider.sent(model=provider.model(options={"store": True})))["store"] is True


async def test_anthropic_caches_the_fixed_start_and_the_conversation(anthropic):
    mark = {"type": "ephemeral"}
    body = await anthropic.sent(tools=offer(weather, photo))
    assert [each.get("cache_control") for each in [*body["tools"], body]] == [None, mark, mark]
    body = await anthropic.sent(instructions="Hi", model=anthropic.model(options={"cache_control": {"ttl": "1h"}}))
    assert body["system"][0]["cache_control"] == body["cache_control"] == mark | {"ttl": "1h"}
    body = await anthropic.sent(tools=offer(weather), model=anthropic.model(options={"cache_control": None}))
    assert "cache_control" not in str(body)


async def test_bedrock_caches_where_the_model_can(bedrock):
    point = {"cachePoint": {"type": "default"}}
    body = await bedrock.sent(tools=offer(weather), instructions="Hi")
    assert body["system"][-1] == body["messages"][-1]["content"][-1] == point
    assert (await bedrock.sent(tools=offer(weather)))["toolConfig"]["tools"][-1] == point
    bedrock.server.script(whole({"message": "This model doesn't support the cachePoint field."}, 400))
    assert "cachePoint" not in str(await bedrock.sent(instructions="Hi"))


async def test_options_are_merged_with_ferrules_own_fields(provider, wire):
    search = {"type": "web_search_20250305", "name": "web_search"}
    guardrail = {"guardrailIdentifier": "abc123", "guardrailVersion": "1", "streamProcessingMode": "sync"}
    options = {
        "openai-chat": {"stream_options": {"include_obfuscation": False}, "parallel_tool_calls": False},
        "openai": {"text": {"verbosity": "low"}, "tools": [{"type": "web_search"}], "tool_choice": "auto"},
        "anthropic": {
            "output_config": {"effort": "low"},
            "tool_choice": {"disable_parallel_tool_use": True},
            "tools": [search],
            "max_tokens": 99,
        },
        "gemini": {"generation_config": {"thinking_level": "low"}, "tools": [{"type": "google_search"}]},
        "bedrock": {
            "guardrailConfig": guardrail,
            "inferenceConfig": {"temperature": 0.5},
            "outputConfig": {"effort": "low"},
            "toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]},
        },
    }[wire.dialect]
    fields = {"tools": offer(weather), "tool_choice": ToolChoice("required"), "output": OUTPUT, "instructions": "Hi"}
    plain, changed = await provider.sent(**fields), await provider.sent(model=provider.model(options=options), **fields)
    assert leaves(changed) >= leaves(options) - {("tool_choice", "auto")}
    assert leaves(changed) >= leaves(plain) - {("max_tokens", 32_000)}
    for choice in (ToolChoice(), ToolChoice("none")):
        await provider.sent(model=provider.model(options=options), tools=offer(weather), tool_choice=choice)
    assert "parallel_tool_calls" not in await provider.sent(model=provider.model(options=options))


@pytest.mark.parametrize(("dialect", "key"), [("anthropic", "system"), ("gemini", "system_instruction")])
async def test_an_option_adds_to_the_instructions(providers, dialect, key):
    provider = providers[dialect]
    body = await provider.sent(model=provider.model(options={key: "Second"}), instructions="First")
    assert 0 <= str(body[key]).index("First") < str(body[key]).index("Second")


async def test_waiting_for_arguments_leaves_the_cached_prefix_alone(provider, wire):
    plain, watched = [await provider.sent(tools=offer(weather), streams_arguments=it) for it in (False, True)]
    if wire.dialect == "gemini":
        assert watched["generation_config"].pop("stream_function_call_arguments")
    assert watched == plain


async def test_a_gemini_model_that_cannot_stream_arguments(gemini):
    gemini.server.script(refusal("stream_function_call_arguments is not supported"))
    assert "stream_function" not in str(await gemini.sent(tools=offer(weather), streams_arguments=True))


async def test_streaming_can_be_turned_off(provider, wire):
    provider.server.script(whole(wire.whole("Hi")))
    assert (await provider.ask(model=provider.model(options={"stream": False}))).text == "Hi"
    assert not provider.bodies()[0].get("stream")
    assert "stream" not in provider.server.requests[0].path


def leaves(value, path=()):
    if isinstance(value, dict):
        return {leaf for key, member in value.items() for leaf in leaves(member, (*path, key))}
    return {leaf for item in value for leaf in leaves(item, path)} if isinstance(value, list) else {(*path, value)}


@pytest.mark.parametrize("value", [None, "text", [], {}])
async def test_no_option_repeats_a_key(provider, wire, value):
    fields = {"tools": offer(weather), "instructions": "Hi", "output": OUTPUT}
    for key in (await provider.sent(**fields)).keys() - {wire.history_key}:
        provider.will_say("Fine")
        await provider.ask(model=provider.model(options={key: value}), **fields)
        keys = [name for name, _ in json.loads(provider.server.requests[-1].raw, object_pairs_hook=list)]
        assert len(keys) == len(set(keys))


def test_bad_settings_are_refused_at_once(provider, wire):
    for settings, advice in [
        ({"options": {wire.history_key: []}}, "holds the conversation"),
        ({"options": {"seed": object()}}, "must be JSON"),
        ({"profile": {"strict_tool": False}}, "Did you mean 'strict_tools'"),
        ({"base_url": "localhost:8000"}, "not an http"),
        ({"base_url": "http://127.0.0.1:port"}, "not an http"),
        ({"api_key": "a\nb"}, "line break"),
    ]:
        with pytest.raises(UsageError, match=advice):
            provider.model(**settings)


async def test_native_output(provider, wire):
    assert provider.model().output_mode(OUTPUT, offer(photo)) == "native"
    body = await provider.sent(tools=offer(photo), output=OUTPUT)
    schema = {
        "openai-chat": lambda: body["response_format"]["json_schema"]["schema"],
        "openai": lambda: body["text"]["format"]["schema"],
        "anthropic": lambda: body["output_config"]["format"]["schema"],
        "gemini": lambda: body["response_format"]["schema"],
        "bedrock": lambda: json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]),
    }[wire.dialect]()
    assert (list(schema["properties"]), schema["additionalProperties"]) == (["city", "days"], False)
    assert "A forecast." in str(body)


def test_output_that_would_lose_something_goes_through_a_tool(provider):
    tags = {"type": "object", "properties": {"tags": {"type": "object", "additionalProperties": {"type": "string"}}}}
    assert provider.model().output_mode(ToolSpec("answer", "", tags), offer()) == "tool"


@pytest.mark.parametrize(
    ("dialect", "name", "alone", "with_tools"),
    [
        ("openai-chat", "qwen3-8b", "tool", "tool"),
        ("openai-chat", "gpt-4-turbo", "tool", "tool"),
        ("openai", "gpt-oss-20b", "tool", "tool"),
        ("anthropic", "claude-3-5-haiku-20241022", "tool", "tool"),
        ("anthropic", "claude-sonnet-4-20250514", "tool", "tool"),
        ("anthropic", "claude-haiku-4-5-20251001", "native", "native"),
        ("anthropic", "glm-5", "tool", "tool"),
        ("gemini", "gemini-2.5-flash", "native", "tool"),
        ("bedrock", "global.anthropic.claude-fable-5", "tool", "tool"),
        ("bedrock", "us.amazon.nova-pro-v1:0", "tool", "tool"),
    ],
)
def test_output_mode_depends_on_the_model(providers, dialect, name, alone, with_tools):
    model = providers[dialect].model(name)
    assert [model.output_mode(OUTPUT, tools) for tools in (offer(), offer(photo))] == [alone, with_tools]


async def test_a_refused_schema_mode_becomes_an_instruction(provider):
    provider.server.script(refusal("This response_format type is unavailable"))
    sent = str(await provider.sent(output=ToolSpec("answer", "", OUTPUT.parameters | {"$comment": "Idle."})))
    assert "Answer with only a JSON object" in sent and "Idle" not in sent


async def test_a_tool_that_cannot_be_sent_is_left_out_by_name(provider, wire):
    odd = echo({"properties": {"$top": {}, wire_name("$top"): {}}}, "odd")
    with pytest.warns(ToolLeftOutWarning, match="is not offered odd: "):
        body = await provider.sent(tools=offer(odd, weather), tool_choice=ToolChoice("required", "odd"))
    assert len(wire.tools(body)) == 1


async def test_tools_past_the_cap_are_left_out_by_name(anthropic, chat):
    with pytest.warns(ToolLeftOutWarning, match="tool_128, tool_129: the provider takes at most 128 tools"):
        assert len((await chat.sent(tools=offer(*many_tools(130))))["tools"]) == 128
    assert len((await anthropic.sent(tools=offer(*many_tools(130))))["tools"]) == 130
