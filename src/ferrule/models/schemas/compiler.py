"""From a set of tools to the schemas of one request."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import jiter

from ferrule.models.model import ToolLeftOutWarning, ToolSpec
from ferrule.models.schemas.compress import compressed, drop_null_defaults, tidy
from ferrule.models.schemas.narrow import narrow
from ferrule.models.schemas.portable import Unfit
from ferrule.models.schemas.root import plain_root
from ferrule.models.schemas.strict import Obstacle, obstacle_in, spending, strict_form
from ferrule.models.schemas.subsets import Budget, Subset
from ferrule.text import Json


class CompiledTool(NamedTuple):
    name: str
    description: str
    schema: Json
    is_strict: bool
    obstacle: Obstacle | None = None
    """What in the schema keeps it from being strict, if that was tried."""

    @property
    def described_schema(self) -> Json:
        """For a provider that has no other place for the description."""
        return {"description": self.description, **self.schema} if self.description else self.schema

    def definition(self, schema_key: str) -> Json:
        """The fields that the dialects share, but for their name for the schema."""
        definition: Json = {"name": self.name}
        if self.description:
            definition["description"] = self.description
        definition[schema_key] = self.schema
        if self.is_strict:
            definition["strict"] = True
        return definition


class Compiled(NamedTuple):
    tools: list[CompiledTool]
    refused: dict[str, str]
    """Why each tool that is left out cannot be sent."""
    output: CompiledTool | None
    """The answer's schema, if one was given and it can be strict."""

    def warn(self, recipient: str) -> None:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.refused.items():
            by_reason.setdefault(reason, []).append(name)
        for reason, names in by_reason.items():
            warnings.warn(f"{recipient} is not offered {', '.join(names)}: {reason}.", ToolLeftOutWarning, stacklevel=2)


def compile_tools(
    specs: Sequence[ToolSpec],
    subset: Subset,
    *,
    strict: bool = True,
    most: int | None = None,
    output: ToolSpec | None = None,
) -> Compiled:
    """The output has first claim on the budget for strictness, and then the tools in order.

    So the same tools always compile alike, and adding one at the end changes none before it.
    """
    compiler = _Compiler(subset)
    try:
        answer = output and compiler.compile(output, strict=True, tools=0)
    except Unfit:
        answer = None
    compiled = Compiled([], {}, answer if answer and answer.is_strict else None)
    for spec in specs:
        try:
            if len(compiled.tools) == most:
                raise Unfit(f"the provider takes at most {most} tools in a request. Give the agent fewer")
            compiled.tools.append(compiler.compile(spec, strict=strict, tools=1))
        except Unfit as reason:
            compiled.refused[spec.name] = str(reason)
    return compiled


class _Compiler:
    def __init__(self, subset: Subset) -> None:
        self._subset, self._left = subset, subset.budget

    def compile(self, spec: ToolSpec, *, strict: bool, tools: int) -> CompiledTool:
        try:
            schema, is_exact = plain_root(compressed(spec.parameters))
            obstacle = closed = None
            if strict and self._left.tools >= tools:
                inexact = None if is_exact else Obstacle("combined", schema, schema)
                obstacle = inexact or obstacle_in(schema, self._subset, is_write=spec.is_write)
                closed = None if obstacle else strict_form(schema, self._subset)
            if is_strict := closed is not None and self._spend(spending(closed)._replace(tools=tools)):
                schema = closed or schema
            elif self._subset.binds_all_tools:
                schema = narrow(schema, self._subset)
            else:
                drop_null_defaults(schema)
            jiter.from_json(jiter.to_json([[[[[[schema]]]]]], allow_inf_nan=False))  # As deep as in a request.
        except RecursionError:
            raise Unfit("its schema is nested too deeply") from None
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise Unfit(f"its schema cannot be read ({type(error).__name__}: {error})") from error
        return CompiledTool(spec.name, tidy(spec.description), schema, is_strict, obstacle)

    def _spend(self, cost: Budget) -> bool:
        left = Budget(*map(operator.sub, self._left, cost))
        if is_affordable := min(left) >= 0:
            self._left = left
        return is_affordable
