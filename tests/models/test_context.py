"""Selection and compaction, as each provider is sent them."""

import itertools
import json

import pytest

from ferrule import Agent, Limits, tool
from ferrule.errors import ModelError
from ferrule.models import HostedModel
from ferrule.models.windows import is_too_long, stated_window
from tests.agent.context import many_tools, page
from tests.loopback import whole
from tests.models.provider import refusal, weather
from tests.models.wires import SIGNATURE, Call, Think

TOOLS = many_tools()
SEARCH = Call("search_tools", '{"query": "rate a hotel"}')
REFUSALS = {
    "openai-chat": {"error": {"message": "Please send less.", "code": "context_length_exceeded"}},
    "openai": {"error": {"message": "Your input exceeds the context window of this model."}},
    "anthropic": {
        "error": {"type": "invalid_request_error", "message": "prompt is too long: 9000 tokens > 8192 maximum"}
    },
    "gemini": [
        {"error": {"message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."}}
    ],
    "bedrock": {"message": "Input is too long for requested model."},
}


def will_read(provider, numbers):
    for number in numbers:
        provider.will_say(Think("Hm."), Call("page", json.dumps({"number": number}), f"call_{number}"))


async def test_a_compacted_history_is_valid_and_has_no_old_reasoning(provider):
    will_read(provider, range(20))
    provider.will_say("Done.")
    await provider.agent(page, limits=Limits(window=3000)).run("Read on.")
    bodies = [json.dumps(body) for body in provider.bodies()]
    first = next(at for at, body in enumerate(bodies) if "were removed" in body)
    assert "Hm." not in bodies[first] and SIGNATURE not in bodies[first] and "Hm." in bodies[first + 1]
    assert max(map(len, bodies)) < 20_000


async def test_a_context_length_error_compacts_and_retries_once(provider):
    will_read(provider, range(6))
    provider.server.script(whole(REFUSALS[provider.wire.dialect], 400))
    provider.will_say("Done.")
    assert (await provider.agent(page).run("Read on.")).output == "Done."
    refused, retried = provider.bodies(-2)
    assert len(json.dumps(retried)) < len(json.dumps(refused)) / 1.5 and "Page 5." in json.dumps(retried)


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("This model's maximum context length is 128,000 tokens. However, you requested 130000.", 128_000),
        ("Input tokens exceed the configured limit of 272000 tokens.", 272_000),
        ("input length and `max_tokens` exceed context limit: 178902 + 32000 > 200000", 200_000),
        ("prompt is too long: 34000 tokens > 32768 maximum", 32_768),
        ("The input token count (34000) exceeds the maximum number of tokens allowed (32768).", 32_768),
        ("request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it", 4096),
        ("The prompt has 9,000 tokens, and the local model's window holds 8,192.", 8192),
        ("Please reduce the length of the messages or completion.", None),
    ],
)
def test_refusals_for_length_are_known_by_their_words(words, window):
    error = ModelError(words, status=400)
    assert (is_too_long(error), stated_window(error)) == (True, window)


def test_other_refusals_are_not():
    assert not is_too_long(ModelError("Input tokens per minute exceeded.", status=429))
    assert not is_too_long(ModelError("max_tokens exceeds the limit for this model.", status=400))


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("anthropic:claude-haiku-4-5", 200_000),
        ("anthropic:claude-sonnet-4-20250514", 200_000),
        ("anthropic:claude-sonnet-5", 1_000_000),
        ("openai:gpt-5", 272_000),
        ("openai-chat:openai/gpt-4o-mini", 128_000),
        ("openai-chat:gpt-4", 8192),
        ("openai-chat:home-made", None),
        ("ollama:gemini-3-flash", 4096),
    ],
)
def test_a_window_is_told_from_a_well_known_name(name, window):
    assert (HostedModel(name).window, HostedModel(name, window=7000).window) == (window, 7000)


async def converse(provider, name=None):
    """Tools come in by a search, by a call and by a second message."""
    for turn in (SEARCH, Call("print_parcel", id="call_2"), "One.", "Two."):
        provider.will_say(Think("Hm."), turn)
    agent = Agent(provider.model(name), TOOLS, select=True)
    await agent.run("Archive the ticket.", after=(await agent.run("Translate this recipe.")).run_id)
    return provider.bodies()


async def test_added_tools_reach_every_provider_and_each_request_extends_the_last(provider):
    bodies = await converse(provider)
    for body, name in zip(bodies, ["translate_recipe", "rate_hotel", "print_parcel", "archive_ticket"], strict=True):
        assert name.replace("_", " one ").capitalize() in json.dumps(body)
    for earlier, later in itertools.pairwise(bodies):
        assert provider.history(later)[: len(provider.history(earlier))] == provider.history(earlier)


async def test_responses_adds_tools_among_the_messages(responses):
    bodies = await converse(responses)
    responses.assert_each_request_extends_the_last()
    assert [item.get("type") for item in bodies[-1]["input"]].count("additional_tools") == 3


async def test_anthropic_defers_added_tools_and_loads_them_by_reference(anthropic):
    bodies = await converse(anthropic, "claude-sonnet-5-5")
    loaded = [[each for each in body["tools"] if not each.get("defer_loading")] for body in bodies]
    deferred = [each for each in bodies[-1]["tools"] if each.get("defer_loading")]
    results = [content for kind, _, content in anthropic.wire.exchanges(bodies[-1]) if kind == "result"]
    named = [block["tool_name"] for content in results if isinstance(content, list) for block in content]
    assert all(each == loaded[0] for each in loaded) and "cache_control" in loaded[0][-1]
    assert named == [each["name"] for each in deferred[1:]] and "cache_control" not in str(deferred)
    assert json.dumps(bodies[-1]).count(SIGNATURE) == 3


async def test_reasoning_that_is_bound_to_the_old_list_is_dropped(anthropic):
    for turn in (Call("page", '{"number": 1}'), Call("weather", '{"city": "Oslo"}', "call_2"), "Done."):
        anthropic.will_say(Think("Hm."), turn)
    await Agent(anthropic.model("claude-sonnet-5-5"), [page, weather], limits=Limits(result_tokens=100)).run("Read.")
    assert [json.dumps(body).count(SIGNATURE) for body in anthropic.bodies()] == [0, 0, 1]


async def test_a_server_that_refuses_added_tools_gets_a_longer_list(responses):
    responses.will_say(SEARCH)
    responses.server.script(refusal("Invalid value: 'additional_tools'."))
    responses.will_say("Done.")
    await responses.agent(*TOOLS, select=True).run("Translate this recipe.")
    body = responses.bodies()[-1]
    assert "additional_tools" not in json.dumps(body) and "rate_hotel" in [each["name"] for each in body["tools"]]


async def test_more_tools_than_the_provider_takes_are_selected(chat):
    chat.will_say("Done.")
    await chat.agent(*TOOLS, *(tool(each, name=f"old_{each.name}") for each in TOOLS)).run("Rate a hotel.")
    assert len(chat.bodies()[0]["tools"]) <= 8
