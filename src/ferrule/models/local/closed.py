"""Ferrule's rule on unknown keys, spelt out in a schema."""

from __future__ import annotations

import copy

from ferrule.schema import branches, walk
from ferrule.text import Json

_OPENING = frozenset({"additionalProperties", "unevaluatedProperties", "patternProperties"})


def closed(schema: Json) -> Json:
    """A copy in which an object that lists its properties takes no others, unless it says so."""
    root = copy.deepcopy(schema)
    groups = [(node, branches(root, [node], ["not"])[1:] if _is_joint(node) else []) for node in walk(root)]
    # One part of an object cannot refuse the keys of another, so the whole does it for them.
    partial = {id(part) for _, parts in groups for part in parts}
    for node, parts in groups:
        group = [node, *parts]
        lists_properties = any(each.get("properties") for each in group) or (node is root and "properties" in node)
        is_open = any(each.get(keyword, False) is not False for each in group for keyword in _OPENING)
        if lists_properties and not is_open and id(node) not in partial:
            keys = [key for each in group for keyword in ("properties", "required") for key in each.get(keyword, ())]
            node["properties"] = {key: node.get("properties", {}).get(key, {}) for key in keys}
            node["additionalProperties"] = False
    return root


def _is_joint(node: Json) -> bool:
    return "properties" in node or len(node.get("allOf", ())) > 1
