"""Tools as the typed Python functions that a plan sees."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ferrule.errors import ToolDefinitionError
from ferrule.names import wire_name
from ferrule.schema import NUMBER_RULES, listed_values, resolve, types_of, walk
from ferrule.text import Json
from ferrule.tools import Tool

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_RULES = ("format", "pattern", *NUMBER_RULES, "minLength", "maxLength", "minItems", "maxItems")
_MAX_DEPTH = 12


class Stub:
    def __init__(self, tool: Tool[..., Any]) -> None:
        self.tool, self.only_reads = tool, not tool.is_write
        self.wire_name, self.name = wire_name(tool.name), _identifier(tool.name)
        self.name += "_" * hasattr(builtins, self.name)  # Or a call to `sum` or `list` would go to the tool.
        self.result = _result_schema(tool)
        self.required = tool.parameters.get("required", ())
        self.parameters: dict[str, str] = {}
        """The tool's own name for each, in the order in which they can be given by position."""
        for name in sorted(tool.parameters.get("properties", ()), key=lambda name: name not in self.required):
            self.parameters[_unique(_identifier(name), self.parameters)] = name
        first = [tool.parameters["properties"][name] for name in self.parameters.values()][:1]
        self.may_spread = all(_is_never_object(node) for node in first)
        """Whether a lone dict can only be meant as all of its arguments."""


def stubs_of(tools: Iterable[Tool[..., Any]]) -> dict[str, Stub]:
    stubs: dict[str, Stub] = {}
    for stub in map(Stub, tools):
        if stubs.setdefault(stub.name, stub) is not stub:
            raise ToolDefinitionError(
                f'Two tools would be {stub.name}() in Python. Rename one, as in tool(function, name="...").'
            )
    return stubs


def source_of(stubs: Sequence[Stub]) -> str:
    types = _Types()
    functions = [_function(stub, types) for stub in stubs]
    return "\n\n".join([*types.classes.values(), *functions])


def _function(stub: Stub, types: _Types) -> str:
    schema, listed, notes = stub.tool.parameters, [], []
    for name, own_name in stub.parameters.items():
        node = schema["properties"][own_name]
        listed.append(f"{name}: {types.of(node, schema, name)}")
        if own_name not in stub.required:
            listed[-1] += f" = {node['default']!r}" if isinstance(node, dict) and "default" in node else " = ..."
        if note := _note(node):
            notes.append(f"{name}: {note}")
    if schema.get("additionalProperties") or "properties" not in schema:
        listed.append("**more")
    result = stub.result
    text = "\n".join([stub.tool.description, *notes]).strip().replace('"""', "'''").replace("\n", "\n    ")
    body = f'\n    """{text}{" " * text.endswith((chr(34), chr(92)))}"""' if text else " ..."
    return f"async def {stub.name}({', '.join(listed)}) -> {types.of(result, result, f'{stub.name} result')}:{body}"


def _result_schema(tool: Tool[..., Any]) -> Json:
    import pydantic

    try:
        annotation = tool.result_type
        schema = pydantic.TypeAdapter(annotation).json_schema(mode="serialization")
    except Exception:  # Its result has no schema, which is no fault in a tool.
        return {}
    for node in walk(schema):
        if any(isinstance(each, dict) and "default" in each for each in node.get("properties", {}).values()):
            node["required"] = list(node["properties"])  # A field with a default is always in a result.
    return schema


def _is_never_object(node: Any) -> bool:
    kinds = types_of(node) if isinstance(node, dict) else ()
    return bool(kinds) and "object" not in kinds


class _Types:
    """JSON Schema as annotations. An object with named keys becomes a `TypedDict`, written once however often used."""

    def __init__(self) -> None:
        self.classes: dict[str, str] = {}
        self._open: list[int] = []

    def of(self, node: Any, root: Json, hint: str) -> str:
        if not isinstance(node, dict) or id(node) in self._open or len(self._open) > _MAX_DEPTH:
            return "Any"
        self._open.append(id(node))
        members = self._members(node, root, hint)
        self._open.pop()
        return " | ".join(dict.fromkeys(members)) or "Any"

    def _members(self, node: Json, root: Json, hint: str) -> list[str]:
        if isinstance(reference := node.get("$ref"), str):
            return [self.of(resolve(root, reference), root, reference.rpartition("/")[2])]
        if values := listed_values(node):
            return [f"Literal[{', '.join(map(repr, values))}]"]
        if kinds := types_of(node) or ["object"] * ("properties" in node):
            return [self._of_kind(kind, node, root, hint) for kind in kinds]
        return [
            self.of(each, root, hint) for each in node.get("anyOf") or node.get("oneOf") or node.get("allOf", ())[:1]
        ]

    def _of_kind(self, kind: str, node: Json, root: Json, hint: str) -> str:
        if kind == "array":
            items = node.get("prefixItems") or [node.get("items")]
            return f"list[{' | '.join(dict.fromkeys(self.of(item, root, hint) for item in items))}]"
        if kind != "object":
            return _SCALARS.get(kind, "Any")
        if not node.get("properties"):
            return f"dict[str, {self.of(node.get('additionalProperties'), root, hint)}]"
        body = ""
        for key, member in node["properties"].items():
            annotation, note = self.of(member, root, key), _note(member)
            annotation = annotation if key in node.get("required", ()) else f"NotRequired[{annotation}]"
            body += f"\n    {key if key.isidentifier() else repr(key)}: {annotation}{note and f'  # {note}'}"
        name = _identifier(
            "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]", node.get("title") or hint))
        )
        while self.classes.setdefault(name, text := f"class {name}(TypedDict):{body}") != text:
            name += "_"
        return name


def _note(node: Any) -> str:
    if not isinstance(node, dict):
        return ""
    rules = ", ".join(f"{rule} {node[rule]}" for rule in _RULES if rule in node)
    return " ".join(f"{node.get('description', '')} {rules and f'({rules})'}".split())


def _identifier(name: str) -> str:
    name = name if name.isidentifier() else re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)
    return f"{name}_" if keyword.iskeyword(name) else name


def _unique(name: str, taken: Iterable[str]) -> str:
    return _unique(f"{name}_", taken) if name in taken else name
