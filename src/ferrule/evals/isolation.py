"""A copy of an agent that decides as the agent does, but shares nothing with it and tells nobody."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ferrule.agent import Agent
from ferrule.agent.selection import Select, Selector
from ferrule.evals.emulation import Emulation
from ferrule.policy.secrets import SecretSource
from ferrule.runtime import Runtime
from ferrule.runtime.catalog import tools_behind
from ferrule.select import ToolIndex
from ferrule.tools import Tool

Indexes: TypeAlias = dict[tuple[str, ...], ToolIndex]


_INDEXING = threading.Lock()


class _SharingSelector(Selector):
    """Each case has its own stand-ins, but an index goes by names, so cases with the same tools share one."""

    def __init__(self, select: Select, indexes: Indexes) -> None:
        super().__init__(select)
        self._indexes = indexes

    def index_of(self, tools: Sequence[Tool[..., Any]]) -> ToolIndex:
        key = tuple(tool.fingerprint for tool in tools)
        with _INDEXING:
            if key not in self._indexes:
                self._indexes.clear()
                self._indexes[key] = super().index_of(tools)
            return self._indexes[key]


async def tools_of(runtime: Runtime) -> Sequence[Tool[..., Any]]:
    """With those of its toolsets."""
    return (await runtime.listing.catalog()).tools


def isolated(
    agent: Agent[Any], tools: Sequence[Tool[..., Any]], emulation: Emulation, indexes: Indexes | None = None
) -> Agent[Any]:
    """It keeps the policy and the limits. Its journal, cache and rate limits are in a store of its own, in memory."""
    stand_ins = [emulation.stand_in(tool) for tool in tools]
    for each in (each for tool in stand_ins for each in (tool, *tools_behind(tool))):
        if each.secrets and not emulation.may_run(each):
            each.secrets = _secrets_kept(each, agent.runtime.setup.secrets)
    other = agent.isolated(stand_ins)
    other.selector = _SharingSelector(agent.selector.select, {} if indexes is None else indexes)
    return other


def _secrets_kept(stand_in: Tool[..., Any], source: SecretSource) -> Sequence[str]:
    """It needs no credential, but one that is at hand must still be masked in what other tools return."""
    if isinstance(source, Mapping):
        return [name for name in stand_in.secrets if source.get(name)]
    return stand_in.secrets if any(each.wants_context for each in stand_in.companions.values()) else ()
