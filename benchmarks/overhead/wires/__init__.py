"""The wire protocols that the server speaks, one module each, and what they share.

A module has `PATH` and `STREAM_TYPE`; `read(body)`, which gives a `Request`; `events(reply)`, which gives the
events of a streamed `Reply`, with a number for a pause in seconds; and `whole(reply)` if any contender asks for
that. The shapes follow the official SDKs' types and the providers' documentation. They are not recordings.

To add a protocol, write its module, list it in `server.WIRES` and `contenders.PROTOCOLS`, and have each
contender's `model()` choose it.
"""

import json
from typing import Any, NamedTuple

from ..script import Call

Json = dict[str, Any]

EVENT_STREAM = "text/event-stream"
FRAGMENT = 16  # Characters of arguments in one event.


class Request(NamedTuple):
    prompt: str
    tools: list[Json]
    results: dict[str, str]  # By call id.
    stream: bool


class Reply(NamedTuple):
    """Either calls or words."""

    calls: list[Call]
    words: list[str]
    gap: float
    tools: list[Json]  # As offered, for a protocol that repeats them.


def text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def fragments(call: Call) -> list[str]:
    arguments = json.dumps(call.arguments)
    return [arguments[start : start + FRAGMENT] for start in range(0, len(arguments), FRAGMENT)]


def compact(data: Json) -> str:
    return json.dumps(data, separators=(",", ":"))


def named_event(data: Json, key: str = "type") -> bytes:
    return f"event: {data[key]}\ndata: {compact(data)}\n\n".encode()
