"""OpenAI Responses. Each response object repeats the request's tools, and a stream holds three of them."""

import json
from collections.abc import Iterator
from itertools import count
from secrets import token_hex

from ..script import MODEL, Call
from . import EVENT_STREAM, Json, Reply, Request, fragments, named_event, text_of

PATH = "/v1/responses"
STREAM_TYPE = EVENT_STREAM
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 20,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 120,
}
SETTINGS = {
    "background": False,
    "error": None,
    "incomplete_details": None,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "model": MODEL,
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": {"effort": None, "summary": None},
    "safety_identifier": None,
    "service_tier": "default",
    "temperature": 1.0,
    "text": {"format": {"type": "text"}, "verbosity": "medium"},
    "tool_choice": "auto",
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
    "user": None,
}
DELTA_WIDTH = 16  # The service pads each delta to hide its length.


def read(body: Json) -> Request:
    items = body["input"]
    return Request(
        prompt=next(text_of(item["content"]) for item in items if item.get("role") == "user"),
        tools=body.get("tools", []),
        results={it["call_id"]: text_of(it["output"]) for it in items if it.get("type") == "function_call_output"},
        stream=body.get("stream", False),
    )


def whole(reply: Reply) -> Json:
    return {
        "id": f"resp_{token_hex(25)}",
        "object": "response",
        "created_at": 1_800_000_000,
        "completed_at": 1_800_000_001,
        "status": "completed",
        **SETTINGS,
        "output": [_call(call) for call in reply.calls] or [_message(reply.words)],
        "tools": [tool | {"strict": bool(tool.get("strict"))} for tool in reply.tools],
        "usage": USAGE,
    }


def events(reply: Reply) -> Iterator[bytes | float]:
    response, numbers = whole(reply), count()

    def event(kind: str, **fields: object) -> bytes:
        return named_event({"type": f"response.{kind}", **fields, "sequence_number": next(numbers)})

    def delta(kind: str, text: str, **fields: object) -> bytes:
        return event(f"{kind}.delta", delta=text, obfuscation="x" * (-len(text) % DELTA_WIDTH), **fields)

    opening = response | {"status": "in_progress", "completed_at": None, "output": [], "usage": None}
    yield event("created", response=opening)
    yield event("in_progress", response=opening)
    for index, item in enumerate(response["output"]):
        place = {"item_id": item["id"], "output_index": index}
        empty = {"arguments": ""} if reply.calls else {"content": []}
        yield event("output_item.added", item=item | empty | {"status": "in_progress"}, output_index=index)
        if reply.calls:
            for fragment in fragments(reply.calls[index]):
                yield delta("function_call_arguments", fragment, **place)
            yield event("function_call_arguments.done", arguments=item["arguments"], **place)
        else:
            part, place = item["content"][0], place | {"content_index": 0}
            yield event("content_part.added", part=part | {"text": ""}, **place)
            for word in reply.words:
                yield delta("output_text", word, logprobs=[], **place)
            yield event("output_text.done", text=part["text"], logprobs=[], **place)
            yield event("content_part.done", part=part, **place)
        yield event("output_item.done", item=item, output_index=index)
        if reply.calls and reply.gap:
            yield reply.gap
    yield event("completed", response=response)


def _call(call: Call) -> Json:
    fields = {"arguments": json.dumps(call.arguments), "call_id": call.id, "name": call.name}
    return {"id": f"fc_{token_hex(25)}", "type": "function_call", "status": "completed", **fields}


def _message(words: list[str]) -> Json:
    part = {"type": "output_text", "annotations": [], "logprobs": [], "text": "".join(words)}
    fields = {"content": [part], "phase": "final_answer", "role": "assistant"}
    return {"id": f"msg_{token_hex(25)}", "type": "message", "status": "completed", **fields}
