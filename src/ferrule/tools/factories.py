"""Defaults that a factory makes anew each time, such as an id, kept the same for every stage of a call."""

from __future__ import annotations

import contextlib
import contextvars
import datetime
import functools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import jiter
import pydantic

from ferrule.text import Json

_reading = contextvars.ContextVar[tuple[Json, Counter[str]]]("reading")
_adapter_of: Callable[[Any], pydantic.TypeAdapter[Any]] = functools.lru_cache(256)(pydantic.TypeAdapter)


@contextlib.contextmanager
def keeping(made: Json) -> Iterator[None]:
    """Meanwhile, factories give the values in `made`, and add those that it lacks."""
    token = _reading.set((made, Counter()))
    try:
        yield
    finally:
        _reading.reset(token)


def steady(field: str, factory: Callable[..., Any], *others: Any) -> Any:
    """`others` holds the other fields, for a factory that takes them."""
    (made, counts), fresh = _reading.get(), factory(*others)
    counts[field] += 1
    with contextlib.suppress(ValueError, TypeError, pydantic.PydanticUserError):  # JSON cannot hold it.
        if (key := f"{field} {counts[field]}") in made:
            return _adapter_of(type(fresh)).validate_json(jiter.to_json(made[key]))
        # A clock may give the same twice. Anything else that does needs no keeping, and may be a credential.
        if (isinstance(fresh, datetime.date | int | float) and not others) or fresh != factory(*others):
            adapter = _adapter_of(type(fresh))
            if adapter.validate_json(text := adapter.dump_json(fresh)) == fresh:
                made[key] = jiter.from_json(text)
    return fresh
