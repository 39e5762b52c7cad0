"""Changed copies of the schemas from which pydantic builds its validators."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ferrule.text import Json

_NOT_SCHEMAS = ("config", "default", "expected", "members", "metadata", "serialization", "custom_error_context")


def rewritten(node: Any, change: Callable[[Any, Json], Any], config: Json) -> Any:
    """`change` is given a copy of each schema, the innermost first, and the configuration that holds there."""
    if isinstance(node, list | tuple):
        return type(node)(rewritten(item, change, config) for item in node)
    if not isinstance(node, dict):
        return node
    if not isinstance(node.get("type"), str):
        return {name: rewritten(member, change, config) for name, member in node.items()}
    config = node.get("config", config)
    copy = {key: value if key in _NOT_SCHEMAS else rewritten(value, change, config) for key, value in node.items()}
    if copy["type"] == "generator":  # It would be checked only as it is read, and could be read only once.
        copy["type"] = "list"
    reference = {"ref": copy.pop("ref")} if "ref" in copy else {}
    return change(copy, config) | reference


def fields_in(node: Any) -> Iterable[tuple[str, Any]]:
    if node["type"] == "dataclass-args":
        return [(each["name"], each) for each in node["fields"]]
    return [*node["fields"].items()] if node["type"] in ("model-fields", "typed-dict") else []
