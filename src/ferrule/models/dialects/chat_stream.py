"""Reads a Chat Completions response, as OpenAI sends it and as compatible servers bend it."""

from __future__ import annotations

import jiter

from ferrule.models.arguments import arguments_text
from ferrule.models.faults import ended_early, provider_error
from ferrule.models.messages import Finish, Opaque, Part, Reply, Text, Usage
from ferrule.models.model import Emit, TextDelta, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Draft
from ferrule.text import Json

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
_FAILURES = ("error", "abort", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_RARE_FIELDS = frozenset({*_REASONING_FIELDS, "reasoning_details", "refusal"})
_CALL_FIELDS = frozenset({"index", "id", "type", "function"})
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class _Draft(Draft):
    """No event says that a call's arguments have ended, but nothing can extend a whole object."""

    __slots__ = ("is_named_again", "parsed", "size")

    def __init__(self, id: str, name: str) -> None:
        super().__init__(id, name)
        self.size = self.parsed = 0
        self.is_named_again = False

    def add(self, fragment: str) -> None:
        self.fragments.append(fragment)
        self.size += len(fragment)
        # The allowance keeps repeated parsing linear.
        if tail := fragment.rstrip()[-1:]:
            self.ended = tail == "}" and self.parsed <= 4 * self.size + 65536 and self._is_whole()

    def _is_whole(self) -> bool:
        self.parsed += self.size
        try:
            jiter.from_json("".join(self.fragments).encode())
        except ValueError:
            return False
        return True


class ChatReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._thoughts: list[str] = []
        self._by_index: dict[int | None, _Draft] = {}
        self._by_id: dict[tuple[int | None, str], _Draft] = {}
        self._refused = False
        self._usage: Json = {}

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
                if finish in _FAILURES:
                    raise provider_error(choice.get("error") or f"the server gave up on the reply ({finish})")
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
                self._thoughts.append(thought.get("text", ""))
                self._emit(ThinkingDelta(self._thoughts[-1]))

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
        index, call_id, name = fragment.get("index"), str(fragment.get("id") or ""), function.get("name") or ""
        arguments = arguments_text(function.get("arguments"))
        draft = (call_id and self._by_id.get((index, call_id))) or self._by_index.get(index)
        if draft is None or ((call_id or name or draft.ended) and _opens_another(draft, call_id, name, arguments)):
            # A server that repeats the name and the id sends them before the arguments of the next call.
            twin = draft if draft and not name and draft.is_named_again else None
            draft = _Draft(call_id or (twin.id if twin else ""), twin.name if twin else name)
            self._drafts.append(draft)
        elif name:
            draft.name = name if name.startswith(draft.name) else draft.name + name
            draft.is_named_again = draft.ended
        draft.id = draft.id or call_id
        self._by_index[index] = self._by_index[None] = self._by_id[index, draft.id] = draft
        if arguments:
            draft.add(arguments)
        if not _CALL_FIELDS.issuperset(fragment):
            extra = {key: value for key, value in fragment.items() if key not in _CALL_FIELDS and value}
            draft.extra = (draft.extra or {}) | extra or None

    def close(self) -> Reply:
        self.flush()
        if self._finish is None and not self.done:
            raise ended_early()
        state: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            state["reasoning_details"] = _joined(self._details)
        if self._thoughts:
            state["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": "".join(self._thoughts)}]}]
        parts: list[Part] = [Opaque(state)] if state else []
        if self._text:
            parts.append(Text("".join(self._text)))
        parts += [draft.call() for draft in self._drafts]
        finish = "refusal" if self._refused else self._finish or "stop"
        return Reply(parts, finish, read_usage(self._usage, "prompt_tokens", "completion_tokens"))


def read_usage(usage: Json, input_key: str, output_key: str) -> Usage:
    """Both of OpenAI's APIs count alike, under different names."""
    details = usage.get(f"{input_key}_details") or {}
    return Usage(
        usage.get(input_key) or 0,
        usage.get(output_key) or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )


def _opens_another(draft: _Draft, call_id: str, name: str, arguments: str) -> bool:
    has_other_id = call_id not in ("", draft.id)
    opens_object = draft.ended and arguments.lstrip().startswith("{")
    if not name:
        return (has_other_id and draft.ended) or (draft.is_named_again and opens_object)
    if draft.name and name != draft.name:
        is_rest_of_name = draft.id and not call_id and not draft.fragments
        return not is_rest_of_name
    return bool(draft.id and has_other_id) or opens_object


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
