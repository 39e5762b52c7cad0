"""Gemini's Interactions API, streamed only. Every reply opens with a signed thought, which has to come back."""

from collections.abc import Iterator
from secrets import token_hex

from ..script import MODEL
from . import EVENT_STREAM, Json, Reply, Request, fragments, named_event, text_of

PATH = "/v1/interactions"
STREAM_TYPE = EVENT_STREAM
SIGNATURE = "c2lnbmVk" * 50
USAGE = {
    "total_tokens": 120,
    "total_input_tokens": 100,
    "input_tokens_by_modality": [{"modality": "text", "tokens": 100}],
    "total_cached_tokens": 0,
    "total_output_tokens": 15,
    "total_tool_use_tokens": 0,
    "total_thought_tokens": 5,
}


def read(body: Json) -> Request:
    steps = body["input"]
    return Request(
        prompt=next(text_of(step["content"]) for step in steps if step["type"] == "user_input"),
        tools=body.get("tools", []),
        results={step["call_id"]: text_of(step["result"]) for step in steps if step["type"] == "function_result"},
        stream=True,
    )


def events(reply: Reply) -> Iterator[bytes | float]:
    def event(kind: str, **fields: object) -> bytes:
        return named_event({**fields, "event_type": kind}, "event_type")

    def step(index: int, start: Json, deltas: list[Json]) -> Iterator[bytes]:
        yield event("step.start", index=index, step=start)
        for delta in deltas:
            yield event("step.delta", index=index, delta=delta)
        yield event("step.stop", index=index)

    interaction = {"id": f"v1_{token_hex(32)}", "status": "in_progress", "object": "interaction", "model": MODEL}
    yield event("interaction.created", interaction=interaction)
    yield event("interaction.status_update", interaction_id=interaction["id"], status="in_progress")
    yield from step(0, {"type": "thought"}, [{"type": "thought_signature", "signature": SIGNATURE}])
    if reply.words:
        yield from step(1, {"type": "model_output"}, [{"type": "text", "text": word} for word in reply.words])
    for index, call in enumerate(reply.calls, 1):
        start = {"type": "function_call", "id": call.id, "name": call.name, "arguments": {}}
        yield from step(index, start, [{"type": "arguments_delta", "arguments": it} for it in fragments(call)])
        if reply.gap:
            yield reply.gap
    times = dict.fromkeys(("created", "updated"), "2027-01-15T08:00:00Z")
    verdict = {"status": "requires_action" if reply.calls else "completed", "usage": USAGE, **times}
    yield event("interaction.completed", interaction=interaction | verdict)
    yield b"event: done\ndata: [DONE]\n\n"
