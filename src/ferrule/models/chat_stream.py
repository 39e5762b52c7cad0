"""Reads a Chat Completions response, as OpenAI sends it and as compatible servers bend it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import jiter

from ferrule.models.codec import arguments_text, ended_early, provider_error
from ferrule.models.messages import Finish, Opaque, Part, Reply, Text, ToolCall, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.text import Json

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_RARE_FIELDS = frozenset({*_REASONING_FIELDS, "reasoning_details", "refusal"})
_CALL_FIELDS = frozenset({"index", "id", "type", "function"})


@dataclass(slots=True)
class _Draft:
    """A call whose arguments are still arriving."""

    id: str
    name: str
    fragments: list[str] = field(default_factory=list)
    extra: Json | None = None
    ended: bool = False
    size: int = 0
    parsed: int = 0

    def add(self, fragment: str) -> None:
        self.fragments.append(fragment)
        self.size += len(fragment)
        # Nothing can extend a whole object. The allowance keeps repeated parsing linear.
        if tail := fragment.rstrip()[-1:]:
            self.ended = tail == "}" and self.parsed <= 4 * self.size + 65536 and self.is_whole()

    def is_whole(self) -> bool:
        self.parsed += self.size
        try:
            jiter.from_json("".join(self.fragments).encode())
        except ValueError:
            return False
        return True

    def call(self) -> ToolCall:
        return ToolCall(self.id, self.name, "".join(self.fragments), self.extra)


class ChatReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__()
        self._emit = emit
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._drafts: list[_Draft] = []
        self._by_index: dict[int | None, _Draft] = {}
        self._by_id: dict[tuple[int | None, str], _Draft] = {}
        self._announced = 0
        self._finish: Finish | None = None
        self._refused = False
        self._usage: Json = {}

    def feed(self, chunk: bytes) -> None:
        super().feed(chunk)
        drafts = self._drafts
        while self._finish is None and self._announced < len(drafts) and drafts[self._announced].ended:
            self._emit(drafts[self._announced].call())
            self._announced += 1

    def feed_whole(self, body: Json) -> None:
        for choice in body.get("choices") or ():
            choice["delta"] = choice["message"]
            for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
                call["index"] = index
        self.event(body)
        self.done = bool(body.get("choices"))

    def event(self, data: Json) -> None:
        if error := data.get("error"):
            raise provider_error(data, _status_of(error))
        if usage := data.get("usage"):
            self._usage = usage  # Some servers repeat a running total.
        for choice in data.get("choices") or ():
            if choice.get("index"):
                continue
            if delta := choice.get("delta"):
                if not _RARE_FIELDS.isdisjoint(delta):
                    self._read_rare(delta)
                if content := delta.get("content"):
                    self._read_content(content)
                for fragment in delta.get("tool_calls") or ():
                    self._read_call(fragment)
            if finish := choice.get("finish_reason"):
                if finish == "error":
                    raise provider_error(choice.get("error") or "the reply ended in an error", None)
                if self._finish in (None, "stop"):
                    self._finish = _FINISHES.get(finish, "stop")

    def _read_content(self, content: str | list[Json]) -> None:
        if isinstance(content, str):
            self._text.append(content)
            self._emit(TextDelta(content))
            return
        for block in content:
            if block.get("type") == "text":
                self._read_content(block["text"])
            for thought in block.get("thinking") or ():
                self._emit(ThinkingDelta(thought.get("text", "")))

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

    def _read_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, call_id, name = (
            fragment.get("index"),
            str(fragment.get("id") or ""),
            function.get("name") or "",
        )
        arguments = arguments_text(function.get("arguments"))
        draft = self._continued(index, call_id, name, arguments)
        if draft is None:
            draft = _Draft(call_id, name)
            self._drafts.append(draft)
        draft.id, draft.name = draft.id or call_id, draft.name or name
        self._by_index[index] = self._by_index[None] = self._by_id[index, draft.id] = draft
        if arguments:
            draft.add(arguments)
        if not _CALL_FIELDS.issuperset(fragment):
            extra = {key: value for key, value in fragment.items() if key not in _CALL_FIELDS and value}
            draft.extra = (draft.extra or {}) | extra or None

    def _continued(self, index: int | None, call_id: str, name: str, arguments: str) -> _Draft | None:
        """The call that a fragment belongs to, or None if it opens one."""
        draft = (call_id and self._by_id.get((index, call_id))) or self._by_index.get(index)
        if draft is None or not name:
            # Without a name nothing opens, unless there is no call under this index yet.
            opens = draft is not None and call_id not in ("", draft.id) and draft.ended
            return None if opens else draft
        if (draft.name and name != draft.name) or (draft.id and call_id not in ("", draft.id)):
            return None
        # The name and the id are repeated. Another object, after a whole one, is another call.
        return None if arguments.lstrip().startswith("{") and draft.ended else draft

    def close(self) -> Reply:
        self.flush()
        if self._finish is None and not self.done:
            raise ended_early()
        parts: list[Part] = []
        state: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            state["reasoning_details"] = self._details
        if state:
            parts.append(Opaque(state))
        if self._text:
            parts.append(Text("".join(self._text)))
        parts += [draft.call() for draft in self._drafts]
        usage, details = self._usage, self._usage.get("prompt_tokens_details") or {}
        return Reply(
            parts,
            "refusal" if self._refused else self._finish or "stop",
            Usage(
                usage.get("prompt_tokens") or 0,
                usage.get("completion_tokens") or 0,
                details.get("cached_tokens") or 0,
                details.get("cache_write_tokens") or 0,
            ),
        )


def _status_of(error: Any) -> int | None:
    if not isinstance(error, dict):
        return None
    for key in ("code", "status_code", "status"):
        if isinstance(status := error.get(key), int) and status >= 400:
            return status
    # A model that wrote a bad call may well write a good one next time.
    is_permanent = error.get("type") == "invalid_request_error" and error.get("code") != "tool_use_failed"
    return 400 if is_permanent else None
