"""From BFCL's descriptions of functions, whose types are named after Python's, to tools."""

from __future__ import annotations

from typing import Any

from ferrule.models.schemas.narrow import fits_types
from ferrule.schema import rebuild
from ferrule.text import Json
from ferrule.tools import Tool
from ferrule.tools.definitions import no_code

TYPES: dict[str, tuple[str | None, type]] = {
    "string": ("string", str),
    "integer": ("integer", int),
    "float": ("number", float),
    "boolean": ("boolean", bool),
    "array": ("array", list),
    "tuple": ("array", list),
    "dict": ("object", dict),
    "any": (None, str),
}
"""Each type as JSON Schema names it, and as BFCL's checker expects its values."""


def to_tool(function: Json) -> Tool[..., Any]:
    return Tool.from_schema(
        name=function["name"],
        description=str(function.get("description") or ""),
        parameters=_schema(function["parameters"]),
        handler=no_code,
        effect="read",
    )


def _schema(source: Json) -> Json:
    node = rebuild(source, _schema)
    node.pop("optional", None)  # "required" says the same.
    written = node.pop("type", "any")
    if kind := TYPES.get(str(written), [written])[0]:
        node = {"type": kind, **node}
    # Taken as written, an enum of words on a list or a number would allow no value at all.
    if (values := node.get("enum")) is not None and not any(fits_types(value, node) for value in values):
        del node["enum"]
        if kind == "array" and any(fits_types(value, node.get("items", {})) for value in values):
            node["items"] = node.get("items", {}) | {"enum": values}
    return node
