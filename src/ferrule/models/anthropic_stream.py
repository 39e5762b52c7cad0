"""Reads an Anthropic Messages response."""

from __future__ import annotations

from dataclasses import dataclass, field

from ferrule.models.codec import arguments_object, arguments_text, ended_early, provider_error
from ferrule.models.messages import Finish, Opaque, Part, Reply, Text, ToolCall, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.text import Json

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "invalid",
    "pause_turn": "pause",
}
_ERROR_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


@dataclass(slots=True)
class _Block:
    start: Json
    pieces: dict[str, list[str]] = field(default_factory=dict)

    def part(self) -> Part:
        block = dict(self.start)
        for name, pieces in self.pieces.items():
            block[name] = (block.get(name) or "") + "".join(pieces)
        streamed_input = block.pop("partial_json", "")
        if block["type"] == "text":
            return Text(block["text"], {"citations": block["citations"]} if block.get("citations") else None)
        if block["type"] == "tool_use":
            extra = {key: block[key] for key in ("caller", "toolset_name") if block.get(key)}
            arguments = streamed_input or arguments_text(block.get("input") or None)
            return ToolCall(block.get("id") or "", block.get("name") or "", arguments, extra or None)
        if streamed_input:
            block["input"] = arguments_object(ToolCall("", "", streamed_input))
        return Opaque(block)


class AnthropicReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__()
        self._emit = emit
        self._blocks: list[_Block] = []
        self._open: dict[int, _Block] = {}
        self._ended_calls: list[ToolCall] = []
        self._stop_reason: str | None = None
        self._usage: Json = {}

    def feed(self, chunk: bytes) -> None:
        super().feed(chunk)
        if self._stop_reason is None:
            for call in self._ended_calls:
                self._emit(call)
            self._ended_calls.clear()

    def feed_whole(self, body: Json) -> None:
        if body.get("type") == "error":
            self.event(body)
        for index, block in enumerate(body["content"]):
            self._start_block(index, block)
        self._stop_reason, self._usage = body.get("stop_reason") or "end_turn", body.get("usage") or {}

    def event(self, data: Json) -> None:
        kind = data.get("type")
        if kind == "content_block_delta":
            self._read_delta(self._open[data["index"]], data["delta"])
        elif kind == "content_block_start":
            self._start_block(data["index"], data["content_block"])
        elif kind == "content_block_stop":
            block = self._open.pop(data["index"])
            if block.start["type"] == "tool_use" and isinstance(call := block.part(), ToolCall):
                self._ended_calls.append(call)
        elif kind == "message_start":
            self._usage = data["message"].get("usage") or {}
        elif kind == "message_delta":
            self._stop_reason = data["delta"].get("stop_reason") or self._stop_reason
            self._usage |= {key: count for key, count in (data.get("usage") or {}).items() if count is not None}
        elif kind == "error":
            raise provider_error(data, _ERROR_STATUSES.get(data["error"].get("type")))

    def _start_block(self, index: int, start: Json) -> None:
        self._open[index] = block = _Block(start)
        self._blocks.append(block)
        if start["type"] == "text" and start["text"]:
            self._emit(TextDelta(start["text"]))

    def _read_delta(self, block: _Block, delta: Json) -> None:
        if name := _DELTA_FIELDS.get(delta["type"]):
            block.pieces.setdefault(name, []).append(delta[name])
            if name == "text":
                self._emit(TextDelta(delta[name]))
            elif name == "thinking":
                self._emit(ThinkingDelta(delta[name]))
        elif delta["type"] == "citations_delta":
            block.start["citations"] = [*(block.start.get("citations") or ()), delta["citation"]]

    def close(self) -> Reply:
        self.flush()
        if self._stop_reason is None:
            raise ended_early()
        usage = self._usage
        read, written = (
            usage.get("cache_read_input_tokens") or 0,
            usage.get("cache_creation_input_tokens") or 0,
        )
        return Reply(
            [block.part() for block in self._blocks],
            _FINISHES.get(self._stop_reason, "stop"),
            Usage(
                (usage.get("input_tokens") or 0) + read + written,
                usage.get("output_tokens") or 0,
                read,
                written,
            ),
        )
