"""Tool use through a model's own chat template. The model writes freely until it begins a call."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ferrule.errors import UsageError
from ferrule.models.arguments import parsed_arguments
from ferrule.models.local.call_list import read_calls
from ferrule.models.local.drafts import shared_length
from ferrule.models.local.grammar import calls_grammar, object_grammar
from ferrule.models.local.typed import answer_instructions, typed_answer
from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Lesson, Prompt, Writer, callable_tools, function_schemas, turn
from ferrule.models.markup import split_markup
from ferrule.models.messages import Message, Part, Reply, Text, ToolCall, ToolResult, ToolResults, UserMessage
from ferrule.models.model import Emit, ModelRequest, Offer, ToolSpec
from ferrule.text import Json

Render: TypeAlias = Callable[[list[Json], list[Json]], str]

_PROBE = "probe_function"
_PROBE_CALL = re.compile(rf'{_PROBE}([^{{]*)\{{\s*"key":\s*1\s*\}}')
_CLOSING = re.compile(r"[},\s]*")


@dataclass(frozen=True, slots=True)
class TemplateFormat:
    """The template's own text around a call's name and arguments."""

    before_name: str
    after_name: str
    before_next: str | None
    """From one call's arguments to the next one's name. None if a reply holds only one call."""
    after_last: str
    defused: Callable[[str], str]

    @classmethod
    def detect(cls, render: Render, defused: Callable[[str], str]) -> TemplateFormat | None:
        """The format of a template that shows tools and results, and whose calls can be read back."""
        try:
            asked, written = _probe(render, calls=1)
            before_name, after_name, after_last = _PROBE_CALL.split(written)
        except Exception:  # A template is a program, and may refuse a role in any way it likes.
            return None
        calls = split_markup(written)[1]
        if _PROBE not in asked or "probe_result" not in written or not calls or calls[0].name != _PROBE:
            return None
        before_next = None
        with contextlib.suppress(Exception):
            _, _, before_next, _, _ = _PROBE_CALL.split(_probe(render, calls=2)[1])
        return cls(before_name, after_name, before_next, after_last.partition("probe_result")[0], defused)

    def reply(self, request: ModelRequest, writer: Writer, emit: Emit) -> Iterator[Part]:
        specs = callable_tools(request)
        messages, tools = chat_messages(request), function_schemas(request.tools) if specs else None

        def begun(opening: str, grammar: str | None = None) -> Prompt:
            return Prompt(messages, tools, opening, trusted_opening=True, grammar=grammar)

        words = ""
        if specs and request.tool_choice.mode == "required":
            is_calling = True
        elif not request.output:
            words, is_calling = stream_words(writer.write(begun("")), emit)
            yield Text(words)
        elif not (is_calling := bool(specs) and writer.log_odds_of_opening(begun(self.before_name)) > 0):
            yield typed_answer(messages, tools, request.output, writer, emit)
        if specs and is_calling:
            yield from self._calls(specs, writer, begun, self._opening(words))

    def lessons(self, request: ModelRequest, reply: Reply) -> Iterator[Lesson]:
        specs = callable_tools(request)
        messages, tools = chat_messages(request), function_schemas(request.tools) if specs else None
        if not reply.calls:
            grammar = object_grammar(request.output.parameters) if request.output else None
            yield Lesson(Prompt(messages, tools, grammar=grammar), reply.text, ends_turn=True)
            return
        if self.before_next is None and len(reply.calls) > 1:
            raise UsageError("this model's chat template takes only one call in a reply.")
        opening = self._opening("" if request.output else reply.text)
        prompt = Prompt(messages, tools, opening, trusted_opening=True, grammar=self._grammar(specs))
        yield Lesson(
            prompt, (self.before_next or "").join(map(self._text, reply.calls)) + self.after_last, ends_turn=True
        )

    def _opening(self, words: str) -> str:
        return self.defused(words and words + "\n") + self.before_name

    def _text(self, call: ToolCall) -> str:
        return self.defused(call.name + self.after_name + call.arguments)

    def _grammar(self, specs: list[ToolSpec]) -> str:
        # A token may span the end of the arguments and what closes the call, so the grammar takes in both.
        return calls_grammar(specs, self.after_name, _CLOSING.match(self.after_last)[0])  # type: ignore[index]

    def _calls(
        self, specs: list[ToolSpec], writer: Writer, begun: Callable[..., Prompt], opening: str
    ) -> Iterator[ToolCall]:
        grammar, made = self._grammar(specs), list[ToolCall]()
        while written := next(read_calls(writer.write(begun(opening, grammar)), self.after_name), None):
            if (call := written.call) in made:
                return  # The model is going round in a circle.
            made.append(call)
            yield call
            opening += self._text(call)
            if self.before_next is None or writer.log_odds(begun(opening), self.before_next, self.after_last) < 0:
                return
            opening += self.before_next


def chat_messages(request: ModelRequest) -> list[Json]:
    """The conversation as the template takes it. Serving and training both take it from here."""
    instructions = answer_instructions(request)
    return ([turn("system", instructions)] if instructions else []) + _chat(request.messages)


def _probe(render: Render, calls: int) -> tuple[str, str]:
    """A question's prompt, and what so many calls and their results add to it."""
    tools = function_schemas(Offer([ToolSpec(_PROBE, "Probes.", {"type": "object", "properties": {}})]))
    history: list[Message] = [
        UserMessage("Go."),
        Reply([ToolCall("", _PROBE, '{"key": 1}')] * calls),
        ToolResults([ToolResult("", _PROBE, "probe_result")] * calls),
    ]
    asked, answered = (render(_chat(messages), tools) for messages in (history[:1], history))
    return asked, answered[shared_length(asked, answered) :]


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
    function = {"name": call.name, "arguments": parsed_arguments(call.arguments) or {}}
    return {"id": call_id, "type": "function", "function": function}
