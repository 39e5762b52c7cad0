"""What every codec's reader must do."""

import itertools
import json
import re
import sys
import tracemalloc

import jiter
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferrule.errors import ModelError
from ferrule.models import Opaque, Text, ToolCall, Usage
from ferrule.models.model import ArgumentsDelta, TextDelta, ThinkingDelta
from ferrule.models.providers import codec_for
from tests.models.provider import read, read_whole, weather_in
from tests.models.wires import ANTHROPIC, BEDROCK, GEMINI, RESPONSES, WIRES, Call, Think

ITEMS = (Think("Two cities…"), "Un instant, 請稍等 🌦", weather_in("Zürich", "a"), weather_in("東京", "b"))
every_wire = pytest.mark.parametrize("wire", WIRES, ids=repr)


def parsed(calls):
    return [(call.id, call.name, json.loads(call.arguments or "{}")) for call in calls]


def test_a_reply_keeps_its_parts_in_order(wire):
    reply, deltas = read(wire, wire.events(*ITEMS))
    assert [type(part) for part in reply.parts] == [Opaque, Text, ToolCall, ToolCall]
    assert parsed(reply.calls) == [("a", "weather", {"city": "Zürich"}), ("b", "weather", {"city": "東京"})]
    assert (reply.finish, reply.usage) == ("stop", Usage(100, 20, 60))
    assert "".join(delta.text for delta in deltas if type(delta) is TextDelta) == reply.text == ITEMS[1]
    assert "".join(delta.text for delta in deltas if type(delta) is ThinkingDelta) == ITEMS[0].text


arguments = st.dictionaries(st.text(max_size=4), st.text(max_size=8) | st.integers() | st.just({"a": {}}), max_size=3)


@every_wire
@given(words=st.text(min_size=1), values=st.lists(arguments, max_size=3), data=st.data())
def test_any_split_gives_the_reply_that_was_sent_whole(wire, words, values, data):
    calls = [Call("f", json.dumps(value, ensure_ascii=False), f"c{at}") for at, value in enumerate(values)]
    items = [Think("Hm."), words, *calls]
    stream = b"".join(wire.events(*items))
    if wire is not BEDROCK:
        stream = stream.replace(b"\n", data.draw(st.sampled_from([b"\n", b"\r\n", b"\r"])))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=30)))
    reply, deltas = read(wire, [stream[start:end] for start, end in itertools.pairwise([0, *cuts, len(stream)])])
    assert reply == read(wire, [stream])[0]
    announced = [delta for delta in deltas if type(delta) is ToolCall]
    assert parsed(announced) == parsed(reply.calls[: len(announced)])
    at_once = read_whole(wire, wire.whole(*items))
    assert (reply.parts[:2], reply.usage, parsed(reply.calls)) == (
        at_once.parts[:2],
        at_once.usage,
        parsed(at_once.calls),
    )
    assert (reply.text, parsed(reply.calls)) == (words, parsed(calls))


def test_one_byte_at_a_time(wire):
    stream = b"".join(wire.events(*ITEMS))
    assert read(wire, [bytes([byte]) for byte in stream])[0] == read(wire, [stream])[0]


def test_a_call_is_emitted_before_the_next_begins(wire):
    deltas = []
    reader = codec_for(wire.dialect).reader(deltas.append)
    reader.feed(b"".join(wire.opening()))
    for index, city in enumerate(["Oslo", "Rome"]):
        reader.feed(b"".join(wire.item(index, weather_in(city, city))))
        assert len(deltas) == index + 1
    reader.feed(*wire.closing([], None))
    assert deltas == reader.close().calls


def test_every_stop_reason(wire):
    for reason, finish in wire.stops:
        assert read(wire, wire.events("Well", stop=reason))[0].finish == finish, reason
        assert read_whole(wire, wire.whole("Well", stop=reason)).finish == finish, reason


def test_an_unknown_stop_reason_is_never_a_whole_reply(wire):
    if wire is RESPONSES:
        assert read(wire, wire.events("Well", stop="unheard_of"))[0].finish == "length"
        return
    with pytest.raises(ModelError, match="unheard_of"):
        read(wire, wire.events("Well", stop="unheard_of"))
    with pytest.raises(ModelError, match="unheard_of"):
        read_whole(wire, wire.whole("Well", stop="unheard_of"))


@pytest.mark.parametrize("wire", [RESPONSES, ANTHROPIC, GEMINI, BEDROCK], ids=repr)
def test_a_call_that_never_ended_has_no_arguments_that_parse(wire):
    reply, _ = read(wire, [*wire.opening(), wire.item(0, Call("purge", ""))[0], *wire.closing([], None)])
    assert reply.calls[0].arguments == "{"


@pytest.mark.parametrize("together", [1, 4, 1000])
def test_every_calls_arguments_are_streamed(wire, together):
    calls = [weather_in("Oslo", "a"), weather_in("Rome", "b")]
    events = wire.events(*calls)
    chunks = [b"".join(events[at : at + together]) for at in range(0, len(events), together)]
    deltas = [it for it in read(wire, chunks, streams_arguments=True)[1] if type(it) is ArgumentsDelta]
    assert "".join("|" * it.is_first + it.text for it in deltas) == "".join("|" + call.arguments for call in calls)


def test_fragments_are_joined_as_text(wire):
    assert read(wire, wire.events(Call("f", '{"qty":500}', piece=1)))[0].calls[0].arguments == '{"qty":500}'


def test_cut_off_arguments_are_never_completed(wire):
    reply, _ = read(wire, wire.events(Call("f", '{"table": "tmp_imp'), stop=wire.length))
    assert (reply.finish, reply.calls[0].arguments) == ("length", '{"table": "tmp_imp')


@pytest.mark.parametrize("wire", [ANTHROPIC, BEDROCK], ids=repr)
def test_arguments_that_the_provider_closed_after_a_cut_do_not_parse(wire):
    reply = read_whole(wire, wire.whole(weather_in("Oslo", "a"), weather_in("Ro", "b"), stop="max_tokens"))
    assert [call.arguments for call in reply.calls] == ['{"city":"Oslo"}', '{"city":"Ro"']


def test_calls_that_share_an_id_or_lack_one_stay_apart(wire):
    reply, _ = read(
        wire, wire.events(*[weather_in(city, id) for city, id in zip("ABC", ["t:1", "t:1", ""], strict=True)])
    )
    assert [json.loads(call.arguments)["city"] for call in reply.calls] == ["A", "B", "C"]


def test_a_name_that_is_not_text_is_read_as_text(wire):
    [call] = read_whole(wire, wire.whole(Call(7, id=7))).calls
    assert call.name == call.id == "7"


@pytest.mark.parametrize("wire", [RESPONSES, ANTHROPIC, GEMINI], ids=repr)
def test_words_that_are_not_text_are_never_emitted(wire):
    reader = codec_for(wire.dialect).reader(pytest.fail)
    with pytest.raises(TypeError):
        reader.feed(b"".join(wire.events("Oh")).replace(b'"Oh"', b"7"))


@pytest.mark.parametrize("odd", ["-100", "1" + "0" * 400])
def test_a_count_of_tokens_that_cannot_be_true_is_not_taken(wire, odd):
    body = json.loads(re.sub(r"\b(100|40|60)\b", odd, json.dumps(wire.whole("Oh"))))
    assert read_whole(wire, body).usage == Usage(0, 20)


def test_a_stream_that_stops_anywhere_before_its_verdict_is_an_error(wire):
    events = wire.events(*ITEMS)
    for count in range(len(events)):
        with pytest.raises(ModelError) as caught:
            read(wire, events[:count])
        assert caught.value.transient


@pytest.mark.parametrize("permanent", [False, True])
def test_an_error_inside_a_stream(wire, permanent):
    with pytest.raises(ModelError, match="it broke") as caught:
        read(wire, [*wire.events(weather_in("Oslo"))[:-1], wire.error(permanent=permanent)])
    assert caught.value.transient is not permanent


def work(wire, stream, size, monkeypatch):
    """The bytes that were parsed, and those that were allocated anew for each chunk."""
    parse, counted = jiter.from_json, [0, 0]

    def counting_parse(data, **options):
        counted[0] += len(data)
        return parse(data, **options)

    def chunks():
        for start in range(0, len(stream), size):
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            yield stream[start : start + size]
            counted[1] += tracemalloc.get_traced_memory()[1] - before

    with monkeypatch.context() as patch:
        patch.setattr(jiter, "from_json", counting_parse)
        tracemalloc.start()
        try:
            read(wire, chunks())
        finally:
            tracemalloc.stop()
    return counted


@pytest.mark.parametrize("piece", [50, sys.maxsize], ids=["many events", "one event"])
def test_work_is_linear_in_size(wire, piece, monkeypatch):
    def cost(length):
        call = Call("f", json.dumps({"code": "}" * length}), piece=piece)
        return work(wire, b"".join(wire.events(call)), 256, monkeypatch)

    cost(10)  # Whatever is loaded on first use.
    for small, large in zip(cost(10_000), cost(80_000), strict=True):
        assert large < 12 * small
