"""Reads an Anthropic Messages response."""

from __future__ import annotations

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.faults import ended_early, provider_error
from ferrule.models.messages import Opaque, Part, Reply, Text, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Block, Draft
from ferrule.models.verdicts import count, finish_of
from ferrule.text import Json


class AnthropicReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._blocks: list[Block] = []
        self._open: dict[int, Block] = {}
        self._usage: Json = {}

    def feed_whole(self, body: Json) -> None:
        if body.get("error"):
            raise provider_error(body)
        for index, block in enumerate(body["content"]):
            self._start_block(index, block)
        for call in self._drafts:
            call.ended = True
        # Without a reason, it is a snapshot of a stream that had not ended.
        self._finish, self._usage = finish_of(body.get("stop_reason") or "length"), body.get("usage") or {}
        if self._finish == "length" and self._blocks and (draft := self._blocks[-1].draft):
            draft.cut_off()

    def event(self, data: Json) -> None:
        kind = data.get("type")
        if kind == "content_block_delta":
            self._read_delta(self._open[data["index"]], data["delta"])
        elif kind == "content_block_start":
            self._start_block(data["index"], data["content_block"])
        elif kind == "content_block_stop":
            if draft := self._open.pop(data["index"]).draft:
                draft.ended = True
        elif kind == "message_start":
            self._usage = data["message"].get("usage") or {}
        elif kind == "message_delta":
            if reason := data["delta"].get("stop_reason"):
                self._finish = finish_of(reason)
            self._usage |= {key: value for key, value in (data.get("usage") or {}).items() if value is not None}
        elif data.get("error"):
            raise provider_error(data)

    def _start_block(self, index: int, start: Json) -> None:
        self._open[index] = block = Block(start)
        self._blocks.append(block)
        if start["type"] == "tool_use":
            extra = {key: start[key] for key in ("caller", "toolset_name") if start.get(key)}
            block.draft = Draft(start.get("id"), start.get("name"), extra or None)
            block.draft.given = arguments_text(start.get("input") or None)
            self._drafts.append(block.draft)
        elif start["type"] == "text" and start.get("text"):
            self._emit(TextDelta(start["text"]))

    def _read_delta(self, block: Block, delta: Json) -> None:
        kind = delta["type"]
        if kind == "text_delta":
            block.add("text", delta["text"])
            self._emit(TextDelta(delta["text"]))
        elif block.draft:
            block.draft.fragments.append(delta["partial_json"])
        elif kind == "citations_delta":
            block.collect("citations", [delta["citation"]])
        else:
            for name, piece in delta.items():
                if name != "type" and isinstance(piece, str):
                    block.add(name, piece)
            if kind == "thinking_delta":
                self._emit(ThinkingDelta(delta["thinking"]))

    def close(self) -> Reply:
        self.flush()
        if self._finish is None:
            raise ended_early()
        usage = self._usage
        return Reply(
            [block.draft.call() if block.draft else _part(block.whole()) for block in self._blocks],
            self._finish,
            Usage.from_uncached(
                count(usage.get("input_tokens")),
                count(usage.get("output_tokens")),
                count(usage.get("cache_read_input_tokens")),
                count(usage.get("cache_creation_input_tokens")),
            ),
        )


def _part(block: Json) -> Part:
    if block["type"] == "text":
        return Text(block.get("text", ""), {"citations": block["citations"]} if block.get("citations") else None)
    if streamed_input := block.pop("partial_json", ""):
        block["input"] = arguments_object(streamed_input)
    return Opaque(block)
