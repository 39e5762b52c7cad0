"""Which of the calls that a small model lists can be made now.

It lists a whole plan at once. For the values that later calls should take from earlier ones, it invents something,
or writes what the earlier calls were given.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ferrule.models.arguments import parsed_arguments
from ferrule.models.local.call_list import Argument, WrittenCall
from ferrule.models.local.inventions import words_of
from ferrule.models.messages import ToolCall

_DOUBT_OF_A_GUESS = 0.4
# In a key, these do not say what the value belongs to.
_ID = frozenset({"id", "ids", "uuid"})
_VAGUE = frozenset({"name", "number", "no", "num", "code", "key", "ref", "reference"})


def ready_calls(plan: Iterable[WrittenCall], question: str, made: list[ToolCall]) -> Iterator[WrittenCall]:
    """The plan's new calls, up to the first that may need a result that is not in yet."""
    batch: list[WrittenCall] = []
    seen: list[ToolCall] = []
    for written in plan:
        if _among(call := written.call, seen):
            return  # The model is going round in a circle.
        seen.append(call)
        if _among(call, made):
            continue
        is_new_tool = batch and all(earlier.name != written.name for earlier in batch)
        if is_new_tool and any(_stands_for_a_result(each, batch, words_of(question)) for each in written.arguments):
            return
        batch.append(written)
        yield written


def _among(call: ToolCall, others: list[ToolCall]) -> bool:
    arguments = parsed_arguments(call.arguments)
    return any(other.name == call.name and parsed_arguments(other.arguments) == arguments for other in others)


def _stands_for_a_result(argument: Argument, batch: list[WrittenCall], question: list[str]) -> bool:
    given = [each for earlier in batch for each in earlier.arguments]
    if isinstance(argument.value, bool) or any(_is_the_same(argument, each) for each in given):
        return False
    words = words_of(argument.value)
    if words == words_of(argument.key) or any(earlier.name in argument.text for earlier in batch):
        return True  # A placeholder.
    taken = [word for each in given for word in words_of(each.value)]
    if any(0 < question.count(word) <= taken.count(word) for word in words):
        return True  # The question has that word only for an earlier call.
    return argument.doubt > _DOUBT_OF_A_GUESS and not set(words) <= set(question)


def _is_the_same(one: Argument, other: Argument) -> bool:
    """Two calls about one city, say, under `city` and `city_name`. But a ticket's id is not an order's."""
    keys = [set(words_of(each.key)) - _ID for each in (one, other)]
    shared = keys[0] & keys[1]
    return one.value == other.value and bool(shared) and (shared in keys or not shared <= _VAGUE)
