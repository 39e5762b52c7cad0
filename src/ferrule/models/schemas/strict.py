"""The strict form of a schema, where it has one that rules out nothing a tool could be sent."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias, cast

from ferrule.models.schemas.narrow import fits_types, narrow
from ferrule.models.schemas.subsets import Budget, Subset
from ferrule.schema import COMBINERS, listed_values, possible_types, rebuild, resolve, types_of, walk
from ferrule.text import Json

_TYPING = COMBINERS | {"type", "enum", "const"}
_MAY_ADD_KEYS = frozenset({"patternProperties", "if", "dependentSchemas", "dependencies"})
_ANNOTATIONS = ("description", "default")
_NULL = {"type": "null"}

# OpenAI's limits on one schema. Others state none, and refuse what is far too large.
_MOST_LEVELS, _MOST_PROPERTIES, _MOST_ENUM_VALUES, _MOST_ENUM_CHARACTERS = 10, 5000, 1000, 15_000


Kind: TypeAlias = Literal["untyped", "combined", "values", "open", "large", "recursive", "null"]


class Obstacle(NamedTuple):
    """What strictness would lose, such as the keys of a dict, or what a provider would refuse."""

    kind: Kind
    root: Json
    node: Json


def strict_form(schema: Json, subset: Subset) -> Json:
    """Of a schema that has no obstacle."""
    return narrow(_close(schema, schema, subset), subset)


def obstacle_in(schema: Json, subset: Subset, *, is_write: bool) -> Obstacle | None:
    nodes = list(_nodes(schema))
    for node in nodes:
        if kind := _obstacle_at(node, node is schema):
            return Obstacle(kind, schema, node)
    if _is_too_large(schema, nodes):
        return Obstacle("large", schema, schema)
    if not subset.takes_recursion and _is_recursive(schema):
        return Obstacle("recursive", schema, schema)
    ambiguous = subset.requires_all and _ambiguous_null(schema, nodes, is_write)
    return Obstacle("null", schema, ambiguous) if ambiguous else None


def spending(schema: Json) -> Budget:
    """What a strict schema takes from a request's budget."""
    optional = unions = 0
    for node in walk(schema):
        for name, member in node.get("properties", {}).items():
            optional += name not in node.get("required", ())
            unions += "anyOf" in member or len(types_of(member)) > 1
    return Budget(0, optional, unions)


def _nodes(schema: Json) -> Iterator[Json]:
    """The nodes that a value can be held to: not the `items` that follow a tuple of fixed length."""
    unreachable = set()
    for node in walk(schema):
        if node.get("maxItems", math.inf) <= len(node.get("prefixItems", ())) > 0:
            unreachable.add(id(node.get("items")))
        if id(node) not in unreachable:
            yield node


def _obstacle_at(node: Json, is_root: bool) -> Kind | None:
    if _TYPING.isdisjoint(node):
        return "untyped"
    combiners = len(COMBINERS.intersection(node))
    is_combined = combiners > 1 or (combiners and ("properties" in node or "items" in node))
    if is_combined or not _MAY_ADD_KEYS.isdisjoint(node) or len(node.get("allOf", ())) > 1:
        return "combined"
    values = listed_values(node)
    if values is not None and not (values and all(_is_literal(value) and fits_types(value, node) for value in values)):
        return "values"
    if "object" not in types_of(node) or "$ref" in node:
        return None
    others = node.get("additionalProperties", node.get("unevaluatedProperties"))
    properties = node.get("properties", {})
    # The runtime refuses unknown keys in any object that lists its properties and does not ask for others.
    is_closed = others is False or (others is None and (is_root or bool(properties)))
    return None if is_closed and properties.keys() >= set(node.get("required", ())) else "open"


def _is_literal(value: object) -> bool:
    if isinstance(value, str):
        return value.isprintable() and '"' not in value and "\\" not in value  # OpenAI refuses what needs escaping.
    return not isinstance(value, dict | list)


def _is_too_large(schema: Json, nodes: list[Json]) -> bool:
    values = [value for node in nodes for value in node.get("enum", ())]
    return (
        len(values) > _MOST_ENUM_VALUES
        or sum(len(str(value)) for value in values) > _MOST_ENUM_CHARACTERS
        or sum(len(node.get("properties", ())) for node in nodes) > _MOST_PROPERTIES
        or (len(nodes) > _MOST_LEVELS and _levels(schema) > _MOST_LEVELS)
    )


def _levels(node: Json) -> int:
    inner = [0]

    def measure(member: Json) -> Json:
        inner.append(_levels(member))
        return member

    rebuild(node, measure)
    return max(inner) + ("properties" in node or "items" in node)


def _is_recursive(root: Json) -> bool:
    try:
        graphlib.TopologicalSorter({each: _references(resolve(root, each)) for each in _references(root)}).prepare()
    except graphlib.CycleError:
        return True
    return False


def _references(schema: Json) -> set[str]:
    return {node["$ref"] for node in walk(schema) if "$ref" in node}


def _ambiguous_null(root: Json, nodes: list[Json], is_write: bool) -> Json | None:
    """Where null could not stand for "left out"."""
    given_null, taking_null = set(), set()
    for node in nodes:
        # A model knows which of its fields were given, and an update may clear those that are null.
        may_be_patch = is_write and node is not root
        for name, member in node.get("properties", {}).items():
            is_optional = name not in node.get("required", ())
            if "null" in possible_types(root, member):
                if is_optional and (may_be_patch or member.get("default", "") is not None):
                    return cast(Json, member)  # Null already means something else, as in `x: int | None = 5`.
                taking_null.add(name)
            elif is_optional:
                given_null.add(name)
    # The runtime reads a union's members as one, so there a null that one member takes is kept for all.
    return None if given_null.isdisjoint(taking_null) else next(filter(_has_several_members, nodes), None)


def _has_several_members(node: Json) -> bool:
    members = node.get("anyOf") or node.get("oneOf") or ()
    return sum(not member.keys().isdisjoint(("properties", "items", *COMBINERS)) for member in members) > 1


def _close(root: Json, source: Json, subset: Subset) -> Json:
    node = rebuild(source, lambda member: _close(root, member, subset))
    if "object" not in types_of(node) or "$ref" in node:
        return node
    properties, required = node.setdefault("properties", {}), set(node.get("required", ()))
    for name, member in properties.items():
        if name in required:
            continue
        if "default" in member and listed_values(member) == [member["default"]]:
            required.add(name)  # A union's tag, which is needed to tell the members apart.
        elif subset.requires_all:
            required.add(name)
            properties[name] = member if "null" in possible_types(root, member) else _or_null(member)
    node.pop("unevaluatedProperties", None)
    return node | {"required": [name for name in properties if name in required], "additionalProperties": False}


def _or_null(member: Json) -> Json:
    if _TYPING.intersection(member) == {"type"} and not {"object", "array"}.intersection(types_of(member)):
        return member | {"type": [*types_of(member), "null"]}
    core = {key: value for key, value in member.items() if key not in _ANNOTATIONS}
    members = core["anyOf"] if core.keys() == {"anyOf"} else [core]
    return {"anyOf": [*members, _NULL], **{key: member[key] for key in _ANNOTATIONS if key in member}}
