"""Defaults that a factory makes anew each time, such as an id, kept the same for every stage of a call."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jiter

from ferrule.text import Json, digest, written

_SHORTEST_SECRET = 8
_reading = contextvars.ContextVar[tuple["Defaults", Counter[str]]]("reading")


class Defaults:
    """Those of one call. They belong to its arguments as they are: after an edit, they are made again."""

    _data: Json | None = None
    _digest = ""

    def __init__(self) -> None:
        self._recorded: Json = {}
        self._made: Json = {}

    def recall(self, event: Json) -> None:
        self._recorded |= event.get("made", {})

    @contextlib.contextmanager
    def reading(self, data: Json) -> Iterator[None]:
        """Meanwhile, each factory gives what it gave before for these arguments."""
        self._data, self._digest = data, ""
        token = _reading.set((self, Counter()))
        try:
            yield
        finally:
            _reading.reset(token)

    def value(self, place: str, make: Callable[[], Any]) -> Any:
        from ferrule.tools.reviving import reviver_of

        self._digest = self._digest or digest(jiter.to_json(self._data))
        if (key := f"{self._digest} {place}") not in self._made:
            fresh = make()
            self._made[key] = reviver_of(type(fresh))(self._recorded[key]) if key in self._recorded else fresh
        with contextlib.suppress(Exception):
            if not isinstance(value := self._made[key], Hashable):
                return copy.deepcopy(value)  # The function may change it, and then be retried.
        return self._made[key]

    def record(self, scrubber: Callable[[str], str]) -> Json:
        """For an event: those that JSON can give back, apart from any that may hold a credential."""
        if not self._made:
            return {}
        from ferrule.tools.reviving import as_stored, reviver_of

        record, environment = {}, [written(it)[1:-1] for it in os.environ.values() if len(it) >= _SHORTEST_SECRET]
        for key, value in self._made.items():
            with contextlib.suppress(Exception):
                text = written(stored := as_stored(value))
                is_private = scrubber(text) != text or any(each in text for each in environment)
                if key.startswith(self._digest) and not is_private and reviver_of(type(value))(stored) == value:
                    record[key] = stored
        return {"made": record}


def steady(field: str, factory: Callable[..., Any], *others: Any) -> Any:
    """Stands in for a field's factory. `others` holds the other fields, for one that takes them."""
    if (reading := _reading.get(None)) is None:
        return factory(*others)
    defaults, counts = reading
    counts[field] += 1
    return defaults.value(f"{field} {counts[field]}", lambda: factory(*others))
