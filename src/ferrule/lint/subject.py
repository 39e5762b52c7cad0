"""A tool as the rules see it, whether it came from a function or from a definition."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ferrule.errors import ToolDefinitionError
from ferrule.lint.findings import Finding
from ferrule.lint.words import content_words, first_sentence, stems
from ferrule.models.schemas import for_prompt, tidy
from ferrule.schema import resolve, types_of
from ferrule.select.keywords import terms
from ferrule.text import Json, encodable, shorten
from ferrule.tools import Tool, tool
from ferrule.tools.definitions import Definition, definition_of, no_code

Lintable: TypeAlias = Tool[..., Any] | Callable[..., Any] | Mapping[str, Any] | Definition

_ENTRY = re.compile(
    r"^( *)(?:[-*] +|:param )?[*`]*(\w+)[*`]* ?(?:\([^()\n]*\))? ?(?::|\uff1a| - )(.*(?:\n\1 +.*)*)", re.M
)
"""A parameter in the tool's own description, where many servers leave it."""


class Parameter(NamedTuple):
    name: str
    forms: list[Json]
    """Its schema, and those that it refers to or chooses among."""
    text: str
    """What is said of it, in its schema or in the tool's description."""
    is_required: bool

    @property
    def types(self) -> set[str]:
        return {kind for form in self.forms for kind in types_of(form)} - {"null"}

    def has(self, *keywords: str) -> bool:
        return any(form.get(keyword) not in (None, "") for form in self.forms for keyword in keywords)


@dataclass
class Subject:
    name: str
    description: str
    schema: Json
    """Empty if it cannot be a tool."""
    effect: str | None
    """None if it is not declared."""
    is_definition: bool = False
    is_offered: bool = True
    has_output_schema: bool = False
    fault: tuple[str, str] | None = None
    """What is wrong with its definition, and the fix."""

    def finding(self, rule: str, message: str, fix: str) -> Finding:
        return Finding(rule, self.name, message, fix)

    @cached_property
    def sent_schema(self) -> Json:
        return for_prompt(self.schema)

    @cached_property
    def name_terms(self) -> list[str]:
        return terms(self.name)

    @cached_property
    def gist(self) -> frozenset[str]:
        """The words of its first sentence, which is where tools say what they do."""
        return content_words(first_sentence(self.description))

    @cached_property
    def words(self) -> frozenset[str]:
        return stems(self.description)

    @cached_property
    def parameters(self) -> list[Parameter]:
        entries = {entry[2]: entry[3] for entry in _entries(self.description)}
        root, found = self.sent_schema, []
        for owner in _forms(root, root):
            required = set(owner.get("required", ()))
            for name, member in owner.get("properties", {}).items():
                forms = _forms(root, member)
                said = [*(form.get("description", "") for form in forms), entries.get(name, "")]
                found.append(Parameter(name, forms, " ".join(filter(None, said)).strip(), name in required))
        return found


def subject_of(source: Lintable) -> Subject:
    if isinstance(source, Mapping | Definition):
        return _from_definition(definition_of(source, "A definition") if isinstance(source, Mapping) else source)
    made = source if isinstance(source, Tool) else tool(source)
    effect = made.effect if made.declares_effect else None
    return Subject(made.name, tidy(made.description), made.parameters, effect, is_offered=not made.deprecated)


def _from_definition(given: Definition) -> Subject:
    name, schema, description = given.name, given.parameters, tidy(encodable(given.description))
    subject = Subject(encodable(name), description, {}, _declared_effect(given.fields), is_definition=True)
    subject.has_output_schema = bool(given.fields.get("outputSchema"))
    try:
        effect: Any = subject.effect or "irreversible"
        subject.schema = Tool.from_schema(name=name, parameters=schema, handler=no_code, effect=effect).parameters
    except ToolDefinitionError as error:
        problem = str(error).removeprefix(f"Tool {name!r}: ")
        subject.fault = (problem[:1].upper() + problem[1:], "Correct it: until then it cannot be a tool.")
    if subject.schema and subject.schema != schema:
        subject.fault = _mended_fault(schema)
    return subject


def _mended_fault(schema: Json) -> tuple[str, str] | None:
    """Ferrule reads the forms of older drafts anywhere, which other clients need not."""
    import jsonschema_rs

    try:
        jsonschema_rs.meta.validate(schema)
    except jsonschema_rs.ValidationError as error:
        place = ".".join(map(str, error.instance_path))
        return (
            f"Its schema is not valid at {place}: {shorten(error.message, 300)}.",
            'Write it as its draft has it, as in "exclusiveMinimum": 0. Ferrule reads it, but other clients may not.',
        )
    return None


def _declared_effect(fields: Mapping[str, Any]) -> str | None:
    """Ferrule's own word for it, or else what MCP's hints come to."""
    hints = fields.get("annotations")
    if fields.get("effect") or not isinstance(hints, Mapping):
        return fields.get("effect") or None
    if hints.get("readOnlyHint") is True:
        return "read"
    return "irreversible" if any(hints.get(hint) is not None for hint in ("readOnlyHint", "destructiveHint")) else None


def _entries(description: str) -> Iterator[re.Match[str]]:
    for entry in _ENTRY.finditer(description):
        yield entry
        # Under a heading such as "Args:", the entries are indented once.
        yield from _ENTRY.finditer(entry[3].partition("\n")[2])


def _forms(root: Json, node: Any) -> list[Json]:
    """Unlike `branches`, it leaves out conditions, which name parameters that are described elsewhere."""
    found: dict[int, Json] = {}
    pending = [node]
    while pending:
        if isinstance(node := pending.pop(), dict) and id(node) not in found:
            found[id(node)] = node
            pending += [member for keyword in ("anyOf", "oneOf", "allOf") for member in node.get(keyword, ())]
            pending.append(resolve(root, node.get("$ref", "")))
    return list(found.values())
