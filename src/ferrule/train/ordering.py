"""Keys in the order of their schema, which is the only one that the local model's grammar allows."""

from __future__ import annotations

from typing import Any

from ferrule.schema import branches
from ferrule.text import Json


def in_schema_order(value: Any, root: Json) -> Any:
    def ordered(value: Any, schemas: list[Any]) -> Any:
        nodes = branches(root, schemas)
        if isinstance(value, list):
            return [ordered(item, [_item(node, at) for node in nodes]) for at, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        listings = [node["properties"] for node in nodes if isinstance(node.get("properties"), dict)]
        # Among the members of a union, the one that has all its keys.
        listings.sort(key=lambda listed: not value.keys() <= listed.keys())
        keys = dict.fromkeys([*(key for listed in listings for key in listed if key in value), *value])
        others = [node.get("additionalProperties") for node in nodes]
        return {key: ordered(value[key], [it[key] for it in listings if key in it] or others) for key in keys}

    return ordered(value, [root])


def _item(node: Json, at: int) -> Any:
    first = node.get("prefixItems", ())
    return first[at] if at < len(first) else node.get("items")
