"""Reads an Anthropic Messages response."""

from __future__ import annotations

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.faults import provider_error
from ferrule.models.messages import Opaque, Part, Text, Usage
from ferrule.models.model import ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Block, BlockReader, Draft
from ferrule.models.verdicts import count, finish_of
from ferrule.text import Json

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicReader(EventReader, BlockReader):
    def feed_whole(self, body: Json) -> None:
        if body.get("error"):
            raise provider_error(body)
        for index, block in enumerate(body["content"]):
            self._start_block(index, block)
        # Without a reason, it is a snapshot of a stream that had not ended.
        self._end_whole(body.get("stop_reason") or "length", body.get("usage"))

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
        kind, draft = start["type"], None
        if kind == "tool_use":
            extra = {key: start[key] for key in ("caller", "toolset_name") if start.get(key)}
            draft = Draft(start.get("id"), start.get("name"), extra, arguments_text(start.get("input") or None))
        elif kind == "text" and start.get("text"):
            self._show(start["text"])
        self._add(index, Block(kind, start, draft))

    def _read_delta(self, block: Block, delta: Json) -> None:
        kind = delta["type"]
        if kind == "text_delta":
            block.add("text", delta["text"])
            self._show(delta["text"])
        elif block.draft:
            block.draft.fragments.append(delta["partial_json"])
        elif kind == "citations_delta":
            block.collect("citations", [delta["citation"]])
        else:
            for name, piece in delta.items():
                if name != "type" and isinstance(piece, str):
                    block.add(name, piece)
            if kind == "thinking_delta":
                self._show(delta["thinking"], ThinkingDelta)

    def _tokens(self) -> Usage:
        return Usage.from_uncached(*map(count, map(self._usage.get, _COUNTS)))

    def _part(self, block: Block) -> Part:
        fields = block.whole()
        if block.kind == "text":
            citations = fields.get("citations")
            return Text(fields.get("text") or "", {"citations": citations} if citations else None)
        if streamed_input := fields.pop("partial_json", ""):
            fields["input"] = arguments_object(streamed_input)
        return Opaque(fields | {"type": str(fields["type"])})
