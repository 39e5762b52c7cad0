"""Bedrock's ConverseStream, in AWS's binary framing."""

import random
import string
import struct
from collections.abc import Iterator
from zlib import crc32

from . import Json, Reply, Request, compact, fragments, text_of

PATH = "/model/{model}/converse-stream"
STREAM_TYPE = "application/vnd.amazon.eventstream"
USAGE = {
    "inputTokens": 100,
    "outputTokens": 20,
    "totalTokens": 120,
    "cacheReadInputTokens": 0,
    "cacheWriteInputTokens": 0,
}
STRING_HEADER = 7


def read(body: Json) -> Request:
    blocks = [block for message in body["messages"] if message["role"] == "user" for block in message["content"]]
    results = [block["toolResult"] for block in blocks if "toolResult" in block]
    return Request(
        prompt=blocks[0]["text"],
        tools=[tool for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool],
        results={result["toolUseId"]: text_of(result["content"]) for result in results},
        stream=True,
    )


def events(reply: Reply) -> Iterator[bytes | float]:
    yield _frame("messageStart", role="assistant")
    for word in reply.words:
        yield _frame("contentBlockDelta", contentBlockIndex=0, delta={"text": word})
    if reply.words:
        yield _frame("contentBlockStop", contentBlockIndex=0)
    for index, call in enumerate(reply.calls):
        start = {"toolUse": {"name": call.name, "toolUseId": call.id}}
        yield _frame("contentBlockStart", contentBlockIndex=index, start=start)
        for fragment in ["", *fragments(call)]:
            yield _frame("contentBlockDelta", contentBlockIndex=index, delta={"toolUse": {"input": fragment}})
        yield _frame("contentBlockStop", contentBlockIndex=index)
        if reply.gap:
            yield reply.gap
    yield _frame("messageStop", stopReason="tool_use" if reply.calls else "end_turn")
    yield _frame("metadata", metrics={"latencyMs": 1000}, usage=USAGE)


def _frame(kind: str, **fields: object) -> bytes:
    # The service pads each event to hide its length.
    return aws_frame(kind, compact(fields | {"p": string.ascii_letters[: random.randint(1, 52)]}).encode())


def aws_frame(kind: str, payload: bytes, header: str = ":event-type") -> bytes:
    headers = _header(header, kind) + _header(":content-type", "application/json")
    headers += _header(":message-type", header[1:].removesuffix("-type"))
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack("!I", crc32(prelude)) + headers + payload
    return message + struct.pack("!I", crc32(message))


def _header(name: str, value: str) -> bytes:
    return bytes([len(name)]) + name.encode() + struct.pack("!BH", STRING_HEADER, len(value)) + value.encode()
