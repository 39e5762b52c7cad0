"""The model card's list of calls: `<tool_call>[{"name": ..., "arguments": {...}}, ...]</tool_call>`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

from ferrule.models.messages import ToolCall

LIST_START, LIST_END = "<tool_call>[", "]</tool_call>"
CALL_START = '{"name": "'

_START = re.compile(r"\s*(?:<tool_call>)?\s*\[\s*(?=\{)")
_MAY_BECOME_START = re.compile(r"\s*(?:<[a-z_]{0,9}>?)?\s*\[?\s*")
_HEAD = re.compile(r'\{\s*"name"\s*:\s*"(?P<name>[^"]*)"\s*(?:,\s*"arguments"\s*:\s*|(?P<bare>\}))?')
_CALL_END = re.compile(r"\s*\}")
_SEPARATOR = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()


def open_list(calls: Iterable[ToolCall]) -> str:
    """A list of these calls that has not been closed."""
    items = (f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments or {}}}}' for call in calls)
    return LIST_START + ", ".join(items)


def read_calls(pieces: Iterable[str]) -> Iterator[ToolCall]:
    """Each call as soon as it has ended. Reading stops at the end of the list, or once there is no list.

    A call that is cut off or malformed comes last, with all the remaining text as its arguments.
    """
    text, in_list = "", False
    for piece in pieces:
        text += piece
        if not in_list:
            if start := _START.match(text):
                text, in_list = text[start.end() :], True
            elif _MAY_BECOME_START.fullmatch(text):
                continue
            else:
                return
        while found := _whole_call(text := _after_separator(text)):
            call, text = found
            yield call
        if text.startswith(("]", "<")):
            return
    if in_list and text:
        head = _HEAD.match(text)
        # The pipeline reads no text as no arguments, and this call must not run.
        yield ToolCall("", head["name"], text[head.end() :] or "{") if head else ToolCall("", "", text)


def _after_separator(text: str) -> str:
    return _SEPARATOR.sub("", text, count=1)


def _whole_call(text: str) -> tuple[ToolCall, str] | None:
    """The call that the text begins with, and the text after it."""
    if not (head := _HEAD.match(text)):
        return None
    if head["bare"]:
        return ToolCall("", head["name"], "{}"), text[head.end() :]
    try:
        _, stop = _DECODER.raw_decode(text, head.end())
    except (ValueError, RecursionError):
        return None
    if not (end := _CALL_END.match(text, stop)):
        return None
    return ToolCall("", head["name"], text[head.end() : stop]), text[end.end() :]
