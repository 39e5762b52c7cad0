"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from ..script import MODEL, Call
from . import EVENT_STREAM, Reply, Request, compact, fragments, text_of

PATH = "/v1/chat/completions"
STREAM_TYPE = EVENT_STREAM
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


def read(body: dict[str, Any]) -> Request:
    messages = body["messages"]
    return Request(
        prompt=next(text_of(message["content"]) for message in messages if message["role"] == "user"),
        tools=body.get("tools", []),
        results={m["tool_call_id"]: text_of(m["content"]) for m in messages if m["role"] == "tool"},
        stream=body.get("stream", False),
    )


def whole(reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": "".join(reply.words) or None}
    if reply.calls:
        message["tool_calls"] = [_call(call, json.dumps(call.arguments)) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return _envelope("chat.completion") | {"choices": [choice], "usage": USAGE}


def events(reply: Reply) -> Iterator[bytes | float]:
    envelope = _envelope("chat.completion.chunk")

    def event(**fields: Any) -> bytes:
        return f"data: {compact(envelope | fields)}\n\n".encode()

    def delta(finish_reason: str | None = None, **fields: Any) -> bytes:
        return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

    yield delta(role="assistant", content=None if reply.calls else "")
    for word in reply.words:
        yield delta(content=word)
    for index, call in enumerate(reply.calls):
        yield delta(tool_calls=[{"index": index, **_call(call, "")}])
        for fragment in fragments(call):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": fragment}}])
        if reply.gap:
            yield reply.gap
    yield delta(_finish_reason(reply))
    yield event(choices=[], usage=USAGE)
    yield b"data: [DONE]\n\n"


def _envelope(kind: str) -> dict[str, Any]:
    # LangChain merges messages that share an id.
    return {"id": f"chatcmpl-{token_hex(12)}", "object": kind, "created": 1_800_000_000, "model": MODEL}


def _call(call: Call, arguments: str) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.calls else "stop"
