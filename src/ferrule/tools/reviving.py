"""From stored JSON back to the value that it was written from."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import jiter
import pydantic
import pydantic_core

from ferrule.text import Json
from ferrule.tools.core_schemas import fields_in, rewritten

_UNREAD: Any = object()


class Reviver:
    """A type's validators have run once already. One that adds tax must not add it again."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def accepts(self, value: Any) -> bool:
        """Whether a value is of the type, and passes its validators."""
        with contextlib.suppress(Exception):
            stored = as_stored(value)
            return bool(_read(self._checking, jiter.to_json(stored))[0] is not _UNREAD and self(stored) == value)
        return False

    def __call__(self, stored: Any) -> Any:
        """`stored` itself, if the type cannot give it back unchanged."""
        text = jiter.to_json(stored)
        checked, as_checked = _read(self._checking, text)
        if as_checked == stored:
            return checked
        bare, as_bare = _read(self._trusting, text)
        if not _agree(as_bare, stored):
            return stored
        return checked if as_checked == as_bare else bare

    @functools.cached_property
    def _checking(self) -> pydantic_core.SchemaValidator | None:
        return self._validator(lambda node, _: node)

    @functools.cached_property
    def _trusting(self) -> pydantic_core.SchemaValidator | None:
        return self._validator(_without_own_code)

    def _validator(self, change: Callable[[Any, Json], Any]) -> pydantic_core.SchemaValidator | None:
        with contextlib.suppress(Exception):  # pydantic does not know the type.
            schema = pydantic.TypeAdapter(self._kind).core_schema
            return pydantic_core.SchemaValidator(rewritten(schema, change, {}), _use_prebuilt=False)
        return None


reviver_of: Callable[[type], Reviver] = functools.lru_cache(256)(Reviver)


def as_stored(value: Any) -> Any:
    """Without computed fields, which may change with the time."""
    return jiter.from_json(pydantic_core.to_json(value, bytes_mode="base64", inf_nan_mode="strings", round_trip=True))


def _read(validator: pydantic_core.SchemaValidator | None, text: bytes) -> tuple[Any, Any]:
    """A value, and what that would be stored as."""
    with contextlib.suppress(Exception):
        if validator:
            return (value := validator.validate_json(text)), as_stored(value)
    return _UNREAD, _UNREAD


def _without_own_code(node: Any, _: Json) -> Any:
    """It reads each field under the name that it was written with, and runs no validator but pydantic's."""
    for name, field in fields_in(node):
        field["validation_alias"] = field.get("serialization_alias", name)
        field.pop("init", None)
    if node["type"] in ("model", "dataclass"):
        node.pop("custom_init", None)
        if not getattr(node["cls"], "__private_attributes__", None):  # Or they would be missing.
            node.pop("post_init", None)
    if node["type"] in ("function-before", "function-after", "function-wrap"):
        function = node["function"]["function"]
        module = getattr(getattr(function, "func", function), "__module__", None) or ""
        if not (isinstance(function, type) or module.startswith("pydantic")):
            return node["schema"]
    return node


def _agree(again: Any, stored: Any) -> bool:
    """A class may have gained fields since, or have fewer than the subclass that was stored. A set has no order."""
    if again == stored:
        return True
    if isinstance(again, dict) and isinstance(stored, dict):
        shared = again.keys() & stored.keys()
        is_related = 0 < len(shared) == min(len(again), len(stored))
        return is_related and all(_agree(again[key], stored[key]) for key in shared)
    if isinstance(again, list) and isinstance(stored, list) and len(again) == len(stored):
        return all(map(_agree, again, stored)) or sorted(again, key=repr) == sorted(stored, key=repr)
    return False
