"""Tool calls that a model wrote into its text."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from ferrule.models.arguments import is_object
from ferrule.models.messages import ToolCall

_TAG = re.compile(r"<tool_call>|<\|tool_call\|>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=(?P<name>[\w.-]{1,128})>")
_JSON_CALL = (
    r'(?=[\s\[]*+\{\s*+(?:"type"\s*+:\s*+"function"\s*+,\s*+)?'
    r'"name"\s*+:\s*+"(?P<tool>[^"<[]{1,128})"\s*+,\s*+"(?:arguments|parameters)")'
)
_BARE = re.compile(rf"\s*+(?:```(?:json)?)?{_JSON_CALL}")
# These are noticed but never read: other families' formats, and a fenced call that may well be an example.
_FOREIGN = re.compile(
    r"<\uff5ctool\u2581calls?\u2581begin|<\|tool_call(?:s_section)?_begin\|>|to=functions\.|<invoke name=|```tool_code"
)
_FENCED = re.compile(rf"```(?:json)?{_JSON_CALL}")
_SPACE = re.compile(r"\s*")


def has_markup(text: str, names: Collection[str] | None = None) -> bool:
    """JSON that no tag marks as a call counts only if it names one of `names`, the tools on offer."""
    if _first_opening(text, names) or _FOREIGN.search(text):
        return True
    return any(names is None or fenced["tool"] in names for fenced in _FENCED.finditer(text))


def split_markup(text: str, names: Collection[str] | None = None) -> tuple[str, list[ToolCall]]:
    """The words before the first markup, and the calls after it, without ids.

    Markup that cannot be read ends the list with a call that holds it as arguments, so that the pipeline
    tells the model about it.
    """
    calls: list[ToolCall] = []
    opening = _first_opening(text, names)
    words = text[: opening.start()].rstrip() if opening else text
    while opening:
        start = _SPACE.match(text, opening.end()).end()  # type: ignore[union-attr]
        name = opening.groupdict().get("name")
        try:
            value, end = _DECODER.raw_decode(text, start)
            if name:
                value = {"name": name, "arguments": value}
            calls += [_call(item) for item in (value if isinstance(value, list) else [value])]
        except (ValueError, ArithmeticError, RecursionError):
            rest = text[start:].rstrip() or "{"
            named = re.search(r'"name"\s*:\s*"([^"]{1,128})"', rest)
            # An object that is no call must not pass for the arguments of one.
            calls.append(ToolCall("", name or (named[1] if named else ""), f"[{rest}]" if is_object(rest) else rest))
            break
        opening = _TAG.search(text, end)
    return words, calls


def _first_opening(text: str, names: Collection[str] | None) -> re.Match[str] | None:
    bare = _BARE.match(text)
    return bare if bare and (names is None or bare["tool"] in names) else _TAG.search(text)


def _call(item: Any) -> ToolCall:
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        raise ValueError("not a call")
    if item.keys() - {"name", "arguments", "parameters", "id", "type"}:
        raise ValueError("arguments outside their object would be dropped")
    if "arguments" in item and "parameters" in item:
        raise ValueError("one set of arguments would be dropped")
    arguments = item.get("arguments", item.get("parameters", {}))
    return ToolCall("", item["name"], arguments if isinstance(arguments, str) else json.dumps(arguments, default=str))


def _number(text: str) -> float | Decimal:
    """One that a float would round is passed on as a string, which the pipeline decodes if the tool wants a float."""
    return float(text) if Decimal(text) == Decimal(repr(float(text))) else Decimal(text)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_number)
