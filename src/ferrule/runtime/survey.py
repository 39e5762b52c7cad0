"""What a returned value holds, found before any of it is written out."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any


class Survey:
    def __init__(self, value: Any) -> None:
        self._value = value
        self._sizes: dict[int, float] = {}
        self.records: set[type] = set()
        """The classes in it that have named fields."""
        try:
            self.least_bytes = self._size(value)
            """As JSON, and infinite if it holds an iterator. One part may be there a billion times, as in YAML."""
        except Exception:  # Such as nesting that is too deep. The serialiser will refuse it too.
            self.least_bytes = 0

    @property
    def has_iterators(self) -> bool:
        return self.least_bytes == math.inf

    def with_lists(self, read: Callable[[Iterator[Any]], list[Any]]) -> Any:
        """A copy of the value, with what `read` gives in place of each iterator."""

        def listed(part: Any) -> Any:
            if self._size(part) < math.inf:
                return part
            if isinstance(part, dict):
                return {key: listed(each) for key, each in part.items()}
            if isinstance(part, Iterator):
                return read(part)
            if (names := _fields(part.__class__)) is None:
                return [listed(each) for each in part]
            if isinstance(part, tuple):
                return part._make(map(listed, part))  # type: ignore[attr-defined]
            other = copy.copy(part)
            for name in names:
                object.__setattr__(other, name, listed(getattr(part, name, None)))
            return other

        return listed(self._value)

    def _size(self, value: Any) -> float:
        if (kind := value.__class__) is dict or kind is list:
            parts = value.values() if kind is dict else value
        elif (names := _fields(kind)) is not None:
            self.records.add(kind)
            parts = [getattr(value, name, None) for name in names]
        elif isinstance(value, dict | list | tuple | set | frozenset):
            parts = value.values() if isinstance(value, dict) else value
        else:
            return math.inf if isinstance(value, Iterator) else 1
        if (size := self._sizes.get(id(value))) is None:
            self._sizes[id(value)] = size = len(parts)  # A cycle is for the serialiser to refuse, or to break.
            for part in parts:
                if (kind := type(part)) is str:
                    size += len(part)
                elif kind is not int and kind is not float:
                    size += self._size(part)
            self._sizes[id(value)] = size
        return size


@functools.lru_cache(1024)
def _fields(kind: Any) -> list[str] | None:
    """Those that are written out, of a pydantic model, a dataclass or a named tuple."""
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        return [name for name, field in fields.items() if not field.exclude]
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None
