"""Tool use for a model whose chat template knows no tools, in the format on SmolLM2's model card.

Such a model has learnt one thing: given a question, to list the calls for it. Shown results as a later turn,
it repeats its calls. So every turn is posed as that one task, with the results so far above the question and
the calls made so far already in the list, and the model either adds to the list or closes it. Words are asked
for separately, with no tools in sight, because under the card's prompt it can only call or refuse.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from ferrule.models.local.batch import ready_calls
from ferrule.models.local.call_list import CALL_START, LIST_END, NEXT_CALL, list_grammar, open_list, read_calls
from ferrule.models.local.card_prompts import calls_messages, words_messages
from ferrule.models.local.exchanges import Exchange, exchanges_of
from ferrule.models.local.grammar import object_grammar
from ferrule.models.local.inventions import invention, without_invented_options, words_of
from ferrule.models.local.typed import typed_answer
from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Lesson, Prompt, Writer, callable_tools
from ferrule.models.messages import Part, Reply, Text, ToolCall
from ferrule.models.model import Emit, ModelRequest, ToolSpec
from ferrule.text import Json

# The model leans towards calling whatever it is offered, so even odds are not enough.
_LOG_ODDS_TO_CALL = 3.25
_WEIGHT_OF_INVENTION = 4
# After results it leans towards closing the list, and would then do the last step in its head.
_LOG_ODDS_TO_GO_ON = math.log(1 / 5)


class CardFormat:
    def __init__(self, *, is_tuned: bool = False) -> None:
        """A model that `is_tuned` has learnt when to call and when to stop, so its odds are taken as they are."""
        self._is_tuned = is_tuned

    def reply(self, request: ModelRequest, writer: Writer, emit: Emit) -> Iterator[Part]:
        exchanges = exchanges_of(request.messages)
        has_called = False
        for call in _next_calls(request, exchanges, writer, self._is_tuned):
            has_called = True
            yield call
        if has_called:
            return
        messages = words_messages(request, exchanges)
        if request.output:
            yield typed_answer(messages, None, request.output, writer, emit)
        else:  # Markup among these words can only be an echo of a result or of the user, so it is not obeyed.
            yield Text(stream_words(writer.write(Prompt(messages)), emit)[0])

    def lessons(self, request: ModelRequest, reply: Reply) -> Iterator[Lesson]:
        exchanges, specs = exchanges_of(request.messages), callable_tools(request)
        current = exchanges[-1]
        if specs and not _must_stop(current):
            messages, whole = calls_messages(request, exchanges), open_list([*current.listed, *reply.calls]) + LIST_END
            rival = open_list(current.listed) + (LIST_END if reply.calls else NEXT_CALL) if current.listed else ""
            prompt = _calling(messages, current, specs) if reply.calls else Prompt(messages, opening=whole)
            yield Lesson(prompt, whole.removeprefix(prompt.opening), rival)
        if not reply.calls:
            grammar = object_grammar(request.output.parameters) if request.output else None
            yield Lesson(Prompt(words_messages(request, exchanges), grammar=grammar), reply.text, ends_turn=True)


def _calling(messages: list[Json], current: Exchange, specs: list[ToolSpec]) -> Prompt:
    opening = open_list(current.listed) + (NEXT_CALL if current.listed else CALL_START)
    return Prompt(messages, opening=opening, grammar=list_grammar(specs))


def _must_stop(current: Exchange) -> bool:
    return any(step.is_final for step in current.fresh_failures)


def _next_calls(request: ModelRequest, exchanges: list[Exchange], writer: Writer, is_tuned: bool) -> Iterator[ToolCall]:
    current, specs, required = exchanges[-1], callable_tools(request), request.tool_choice.mode == "required"
    if not specs:
        return
    messages = calls_messages(request, exchanges)
    lead = math.inf if required else _log_odds_of_calling(messages, current, writer)
    lead -= 0 if is_tuned else _threshold(current, len(specs))
    if lead < 0:
        return
    written = read_calls(writer.write(_calling(messages, current, specs)))
    told = set(words_of("\n".join([request.instructions or "", *map(str, exchanges)])))
    schemas = {spec.name: spec.parameters for spec in specs}
    plan = (without_invented_options(each, schemas[each.name], told) for each in written)
    made = [] if required else [step.call for step in current.steps]
    for number, ready in enumerate(ready_calls(plan, current.question, made)):
        if number == 0 and not current.steps and lead < _WEIGHT_OF_INVENTION * invention(ready, told):
            return
        yield ready.call


def _log_odds_of_calling(messages: list[Json], current: Exchange, writer: Writer) -> float:
    if _must_stop(current):
        return -math.inf
    begun = open_list(current.listed)
    if current.listed:
        return writer.log_odds(Prompt(messages, opening=begun), NEXT_CALL, LIST_END)
    return writer.log_odds_of_opening(Prompt(messages, opening=begun + CALL_START))


def _threshold(current: Exchange, tool_count: int) -> float:
    if current.listed:
        return _LOG_ODDS_TO_GO_ON
    # The more tools there are, the likelier it is that one of them fits.
    return 0 if current.steps else _LOG_ODDS_TO_CALL - math.log(tool_count)
