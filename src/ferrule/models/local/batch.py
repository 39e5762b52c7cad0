"""Which of the calls that a small model lists can be made now.

It lists a whole plan at once, and invents the values that later calls should take from earlier ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ferrule.models.local.exchanges import parsed_arguments
from ferrule.models.messages import ToolCall


def ready_calls(plan: Iterable[ToolCall], question: str, made: list[ToolCall]) -> Iterator[ToolCall]:
    """The plan's new calls, up to the first that may need a result that is not in yet."""
    batch: list[ToolCall] = []
    passed_over: list[ToolCall] = []
    for call in plan:
        if _among(call, batch + passed_over):
            return  # The model is going round in a circle.
        if _among(call, made):
            passed_over.append(call)
        elif not batch or _independent(call, batch, question):
            batch.append(call)
            yield call
        else:
            return


def _among(call: ToolCall, others: list[ToolCall]) -> bool:
    arguments = parsed_arguments(call)
    return any(other.name == call.name and parsed_arguments(other) == arguments for other in others)


def _independent(call: ToolCall, batch: list[ToolCall], question: str) -> bool:
    """It is the same tool again, or takes only words of the question that no other call has taken."""
    if call.name == batch[-1].name or parsed_arguments(call) is None:
        return True  # A broken call cannot run, and the model has to hear of it.
    taken = {word for earlier in batch for word in _words_in_values(earlier)}
    words = _words_in_values(call)
    return words <= _words(question) - taken


def _words_in_values(call: ToolCall) -> set[str]:
    return _words(" ".join(map(str, (parsed_arguments(call) or {}).values())))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
