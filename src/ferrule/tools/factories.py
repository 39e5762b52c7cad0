"""Defaults that a factory makes anew each time, such as an id, kept the same for every stage of a call."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import datetime
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jiter

from ferrule.text import Json, digest, written

_HARMLESS = (int, float, datetime.date)
_SHORTEST_SECRET = 8
_reading = contextvars.ContextVar[tuple["Defaults", Counter[str]]]("reading")


class Defaults:
    """Those of one call. They belong to its arguments as they are: after an edit, they are made again."""

    _data: Json | None = None
    _digest = ""

    def __init__(self) -> None:
        self._recorded: Json = {}
        self._made: dict[str, tuple[Any, Callable[[], Any]]] = {}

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
            self._made[key] = reviver_of(type(fresh))(self._recorded[key]) if key in self._recorded else fresh, make
        with contextlib.suppress(Exception):
            if not isinstance(value := self._made[key][0], Hashable):
                return copy.deepcopy(value)  # The function may change it, and then be retried.
        return self._made[key][0]

    def record(self, scrubber: Callable[[str], str]) -> Json:
        """For an event: those that would differ next time, and that JSON can give back."""
        if not self._made:
            return {}
        from ferrule.tools.reviving import as_stored, reviver_of

        record = {}
        for key, (value, make) in self._made.items():
            with contextlib.suppress(Exception):
                # A clock may give the same twice. Anything else that does needs no keeping, and may be a credential.
                if key.startswith(self._digest) and (isinstance(value, _HARMLESS) or value != make()):
                    stored = as_stored(value)
                    is_safe = isinstance(value, _HARMLESS) or not _holds_secret(
                        jiter.to_json(stored).decode(), scrubber
                    )
                    if is_safe and reviver_of(type(value))(stored) == value:
                        record[key] = stored
        return {"made": record}


def _holds_secret(text: str, scrubber: Callable[[str], str]) -> bool:
    variables = (written(value)[1:-1] for value in os.environ.values() if len(value) >= _SHORTEST_SECRET)
    return scrubber(text) != text or any(value in text for value in variables)


def steady(field: str, factory: Callable[..., Any], *others: Any) -> Any:
    """Stands in for a field's factory. `others` holds the other fields, for one that takes them."""
    if (reading := _reading.get(None)) is None:
        return factory(*others)
    defaults, counts = reading
    counts[field] += 1
    return defaults.value(f"{field} {counts[field]}", lambda: factory(*others))
