"""JSON Schema validation, with its errors put so that a model can act on them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import jiter
import jsonschema_rs

from ferrule.errors import ToolDefinitionError
from ferrule.text import Json, shorten
from ferrule.tools.shape import join_path

_MISMATCHES = ("type", "enum", "const")


class SchemaValidator:
    def __init__(self, schema: Json, *, is_generated: bool) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(
                schema,
                offline=True,
                # A function's types have already said what its formats and patterns mean.
                validate_formats=not is_generated,
                pattern_options=jsonschema_rs.FancyRegexOptions(syntax="engine" if is_generated else "ecma262"),
            )
        except jsonschema_rs.ValidationError as error:
            place = f" at {_place(error)}" if error.instance_path else ""
            remedy = " Put what it refers to under $defs." if error.kind.name == "$ref" else ""
            raise ToolDefinitionError(
                f"its schema is not valid{place}: {shorten(error.message, 300)}.{remedy}"
            ) from None
        self.is_valid = self._validator.is_valid

    def problems(self, data: Any, *, skip_unknown_keys: bool) -> Iterator[str]:
        for error in self._validator.iter_errors(data):
            for cause in _causes(error):
                if cause.kind.name != "additionalProperties" or not skip_unknown_keys:
                    yield f"{_place(cause) or 'arguments'}: {_describe(cause)}."


def _place(error: jsonschema_rs.ValidationError) -> str:
    return functools.reduce(join_path, error.instance_path, "")


def _causes(error: jsonschema_rs.ValidationError) -> list[jsonschema_rs.ValidationError]:
    """For a union, the errors of the member that the value comes closest to."""
    branches = [
        branch
        for branch in filter(None, getattr(error.kind, "context", ()))
        if all(cause.instance_path != error.instance_path or cause.kind.name not in _MISMATCHES for cause in branch)
    ]
    if not branches:
        return [error]
    closest = min(branches, key=lambda branch: sum(9 if cause.kind.name == "const" else 1 for cause in branch))
    return [cause for inner in closest for cause in _causes(inner)]


def _describe(error: jsonschema_rs.ValidationError) -> str:
    value = jiter.to_json(error.instance).decode()
    causes = [cause for branch in getattr(error.kind, "context", [[error]]) for cause in branch]
    if causes and all(cause.kind.name in _MISMATCHES for cause in causes):
        expected = [option for cause in causes for option in _options(cause.kind)]
        return f"got {shorten(value, 80)}, expected {' or '.join(dict.fromkeys(expected))}"
    return error.message.replace(value, shorten(value, 80))


def _options(kind: jsonschema_rs.ValidationErrorKind) -> list[str]:
    if kind.name == "type":
        return list(kind.value)
    return [jiter.to_json(option).decode() for option in (kind.value if kind.name == "enum" else [kind.value])]
