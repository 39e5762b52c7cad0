import base64
import json

import pytest

from ferrule import File, Image, Runtime
from ferrule.testing import call
from tests.helpers import message
from tests.mcp.client.puppets import READ, UNASKED, outcome_of, text

PNG, WAV, PDF = b"\x89PNG" + b"p" * 90, b"RIFF" + b"w" * 90, b"%PDF" + b"d" * 90
IMAGE = {"type": "image", "data": base64.b64encode(PNG).decode(), "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": base64.b64encode(WAV).decode(), "mimeType": "audio/wav"}
BLOB = {"uri": "file:///a.pdf", "blob": base64.b64encode(PDF).decode(), "mimeType": "application/pdf"}
VALUES = [
    ({"content": []}, None),
    ({"content": [text("a"), text("b")]}, "a\nb"),
    ({"content": [text('{"a": 1}')], "structuredContent": {"a": 1}}, {"a": 1}),
    ({"content": [text("3")], "structuredContent": {"result": 3}}, 3),
    ({"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}}, [1, 2]),
    ({"content": [text("One found.")], "structuredContent": {"a": 1}}, ["One found.", {"a": 1}]),
    ({"structuredContent": [0]}, [0]),
    ({"content": [IMAGE], "structuredContent": {"content": [IMAGE]}}, Image(PNG, "image/png")),
    ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c"}}]}, {"uri": "a:b", "text": "c"}),
    ({"content": [{"type": "resource_link", "uri": "a:b", "name": "c"}]}, {"uri": "a:b", "name": "c"}),
    ({"content": [{"type": "video", "data": "AAAA"}, text("a")]}, "[video: it cannot be shown]\na"),
    ({"content": [IMAGE | {"data": "é"}]}, "[file: image/png, damaged]"),
]


def test_a_result_is_the_value_that_a_function_would_return(any_puppet):
    does = {f"t{at}": {"result": result} for at, (result, _) in enumerate(VALUES)}
    server = any_puppet(*does, does=does).server(tools=READ)
    assert [outcome_of(server, f"s__{name}").value for name in does] == [value for _, value in VALUES]


def test_arguments_arrive_as_they_were_written(any_puppet):
    strings = any_puppet({"name": "a", "inputSchema": {"properties": {"value": {}, "none": {}}}})
    arguments = {"value": [2**70, 0.1, "\u2028\n😀", {"a": None}], "none": None}
    outcome_of(strings.server(tools=READ), "s__a", **arguments)
    assert strings.calls == [["a", arguments]]


def test_half_a_character_does_not_cost_the_result(any_puppet):
    server = any_puppet("a", does={"a": {"result": {"content": [text("cut \ud83d")]}}}).server(tools=READ)
    assert "cut " in outcome_of(server, "s__a").content


@pytest.mark.parametrize("labels", [READ, UNASKED], ids=["read", "write"])
def test_a_failure_keeps_its_text_and_its_structured_content(puppet, labels):
    result = {"isError": True, "content": [text("Too many.")], "structuredContent": {"retry_in": 77}}
    outcome = outcome_of(puppet("a", does={"a": {"result": result}}).server(tools=labels), "s__a")
    assert outcome.code == "tool_error" and "Too many." in message(outcome) and '"retry_in":77' in message(outcome)


def test_media_is_native_or_a_placeholder_and_never_text(puppet):
    blocks = [text("Here."), IMAGE, AUDIO, {"type": "resource", "resource": BLOB}]
    result = {"content": blocks, "structuredContent": {"picture": IMAGE["data"], "size": 1}}
    runtime = Runtime([puppet("a", does={"a": {"result": result}}).server(tools=READ)], store="memory")
    [outcome] = runtime.execute_sync([call("s__a")])
    assert outcome.value[1:4] == [Image(PNG), File(WAV, "audio/wav"), File(PDF, "application/pdf", BLOB["uri"])]
    assert not any(data in outcome.content for data in (IMAGE["data"], AUDIO["data"], BLOB["blob"]))
    sent = json.dumps(runtime.messages([outcome], "anthropic"))
    assert sent.count(IMAGE["data"]) == sent.count(f'"data": "{IMAGE["data"]}"') == 1
    assert AUDIO["data"] not in sent and "audio/wav, 94 bytes" in sent


def test_a_long_result_is_cut_for_the_model_and_kept_whole(any_puppet):
    server = any_puppet("a", does={"a": {"result": {"content": [text("word " * 400_000)]}}}).server(tools=READ)
    outcome = outcome_of(server, "s__a")
    assert len(outcome.value) == 2_000_000 and len(outcome.content) < 40_000
