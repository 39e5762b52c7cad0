"""Calls as a provider's SDK, or its raw JSON, gives them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ferrule.errors import UsageError
from ferrule.models import ToolCall
from ferrule.models.codec import arguments_text
from ferrule.models.providers import CODECS
from ferrule.text import Json, encodable, shorten


def read_calls(items: Any) -> list[ToolCall]:
    """The calls among `items`. Text and reasoning are passed over, so a reply's whole content can be given."""
    if items is None:
        return []
    if isinstance(items, Mapping | ToolCall) or hasattr(items, "model_dump") or not isinstance(items, Iterable):
        items = [items]
    calls = []
    for item in items:
        call = item if isinstance(item, ToolCall) else _read_call(_as_dict(item))
        if call is not None:
            calls.append(ToolCall(encodable(str(call.id)), encodable(str(call.name)), _ascii_safe(call.arguments)))
    return calls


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
    for codec in CODECS.values():
        if (call := codec.read_call(item)) is not None:
            return call
    if "name" in item and "type" not in item and item.keys() <= {"id", "name", "arguments"}:
        return ToolCall(item.get("id") or "", item["name"] or "", arguments_text(item.get("arguments")))
    is_other_content = ("type" in item and item["type"] not in ("function", "tool_call", "message")) or any(
        name in item for name in ("text", "reasoningContent", "citationsContent")
    )
    if is_other_content or (item.get("type") == "message" and "stop_reason" not in item):
        return None
    raise _not_a_call(item)


def _not_a_call(item: Any) -> UsageError:
    return UsageError(
        f"This is not a tool call: {shorten(repr(item), 120)}. Pass the reply's list of calls or content, such as "
        '`reply.choices[0].message.tool_calls` or `reply.content`, or dicts with "name" and "arguments".'
    )
