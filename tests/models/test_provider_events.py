"""Events that only one provider has."""

import pytest

from ferrule import Runtime, tool
from ferrule.errors import ModelError
from ferrule.models import Opaque, Reply, Text, ToolCall, Usage, UserMessage
from tests.models.provider import offer, read, read_whole, weather, weather_in
from tests.models.wires import ANTHROPIC, BEDROCK, GEMINI, RESPONSES, Call, Think, frame, named


def hop(*items, token):
    return GEMINI.stream(
        [*GEMINI.events(*items)[:-1], *GEMINI.closing([], "requires_continuation", continuation_token=token)]
    )


async def test_gemini_is_continued_until_it_is_done(gemini):
    gemini.server.script(hop("One, ", token="t1"), hop("two.", Call("weather", '{"city": "Os'), token="t2"))
    gemini.will_say(Call("weather", 'lo"}'))
    reply = await gemini.ask(tools=offer(weather))
    assert (reply.text, reply.finish, reply.usage) == ("One, two.", "stop", Usage(300, 60, 180))
    assert reply.calls == [ToolCall("call_1", "weather", '{"city": "Oslo"}')]
    first, *others = gemini.bodies()
    assert others == [first | {"continuation_token": token} for token in ("t1", "t2")]


@pytest.mark.parametrize(("tokens", "requests"), [(["same"] * 20, 2), (map(str, range(20)), 17)])
async def test_continuations_are_bounded(gemini, tokens, requests):
    gemini.server.script(*[hop("On", token=token) for token in tokens])
    assert (await gemini.ask()).finish == "length"
    assert len(gemini.server.requests) == requests


async def test_a_failed_continuation_starts_the_reply_again(gemini):
    gemini.server.script(hop("Void", token="t1"), GEMINI.stream([], drop=True), GEMINI.reply("Fresh"))
    assert (await gemini.ask()).text == "Fresh"
    assert "continuation_token" not in gemini.bodies()[-1]


@pytest.mark.parametrize(("code", "finish"), [("safety", "refusal"), ("malformed_function_call", "invalid")])
def test_gemini_reports_verdicts_as_errors(code, finish):
    error = {"code": code, "message": "No"}
    assert read(GEMINI, [GEMINI.event("error", error=error), *GEMINI.closing([], "failed")])[0].finish == finish
    assert read_whole(GEMINI, GEMINI.whole(stop="failed") | {"errors": [error]}).finish == finish


@pytest.mark.parametrize("status", ["failed", "cancelled"])
def test_an_interaction_that_did_not_finish_is_an_error(status):
    with pytest.raises(ModelError, match=status):
        read(GEMINI, GEMINI.events(weather_in("Oslo"), stop=status))


def test_a_gemini_call_may_arrive_whole_and_signed():
    step = GEMINI.step(weather_in("Oslo")) | {"signature": "s"}
    reply, _ = read(GEMINI, [GEMINI.event("step.start", index=0, step=step), *GEMINI.closing([], None)])
    assert reply.calls == [ToolCall("call_1", "weather", '{"city":"Oslo"}', {"signature": "s"})]


async def test_a_paused_anthropic_turn_is_sent_back_to_go_on(anthropic):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    events = ANTHROPIC.events(Call("x", '{"query": "q"}'), stop="pause_turn")
    events[2] = named({"type": "content_block_start", "index": 0, "content_block": search})
    anthropic.server.script(ANTHROPIC.stream(events), ANTHROPIC.reply("Found."))
    assert (await anthropic.agent().run("Search")).output == "Found."
    assert anthropic.bodies()[1]["messages"][-1] == {
        "role": "assistant",
        "content": [search | {"input": {"query": "q"}}],
    }


async def test_a_server_tool_call_that_got_no_result_is_left_out(anthropic):
    search = Opaque({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}})
    anthropic.will_say("Found.")
    rest = await anthropic.ask()
    start = [UserMessage("Search"), Reply([Text("Looking."), search], "pause", provider=rest.provider)]
    for following, is_kept in [([], True), ([UserMessage("Stop")], False), ([rest, UserMessage("More")], True)]:
        text = str(await anthropic.sent(*start, *following))
        assert ("Looking." in text, "srvtoolu_1" in text) == (True, is_kept)


@pytest.mark.parametrize("arguments", ["", '{"table": "tm"}'])
@pytest.mark.parametrize("stop", [None, "steered"])
async def test_a_responses_call_that_is_incomplete_does_not_run(arguments, stop):
    body = RESPONSES.whole(Call("purge", '{"table": "a"}', "a"), Call("purge", arguments, "b"), stop=stop)
    body["output"][1]["status"] = "incomplete"
    purge = tool(lambda table="ALL": table, name="purge", effect="reversible", approval="never")
    for given in (body, body["output"]):
        assert [outcome.code for outcome in await Runtime([purge], store="memory").execute(given)] == ["cut_off"] * 2


def test_a_completed_event_may_hold_an_incomplete_response():
    event = named({"type": "response.completed", "response": RESPONSES.whole("Half", stop="max_output_tokens")})
    assert read(RESPONSES, [event])[0].finish == "length"


ITEMS = (Think("Hm"), "Words", weather_in("Oslo", "a"), weather_in("Rome", "b"))
PLAIN = RESPONSES.events(*ITEMS)
ECHO = b'data: {"type":"response.created","response":{"instructions":"%b"}}\n\n' % (b"x" * 3000)
BENT = {
    "calls that share an index": [event.replace(b'"output_index": 3', b'"output_index": 2') for event in PLAIN],
    "items only in the verdict": PLAIN[-1:],
    "items only in the stream": [*PLAIN[:-1], *RESPONSES.closing([], None)],
    "an echo of the request": [ECHO, *PLAIN],
}


@pytest.mark.parametrize("case", BENT)
def test_a_responses_stream_that_is_bent_reads_as_the_plain_one(case):
    assert read(RESPONSES, BENT[case])[0] == read(RESPONSES, PLAIN)[0]


def test_each_responses_message_keeps_its_phase():
    events = [
        *[event.replace(b"final_answer", b"commentary") for event in RESPONSES.item(0, "Looking.")],
        *RESPONSES.item(1, "Mild."),
        *RESPONSES.closing([], None),
    ]
    parts = read(RESPONSES, events)[0].parts
    assert [(part.text, part.extra["phase"]) for part in parts] == [
        ("Looking.", "commentary"),
        ("Mild.", "final_answer"),
    ]


def test_a_responses_fragment_that_is_not_text_gives_way_to_the_whole_arguments():
    events = [event.replace(b'"delta": "{}"', b'"delta": 7') for event in RESPONSES.events(Call("f"))]
    assert read(RESPONSES, events, streams_arguments=True)[0].calls[0].arguments == "{}"


def test_responses_refusals():
    refused = RESPONSES.whole("x")
    refused["output"][0]["content"] = [{"type": "refusal", "refusal": "No."}]
    reply = read_whole(RESPONSES, refused)
    assert (reply.text, reply.finish) == ("No.", "refusal")
    blocked = RESPONSES.whole() | {"status": "failed", "error": {"code": "bio_policy", "message": "No."}}
    assert read_whole(RESPONSES, blocked).finish == "refusal"


async def test_reasoning_that_is_only_an_id_is_dropped_with_the_ids_that_need_it(responses):
    responses.will_say(Think("Hm"), "Words")
    reply = await responses.ask()
    del reply.parts[0].data["encrypted_content"]
    body = await responses.sent(UserMessage("Hello"), reply, UserMessage("More"))
    assert body["input"][1:-1] == [{"role": "assistant", "content": "Words", "phase": "final_answer"}]


def test_bedrocks_redacted_reasoning_is_joined_as_bytes():
    deltas = [
        {"contentBlockIndex": 0, "delta": {"reasoningContent": {"redactedContent": it}}} for it in ("YQ==", "Yg==")
    ]
    reply, _ = read(BEDROCK, [*[frame("contentBlockDelta", delta) for delta in deltas], *BEDROCK.closing([], None)])
    assert reply.parts == [Opaque({"reasoningContent": {"redactedContent": "YWI="}})]


def test_a_tool_that_bedrock_runs_itself_is_not_a_call():
    body = BEDROCK.whole(Call("nova_code_interpreter", '{"snippet": "1"}'))
    [block] = body["output"]["message"]["content"]
    block["toolUse"]["type"] = "server_tool_use"
    expected = Opaque({"toolUse": dict(block["toolUse"])})
    assert read_whole(BEDROCK, body).parts == [expected]


@pytest.mark.parametrize("place", [2, 9, 40, -8, -1])
def test_a_damaged_frame_is_noticed(place):
    damaged = bytearray(BEDROCK.opening()[0])
    damaged[place] ^= 1
    with pytest.raises(ValueError, match=r"checksum|not an AWS"):
        read(BEDROCK, [bytes(damaged)])


def test_streamed_citations_refusals_and_results_of_a_providers_own_tools_are_kept():
    def reply_to(wire, *events):
        return read(wire, [*wire.opening(), *events, *wire.closing([], None)])[0]

    cited = {"type": "content_block_delta", "index": 0, "delta": {"type": "citations_delta", "citation": {"url": "u"}}}
    start, *rest = ANTHROPIC.item(0, "So.")
    assert reply_to(ANTHROPIC, start, named(cited), *rest).parts == [Text("So.", {"citations": [{"url": "u"}]})]
    refused = reply_to(RESPONSES, named({"type": "response.refusal.delta", "output_index": 0, "delta": "No."}))
    assert (refused.text, refused.finish) == ("No.", "refusal")
    assert reply_to(
        BEDROCK,
        frame("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolResult": {"toolUseId": "t"}}}),
        frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolResult": [{"text": "2"}]}}),
    ).parts == [Opaque({"toolResult": {"toolUseId": "t", "content": [{"text": "2"}]}})]
    assert reply_to(
        GEMINI,
        GEMINI.event("step.start", index=0, step={"type": "code_execution_result"}),
        GEMINI.event("step.delta", index=0, delta={"type": "code_execution_result", "result": "2"}),
    ).parts == [Opaque({"type": "code_execution_result", "result": "2"})]
