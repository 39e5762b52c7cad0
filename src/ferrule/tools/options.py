"""Checks a tool's options as it is defined, so that a mistake shows at once and not in mid-run."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any, get_args

from ferrule.errors import ToolDefinitionError
from ferrule.text import did_you_mean
from ferrule.tools.companion import Companion
from ferrule.tools.labels import Roles, read_option
from ferrule.tools.tool import Approval, Effect, Tool, ToolOptions

_COMPANIONS = ("approval", "preview", "check", "reconcile", "undo", "canonical")
_LISTS = ("examples", "secrets", "fallback", "invalidates", "tags")
_AMOUNTS = ("retries", "expires", "stale", "ttl", "price", "price_per_second")
_ONLY_FOR = {
    **dict.fromkeys(("ttl", "stale", "shared", "canonical", "sufficient", "own_knowledge"), ("read",)),
    **dict.fromkeys(("reconcile", "invalidates", "destructive"), ("reversible", "irreversible", "code")),
    "undo": ("reversible",),
}


def configure(tool: Tool[..., Any], options: Mapping[str, Any]) -> None:
    companions = dict(tool.companions)
    for option, value in options.items():
        if option not in ToolOptions.__annotations__:
            raise ToolDefinitionError(
                f"there is no option {option!r}.{did_you_mean(option, ToolOptions.__annotations__)}"
            )
        if option in _LISTS:
            value = (value,) if isinstance(value, str | Tool) else tuple(value)
        if option == "invalidates":
            value = tuple(getattr(other, "name", other) for other in value)
        elif option == "labels":
            roles, result = read_option(value)
            tool.roles = Roles(tool.parameters, {**tool.roles.declared, **roles})
            tool.labelled_result |= result
        elif option == "deprecated":
            value = getattr(value, "name", value)
        elif option in _COMPANIONS:
            companions.pop(option, None)
            if value is not None and (option != "approval" or callable(value)):
                companions[option] = Companion(option, value, _available(tool, option))
        setattr(tool, option, value)
    tool.companions = companions
    _check(tool)


def _available(tool: Tool[..., Any], role: str) -> list[str]:
    names = list(tool.parameters.get("properties", ()))
    if role == "undo":
        names.append("result")
    return [*names, "self"] if tool.awaits_instance or tool.instance is not None else names


def _check(tool: Tool[..., Any]) -> None:
    _require_one_of("effect", tool.effect, get_args(Effect))
    if tool.approval is not None and not callable(tool.approval):
        _require_one_of("approval", tool.approval, get_args(Approval))
    if not tool.name or tool.name == "<lambda>":
        raise ToolDefinitionError('it has no name. Give it one, as in tool(function, name="search").')
    if tool.timeout is not None and not (_is_amount(tool.timeout) and tool.timeout > 0):
        raise ToolDefinitionError(f"timeout must be seconds above zero, or None, not {tool.timeout!r}.")
    for option in _AMOUNTS:
        if not _is_amount(value := getattr(tool, option)):
            raise ToolDefinitionError(f"{option} must be a number, zero or more, not {value!r}.")
    for option, effects in _ONLY_FOR.items():
        if getattr(tool, option, None) and tool.effect not in effects:
            raise ToolDefinitionError(f"{option} is only for effect={' or '.join(map(repr, effects))}.")
    if not all(isinstance(text, str) for text in (tool.summary, *tool.examples)):
        raise ToolDefinitionError("summary must be text, and examples a list of texts.")
    if not isinstance(tool.trusted, bool):
        raise ToolDefinitionError(
            'trusted must be True or False. For one field, use labels={"return.FIELD": Trusted()}.'
        )
    if tool.deprecated is not None and not isinstance(tool.deprecated, str):
        raise ToolDefinitionError("deprecated must name the tool that replaces it.")
    for option in ("failed", "sufficient"):
        if inspect.iscoroutinefunction(getattr(tool, option)):
            raise ToolDefinitionError(f"{option} must be a plain function, not an async one.")
    if (canonical := tool.companions.get("canonical")) and canonical.is_async:
        raise ToolDefinitionError("canonical must be a plain function, not an async one.")
    for other in tool.fallback:
        if not isinstance(other, Tool) or other.is_write != tool.is_write:
            raise ToolDefinitionError(
                f"each fallback must be a tool that {'writes' if tool.is_write else 'reads'}, as it does."
            )
        if missing := tool.parameters.get("properties", {}).keys() - other.parameters.get("properties", {}).keys():
            raise ToolDefinitionError(
                f"its fallback {other.name!r} gets the same arguments, but lacks {', '.join(sorted(missing))}."
            )


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _require_one_of(option: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ToolDefinitionError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
