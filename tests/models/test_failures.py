"""Retries, permanent errors, bounds and fallback, for every provider."""

import itertools
import threading

import pytest

from ferrule import Agent, tool
from ferrule.errors import ModelError, UsageError
from ferrule.models import FallbackModel, HostedModel, ToolSpec, resolve_model
from ferrule.models.model import Retrying
from ferrule.testing import ScriptedModel
from tests.loopback import Response, whole
from tests.models.provider import offer, refusal, weather, weather_in
from tests.models.wires import SIGNATURE, Call, Think


def retries(provider):
    return [delta for delta in provider.deltas if isinstance(delta, Retrying)]


async def test_transient_statuses_are_retried_with_the_same_body(provider):
    statuses = (408, 409, 429, 500, 503, 529)
    provider.server.script(*[refusal("Busy", status) for status in statuses], provider.wire.reply("Fine"))
    assert (await provider.ask(model=provider.model(retries=6))).text == "Fine"
    assert len({request.raw for request in provider.server.requests}) == 1
    assert len(retries(provider)) == 6


async def test_retries_are_bounded(provider):
    provider.server.script(*[refusal("Busy", 503)] * 5)
    with pytest.raises(ModelError, match="HTTP 503: Busy") as caught:
        await provider.ask()
    assert (len(provider.server.requests), caught.value.transient) == (4, True)


async def test_the_wait_that_is_asked_for_is_kept(provider):
    google = [{"error": {"code": 429, "message": "Slow down", "details": [{"retryDelay": "0.03s"}]}}]
    provider.server.script(refusal("Busy", 429, Retry_After="0.02"), refusal("Busy", 503, retry_after_ms="10"))
    provider.server.script(whole(google, 429), provider.wire.reply("Fine"))
    await provider.ask()
    assert [retry.delay for retry in retries(provider)] == [0.02, 0.01, 0.03]


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (refusal("Bad request"), "HTTP 400: Bad request"),
        (refusal("Bad key", 401), "Check (\\w+_KEY|the AWS credentials)"),
        (refusal("No such model", 404), "Check the model's name"),
        (refusal("Later", 429, Retry_After="3600"), "Try again in 3600 s"),
        (refusal("Never", 500, x_should_retry="false"), "Never"),
        (refusal("Not implemented", 501), "HTTP 501"),
        (whole({"error": {"code": "billing_not_active", "message": "Not active"}}, 429), "Not active"),
        (refusal("Your project has exceeded its monthly spending cap.", 429), "spending cap"),
        (refusal("Request too large for gpt-5 on tokens per min (TPM)", 429), "too large"),
        (refusal("This model takes no image"), "no image"),
    ],
)
async def test_permanent_errors_are_not_retried(provider, response, advice):
    provider.server.script(response)
    with pytest.raises(ModelError, match=advice):
        await provider.ask()
    assert len(provider.server.requests) == 1


async def test_a_spent_quota_is_not_retried(provider, wire):
    provider.server.script(whole(wire.quota[1], wire.quota[0]))
    with pytest.raises(ModelError, match="HTTP 429") as caught:
        await provider.ask()
    assert (len(provider.server.requests), caught.value.transient) == (1, False)


@pytest.mark.parametrize("fault", ["error event", "dropped", "ends early", "garbage", "error body"])
async def test_no_write_runs_from_a_reply_that_failed(provider, wire, fault):
    sent = []

    @tool(effect="irreversible", approval="never")
    def send(to: str):
        sent.append(to)

    start = wire.events(Call("send", '{"to": "void"}'))[:-1]
    failures = {
        "error event": wire.stream([*start, wire.error(permanent=False)]),
        "dropped": wire.stream(start, drop=True),
        "ends early": wire.stream(start),
        "garbage": wire.stream([*start, b"data: {not json at all\n\n"]),
        "error body": refusal("Overloaded", 200),
    }
    provider.server.script(failures[fault], wire.reply(Call("send", '{"to": "ana"}')), wire.reply("Sent"))
    assert (await provider.agent(send).run("Send")).output == "Sent"
    assert sent == ["ana"]


async def test_a_read_starts_while_the_model_still_writes_and_runs_once(provider, wire):
    started, seen = threading.Semaphore(0), []
    look = tool(lambda n: started.release() or n, name="look", effect="read")
    *start, end = wire.events(Call("look", '{"n": 1}', "a"), Call("look", '{"n": 2}', "b"))
    chunks = [*start, lambda: seen.append(started.acquire(timeout=5)), end]
    provider.server.script(wire.stream(chunks), wire.reply("Done"))
    assert [outcome.value for outcome in (await provider.agent(look).run("Look")).outcomes] == [1, 2]
    assert [*seen, started.acquire(blocking=False), started.acquire(blocking=False)] == [True, True, False]


@pytest.mark.parametrize("is_finished", [True, False])
async def test_no_arguments_mean_an_empty_object_only_in_a_finished_reply(provider, wire, is_finished):
    provider.will_say(Call("now", ""), stop=None if is_finished else wire.length)
    provider.will_say("Done")
    result = await provider.agent(tool(lambda: 12, name="now", effect="read")).run("Time?")
    assert result.outcomes[0].code == (None if is_finished else "cut_off")
    provider.bodies()


async def test_a_server_that_does_not_stream(provider, wire):
    kept_alive = Response(whole(wire.whole("Mild")).chunks, content_type="text/plain")
    kept_alive.chunks.insert(0, b"\n  ")
    provider.server.script(whole(wire.whole(weather_in("Oslo"))), kept_alive)
    assert (await provider.agent(weather).run("Weather?")).output == "Mild"


async def test_space_before_a_stream_is_passed_over(provider, wire):
    provider.server.script(wire.stream([b" " + b"".join([*wire.item(0, "Mild"), *wire.closing([], None)])]))
    assert (await provider.ask()).text == "Mild"


async def test_a_stream_without_end_is_given_up(provider, wire):
    first, _, delta, *_ = wire.item(0, Call("f", "x" * 8000, piece=4000))
    provider.server.script(wire.stream(itertools.chain(wire.opening(), [first], itertools.repeat(delta))))
    with pytest.raises(ModelError, match="max_reply_bytes"):
        await provider.ask(model=provider.model(max_reply_bytes=200_000))
    assert len(provider.server.requests) == 1


async def test_a_silent_stream_times_out(provider, wire):
    over = threading.Event()
    provider.server.script(wire.stream([*wire.opening(), lambda: over.wait(5)]))
    with pytest.raises(ModelError, match="timeout="):
        await provider.ask(model=provider.model(timeout=0.05))
    over.set()


async def test_a_web_page_is_not_taken_for_a_passing_fault(provider):
    provider.server.script(Response([b"<html><body>Sign in</body></html>"], content_type="text/html"))
    with pytest.raises(ModelError, match="web page"):
        await provider.ask()


async def test_an_unreachable_server(provider, closed_port):
    with pytest.raises(ModelError, match=f"{closed_port}: cannot connect"):
        await provider.ask(model=provider.model(base_url=closed_port))


async def test_a_key_is_never_repeated(provider):
    provider.server.script(refusal("Incorrect key: very-secret-key", 401))
    with pytest.raises(ModelError, match=r"Incorrect key: \[API key\]"):
        await provider.ask(model=provider.model(api_key="very-secret-key"))


async def test_a_chain_falls_back_with_a_history_fit_for_each(anthropic, gemini):
    anthropic.will_say(Think("Hm"), weather_in("Oslo"))
    anthropic.server.script(whole(anthropic.wire.quota[1], 429))
    gemini.will_say("Mild")
    agent = Agent(["anthropic:claude-sonnet-5", gemini.model()], [weather])
    events = [event async for event in agent.stream("Weather?")]
    assert events[-1].result.output == "Mild"
    [retry] = [event for event in events if isinstance(event, Retrying)]
    assert retry.reason.endswith("Falling back to gemini:gemini-3.5-flash.")
    assert SIGNATURE not in str(gemini.bodies(2))


async def test_a_chain_that_fails_tells_of_every_failure(responses):
    chain = FallbackModel(ScriptedModel(ModelError("One.", transient=True)), ScriptedModel(ModelError("Two.")))
    with pytest.raises(ModelError, match=r"Every model failed\. One\. Two\.") as caught:
        await responses.ask(model=chain)
    assert caught.value.transient


def test_a_chain_promises_only_what_all_its_models_can_do(providers):
    output = ToolSpec("answer", "", weather.parameters)
    hosted = ["openai:gpt-5", HostedModel("anthropic:claude-sonnet-5", window=9000)]
    assert resolve_model(hosted).output_mode(output, offer()) == "native"
    mixed = resolve_model([*hosted, ScriptedModel(window=2000)])
    assert (mixed.output_mode(output, offer()), mixed.window) == ("tool", 2000)
    with pytest.raises(UsageError, match="empty"):
        resolve_model([])
