"""Reads a response of Gemini's Interactions API, and those that continue it."""

from __future__ import annotations

from typing import Any

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.faults import provider_error
from ferrule.models.messages import Finish, Opaque, Part, Text, Usage
from ferrule.models.model import Emit, ThinkingDelta
from ferrule.models.sse import EventReader
from ferrule.models.stream import Block, BlockReader, Draft
from ferrule.models.verdicts import count
from ferrule.text import Json

_MOST_CONTINUATIONS = 16
_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "requires_action": "stop",
    "incomplete": "length",
    "budget_exceeded": "length",
    "requires_continuation": "length",  # Unless it can be continued.
}
# A reply that was blocked or malformed is reported as an error, with one of these in its code.
_BLOCKED = ("safety", "recitation", "prohibited_content", "spii", "blocklist", "content_blocked", "language")
_MALFORMED = ("malformed_function_call", "malformed_tool_call", "unexpected_tool_call", "too_many_tool_calls")
_CALL_FIELDS = frozenset({"type", "id", "name", "arguments"})


class GeminiReader(EventReader, BlockReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._earlier_usage = Usage()
        self._token: str | None = None
        self._used_tokens: set[str] = set()

    def feed_whole(self, body: Json) -> None:
        if body.get("error"):
            self._read_error(body["error"])
        else:
            self._read_verdict(body, body["status"])

    def event(self, data: Json) -> None:
        kind = data.get("event_type")
        if kind == "step.delta":
            self._read_delta(self._open[data["index"]], data["delta"])
        elif kind == "step.start":
            self._start_step(data["index"], data["step"])
        elif kind == "step.stop":
            if draft := self._open[data["index"]].draft:
                draft.ended = True
        elif kind == "interaction.completed":
            self._read_verdict(data["interaction"], data["interaction"].get("status") or "completed")
        elif kind == "interaction.status_update" and data.get("status") in _FINISHES:
            self._read_verdict(data, data["status"])
        elif kind == "error" or data.get("error"):
            self._read_error(data.get("error") or "the interaction failed")

    def _start_step(self, index: int, start: Json) -> None:
        kind, draft = start["type"], None
        if kind == "function_call":
            last = self._blocks[-1].draft if self._used_tokens and self._blocks and not self._open else None
            if last and last.id and last.id == start.get("id"):
                self._open[index] = self._blocks[-1]  # The previous response ended in the middle of this call.
                return
            extra = {key: value for key, value in start.items() if value and key not in _CALL_FIELDS}
            draft = Draft(start.get("id"), start.get("name"), extra, arguments_text(start.get("arguments") or None))
        step = self._add(index, Block(kind, start, draft))
        if kind == "user_input":
            self._blocks.pop()
        elif kind == "model_output":
            for content in start.pop("content", None) or ():
                self._read_delta(step, content)
            if error := start.pop("error", None):
                self._read_error(error)
        elif kind == "thought":
            for content in start.pop("summary", None) or ():
                self._read_delta(step, {"type": "thought_summary", "content": content})

    def _read_delta(self, step: Block, delta: Json) -> None:
        kind = delta.get("type")
        if kind == "text":
            step.add("text", delta["text"])
            self._show(delta["text"])
        elif kind == "arguments_delta":
            if step.draft:
                step.draft.fragments.append(delta.get("arguments") or "")
            else:
                step.add("streamed_arguments", delta.get("arguments") or "")
        elif kind == "thought_signature":
            signature = delta.get("signature") or ""
            if step.draft:
                extra = step.draft.extra or {}
                step.draft.extra = extra | {"signature": extra.get("signature", "") + signature}
            else:
                step.add("signature", signature)
        elif kind == "thought_summary":
            if text := (delta.get("content") or {}).get("text"):
                step.add("text", text)
                self._show(text, ThinkingDelta)
        elif step.kind != "model_output":  # A step of one of Google's own tools.
            step.fields |= {key: value for key, value in delta.items() if key != "type"}

    def _read_error(self, error: Any) -> None:
        code = str(error.get("code")).lower() if isinstance(error, dict) else ""
        if code.endswith(_BLOCKED):
            self._finish = "refusal"
        elif code.endswith(_MALFORMED):
            self._finish = "invalid"
        else:
            raise provider_error(error)

    def _read_verdict(self, interaction: Json, status: str) -> None:
        self._usage = interaction.get("usage") or self._usage
        if not self._open:
            for index, step in enumerate(interaction.get("steps") or ()):
                self._start_step(index, step)
                if draft := self._open[index].draft:
                    draft.ended = True
        if self._finish in ("refusal", "invalid"):
            return
        if status in _FINISHES:
            self._finish, token = _FINISHES[status], interaction.get("continuation_token") or self._token
            self._token = token if status == "requires_continuation" else None
        else:
            self._read_error((interaction.get("errors") or [f"the interaction ended as {status!r}"])[0])

    def continuation(self) -> Json | None:
        token = self._token
        if not token or token in self._used_tokens or len(self._used_tokens) >= _MOST_CONTINUATIONS:
            return None
        self._used_tokens.add(token)
        self._earlier_usage = self._tokens()
        self._usage, self._open, self._finish, self._token = {}, {}, None, None
        return {"continuation_token": token}

    def _tokens(self) -> Usage:
        given = self._usage.get
        usage = Usage(
            count(given("total_input_tokens")) + count(given("total_tool_use_tokens")),
            count(given("total_output_tokens")) + count(given("total_thought_tokens")),
            count(given("total_cached_tokens")),
        )
        return self._earlier_usage + usage if self._used_tokens else usage

    def _part(self, block: Block) -> Part:
        step = block.whole()
        text = step.pop("text", "")
        if block.kind == "model_output":
            return Text(str(text), {key: value for key, value in step.items() if value and key != "type"} or None)
        if text:
            step["summary"] = [{"type": "text", "text": text}]
        if arguments := step.pop("streamed_arguments", ""):
            step["arguments"] = arguments_object(arguments)
        return Opaque(step)
