"""Calls as a provider's SDK, or its raw JSON, gives them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ferrule.errors import UsageError
from ferrule.models import Reply, ToolCall
from ferrule.models.arguments import arguments_text
from ferrule.models.messages import Finish
from ferrule.models.providers import codec_for
from ferrule.text import Json, encodable, shorten

_RESPONSE_KEYS = {
    "openai-chat": "choices",
    "anthropic": "stop_reason",
    "bedrock": "stopReason",
    "gemini": "steps",
    "openai": "output",
}
_BEDROCK_CONTENT = frozenset({"text", "reasoningContent", "citationsContent", "image", "toolUse", "toolResult"})


def read_calls(items: Any) -> tuple[list[ToolCall], Finish]:
    """The calls in a whole response, or among a list in which text and reasoning are passed over.

    Only a whole response, or a Responses item, says whether the model got to finish.
    """
    finish: Finish = "stop"
    if items is None:
        items = []
    elif isinstance(items, ToolCall):
        items = [items]
    elif isinstance(items, Mapping) or hasattr(items, "model_dump") or not isinstance(items, Iterable):
        reply = _read_response(body := _as_dict(items))
        items, finish = (reply.calls, reply.finish) if reply else ([body], finish)
    calls = []
    for item in items:
        if isinstance(item, ToolCall):
            call: ToolCall | None = item
        elif (call := _read_call(fields := _as_dict(item))) and fields.get("status") in ("incomplete", "in_progress"):
            call.arguments, finish = "{", "length"  # A provider may close arguments that it has cut short.
        if call is not None:
            calls.append(ToolCall(encodable(str(call.id)), encodable(str(call.name)), _ascii_safe(call.arguments)))
    return calls, finish


def _read_response(body: Json) -> Reply | None:
    if not (dialect := next((name for name, key in _RESPONSE_KEYS.items() if key in body), None)):
        return None
    reader = codec_for(dialect).reader(lambda delta: None)
    try:
        reader.feed_whole(copy.deepcopy(body))
        return reader.close()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _not_a_call(body) from None


def _ascii_safe(arguments: str) -> str:
    # A lone surrogate becomes its escape, which the parser then refuses: replacing it would change the call.
    return arguments if arguments.isascii() else arguments.encode(errors="backslashreplace").decode()


def _as_dict(item: Any) -> Json:
    if isinstance(item, Mapping):
        return dict(item)
    if hasattr(item, "model_dump"):
        return dict(item.model_dump(warnings=False))
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    if hasattr(item, "__dict__"):
        return {name: vars(value) if hasattr(value, "__dict__") else value for name, value in vars(item).items()}
    raise _not_a_call(item)


def _read_call(item: Json) -> ToolCall | None:
    kind = item.get("type")
    if isinstance(function := item.get("function"), dict):  # Chat Completions
        return _call(item.get("id"), function.get("name"), function.get("arguments"))
    if kind == "tool_use":  # Anthropic
        return _call(item.get("id"), item.get("name"), item.get("input"))
    if kind == "function_call":  # In Responses, `id` names the item. In Gemini it names the call.
        return _call(item.get("call_id") or item.get("id"), item.get("name"), item.get("arguments"))
    if isinstance(use := item.get("toolUse"), dict) and use.get("type") != "server_tool_use":  # Bedrock
        return _call(use.get("toolUseId"), use.get("name"), use.get("input"))
    if "name" in item and "type" not in item and item.keys() <= {"id", "name", "arguments"}:
        return _call(item.get("id"), item["name"], item.get("arguments"))
    if _is_other_content(item):
        return None
    raise _not_a_call(item)


def _call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    return ToolCall(call_id or "", name or "", arguments_text(arguments))


def _is_other_content(item: Json) -> bool:
    """Whatever may hold a call that was not understood must not be passed over in silence."""
    if "type" in item:
        content = item.get("content")
        holds_call = isinstance(content, list) and any(_as_dict(part).get("type") == "tool_use" for part in content)
        return item["type"] not in ("function", "tool_call") and not holds_call
    return len(item) == 1 and item.keys() <= _BEDROCK_CONTENT


def _not_a_call(item: Any) -> UsageError:
    return UsageError(
        f"This is not a tool call: {shorten(repr(item), 120)}. Pass the whole response, or its calls, such as "
        "`reply.choices[0].message.tool_calls`, `reply.content`, `reply.output`, `reply.steps` or "
        '`reply["output"]["message"]["content"]`, or dicts with "name" and "arguments".'
    )
