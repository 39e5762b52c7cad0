"""Tool use for a model whose chat template knows no tools, in the format on SmolLM2's model card.

Such a model has learnt one thing: given a question, to list the calls for it. Shown results as a later turn,
it repeats its calls. So every turn is posed as that one task, with the results so far above the question and
the calls made so far already in the list, and the model either adds to the list or closes it. Words are asked
for separately, with no tools in sight, because under the card's prompt it can only call or refuse.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator

from ferrule.models.local.batch import ready_calls
from ferrule.models.local.call_list import CALL_START, LIST_END, LIST_START, open_list, read_calls
from ferrule.models.local.exchanges import Exchange, exchanges_of, report
from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Prompt, Writer, function_schemas, turn
from ferrule.models.messages import Part, Text, ToolCall
from ferrule.models.model import Emit, ModelRequest
from ferrule.text import Json

# The model was trained on this text, down to its trailing spaces.
_CARD = (
    "You are an expert in composing functions. You are given a question and a set of possible functions. \n"
    "Based on the question, you will need to make one or more function/tool calls to achieve the purpose. \n"
    "If none of the functions can be used, point it out and refuse to answer. \n"
    "If the given question lacks the parameters required by the function, also point it out.\n\n"
    "You have access to the following tools:\n<tools>%s</tools>\n\n"
    "The output MUST strictly adhere to the following format, and NO other text MUST be included.\n"
    "The example format is as follows. Please make sure the parameter type is correct. "
    "If no function call is needed, please make the tool calls an empty list '[]'.\n"
    "<tool_call>[\n"
    '{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},\n'
    "... (more tool calls as required)\n"
    "]</tool_call>"
)
_ANSWER = "Answer briefly, using these results."
_REPORT_FAILURE = "Tell me briefly what could not be done, and why."

# The model leans towards closing the list, and would then do the last step in its head.
_LOG_ODDS_TO_GO_ON = math.log(1 / 5)


class CardFormat:
    def reply(self, request: ModelRequest, writer: Writer, emit: Emit) -> list[Part]:
        exchanges = exchanges_of(request.messages)
        parts: list[Part] = []
        if request.tools.specs and request.tool_choice.mode != "none":
            for call in _next_calls(request, exchanges, writer):
                emit(call)
                parts.append(call)
        if parts:
            return parts
        # Markup among these words can only be an echo of a result or of the user, so it is not obeyed.
        words, _ = stream_words(writer.write(_words_prompt(request, exchanges)), emit)
        return [Text(words)] if words else []


def _next_calls(request: ModelRequest, exchanges: list[Exchange], writer: Writer) -> Iterator[ToolCall]:
    current, choice = exchanges[-1], request.tool_choice
    required = choice.mode == "required"
    if not required and any(step.is_final for step in current.fresh_failures):
        return
    messages = _calls_messages(request, exchanges)
    # After a failure the model starts a new list, with the calls that it corrects.
    done = [] if current.fresh_failures else [step.call for step in current.successes]
    listed = open_list(done)
    if done and not required and writer.log_odds(Prompt(messages, opening=listed), ', {"', "]</") < _LOG_ODDS_TO_GO_ON:
        return
    if done or required:
        start = CALL_START + (f'{choice.name}", "arguments":' if choice.name else "")
        rest = writer.write(Prompt(messages, opening=listed + (", " if done else "") + start))
        plan = read_calls(itertools.chain([LIST_START + start], rest))
    else:
        plan = read_calls(writer.write(Prompt(messages)))
    if choice.name:
        plan = itertools.takewhile(lambda call: call.name == choice.name, plan)
    yield from ready_calls(plan, current.question, made=[] if required else [step.call for step in current.steps])


def _calls_messages(request: ModelRequest, exchanges: list[Exchange]) -> list[Json]:
    *earlier, current = exchanges
    system = _CARD % json.dumps(function_schemas(request.tools), ensure_ascii=False)
    if request.instructions:
        system += f"\n\n{request.instructions}"
    messages = [turn("system", system)]
    for exchange in earlier:
        calls = [step.call for step in exchange.successes]
        written = open_list(calls) + LIST_END if calls else exchange.answer
        messages += [turn("user", _posed(exchange)), turn("assistant", written)]
    messages.append(turn("user", _posed(current)))
    if failures := current.fresh_failures:
        messages.append(turn("assistant", open_list(step.call for step in failures) + LIST_END))
        messages.append(turn("user", f"{report(failures)}\n\nMake the call again, corrected."))
    return messages


def _posed(exchange: Exchange) -> str:
    known = f"Known so far:\n{report(exchange.successes)}\n\n" if exchange.successes else ""
    return known + exchange.question


def _words_prompt(request: ModelRequest, exchanges: list[Exchange]) -> Prompt:
    messages = [turn("system", request.instructions or "You are a helpful assistant.")]
    for exchange in exchanges:
        asked = exchange.question
        failures = exchange.standing_failures
        if steps := exchange.successes + failures:
            asked += f"\n\nResults of the tools that were run for this:\n{report(steps)}\n\n"
            asked += _REPORT_FAILURE if failures else _ANSWER
        messages += [turn("user", asked), turn("assistant", exchange.answer)]
    return Prompt(messages[:-1], purpose="words")
