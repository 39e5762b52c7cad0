"""Reads an OpenAI Responses response."""

from __future__ import annotations

from ferrule.models.arguments import arguments_text
from ferrule.models.dialects.chat_stream import read_usage
from ferrule.models.faults import ended_early, provider_error
from ferrule.models.messages import Finish, Opaque, Part, Reply, Text
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Draft
from ferrule.text import Json

_INCOMPLETE: dict[str | None, Finish] = {"content_filter": "refusal", "steered": "pause"}
_POLICY_BLOCKS = ("bio_policy", "cyber_policy", "misalignment_policy_violation", "content_filter")
_CALL_FIELDS = frozenset({"type", "call_id", "name", "arguments", "status"})
_VERDICTS = ("response.completed", "response.incomplete", "response.failed")
_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class ResponsesReader(EventReader):
    # Each repeats every tool's schema.
    ignored = (b'data: {"type":"response.created"', b'data: {"type":"response.in_progress"')

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._items: dict[int, Json] = {}
        self._ended: set[int] = set()
        self._calls: dict[int, Draft] = {}
        self._words: dict[int, list[str]] = {}
        self._refused = False
        self._usage: Json = {}

    def feed_whole(self, body: Json) -> None:
        if "output" not in body:
            raise provider_error(body)
        self._read_verdict(body, body.get("status") or "completed")

    def event(self, data: Json) -> None:
        kind = data.get("type")
        if kind == "response.output_text.delta":
            self._read_words(data.get("output_index", 0), data["delta"])
        elif kind == "response.function_call_arguments.delta":
            self._calls[data["output_index"]].fragments.append(data["delta"])
        elif kind == "response.output_item.added":
            self._read_item(data["output_index"], data["item"])
        elif kind == "response.output_item.done":
            self._end_item(data["output_index"], data["item"])
        elif kind == "response.function_call_arguments.done":
            draft = self._calls[data["output_index"]]
            draft.fragments, draft.ended = [data["arguments"]], bool(data["arguments"])
        elif kind in _VERDICTS:
            self._read_verdict(data["response"], kind.removeprefix("response."))
        elif kind in _THINKING:
            self._emit(ThinkingDelta(data["delta"]))
        elif kind == "response.refusal.delta":
            self._refused = True
            self._read_words(data.get("output_index", 0), data["delta"])
        elif kind == "error" or data.get("error"):
            raise provider_error(data)

    def _read_words(self, index: int, text: str) -> None:
        if (words := self._words.get(index)) is None:
            words = self._words[index] = []
            self._items.setdefault(index, {"type": "message"})
        words.append(text)
        self._emit(TextDelta(text))

    def _read_item(self, index: int, item: Json) -> None:
        self._items[index] = item
        if item["type"] != "function_call":
            return
        if (draft := self._calls.get(index)) is None:
            draft = self._calls[index] = Draft(item.get("call_id"), item.get("name"))
            self._drafts.append(draft)
        draft.id, draft.name = item.get("call_id") or draft.id, item.get("name") or draft.name
        draft.extra = {key: value for key, value in item.items() if value and key not in _CALL_FIELDS} or None
        if arguments := item.get("arguments"):
            draft.fragments = [arguments_text(arguments)]

    def _end_item(self, index: int, item: Json) -> None:
        self._read_item(index, item)
        self._ended.add(index)
        if item["type"] == "function_call":
            self._calls[index].ended = item.get("status") != "incomplete"
        elif item["type"] == "message":
            content = item.get("content") or ()
            self._refused |= any(part.get("type") == "refusal" for part in content)
            if text := "".join([part.get("text") or part.get("refusal") or "" for part in content]):
                if index not in self._words:
                    self._emit(TextDelta(text))
                self._words[index] = [text]

    def _read_verdict(self, response: Json, status: str) -> None:
        self._usage = response.get("usage") or {}
        error = response.get("error")
        if isinstance(error, dict) and error.get("code") in _POLICY_BLOCKS:
            self._finish = "refusal"
        elif error or status not in ("completed", "incomplete"):
            raise provider_error(error or f"the response ended as {status!r}")
        elif status == "incomplete":
            self._finish = _INCOMPLETE.get((response.get("incomplete_details") or {}).get("reason"), "length")
        else:
            self._finish = "stop"
        # A list that lacks streamed items has other positions, and reading it would repeat some.
        output = response.get("output") or []
        if len(output) >= len(self._items) and max(self._items, default=-1) < len(output):
            for index, item in enumerate(output):
                if index not in self._ended:
                    self._end_item(index, item)

    def close(self) -> Reply:
        self.flush()
        if self._finish is None:
            raise ended_early()
        parts: list[Part] = []
        for index, item in self._items.items():
            if index in self._calls:
                parts.append(self._calls[index].call())
            elif item["type"] == "message":
                if text := "".join(self._words.get(index, ())):
                    parts.append(Text(text, _message_fields(item)))
            elif index in self._ended:  # Until then, encrypted reasoning may be partial.
                parts.append(Opaque(item))
        finish = "refusal" if self._refused else self._finish
        return Reply(parts, finish, read_usage(self._usage, "input_tokens", "output_tokens"))


def _message_fields(item: Json) -> Json | None:
    fields = {key: item[key] for key in ("id", "phase") if item.get(key)}
    if len(content := item.get("content") or []) == 1 and content[0].get("annotations"):
        fields["annotations"] = content[0]["annotations"]
    return fields or None
