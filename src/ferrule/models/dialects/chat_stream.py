"""Reads a Chat Completions response, as OpenAI sends it and as compatible servers bend it."""

from __future__ import annotations

from typing import cast

from ferrule.models.dialects.chat_calls import Calls
from ferrule.models.faults import provider_error
from ferrule.models.messages import Opaque, Part, Text, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Draft
from ferrule.models.verdicts import count, finish_of
from ferrule.text import Json

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_RARE_FIELDS = frozenset({*_REASONING_FIELDS, "reasoning_details", "refusal", "function_call"})
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._thoughts: list[str] = []
        self._calls = Calls()
        self._drafts = cast("list[Draft]", self._calls.drafts)
        self._messages: list[Json] = []

    def feed_whole(self, body: Json) -> None:
        for choice in body.get("choices") or ():
            choice["delta"] = choice["message"]
            for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
                call["index"] = index
        self.event(body)
        self.done = bool(body.get("choices"))

    def event(self, data: Json) -> None:
        if usage := data.get("usage"):
            self._usage = usage  # Some servers repeat a running total.
        if data.get("error"):
            raise provider_error(data)
        if (choices := data.get("choices")) is None:
            if "message" in data or "detail" in data or "error" in (data.get("object"), data.get("type")):
                raise provider_error(data)
            return
        for choice in choices:
            if choice.get("index"):
                continue
            if delta := choice.get("delta"):
                if not _RARE_FIELDS.isdisjoint(delta):
                    self._read_rare(delta)
                if content := delta.get("content"):
                    self._read_content(content)
                if entries := delta.get("tool_calls"):
                    self._calls.read(entries, self.tools)
            elif message := choice.get("message"):
                self._messages.append(message)
            if reason := choice.get("finish_reason"):
                if choice.get("error"):
                    raise provider_error(choice)
                finish = finish_of(reason)
                if self._finish in (None, "stop"):
                    self._finish = finish

    def _read_messages(self) -> None:
        """A message stands in for deltas. After some, it only sums them up."""
        streamed = {"content": self._text, "tool_calls": self._drafts, "function_call": self._drafts}
        known = {name for name, parts in streamed.items() if parts} | self._reasoning.keys()
        for message in self._messages:
            self.event({"choices": [{"delta": {name: message[name] for name in message.keys() - known}}]})

    def _read_content(self, content: str | list[Json]) -> None:
        if isinstance(content, str):
            self._text.append(content)
            self._emit(TextDelta(content))
            return
        for block in content:
            if block.get("type") == "text":
                self._read_content(block["text"])
            for thought in block.get("thinking") or ():
                self._thoughts.append(thought.get("text", ""))
                self._show(self._thoughts[-1], ThinkingDelta)

    def _read_rare(self, delta: Json) -> None:
        shown = None
        for name in _REASONING_FIELDS:
            if isinstance(piece := delta.get(name), str):
                self._reasoning.setdefault(name, []).append(piece)
                shown = shown or piece
        if shown:
            self._emit(ThinkingDelta(shown))
        self._details += delta.get("reasoning_details") or ()
        if refusal := delta.get("refusal"):
            self._refused = True
            self._read_content(refusal)
        if (call := delta.get("function_call")) and not delta.get("tool_calls"):
            self._calls.read([{"function": call}], self.tools)

    def _parts(self) -> list[Part]:
        if self._messages:
            self._read_messages()
        state: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            state["reasoning_details"] = _joined(self._details)
        if self._thoughts:
            state["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": "".join(self._thoughts)}]}]
        parts: list[Part] = [Opaque(state)] if state else []
        if self._text:
            parts.append(Text("".join(self._text)))
        parts += self._calls.close(is_finished=self._finish == "stop")
        if self._finish is None and self.done and (self._text or self._drafts):
            self._finish = "stop"
        return parts

    def _tokens(self) -> Usage:
        return read_usage(self._usage, "prompt_tokens", "completion_tokens")


def read_usage(usage: Json, input_key: str, output_key: str) -> Usage:
    """Both of OpenAI's APIs count alike, under different names."""
    details = usage.get(f"{input_key}_details") or {}
    return Usage(
        count(usage.get(input_key)),
        count(usage.get(output_key)),
        count(details.get("cached_tokens")),
        count(details.get("cache_write_tokens")),
    )


def _joined(details: list[Json]) -> list[Json]:
    """OpenRouter streams each block of reasoning in pieces, and its signature holds only for the whole."""
    blocks: list[tuple[Json, list[str]]] = []
    for detail in details:
        field = _DETAIL_TEXTS.get(detail.get("type", ""))
        last = blocks[-1][0] if blocks else {}
        if not field or any(last.get(key) != detail.get(key) for key in ("type", "index")) or last.get("signature"):
            blocks.append((dict(detail), []))
        blocks[-1][0].update({key: value for key, value in detail.items() if value})
        if field:
            blocks[-1][1].append(detail.get(field) or "")
    return [block | {_DETAIL_TEXTS[block["type"]]: "".join(texts)} if texts else block for block, texts in blocks]
