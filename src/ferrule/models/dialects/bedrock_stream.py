"""Reads a Converse response."""

from __future__ import annotations

import base64

import jiter

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.dialects.aws_frames import Frames
from ferrule.models.faults import provider_error
from ferrule.models.messages import Opaque, Part, Text, Usage
from ferrule.models.model import Emit, ThinkingDelta
from ferrule.models.stream import Block, BlockReader, Draft
from ferrule.models.verdicts import count, finish_of
from ferrule.text import Json

_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


class BedrockReader(BlockReader):
    """One index may hold blocks of several kinds, and text and reasoning come with no start."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._frames = Frames()

    def _decode(self, chunk: bytes) -> None:
        for headers, payload in self._frames.split(chunk):
            kind = headers.get(":event-type")
            if kind is None:
                said = jiter.from_json(payload) if payload else {"message": headers.get(":error-message")}
                raise provider_error(said | {"type": headers.get(":exception-type") or headers.get(":error-code")})
            self._read_event(kind, jiter.from_json(payload))

    def feed_whole(self, body: Json) -> None:
        if "output" not in body:
            raise provider_error(body)
        for index, block in enumerate(body["output"]["message"]["content"]):
            if call := block.get("toolUse"):
                self._start(index, block)
                self._read_delta(index, {"toolUse": {"input": arguments_text(call.pop("input", None) or None)}})
            elif reasoning := block.get("reasoningContent"):
                self._read_delta(index, {"reasoningContent": reasoning.get("reasoningText") or reasoning})
            elif "toolResult" in block:
                self._start(index, block)
            else:
                for words in block.get("citationsContent", {}).get("content", [block]):
                    self._read_delta(index, words)
        self._end_whole(body["stopReason"], body.get("usage"))

    def _read_event(self, kind: str, data: Json) -> None:
        if kind == "contentBlockDelta":
            self._read_delta(data["contentBlockIndex"], data["delta"])
        elif kind == "contentBlockStart":
            self._start(data["contentBlockIndex"], data["start"])
        elif kind == "contentBlockStop":
            if (block := self._open.get((data["contentBlockIndex"], "toolUse"))) and block.draft:
                block.draft.ended = True
        elif kind == "messageStop":
            self._finish = finish_of(data["stopReason"])
        elif kind == "metadata":
            self._usage = data.get("usage") or {}
        elif kind.endswith("Exception"):
            raise provider_error(data | {"type": kind})

    def _start(self, index: int, start: Json) -> None:
        if (call := start.get("toolUse")) is not None:
            draft = None if call.get("type") == "server_tool_use" else Draft(call.get("toolUseId"), call.get("name"))
            self._add((index, "toolUse"), Block("toolUse", call, draft))
        elif result := start.get("toolResult"):
            self._add((index, "toolResult"), Block("toolResult", result))

    def _read_delta(self, index: int, delta: Json) -> None:
        if text := delta.get("text"):
            (self._open.get((index, "text")) or self._add((index, "text"), Block("text", {}))).add("text", text)
            self._show(text)
        elif call := delta.get("toolUse"):
            block = self._open[index, "toolUse"]
            if block.draft:
                block.draft.fragments.append(call["input"])
            else:
                block.add("input", call["input"])
        elif reasoning := delta.get("reasoningContent"):
            block = self._open.get((index, "reasoning")) or self._add((index, "reasoning"), Block("reasoning", {}))
            for name, piece in reasoning.items():
                block.add(name, piece)
            if text := reasoning.get("text"):
                self._show(text, ThinkingDelta)
        elif content := delta.get("toolResult"):
            self._open[index, "toolResult"].collect("content", content)

    def _tokens(self) -> Usage:
        return Usage.from_uncached(*map(count, map(self._usage.get, _COUNTS)))

    def _part(self, block: Block) -> Part:
        kind, fields = block.kind, block.whole()
        if kind == "text":
            return Text(fields["text"])
        if kind == "toolUse":
            return Opaque({kind: fields | {"input": arguments_object(fields.get("input", ""))}})
        if kind == "toolResult":
            return Opaque({kind: fields | {"content": fields.get("content") or [{"json": None}]}})
        if pieces := block.pieces.get("redactedContent"):
            redacted = base64.b64encode(b"".join(map(base64.b64decode, pieces))).decode()
            return Opaque({"reasoningContent": {"redactedContent": redacted}})
        return Opaque({"reasoningContent": {"reasoningText": {"text": "", **fields}}})
