"""JSON Schema validation, with its errors put so that a model can act on them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import jiter
import jsonschema_rs

from ferrule.errors import ToolDefinitionError
from ferrule.schema import resolve
from ferrule.text import Json, shorten
from ferrule.tools.shape import join_path

Error: TypeAlias = jsonschema_rs.ValidationError

_MISMATCHES = ("type", "enum", "const")
_OWN_KEYWORDS = (*_MISMATCHES, "required", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties")
_SAMPLE_WIDTH = 20
_URI = "urn:ferrule:parameters"


class SchemaValidator:
    def __init__(self, schema: Json, *, is_generated: bool) -> None:
        self._schema = schema
        self._options: Json = {
            "offline": True,
            # A function's types have already said what its formats and patterns mean.
            "validate_formats": not is_generated,
            "pattern_options": jsonschema_rs.FancyRegexOptions(syntax="engine" if is_generated else "ecma262"),
        }
        try:
            self._parts = {"": jsonschema_rs.validator_for(schema, **self._options)}
        except jsonschema_rs.ValidationError as error:
            place = f" at {_place(error, '')}" if error.instance_path else ""
            remedy = " Put what it refers to under $defs." if error.kind.name == "$ref" else ""
            raise ToolDefinitionError(
                f"its schema is not valid{place}: {shorten(error.message, 300)}.{remedy}"
            ) from None
        self.is_valid = self._parts[""].is_valid

    def problems(self, data: Any, *, skip_unknown_keys: bool) -> Iterator[str]:
        is_explained = skip_unknown_keys
        with contextlib.suppress(ValueError):  # A part that validation never reaches may be faulty.
            for path, error in self._errors("", data, ""):
                if error.kind.name != "additionalProperties" or not skip_unknown_keys:
                    is_explained = True
                    yield f"{_place(error, path) or 'arguments'}: {_describe(error)}."
        if not is_explained:
            yield "arguments: they do not fit the schema."

    def _errors(self, pointer: str, value: Any, path: str, seen: tuple[str, ...] = ()) -> Iterator[tuple[str, Error]]:
        """The library lists all errors at once, for every member of every union, so it is given only small values."""
        validator = self._part(pointer)
        if pointer in seen or validator.is_valid(value):
            return
        if (sample := _sample(value)) == value:
            yield from ((path, cause) for error in validator.iter_errors(value) for cause in _causes(error))
            return
        if not isinstance(node := resolve(self._schema, f"#{quote(pointer)}"), dict):
            return
        own = {keyword: node[keyword] for keyword in _OWN_KEYWORDS if keyword in node}
        yield from ((path, error) for error in jsonschema_rs.iter_errors(own, value, offline=True))
        for part in self._parts_in_place(pointer, node, value, sample):
            yield from self._errors(part, value, path, (*seen, pointer))
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            if inner := _part_for(node, step):
                yield from self._errors(f"{pointer}/{inner}", member, join_path(path, step))

    def _parts_in_place(self, pointer: str, node: Json, value: Any, sample: Any) -> Iterator[str]:
        """The schemas that apply to the value itself. Of a union that it fails, the member that it comes closest to."""
        if node.get("$ref", "").partition("/")[0] == "#":
            yield unquote(node["$ref"][1:])
        yield from (f"{pointer}/allOf/{at}" for at in range(len(node.get("allOf", ()))))
        for union in ("anyOf", "oneOf"):
            members = [f"{pointer}/{union}/{at}" for at in range(len(node.get(union, ())))]
            if members and not any(self._part(member).is_valid(value) for member in members):
                yield min(members, key=lambda member: _distance(self._part(member).iter_errors(sample), []))
        if "if" in node and (arm := "then" if self._part(f"{pointer}/if").is_valid(value) else "else") in node:
            yield f"{pointer}/{arm}"

    def _part(self, pointer: str) -> Any:
        if pointer not in self._parts:
            registry = jsonschema_rs.Registry([(_URI, self._schema)])
            self._parts[pointer] = jsonschema_rs.validator_at(_URI, pointer, registry=registry, **self._options)
        return self._parts[pointer]


def _sample(value: Any, depth: int = 2) -> Any:
    """The first few members of the top few levels."""
    if isinstance(value, dict):
        return {key: _sample(value[key], depth - 1) for key in itertools.islice(value, _SAMPLE_WIDTH if depth else 0)}
    if isinstance(value, list):
        return [_sample(item, depth - 1) for item in value[: _SAMPLE_WIDTH if depth else 0]]
    return value


def _part_for(node: Json, step: str | int) -> str | None:
    """Where in the node the schema of a member or an item is."""
    if isinstance(step, int):
        leading, rest = (
            ("items", "additionalItems") if isinstance(node.get("items"), list) else ("prefixItems", "items")
        )
        return f"{leading}/{step}" if step < len(node.get(leading, ())) else rest if rest in node else None
    if step in node.get("properties", ()):
        return f"properties/{step.replace('~', '~0').replace('/', '~1')}"
    return "additionalProperties" if node.get("additionalProperties") and "patternProperties" not in node else None


def _place(error: Error, path: str) -> str:
    return functools.reduce(join_path, error.instance_path, path)


def _distance(errors: Iterable[Error], place: list[str | int]) -> float:
    """How far a value is from a member of a union. A wrong tag counts for much, and a wrong type rules it out."""
    distance = 0
    for error in errors:
        if error.instance_path == place and error.kind.name in _MISMATCHES:
            return math.inf
        distance += 9 if error.kind.name == "const" else 1
    return distance


def _causes(error: Error) -> list[Error]:
    """For a union, the errors of the member that the value comes closest to."""
    distance = functools.partial(_distance, place=error.instance_path)
    closest = min(filter(None, getattr(error.kind, "context", ())), key=distance, default=None)
    if closest is None or distance(closest) == math.inf:
        return [error]
    return [cause for inner in closest for cause in _causes(inner)]


def _describe(error: Error) -> str:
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
