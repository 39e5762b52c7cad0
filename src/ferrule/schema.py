"""Walking a JSON Schema by its keywords, so that property names and data are never taken for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from ferrule.text import Json

COMBINERS = frozenset({"$ref", "allOf", "anyOf", "oneOf"})
NUMBER_RULES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_NUMBERS = frozenset({"integer", "number"})
_HOLDS_SCHEMAS = (
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
)
_MAPS_TO_SCHEMAS = (
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
)


def walk(schema: Any) -> Iterator[Json]:
    """The schema and every schema inside it. A node may be changed when it is yielded."""
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict):
            yield node
            pending += [node[keyword] for keyword in _HOLDS_SCHEMAS if keyword in node]
            for keyword in _MAPS_TO_SCHEMAS:
                if isinstance(members := node.get(keyword), dict):
                    pending += reversed(members.values())


def branches(root: Json, schemas: Iterable[Any], also: Iterable[str] = ()) -> list[Json]:
    """These schemas, and all others that may apply to the same value. `also` names more keywords to follow."""
    found: dict[int, Json] = {}
    pending = list(schemas)
    for node in pending:
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            pending += [resolve(root, node["$ref"])] if "$ref" in node else []
            pending += [member for keyword in ("allOf", "anyOf", "oneOf") for member in node.get(keyword, ())]
            pending += map(node.get, ("if", "then", "else", *also))
            pending += [*node.get("dependentSchemas", {}).values(), *node.get("dependencies", {}).values()]
    return list(found.values())


def rebuild(node: Json, change: Callable[[Json], Json]) -> Json:
    """A copy of the node, with `change` applied to each schema directly inside it."""

    def changed(member: Any) -> Any:
        return change(member) if isinstance(member, dict) else member

    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _MAPS_TO_SCHEMAS and isinstance(value, dict):
            copy[keyword] = {name: changed(member) for name, member in value.items()}
        elif keyword in _HOLDS_SCHEMAS:
            copy[keyword] = [changed(member) for member in value] if isinstance(value, list) else changed(value)
    return copy


def types_of(node: Json) -> list[str]:
    """The types that a node names, which may be none."""
    named = node.get("type", [])
    return [named] if isinstance(named, str) else list(named)


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def possible_types(root: Json, schema: Any, following: tuple[str, ...] = ()) -> frozenset[str]:
    """Those that a value may have, by way of references and combinations. Integers and numbers go together."""
    types = frozenset([*_TYPE_NAMES.values(), "null"])
    if not isinstance(schema, dict):
        return types if schema else frozenset()
    for named in filter(None, (types_of(schema), [*map(type_name, listed_values(schema) or ())])):
        types &= {*named, *(() if _NUMBERS.isdisjoint(named) else _NUMBERS)}
    if (reference := schema.get("$ref")) and reference not in following:
        types &= possible_types(root, resolve(root, reference), (*following, reference))
    for member in schema.get("allOf", ()):
        types &= possible_types(root, member, following)
    for members in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
        types &= frozenset().union(*(possible_types(root, member, following) for member in members))
    return types


def listed_values(node: Json) -> list[Any] | None:
    """The only values that a node takes, if it lists them."""
    return [node["const"]] if "const" in node else node.get("enum")


def modernize_bounds(node: Json) -> None:
    """Draft 4, and OpenAPI 3.0 after it, write an exclusive bound as a flag beside an inclusive one."""
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)


def resolve(root: Json, reference: str) -> Any:
    """What a local `$ref` points to, or True (anything) where it is not a plain pointer."""
    if reference != "#" and not reference.startswith("#/"):
        return True
    node: Any = root
    try:
        for token in unquote(reference).split("/")[1:]:
            token = token.replace("~1", "/").replace("~0", "~")
            node = node[int(token)] if isinstance(node, list) else node[token]
    except (LookupError, ValueError, TypeError):
        return True
    return node
