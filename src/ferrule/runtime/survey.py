"""What a returned value holds, found before any of it is written out."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from typing import Any, Literal

_SCALARS = frozenset({int, float, bool, type(None)})


class Survey:
    def __init__(self, value: Any) -> None:
        self._value = value
        self._sizes: dict[int, float] = {}
        self._alive: list[Any] = []  # A mapping may make its values as it is read, and their ids would be reused.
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
            if (form := _form(part.__class__)) == "iterator":
                return read(part)
            if form == "mapping":
                return {key: listed(each) for key, each in part.items()}
            if not isinstance(form, tuple):
                return [listed(each) for each in part]
            if isinstance(part, tuple):
                return part._make(map(listed, part))  # type: ignore[attr-defined]
            other = copy.copy(part)
            for name in form:
                object.__setattr__(other, name, listed(getattr(part, name, None)))
            return other

        return listed(self._value)

    def _size(self, value: Any) -> float:
        if (form := _form(value.__class__)) is None:
            return 1
        if form == "iterator":
            return 1 if getattr(value, "closed", False) is True else math.inf
        if (size := self._sizes.get(id(value))) is not None:
            return size
        if isinstance(form, tuple):
            self.records.add(value.__class__)
            parts: Any = [getattr(value, name, None) for name in form]
        else:
            parts = value.values() if form == "mapping" else value
        self._alive.append(value)
        self._sizes[id(value)] = size = len(parts)  # A cycle is for the serialiser to refuse, or to break.
        for part in parts:
            if (kind := type(part)) is str:
                size += len(part)
            elif kind not in _SCALARS:
                size += self._size(part)
        self._sizes[id(value)] = size
        return size


@functools.lru_cache(1024)
def _form(kind: Any) -> tuple[str, ...] | Literal["mapping", "collection", "iterator"] | None:
    """For a pydantic model, a dataclass or a named tuple, the attributes that are written out."""
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        has_extras = getattr(kind, "model_config", {}).get("extra") == "allow"
        return (*(name for name, field in fields.items() if not field.exclude), *["__pydantic_extra__"] * has_extras)
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return tuple(kind._fields)
    if issubclass(kind, Mapping):
        return "mapping"
    if issubclass(kind, list | tuple | set | frozenset | deque | MappingView):
        return "collection"
    return "iterator" if issubclass(kind, Iterator) else None
