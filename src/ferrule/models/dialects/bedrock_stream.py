"""Reads a Converse response."""

from __future__ import annotations

import base64

import jiter

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.dialects.aws_frames import Frames
from ferrule.models.faults import ended_early, provider_error
from ferrule.models.messages import Opaque, Part, Reply, Text, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.stream import Block, Draft, Reader
from ferrule.models.verdicts import count, finish_of
from ferrule.text import Json


class BedrockReader(Reader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._frames = Frames()
        self._blocks: list[tuple[str, Block]] = []
        self._open: dict[tuple[int, str], Block] = {}
        self._usage: Json = {}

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
        for each in self._drafts:
            each.ended = True
        self._finish, self._usage = finish_of(body["stopReason"]), body.get("usage") or {}
        if self._finish == "length" and self._blocks and (draft := self._blocks[-1][1].draft):
            draft.cut_off()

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
            block = self._add(index, "toolUse", call)
            if call.get("type") != "server_tool_use":
                block.draft = Draft(call.get("toolUseId"), call.get("name"))
                self._drafts.append(block.draft)
        elif result := start.get("toolResult"):
            self._add(index, "toolResult", result)

    def _add(self, index: int, kind: str, fields: Json) -> Block:
        self._open[index, kind] = block = Block(fields)
        self._blocks.append((kind, block))
        return block

    def _read_delta(self, index: int, delta: Json) -> None:
        if text := delta.get("text"):
            (self._open.get((index, "text")) or self._add(index, "text", {})).add("text", text)
            self._emit(TextDelta(text))
        elif call := delta.get("toolUse"):
            block = self._open[index, "toolUse"]
            if block.draft:
                block.draft.fragments.append(call["input"])
            else:
                block.add("input", call["input"])
        elif reasoning := delta.get("reasoningContent"):
            block = self._open.get((index, "reasoning")) or self._add(index, "reasoning", {})
            for name, piece in reasoning.items():
                block.add(name, piece)
            if text := reasoning.get("text"):
                self._emit(ThinkingDelta(text))
        elif content := delta.get("toolResult"):
            self._open[index, "toolResult"].collect("content", content)

    def close(self) -> Reply:
        if self._finish is None:
            raise ended_early()
        usage = self._usage
        return Reply(
            [block.draft.call() if block.draft else _part(kind, block) for kind, block in self._blocks],
            self._finish,
            Usage.from_uncached(
                count(usage.get("inputTokens")),
                count(usage.get("outputTokens")),
                count(usage.get("cacheReadInputTokens")),
                count(usage.get("cacheWriteInputTokens")),
            ),
        )


def _part(kind: str, block: Block) -> Part:
    fields = block.whole()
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
