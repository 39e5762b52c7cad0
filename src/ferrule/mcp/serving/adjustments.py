"""What a configuration says about tools, which may not have been listed yet."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.mcp.forms import key_of
from ferrule.mcp.options import merged
from ferrule.mcp.serving.forms import Config
from ferrule.mcp.serving.rules import at
from ferrule.policy.rules import matches
from ferrule.runtime.composite import Composite
from ferrule.text import did_you_mean
from ferrule.tools import Tool, tool

logger = logging.getLogger("ferrule.serve")


@dataclass(frozen=True, slots=True)
class Adjustments:
    config: Config
    path: Path

    def applied_to(self, original: Tool[..., Any]) -> Tool[..., Any]:
        """A later pattern overrides an earlier one, and a name any pattern. They hold wherever the tool is called."""
        if not self.config.tools:
            return original
        if isinstance(original, Composite):
            original = original.with_tools(self.applied_to)
            if any(each.is_write for each in original.inner) and not original.is_write:
                original = tool(original, effect="code")
        elif original.fallback:
            original = tool(original, fallback=[self.applied_to(each) for each in original.fallback])
        tables, known = self.config.tools, original.parameters.get("properties", {})
        patterns = sorted((each for each in tables if matches(original.name, each)), key=original.name.__eq__)
        for pattern in patterns:
            for name in (name for name in tables[pattern].restrict if name not in known):
                # The policy would refuse it too, but could not say where it stands.
                with at(self.path, "tools", pattern, "restrict", name):
                    raise UsageError(f"{original.name} has no such parameter.{did_you_mean(name, known)}")
        options = merged(tables[pattern].options() for pattern in patterns)
        if options.get("effect") == "read":  # A server's hints may have said what only a write can be.
            options.setdefault("destructive", False)
        try:
            return tool(original, **options) if options else original
        except ToolDefinitionError as error:
            raise UsageError(f"{self.path}: {key_of('tools', patterns[-1])}: for {original.name}, {error}") from None

    def require_known(self, names: Collection[str], awaited: Collection[str]) -> None:
        """`awaited` is how the names begin that have not been listed yet."""
        for pattern, key in self._mentions():
            if any(matches(name, pattern) for name in names) or _may_match(pattern, list(filter(None, awaited))):
                continue
            mistake, hint = f"{self.path}: {key}: {pattern!r} matches no tool", did_you_mean(pattern, names)
            if "" not in awaited:
                hint = hint or f" The tools are: {', '.join(sorted(names)[:30]) or 'none'}."
                raise UsageError(f"{mistake}.{hint}")
            logger.warning("%s, unless it is one of a server that is down and has no prefix.%s", mistake, hint)

    def _mentions(self) -> Iterator[tuple[str, str]]:
        """Every name or pattern in the file, with the key under which it stands."""
        for pattern, table in self.config.tools.items():
            yield pattern, key_of("tools", pattern)
            yield from ((other, key_of("tools", pattern, "invalidates")) for other in table.invalidates)
        for name, user in self.config.users.items():
            yield from ((pattern, key_of("users", name, "tools")) for pattern in user.tools)


def _may_match(pattern: str, beginnings: Collection[str]) -> bool:
    fixed, *free = re.split(r"[*?[]", pattern)
    return pattern == "*" or any(fixed.startswith(each) or (free and each.startswith(fixed)) for each in beginnings)
