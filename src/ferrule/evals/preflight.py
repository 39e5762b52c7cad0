"""Mistakes in cases, found before any model is asked. Each would otherwise give a wrong verdict."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ferrule.errors import ToolDefinitionError, ToolError, UsageError
from ferrule.evals.cases import Call, Case, Due, Probe
from ferrule.evals.patterns import has_operators, is_literal
from ferrule.evals.recordings import has_prompt
from ferrule.evals.trace import ToolsByName
from ferrule.extras import how_to_install
from ferrule.policy.rules import matches
from ferrule.select.embedding import Embedder, default_embedder
from ferrule.text import did_you_mean
from ferrule.tools import Tool
from ferrule.tools.arguments import Parameters

_OF_MEMBERS = ("$schema", "type", "properties", "patternProperties", "additionalProperties", "$defs", "definitions")


def require_unique_ids(cases: Sequence[Case]) -> None:
    seen: dict[str, Case] = {}
    for case in cases:
        if case.id in seen:
            raise UsageError(
                f"{case.place}: the id {case.id!r} is also that of {seen[case.id].place}. Give each its own."
            )
        seen[case.id] = case


def require_tools(what: str, patterns: Iterable[str], tools: ToolsByName) -> None:
    for pattern in patterns:
        if pattern != "*" and pattern not in tools and not any(matches(name, pattern) for name in tools):
            hint = did_you_mean(pattern, tools) or f" The tools are {', '.join(list(tools)[:20]) or 'none'}."
            raise UsageError(f"{what}: there is no tool {pattern!r}.{hint}")


def _uses(case: Case, operator: str) -> bool:
    return has_operators(case.answer) and operator in case.answer


class Preflight:
    def __init__(self, tools: ToolsByName, embedder: Embedder | None, *, has_judge: bool, has_checks: bool) -> None:
        self._tools, self._has_judge, self._has_checks = tools, has_judge, has_checks
        self.embedder = embedder
        """The one given, or else the default once a case has needed it."""
        self._partial_schemas: dict[str, Parameters | None] = {}

    def check(self, case: Case) -> None:
        due = [call for stage in case.stages or () for call in stage]
        calls = [*due, *case.allow, *case.forbid, *case.deny, *case.state, *case.stubs]
        require_tools(case.place, (call.tool for call in calls), self._tools)
        if fault := next(self._faults(case, calls), None):
            raise UsageError(f"{case.place}: {fault}")

    def _faults(self, case: Case, calls: list[Call]) -> Iterator[str]:
        expects = (case.stages is not None, case.answer is not None, case.forbid, case.state, case.risk, case.checks)
        if not any(expects) and not self._has_checks:
            yield "it expects nothing, so it could not fail. Give it calls, steps, answer, state or forbid."
        if not has_prompt(case):
            yield "its run had no prompt on record. Write the user's request as its prompt."
        if (case.risk or _uses(case, "$judge")) and not self._has_judge:
            yield "it needs a judge. Name a model with judge= or --judge."
        if _uses(case, "$similar") and not self.embedder:
            self.embedder = default_embedder()
            if not self.embedder:
                install = how_to_install("search")
                yield f"$similar needs an embedding model. Pass embedder=, or leave FERRULE_EMBEDDER unset. {install}"
        for call in calls:
            tool = self._tools.get(call.tool)
            if tool is None or tool.name != call.tool:
                if tool or isinstance(call, Due | Probe):
                    yield f"{call.tool!r} must be the name of one tool, as it is defined."
            elif isinstance(call, Probe) and tool.is_write:
                yield f"state is looked at with tools that only read, and {tool.name} writes."
            elif fault := self._argument_fault(tool, call.arguments or {}):
                yield f"no call to {tool.name} could have these arguments. {fault}"

    def _argument_fault(self, tool: Tool[..., Any], arguments: dict[str, Any]) -> str:
        if not arguments or (schema := self._partial_schema(tool)) is None:
            return ""
        stated = {name: value for name, value in arguments.items() if is_literal(value)}
        if not any(map(tool.parameters.get, ("additionalProperties", "patternProperties"))):
            stated |= dict.fromkeys(arguments.keys() - tool.parameters["properties"].keys())
        try:
            schema.validate(stated, json.dumps(stated))
        except ToolError as error:
            return error.message.removeprefix("The arguments are invalid, so nothing ran. ")
        return ""

    def _partial_schema(self, tool: Tool[..., Any]) -> Parameters | None:
        """The tool's schema with no argument required, if it lists its parameters in the plain way."""
        if tool.name not in self._partial_schemas:
            schema, partial = tool.parameters, None
            if "properties" in schema and schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "if")):
                with contextlib.suppress(ToolDefinitionError):
                    partial = Parameters({key: schema[key] for key in _OF_MEMBERS if key in schema})
            self._partial_schemas[tool.name] = partial
        return self._partial_schemas[tool.name]
