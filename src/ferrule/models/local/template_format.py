"""Tool use through a model's own chat template."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ferrule.models.local.drafts import shared_length
from ferrule.models.local.exchanges import parsed_arguments
from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Prompt, Writer, function_schemas, turn
from ferrule.models.markup import split_markup
from ferrule.models.messages import Message, Part, Reply, Text, ToolCall, ToolResult, ToolResults, UserMessage
from ferrule.models.model import Emit, ModelRequest, Offer, ToolSpec
from ferrule.text import Json

_PROBE = "probe_function"


@dataclass(frozen=True, slots=True)
class TemplateFormat:
    before_name: str
    """What the model writes at the start of a call. Writing it for the model forces one."""
    after_name: str

    @classmethod
    def detect(cls, render: Callable[[list[Json], list[Json]], str]) -> TemplateFormat | None:
        """The format of a template that shows tools and results, and whose calls can be read back."""
        tools = function_schemas(Offer([ToolSpec(_PROBE, "Probes.", {"type": "object", "properties": {}})]))
        history: list[Message] = [
            UserMessage("Go."),
            Reply([ToolCall("", _PROBE, '{"key": 1}')]),
            ToolResults([ToolResult("", _PROBE, "probe_result")]),
        ]
        try:
            asked, answered = (render(_chat(messages), tools) for messages in (history[:1], history))
        except Exception:  # A template is a program, and may refuse a role in any way it likes.
            return None
        written = answered[shared_length(asked, answered) :]
        calls = split_markup(written)[1]
        if _PROBE not in asked or "probe_result" not in written or not calls or calls[0].name != _PROBE:
            return None
        before, _, after = written.partition(_PROBE)
        return cls(before, after.partition("{")[0].rstrip())

    def reply(self, request: ModelRequest, writer: Writer, emit: Emit) -> list[Part]:
        choice = request.tool_choice
        tools = function_schemas(request.tools) if choice.mode != "none" else []
        opening = ""
        if tools and choice.mode == "required":
            opening = self.before_name + (choice.name + self.after_name if choice.name else "")
        system = [turn("system", request.instructions)] if request.instructions else []
        prompt = Prompt(system + _chat(request.messages), tools or None, opening, trusted_opening=True)
        words, calls = stream_words(itertools.chain([opening], writer.write(prompt)), emit)
        parts: list[Part] = [Text(words)] if words else []
        return parts + [call for call in calls if tools and choice.name in (None, call.name)]


def _chat(messages: Sequence[Message]) -> list[Json]:
    chat: list[Json] = []
    # Some templates insist on ids of nine letters and digits. Results come in the order of their calls.
    call_ids, result_ids = ((f"call{number:05}" for number in itertools.count()) for _ in range(2))
    for message in messages:
        if isinstance(message, UserMessage):
            chat.append(turn("user", message.text))
        elif isinstance(message, Reply):
            calls = [_call(call, next(call_ids)) for call in message.calls]
            chat.append(turn("assistant", message.text) | ({"tool_calls": calls} if calls else {}))
        else:
            chat += [
                turn("tool", result.content) | {"name": result.name, "tool_call_id": next(result_ids)}
                for result in message.results
            ]
    return chat


def _call(call: ToolCall, call_id: str) -> Json:
    function = {"name": call.name, "arguments": parsed_arguments(call) or {}}
    return {"id": call_id, "type": "function", "function": function}
