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

from ferrule.text import Json, digest

_reading = contextvars.ContextVar[tuple["Defaults", Counter[str]]]("reading")


class Defaults:
    """Those of one call. They belong to its arguments as they are: after an edit, they are made again."""

    _data: Json | None = None
    _digest = ""

    def __init__(self) -> None:
        self._recorded: Json = {}
        self._made: dict[str, tuple[Any, Callable[[Any], Any]]] = {}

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

    def value(self, place: str, make: Callable[[], Any], revive: Callable[[Any], Any]) -> Any:
        self._digest = self._digest or digest(jiter.to_json(self._data))
        if (key := f"{self._digest} {place}") not in self._made:
            self._made[key] = revive(self._recorded[key]) if key in self._recorded else make(), revive
        with contextlib.suppress(Exception):
            if not isinstance(value := self._made[key][0], Hashable):
                return copy.deepcopy(value)  # The function may change it, and then be retried.
        return self._made[key][0]

    def record(self, scrub: Callable[[str], str]) -> Json:
        """For an event: those that JSON can give back, apart from any that may be a credential."""
        if not self._made:
            return {}
        from ferrule.tools.reviving import as_stored

        record, environment = {}, set(os.environ.values())
        for key, (value, revive) in self._made.items():
            with contextlib.suppress(Exception):
                text = jiter.to_json(stored := as_stored(value)).decode()
                is_private = scrub(text) != text or (isinstance(stored, str) and stored in environment)
                if key.startswith(self._digest) and not is_private and revive(stored) == value:
                    record[key] = stored
        return {"made": record}


def steady(field: str, factory: Callable[..., Any], revive: Callable[[Any], Any], *others: Any) -> Any:
    """Stands in for a field's factory. `others` holds the other fields, for one that takes them."""
    if (reading := _reading.get(None)) is None:
        return factory(*others)
    defaults, counts = reading
    counts[field] += 1
    return defaults.value(f"{field} {counts[field]}", lambda: factory(*others), revive)
