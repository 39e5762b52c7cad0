"""What a case expects of a value: the value itself, a function of it, or operators such as `{"$contains": "x"}`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import pydantic_core

from ferrule.evals.wording import brief
from ferrule.text import did_you_mean

BY_MODEL = ("$similar", "$threshold", "$judge")
"""Operators that need a model, and so are only for a whole answer."""
NUMERIC = ("$number", "$tolerance", "$min", "$max")

_NUMBER = re.compile(
    r"(?<![\w.])(?:[-\u2212][$€£]?)?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
)
_SIGNS = str.maketrans("\u2212", "-", ",$€£")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_regex(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(re.compile(value))
    except (re.error, OverflowError, RecursionError):
        return False


_OPERANDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "$any": ("true", lambda value: value is True),
    "$exact": ("a value", lambda value: True),
    "$not": ("a pattern", lambda value: True),
    "$one_of": ("a list", lambda value: isinstance(value, list) and bool(value)),
    "$contains": ("a value that is not empty", lambda value: value not in ("", [], {}, None)),
    "$regex": ("a regular expression", _is_regex),
    "$number": ("a number", is_number),
    "$tolerance": ("a number, zero or more", lambda value: is_number(value) and value >= 0),
    "$min": ("a number", is_number),
    "$max": ("a number", is_number),
    "$similar": ("text", lambda value: isinstance(value, str)),
    "$threshold": ("a number from 0 to 1", lambda value: is_number(value) and 0 <= value <= 1),
    "$judge": ("text", lambda value: isinstance(value, str)),
}
_GOES_WITH = {"$tolerance": "$number", "$threshold": "$similar"}


def has_operators(pattern: Any) -> bool:
    return isinstance(pattern, Mapping) and any(str(key).startswith("$") for key in pattern)


def is_literal(pattern: Any) -> bool:
    members = pattern.values() if isinstance(pattern, dict) else pattern if isinstance(pattern, list) else ()
    return not callable(pattern) and not has_operators(pattern) and all(map(is_literal, members))


def literally(value: Any) -> Any:
    """A pattern for this very value, even if it looks like operators."""
    return value if is_literal(value) else {"$exact": value}


def plain(value: Any) -> Any:
    return pydantic_core.to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")


def checked(pattern: Any, *, may_ask_model: bool = False) -> Any:
    """The pattern as JSON, but for its functions. It raises `ValueError` at an operator that is misused."""
    if callable(pattern):
        return pattern
    if isinstance(pattern, list | tuple):
        return [checked(item) for item in pattern]
    if not isinstance(pattern, Mapping):
        return plain(pattern)
    members = {str(key): plain(value) if key == "$exact" else checked(value) for key, value in pattern.items()}
    for name in members if has_operators(members) else ():
        if name not in _OPERANDS:
            hint = did_you_mean(name, _OPERANDS) or " For an object whose keys start with $, put it under $exact."
            raise ValueError(f"there is no operator {name!r}.{hint}")
        kind, fits = _OPERANDS[name]
        if not fits(members[name]):
            raise ValueError(f"{name} takes {kind}, not {brief(members[name], 60)}.")
        if _GOES_WITH.get(name, name) not in members:
            raise ValueError(f"{name} goes with {_GOES_WITH[name]}.")
        if name in BY_MODEL and not may_ask_model:
            raise ValueError(f"{name} is only for a whole answer.")
    return members


def matches(pattern: Any, value: Any, *, loosely: bool = False) -> bool:
    """With `loosely`, an object may have keys that the pattern does not name."""
    if callable(pattern):
        return bool(pattern(value))
    if has_operators(pattern):
        return all(_holds(name, pattern, value, loosely) for name in pattern)
    if isinstance(pattern, dict):
        return (
            isinstance(value, dict)
            and (loosely or value.keys() <= pattern.keys())
            and all(
                matches(member, value[key], loosely=loosely) if key in value else member == {"$any": True}
                for key, member in pattern.items()
            )
        )
    if isinstance(pattern, list):
        is_as_long = isinstance(value, list) and len(value) == len(pattern)
        return is_as_long and all(matches(*pair, loosely=loosely) for pair in zip(pattern, value, strict=True))
    return bool(pattern == value) and isinstance(pattern, bool) == isinstance(value, bool)


def _holds(name: str, pattern: Mapping[str, Any], value: Any, loosely: bool) -> bool:
    operand = pattern[name]
    match name:
        case "$exact":
            return bool(operand == value)
        case "$not":
            return not matches(operand, value)
        case "$one_of":
            return any(matches(option, value, loosely=loosely) for option in operand)
        case "$contains":
            return _contains(value, operand)
        case "$regex":
            return isinstance(value, str) and re.search(operand, value) is not None
        case "$number":
            tolerance = pattern.get("$tolerance", 0)
            return any(abs(each - operand) <= tolerance or _is_same(each, operand) for each in numbers_in(value))
        case "$min" | "$max":
            low, high = pattern.get("$min", -math.inf), pattern.get("$max", math.inf)
            return any(low <= each <= high for each in numbers_in(value))
    return True


def _is_same(first: float, second: float) -> bool:
    """Whole numbers are exact however long. Others may differ by a float's rounding."""
    return (first % 1 != 0 or second % 1 != 0) and math.isclose(first, second, rel_tol=1e-12)


def _contains(value: Any, part: Any) -> bool:
    if isinstance(part, list):
        return all(_contains(value, each) for each in part)
    if isinstance(value, list):
        return any(matches(part, item, loosely=True) for item in value)
    if isinstance(value, str) and isinstance(part, str):
        return part.casefold() in value.casefold()
    return matches({"$number": part} if is_number(part) else part, value, loosely=True)


def numbers_in(value: Any) -> list[float]:
    """A number, or those that a text states, such as 7,919 or -$3.50."""
    if not isinstance(value, str):
        return [value] if is_number(value) else []
    found = (text.translate(_SIGNS) for text in _NUMBER.findall(value) if len(text) < 300)
    return [int(text) if text.lstrip("-").isdigit() else float(text) for text in found]
