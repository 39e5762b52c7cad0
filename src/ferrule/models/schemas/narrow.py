"""A portable schema, in the keywords of one provider's subset."""

from __future__ import annotations

import math
import re
from typing import Any

from ferrule.models.schemas.subsets import Subset
from ferrule.models.schemas.words import put_in_words
from ferrule.schema import NUMBER_RULES, rebuild, type_name, types_of
from ferrule.text import Json

_KEYWORDS_BY_TYPE = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "minItems", "maxItems"),
    "string": ("format", "pattern"),
    "integer": NUMBER_RULES,
    "number": NUMBER_RULES,
}
_ON_ANY_NODE = frozenset({"type", "description", "enum", "anyOf", "$ref", "$defs"})
_SCALARS = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "null"}]
_ANY_ITEM = {"anyOf": [*_SCALARS, {"type": "object", "additionalProperties": True}]}
# Lookaround, flags, named groups, backreferences, and escapes that only some engines know.
_FANCY_PATTERN = r"\(\?(?!:)|\\[0-9kpPAZzbB]"


def narrow(source: Json, subset: Subset) -> Json:
    node = _simplified(source)
    if "exclusiveMinimum" not in subset.keywords:
        _include_bounds(node)
    if "enum" in node and not _takes_enum(node, subset):
        _loosen_enum(node)
    allowed = {keyword for kind in types_of(node) for keyword in _KEYWORDS_BY_TYPE.get(kind, ())} & subset.keywords
    if node.get("format") not in subset.formats:
        allowed.discard("format")
    if "pattern" in node and re.search(_FANCY_PATTERN, node["pattern"]):
        allowed.discard("pattern")
    if "patternProperties" in node:
        node["additionalProperties"] = True
    put_in_words(node, [keyword for keyword in node if keyword not in allowed and keyword not in _ON_ANY_NODE])
    node = rebuild(node, lambda member: narrow(member, subset))
    if "items" in node and node["items"].keys() <= {"description"}:
        node["items"] |= {"anyOf": [*_ANY_ITEM["anyOf"], {"type": "array", "items": _ANY_ITEM}]}
    if "$ref" in node and len(node) > 1 and not subset.takes_described_refs:
        node.setdefault("anyOf", [{"$ref": node.pop("$ref")}])
    return node


def fits_types(value: Any, node: Json) -> bool:
    kind, kinds = type_name(value), types_of(node)
    return not kinds or kind in kinds or (kind == "integer" and "number" in kinds)


def _simplified(source: Json) -> Json:
    """The same rules, in the few ways of writing them that all subsets share."""
    node = dict(source)
    while len(node.get("allOf", ())) == 1:
        node = node.pop("allOf")[0] | node
    node.pop("title", None)
    if node.get("default", "") is None:
        del node["default"]
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "$ref" in node:
        node.pop("type", None)
    elif "type" not in node:
        kinds = list(dict.fromkeys(map(type_name, node.get("enum", ()))))
        kinds = kinds or [kind for kind, mark in (("object", "properties"), ("array", "items")) if mark in node]
        if kinds:
            node["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "prefixItems" in node:
        members = list(node["prefixItems"])
        if node.get("maxItems", math.inf) > len(members):
            members.append(node.get("items") or {})
        distinct = [member for at, member in enumerate(members) if member not in members[:at]]
        node["items"] = {} if {} in distinct else distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
        if len(distinct) == 1:
            del node["prefixItems"]
    return node


def _include_bounds(node: Json) -> None:
    """For whole numbers, an exclusive bound is an inclusive one."""
    if "integer" in types_of(node) and "number" not in types_of(node):
        if "exclusiveMinimum" in node:
            node["minimum"] = max(math.floor(node.pop("exclusiveMinimum")) + 1, node.get("minimum", -math.inf))
        if "exclusiveMaximum" in node:
            node["maximum"] = min(math.ceil(node.pop("exclusiveMaximum")) - 1, node.get("maximum", math.inf))


def _takes_enum(node: Json, subset: Subset) -> bool:
    return not subset.takes_only_text_enums or all(
        isinstance(value, str) and fits_types(value, node) for value in node["enum"]
    )


def _loosen_enum(node: Json) -> None:
    values = node["enum"]
    if values and all(type(value) in (int, float) for value in values):
        node["minimum"], node["maximum"] = min(values), max(values)
    put_in_words(node, ["enum"])
