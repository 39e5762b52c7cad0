"""A schema in the form that every provider takes when it is not strict."""

from __future__ import annotations

import functools
import re
from typing import Any

from ferrule.models.schemas.words import add_words, as_json
from ferrule.names import wire_name
from ferrule.schema import modernize_bounds, rebuild, resolve, types_of, walk
from ferrule.text import Json

DEFINITIONS = "#/$defs/"

# These say nothing to a model, or would point to places that no longer exist.
_DROPPED = frozenset(
    {"$schema", "$id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions", "discriminator", "nullable"}
)
_HOLDS_VALUES = ("default", "const", "enum", "examples")
_BY_PROPERTY = ("dependentRequired", "dependentSchemas", "dependencies")


class Unfit(Exception):
    """No form of this schema can be sent. The message says why."""


def portable(schema: Json) -> Json:
    """A copy with legal property names, today's keywords, and every `$ref` pointing to "#" or into `$defs`."""
    rewriter = _Rewriter(schema)
    root = rewriter.rewrite(schema)
    if rewriter.definitions:
        root["$defs"] = rewriter.definitions
    return root


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self.definitions: Json = {}
        self._root = root
        self._references = {id(root): "#"}

    def rewrite(self, source: Json) -> Json:
        node = rebuild({key: value for key, value in source.items() if key not in _DROPPED}, self.rewrite)
        if reference := node.pop("$dynamicRef", None) or node.pop("$ref", None):
            node |= self._refer_to(reference)
        _rename_properties(node)
        self._rename_mentions(node)
        _modernize(node)
        return node

    @functools.cached_property
    def _aliases(self) -> dict[str, str]:
        names = (name for node in walk(self._root) for name in node.get("properties", ()))
        return {name: alias for name in names if (alias := wire_name(name)) != name}

    def _rename_mentions(self, node: Json) -> None:
        for keyword in _HOLDS_VALUES:
            if isinstance(node.get(keyword), dict | list):
                node[keyword] = self._with_aliases(node[keyword])
        for keyword in node.keys() & _BY_PROPERTY:
            alias = self._aliases.get
            node[keyword] = {
                alias(name, name): [alias(other, other) for other in needs] if isinstance(needs, list) else needs
                for name, needs in node[keyword].items()
            }
        if isinstance(rule := node.get("propertyNames"), dict) and (
            aliases := [name for name in node.get("properties", ()) if name in self._aliases.values()]
        ):
            node["propertyNames"] = {"anyOf": [{"enum": aliases}, rule]}

    def _with_aliases(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._aliases.get(key, key): self._with_aliases(member) for key, member in value.items()}
        return [self._with_aliases(item) for item in value] if isinstance(value, list) else value

    def _refer_to(self, reference: str) -> Json:
        target = self._find(reference)
        if not isinstance(target, dict):
            return _as_object(target)
        if id(target) not in self._references:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", reference.rpartition("/")[2].lstrip("#")) or "_"
            while name in self.definitions:
                name += "_"
            self._references[id(target)] = DEFINITIONS + name
            self.definitions[name] = {}  # Taken first, since the target may refer to others of that name.
            self.definitions[name] = self.rewrite(target)
        return {"$ref": self._references[id(target)]}

    def _find(self, reference: str) -> Any:
        local = reference.removeprefix(self._root.get("$id", "").rstrip("#")) or "#"
        if local == "#" or local.startswith("#/"):
            return resolve(self._root, local)
        for node in walk(self._root):
            if reference == node.get("$id") or local[1:] in (node.get("$anchor"), node.get("$dynamicAnchor")):
                return node
        raise Unfit(f"its $ref {reference!r} is not a pointer into the schema")


def _rename_properties(node: Json) -> None:
    if required := node.get("required"):
        node["required"] = [wire_name(name) for name in required]
    if (listed := node.get("properties")) is None:
        return
    allowed = {name: member for name, member in listed.items() if member is not False}
    node["properties"] = {wire_name(name): _as_object(member) for name, member in allowed.items()}
    if len(node["properties"]) < len(allowed):
        raise Unfit("one of its parameters is named like another's alias")
    for name, (alias, member) in zip(allowed, node["properties"].items(), strict=True):
        if alias != name:
            add_words(member, f"(Stands for {as_json(name)}.)")
    others = node.get("additionalProperties")
    for name in node.get("required", ()):
        node["properties"].setdefault(name, dict(others) if isinstance(others, dict) else {})


def _modernize(node: Json) -> None:
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    if node.get("items") is False:
        length = len(node.get("prefixItems", ()))
        node["maxItems"] = min(length, node.get("maxItems", length))
    if "array" in types_of(node) and not isinstance(node.get("items"), dict):
        node["items"] = {}
    modernize_bounds(node)
    for keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
        if keyword in node:
            node[keyword] = [_as_object(member) for member in node[keyword]]


def _as_object(schema: Json | bool) -> Json:
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}
