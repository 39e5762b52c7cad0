"""Reads an OpenAI Responses response."""

from __future__ import annotations

from dataclasses import dataclass, field

from ferrule.models.arguments import arguments_text
from ferrule.models.dialects.chat_stream import read_usage
from ferrule.models.faults import POLICY_BLOCKS, provider_error
from ferrule.models.messages import Finish, Opaque, Part, Text, Usage
from ferrule.models.model import Emit, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Draft
from ferrule.text import Json

_INCOMPLETE: dict[str | None, Finish] = {"content_filter": "refusal", "steered": "pause"}
_CALL_FIELDS = frozenset({"type", "call_id", "name", "arguments", "status"})
_VERDICTS = ("response.completed", "response.incomplete", "response.failed")
_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


@dataclass(slots=True)
class _Item:
    fields: Json
    ended: bool = False
    words: list[str] = field(default_factory=list)
    draft: Draft = field(default_factory=Draft)

    def is_continued_by(self, fields: Json) -> bool:
        """For servers that give one item a new id in every event, and those that give two items one index."""
        call_ids = {self.fields.get("call_id"), fields.get("call_id")} - {None, ""}
        return not self.ended and self.fields["type"] == fields["type"] and len(call_ids) < 2


class ResponsesReader(EventReader):
    # Each repeats every tool's schema.
    ignored = (b'data: {"type":"response.created"', b'data: {"type":"response.in_progress"')

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._items: list[_Item] = []
        self._by_index: dict[int, _Item] = {}
        self._by_id: dict[tuple[int, str | None], _Item] = {}

    def feed_whole(self, body: Json) -> None:
        if "output" not in body:
            raise provider_error(body)
        self._read_verdict(body, "completed")

    def event(self, data: Json) -> None:
        kind = data.get("type")
        if kind == "response.output_text.delta":
            self._read_words(data.get("output_index", 0), data["delta"])
        elif kind == "response.function_call_arguments.delta":
            self._by_index[data["output_index"]].draft.fragments.append(arguments_text(data["delta"]))
        elif kind == "response.output_item.added":
            self._read_item(data["output_index"], data["item"])
        elif kind == "response.output_item.done":
            self._end_item(data["output_index"], data["item"])
        elif kind == "response.function_call_arguments.done":
            index = data["output_index"]
            draft = (self._by_id.get((index, data.get("item_id"))) or self._by_index[index]).draft
            if arguments := data["arguments"]:
                draft.replace(arguments_text(arguments))
                draft.ended = True
        elif kind in _VERDICTS:
            self._read_verdict(data["response"], kind.removeprefix("response."))
        elif kind in _THINKING:
            self._show(data["delta"], ThinkingDelta)
        elif kind == "response.refusal.delta":
            self._refused = True
            self._read_words(data.get("output_index", 0), data["delta"])
        elif kind == "error" or data.get("error"):
            raise provider_error(data)

    def _read_words(self, index: int, text: str) -> None:
        item = self._by_index.get(index)
        if item is None or item.fields["type"] != "message":
            item = self._read_item(index, {"type": "message"})
        item.words.append(text)
        self._show(text)

    def _read_item(self, index: int, fields: Json) -> _Item:
        identity = _identity(fields)
        item = self._by_id.get((index, identity)) or self._by_index.get(index)
        if item is None or not ((index, identity) in self._by_id or item.is_continued_by(fields)):
            item = self._by_index[index] = _Item(fields)
            self._items.append(item)
            if fields["type"] == "function_call":
                self._drafts.append(item.draft)
        if identity:
            self._by_id[index, identity] = item
        if phase := item.fields.get("phase"):
            fields["phase"] = fields.get("phase") or phase
        item.fields = fields
        if fields["type"] == "function_call":
            draft = item.draft
            draft.id, draft.name = fields.get("call_id") or draft.id, fields.get("name") or draft.name
            draft.extra = {key: value for key, value in fields.items() if value and key not in _CALL_FIELDS}
            if arguments := fields.get("arguments"):
                draft.replace(arguments_text(arguments))
        return item

    def _end_item(self, index: int, fields: Json) -> None:
        item = self._read_item(index, fields)
        item.ended = True
        if fields["type"] == "function_call":
            item.draft.ended = fields.get("status") in (None, "completed")
        elif fields["type"] == "message":
            content = fields.get("content") or ()
            self._refused |= any(part.get("type") == "refusal" for part in content)
            if text := "".join([part.get("text") or part.get("refusal") or "" for part in content]):
                if not item.words:
                    self._show(text)
                item.words = [text]

    def _read_verdict(self, response: Json, status: str) -> None:
        if status == "completed":  # The event's name and the response may disagree, and the worse one holds.
            status = response.get("status") or status
        self._usage = response.get("usage") or {}
        error = response.get("error")
        if isinstance(error, dict) and error.get("code") in POLICY_BLOCKS:
            self._finish = "refusal"
        elif error or status not in ("completed", "incomplete"):
            raise provider_error(error or f"the response ended as {status!r}")
        elif status == "incomplete":
            self._finish = _INCOMPLETE.get((response.get("incomplete_details") or {}).get("reason"), "length")
        else:
            self._finish = "stop"
        self._read_output(response.get("output") or [])

    def _read_output(self, output: list[Json]) -> None:
        """Take what the stream left out, unless the list has other positions, so that reading it would repeat some."""
        streamed = self._by_index
        if len(streamed) < len(self._items) or max(streamed, default=-1) >= len(output):
            return
        known = {identity for _, identity in self._by_id}
        for index, fields in enumerate(output):
            item = streamed.get(index)
            if item.is_continued_by(fields) if item else _identity(fields) not in known:
                self._end_item(index, fields)

    def _parts(self) -> list[Part]:
        parts: list[Part] = []
        for item in self._items:
            if item.fields["type"] == "function_call":
                if not item.draft.ended:
                    item.draft.cut_off()
                    if self._finish not in (None, "refusal"):
                        self._finish = "length"
                parts.append(item.draft.call())
            elif item.fields["type"] == "message":
                if text := "".join(item.words):
                    parts.append(Text(text, _message_fields(item.fields)))
            elif item.ended:  # Until then, encrypted reasoning may be partial.
                parts.append(Opaque(item.fields))
        return parts

    def _tokens(self) -> Usage:
        return read_usage(self._usage, "input_tokens", "output_tokens")


def _identity(fields: Json) -> str | None:
    return fields.get("id") or fields.get("call_id")


def _message_fields(item: Json) -> Json | None:
    fields = {key: item[key] for key in ("id", "phase") if item.get(key)}
    if len(content := item.get("content") or []) == 1 and content[0].get("annotations"):
        fields["annotations"] = content[0]["annotations"]
    return fields or None
