"""The tools that a server has now. Toolsets are followed in the background, so no call waits for one that is down."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ferrule.backoff import backoff
from ferrule.errors import UsageError
from ferrule.mcp import Server, Servers
from ferrule.mcp.options import prefix_of
from ferrule.mcp.serving.adjustments import Adjustments
from ferrule.policy.policy import Policy
from ferrule.runtime.catalog import Catalog, tools_behind
from ferrule.runtime.listing import Listing
from ferrule.tools import Tool, Toolset

logger = logging.getLogger("ferrule.serve")

_START_SECONDS = 10
_POLL_SECONDS = 0.5


class _Upstream:
    """A toolset as it last answered, with the configuration applied."""

    is_incomplete = True
    tools: Sequence[Tool[..., Any]] = ()
    listed: Sequence[Tool[..., Any]] = ()
    asking: asyncio.Task[None] | None = None
    failures, retry_at = 0, 0.0

    def __init__(self, toolset: Toolset) -> None:
        self.toolset = toolset
        self.names: set[str] = set()
        """Of all the tools that it has ever listed."""

    async def list_tools(self) -> Sequence[Tool[..., Any]]:
        return self.tools

    def note_failure(self, error: Exception) -> None:
        if not self.failures:
            logger.warning("%s It will be tried again.", error)
        self.retry_at = time.monotonic() + backoff(self.failures, first=1, longest=60)
        self.failures += 1


class Shelf:
    catalog: Catalog
    silent_count = -1
    """The toolsets that had never answered when the names were last checked."""

    def __init__(
        self, tools: Sequence[Tool[..., Any]], toolsets: Sequence[Toolset], policy: Policy, adjustments: Adjustments
    ) -> None:
        self._tools, self._adjustments = [adjustments.applied_to(each) for each in tools], adjustments
        self._upstreams = [_Upstream(each) for toolset in toolsets for each in _apart(toolset)]
        self._listing = Listing(self._tools, self._upstreams, policy)
        self._mistakes: list[UsageError] = []
        self._is_open = False

    async def open(self) -> None:
        """It raises if the tools and the configuration do not fit together. A slow toolset joins later."""
        if self._upstreams:
            await asyncio.wait([self._ask(each) for each in self._upstreams], timeout=_START_SECONDS)
        for mistake in self._mistakes:
            raise mistake
        self.catalog, self._is_open = await self._checked_catalog(), True

    async def follow(self, on_change: Callable[[], None]) -> None:
        """Until it is cancelled. An MCP server's toolset answers from memory until something may have changed."""
        while self._upstreams:
            await asyncio.sleep(_POLL_SECONDS)
            for upstream in self._upstreams:
                if time.monotonic() >= upstream.retry_at:
                    self._ask(upstream)
            await asyncio.sleep(0)
            while self._mistakes:
                logger.error("%s", self._mistakes.pop())
            try:
                catalog = await self._checked_catalog()
            except UsageError as mistake:
                # What was to be guarded may be among the latecomer's tools, so they stay out.
                logger.error("%s No new tools are offered until that is mended, and the server restarted.", mistake)
                return
            if catalog is not self.catalog:
                self.catalog = catalog
                on_change()

    async def close(self) -> None:
        tasks = [each.asking for each in self._upstreams if each.asking]
        for task in tasks:
            task.cancel()
        closers = [getattr(each.toolset, "aclose", None) for each in self._upstreams]
        await asyncio.gather(*tasks, *(close() for close in closers if close), return_exceptions=True)

    async def _checked_catalog(self) -> Catalog:
        self._check_names()
        catalog = await self._listing.catalog()
        self._check_names()  # A toolset may have answered meanwhile.
        return catalog

    def _check_names(self) -> None:
        """Each time that a toolset has answered for the first time. A tool that has gone since is no slip."""
        silent = [each.toolset for each in self._upstreams if each.is_incomplete]
        if len(silent) != self.silent_count:
            names = {each.name for tool in self._tools for each in (tool, *tools_behind(tool))}
            names.update(*(each.names for each in self._upstreams))
            self._adjustments.require_known(names, [start for each in silent for start in _beginnings(each)])
            self.silent_count = len(silent)

    def _ask(self, upstream: _Upstream) -> asyncio.Task[None]:
        if upstream.asking is None or upstream.asking.done():
            upstream.asking = asyncio.create_task(self._list(upstream))
        return upstream.asking

    async def _list(self, upstream: _Upstream) -> None:
        try:
            listed = tuple(await upstream.toolset.list_tools())
        except Exception as error:
            if isinstance(error, UsageError) and not self._is_open:
                self._mistakes.append(error)
            else:
                upstream.note_failure(error)
            return
        upstream.failures, upstream.is_incomplete = 0, getattr(upstream.toolset, "is_incomplete", False)
        if listed != upstream.listed:
            upstream.names.update(each.name for each in listed)
            upstream.listed, upstream.tools = listed, [each for each in map(self._adjusted, listed) if each]

    def _adjusted(self, tool: Tool[..., Any]) -> Tool[..., Any] | None:
        try:
            return self._adjustments.applied_to(tool)
        except UsageError as mistake:
            self._mistakes.append(mistake)
            return None


def _apart(toolset: Toolset) -> list[Toolset]:
    """So that a slow server does not hold back its group. What is left of that says if one had to be skipped."""
    return [*toolset, Servers([], skipped=toolset._skipped)] if isinstance(toolset, Servers) else [toolset]


def _beginnings(toolset: Toolset) -> list[str]:
    """How the names of its tools can begin."""
    if isinstance(toolset, Servers):
        return [start for name, options in toolset._skipped.items() for start in _beginnings_under(name, options)]
    return _beginnings_under(toolset.name, toolset._options) if isinstance(toolset, Server) else [""]


def _beginnings_under(name: str, options: Mapping[str, Any]) -> list[str]:
    renamed = options.get("rename")  # Those of a skipped server have not been checked.
    return [prefix_of(name, options), *map(str, renamed.values() if isinstance(renamed, dict) else ())]
