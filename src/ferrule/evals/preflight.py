"""Mistakes in cases, found before any model is asked. Each would otherwise give a wrong verdict."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ferrule.errors import ToolDefinitionError, ToolError, UsageError
from ferrule.evals.cases import Call, Case, Due, Probe
from ferrule.evals.patterns import has_operators, is_literal
from ferrule.evals.recordings import has_prompt
from ferrule.evals.trace import ToolsByName
from ferrule.evals.verdicts import Examiner
from ferrule.extras import how_to_install
from ferrule.policy.rules import matches
from ferrule.select.embedding import default_embedder
from ferrule.text import Json, did_you_mean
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


def check_cases(cases: Sequence[Case], tools: ToolsByName, examiner: Examiner) -> None:
    schema_of = functools.cache(_partial_schema)
    for case in cases:
        due = [call for stage in case.stages or () for call in stage]
        calls = [*due, *case.allow, *case.forbid, *case.deny, *case.state, *case.stubs]
        require_tools(case.place, (call.tool for call in calls), tools)
        if faults := [*_lacks(case, examiner), *_call_faults(calls, tools, schema_of)]:
            raise UsageError(f"{case.place}: {faults[0]}")


def _lacks(case: Case, examiner: Examiner) -> Iterator[str]:
    expects = (case.stages is not None, case.answer is not None, case.forbid, case.state, case.risk, case.checks)
    operators = case.answer if has_operators(case.answer) else ()
    if not (any(expects) or examiner.checks or examiner.measures):
        yield "it expects nothing, so it could not fail. Give it calls, steps, answer, state or forbid."
    if not has_prompt(case):
        yield "its run had no prompt on record. Write the user's request as its prompt."
    if (case.risk or "$judge" in operators) and not examiner.judge:
        yield "it needs a judge. Name a model with judge= or --judge."
    if "$similar" in operators and not (examiner.embedder or default_embedder()):
        install = how_to_install("search")
        yield f"$similar needs an embedding model. Pass embedder=, or leave FERRULE_EMBEDDER unset. {install}"


def _call_faults(calls: list[Call], tools: ToolsByName, schema_of: Callable[..., Parameters | None]) -> Iterator[str]:
    for call in calls:
        tool = tools.get(call.tool)
        if tool is None or tool.name != call.tool:
            if tool or isinstance(call, Due | Probe):
                yield f"{call.tool!r} must be the name of one tool, as it is defined."
        elif isinstance(call, Probe) and tool.is_write:
            yield f"state is looked at with tools that only read, and {tool.name} writes."
        elif call.arguments and (schema := schema_of(tool)) and (fault := _argument_fault(schema, call.arguments)):
            yield f"no call to {tool.name} could have these arguments. {fault}"


def _argument_fault(partial: Parameters, arguments: Json) -> str:
    stated = {name: value for name, value in arguments.items() if is_literal(value)}
    if not any(map(partial.schema.get, ("additionalProperties", "patternProperties"))):
        stated |= dict.fromkeys(arguments.keys() - partial.schema["properties"].keys())
    try:
        partial.validate(stated, json.dumps(stated))
    except ToolError as error:
        return error.message.removeprefix("The arguments are invalid, so nothing ran. ")
    return ""


def _partial_schema(tool: Tool[..., Any]) -> Parameters | None:
    """The tool's schema with no argument required, if it lists its parameters in the plain way."""
    schema = tool.parameters
    if "properties" in schema and schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "if")):
        with contextlib.suppress(ToolDefinitionError):
            return Parameters({key: schema[key] for key in _OF_MEMBERS if key in schema})
    return None
