"""Anthropic Messages."""

from collections.abc import Iterator
from secrets import token_hex

from ..script import MODEL, Call
from . import EVENT_STREAM, Json, Reply, Request, fragments, named_event, text_of

PATH = "/v1/messages"
STREAM_TYPE = EVENT_STREAM
COUNTS = {"input_tokens": 100, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 20}
USAGE = COUNTS | {
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
    "service_tier": "standard",
    "inference_geo": "global",
}


def read(body: Json) -> Request:
    contents = [message["content"] for message in body["messages"] if message["role"] == "user"]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return Request(
        prompt=text_of(contents[0]),
        tools=body.get("tools", []),
        results={it["tool_use_id"]: text_of(it["content"]) for it in blocks if it["type"] == "tool_result"},
        stream=body.get("stream", False),
    )


def whole(reply: Reply) -> Json:
    return {
        "model": MODEL,
        "id": f"msg_{token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "content": [_call(call) for call in reply.calls] or [{"type": "text", "text": "".join(reply.words)}],
        **_verdict(reply),
        "usage": USAGE,
    }


def events(reply: Reply) -> Iterator[bytes | float]:
    def event(kind: str, **fields: object) -> bytes:
        return named_event({"type": kind, **fields})

    def block(index: int, start: Json, deltas: list[Json]) -> Iterator[bytes]:
        yield event("content_block_start", index=index, content_block=start)
        if index == 0:
            yield event("ping")
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)

    opening = {"content": [], "stop_reason": None, "usage": USAGE | {"output_tokens": 1}}
    yield event("message_start", message=whole(reply) | opening)
    if reply.words:
        yield from block(0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": it} for it in reply.words])
    for index, call in enumerate(reply.calls):
        deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in ["", *fragments(call)]]
        yield from block(index, _call(call) | {"input": {}}, deltas)
        if reply.gap:
            yield reply.gap
    yield event("message_delta", delta=_verdict(reply), usage=COUNTS)
    yield event("message_stop")


def _call(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments, "caller": {"type": "direct"}}


def _verdict(reply: Reply) -> Json:
    return {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None, "stop_details": None}
