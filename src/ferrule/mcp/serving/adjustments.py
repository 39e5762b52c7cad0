"""What a configuration says about tools, which may not have been listed yet."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.mcp.forms import key_of
from ferrule.mcp.options import merged
from ferrule.policy.rules import matches
from ferrule.text import Json, did_you_mean
from ferrule.tools import Tool, tool

logger = logging.getLogger("ferrule.serve")


@dataclass(frozen=True, slots=True)
class Adjustments:
    options: Mapping[str, Json]
    """Those of `@tool`, by name or pattern. A later pattern overrides an earlier one, and a name any pattern."""
    restricted: Mapping[str, Collection[str]]
    """The parameters that each of those restricts."""
    mentions: Mapping[str, str]
    """Every name or pattern in the file, with the place where it stands."""

    def applied_to(self, original: Tool[..., Any]) -> Tool[..., Any]:
        patterns = sorted((each for each in self.options if matches(original.name, each)), key=original.name.__eq__)
        self._require_restricted(original, patterns)
        options = merged(self.options[pattern] for pattern in patterns)
        if options.get("effect") == "read":  # A server's hints may have said what only a write can be.
            options.setdefault("destructive", False)
        try:
            return tool(original, **options) if options else original
        except ToolDefinitionError as error:
            raise UsageError(f"{self.mentions[patterns[-1]]}: for {original.name}, {error}") from None

    def _require_restricted(self, tool: Tool[..., Any], patterns: list[str]) -> None:
        """The policy would refuse it too, but could not say where it stands."""
        known = tool.parameters.get("properties", {})
        for pattern in patterns:
            for name in (name for name in self.restricted[pattern] if name not in known):
                place = f"{self.mentions[pattern]}.{key_of('restrict', name)}"
                raise UsageError(f"{place}: {tool.name} has no such parameter.{did_you_mean(name, known)}")

    def require_known(self, names: Collection[str], awaited: Collection[str]) -> None:
        """`awaited` is how the names begin that have not been listed yet."""
        for pattern, place in self.mentions.items():
            if any(matches(name, pattern) for name in names) or _may_match(pattern, list(filter(None, awaited))):
                continue
            mistake, hint = f"{place}: {pattern!r} matches no tool", did_you_mean(pattern, names)
            if "" not in awaited:
                hint = hint or f" The tools are: {', '.join(sorted(names)[:30]) or 'none'}."
                raise UsageError(f"{mistake}.{hint}")
            logger.warning("%s, unless it is one of a server that is down and has no prefix.%s", mistake, hint)


def _may_match(pattern: str, beginnings: Collection[str]) -> bool:
    fixed, *free = re.split(r"[*?[]", pattern)
    return pattern == "*" or any(fixed.startswith(each) or (free and each.startswith(fixed)) for each in beginnings)
