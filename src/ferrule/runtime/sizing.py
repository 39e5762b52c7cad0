"""Refusing a value that would take too much to write out, before any of it is written."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import sys
from collections.abc import Iterator
from typing import Any

_SLOT_BYTES = 32


class TooLargeError(Exception): ...


def bounded(value: Any, max_bytes: int) -> Any:
    """The value, or, if there are iterators in it, a copy with lists for them."""
    if (size := _least_size(value, {})) <= max_bytes:
        return value
    if size < math.inf:
        raise TooLargeError

    def drained(part: Any) -> Any:
        nonlocal max_bytes
        if (max_bytes := max_bytes - sys.getsizeof(part) - _SLOT_BYTES) < 0:
            raise TooLargeError
        if isinstance(part, dict):
            return {key: drained(each) for key, each in part.items()}
        if isinstance(part, (list, tuple, Iterator)):
            return [drained(each) for each in part]
        if names := _fields(part.__class__):
            part = copy.copy(part)
            for name in names:
                object.__setattr__(part, name, drained(getattr(part, name, None)))
        return part

    return drained(value)


def _least_size(value: Any, sizes: dict[int, float]) -> float:
    """As JSON. A small value can hold one part a billion times, as parsed YAML may, and an iterator may never end."""
    if isinstance(value, (dict, list, tuple)):
        parts = value.values() if isinstance(value, dict) else value
    elif names := _fields(value.__class__):
        parts = [getattr(value, name, None) for name in names]
    else:
        return math.inf if hasattr(value, "__next__") else 1
    if (size := sizes.get(id(value))) is None:
        sizes[id(value)] = size = len(parts)  # A cycle is for the serialiser to refuse, or to break.
        for part in parts:
            if (kind := type(part)) is str:
                size += len(part)
            elif kind is not int and kind is not float:
                size += _least_size(part, sizes)
        sizes[id(value)] = size
    return size


@functools.lru_cache(1024)
def _fields(kind: Any) -> list[str]:
    """Those that are written out, of a pydantic model or a dataclass."""
    if fields := getattr(kind, "__pydantic_fields__", None):
        return [name for name, field in fields.items() if not field.exclude]
    return [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
