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
_IN_PLACE = ("allOf", "anyOf", "oneOf", "then", "else")
_SAMPLE_WIDTH, _MOST_VISITS = 20, 50_000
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
        with contextlib.suppress(ValueError, RecursionError):  # A part that validation never reaches may be faulty.
            for path, error in self._errors("", data, "", set()):
                if error.kind.name != "additionalProperties" or not skip_unknown_keys:
                    is_explained = True
                    yield f"{_place(error, path) or 'arguments'}: {_describe(error)}."
        if not is_explained:
            yield "arguments: they do not fit the schema."

    def _errors(self, pointer: str, value: Any, path: str, seen: set[tuple[str, str]]) -> Iterator[tuple[str, Error]]:
        """The library lists all errors at once, for every member of every union, so it is given only small values."""
        validator = self._part(pointer)
        if (pointer, path) in seen or validator.is_valid(value):
            return
        seen.add((pointer, path))  # References may lead here by any number of ways.
        node = resolve(self._schema, f"#{quote(pointer)}")
        if (sample := _sample(value)) == value and self._visits(node, value, {}) < _MOST_VISITS:
            yield from ((path, cause) for error in validator.iter_errors(value) for cause in _causes(error))
            return
        if not isinstance(node, dict):
            return
        own = {keyword: node[keyword] for keyword in _OWN_KEYWORDS if keyword in node}
        yield from ((path, error) for error in jsonschema_rs.iter_errors(own, value, offline=True))
        for part in self._parts_in_place(pointer, node, value, sample):
            yield from self._errors(part, value, path, seen)
        for step, member in _members(value):
            if inner := _part_for(node, step):
                yield from self._errors(f"{pointer}/{inner}", member, join_path(path, step), seen)

    def _parts_in_place(self, pointer: str, node: Json, value: Any, sample: Any) -> Iterator[str]:
        """The schemas that apply to the value itself. Of a union that it fails, the member that it comes closest to."""
        if node.get("$ref", "").partition("/")[0] == "#":
            yield unquote(node["$ref"][1:])
        yield from (f"{pointer}/allOf/{at}" for at in range(len(node.get("allOf", ()))))
        for union in ("anyOf", "oneOf"):
            members = [f"{pointer}/{union}/{at}" for at in range(len(node.get(union, ())))]
            is_quick = self._visits(node.get(union), sample, {}) < _MOST_VISITS
            if members and is_quick and not any(self._part(member).is_valid(value) for member in members):
                yield min(members, key=lambda member: _distance(self._part(member).iter_errors(sample), []))
        if "if" in node and (arm := "then" if self._part(f"{pointer}/if").is_valid(value) else "else") in node:
            yield f"{pointer}/{arm}"

    def _visits(self, node: Any, value: Any, known: dict[tuple[int, int], float]) -> float:
        """How many checks it takes to list all errors. Each level of references may double that."""
        if not isinstance(node, dict):
            return sum(self._visits(each, value, known) for each in node) if isinstance(node, list) else 0
        if (key := (id(node), id(value))) not in known:
            known[key] = math.inf  # If it leads back to itself.
            in_place = [resolve(self._schema, node.get("$ref", "")), *map(node.get, _IN_PLACE)]
            count = 1 + self._visits(in_place, value, known)
            for step, member in _members(value):
                if inner := _part_for(node, step):
                    count += self._visits(resolve(node, f"#/{quote(inner)}"), member, known)
            known[key] = count
        return known[key]

    def _part(self, pointer: str) -> Any:
        if pointer not in self._parts:
            registry = jsonschema_rs.Registry([(_URI, self._schema)])
            self._parts[pointer] = jsonschema_rs.validator_at(_URI, pointer, registry=registry, **self._options)
        return self._parts[pointer]


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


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
