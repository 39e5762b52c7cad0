"""Tools that are only described, in the shape of any provider or of MCP."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ferrule.errors import ToolDefinitionError, ToolError, UsageError
from ferrule.files import json_records
from ferrule.text import Json
from ferrule.tools.tool import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_WRAPPERS = ("tools", "result", "functions", "functionDeclarations", "function_declarations", "function", "toolSpec")


@dataclass(frozen=True, slots=True)
class Definition:
    """Its schema is an object, but need not be valid."""

    name: str
    description: str
    parameters: Json
    fields: Mapping[str, Any]
    """All that is said of it, such as `effect`, or MCP's `annotations` and `outputSchema`."""
    place: str

    def tool(self) -> Tool[..., Any]:
        """A tool that can be listed and searched, but not run. Raises `ToolDefinitionError` if the schema is bad."""
        options = {key: self.fields[key] for key in ("effect", "summary", "examples") if self.fields.get(key)}
        try:
            return Tool.from_schema(
                name=self.name, description=self.description, parameters=self.parameters, handler=no_code, **options
            )
        except ToolDefinitionError as error:
            raise ToolDefinitionError(f"{self.place}: {error}") from None


def no_code(arguments: Json) -> NoReturn:
    raise ToolError("This tool is only a definition, with no code to run.")


def load_definitions(path: Path) -> list[Definition]:
    """Reads a list, one tool a line, or an object that holds the list under `tools`. Names may repeat."""
    return [definition_of(fields, place) for place, fields in json_records(path, _WRAPPERS)]


def definition_of(fields: Any, place: str) -> Definition:
    if not isinstance(fields, Mapping) or not isinstance(name := fields.get("name"), str) or not name:
        raise UsageError(f'{place}: a tool must be an object with a "name", and usually "description", "parameters".')
    schema: Any = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key) is not None), {})
    if not isinstance(schema, dict):
        raise UsageError(f"{place}: the parameters of {name!r} must be a JSON Schema object.")
    if schema.keys() == {"json"} and isinstance(schema["json"], dict):  # Bedrock's shape.
        schema = schema["json"]
    for key in ("description", "summary"):
        if not isinstance(fields.get(key), str | None):
            raise UsageError(f"{place}: the {key} of {name!r} must be text.")
    examples = fields.get("examples") or []
    if not isinstance(examples, list | str) or not all(isinstance(example, str) for example in examples):
        raise UsageError(f"{place}: the examples of {name!r} must be a list of requests, as text.")
    return Definition(name, fields.get("description") or "", schema, fields, place)
