"""Stamps that are equal only for functions and objects that would give a cached read the same result."""

from __future__ import annotations

import os
import types
import weakref
from collections.abc import Callable
from typing import Any

_stamps: dict[int, str] = {}


def stamp_of_function(function: Callable[..., Any]) -> str:
    """One that carries state, such as a tenant's connection, matches only itself, in this process."""
    if type(function) is types.MethodType:
        return f"{_stamp_of_object(function.__self__)}.{function.__name__}"
    if type(function) is types.FunctionType and not function.__closure__ and "<" not in function.__code__.co_qualname:
        return f"{function.__code__.co_filename}:{function.__qualname__}"
    return _stamp_of_object(function)


def stamp_of_value(value: Any) -> object:
    if isinstance(value, str | int | float | None):
        return value
    if type(value) is dict:
        return [(stamp_of_value(key), stamp_of_value(member)) for key, member in value.items()]
    if type(value) in (list, tuple):
        return [stamp_of_value(item) for item in value]
    return _stamp_of_object(value)


def _stamp_of_object(value: object) -> str:
    if (stamp := _stamps.get(id(value))) is None:
        stamp = os.urandom(16).hex()
        try:
            weakref.finalize(value, _stamps.pop, id(value), None).atexit = False
        except TypeError:
            return stamp  # Its id may be reused unnoticed, so it matches nothing.
        _stamps[id(value)] = stamp
    return stamp
