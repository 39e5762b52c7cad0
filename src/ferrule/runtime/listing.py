"""The catalog of a runtime whose toolsets may bring other tools each time that they are asked."""

from __future__ import annotations

import asyncio
import functools
import logging
from collections.abc import Sequence
from typing import Any

from ferrule.errors import UsageError
from ferrule.names import wire_name
from ferrule.policy.policy import Policy
from ferrule.runtime.catalog import Catalog
from ferrule.tools import Tool, Toolset

logger = logging.getLogger("ferrule")


class Listing:
    """A mistake in the first whole list is the program's, and is raised. After that it is a toolset's change, which
    must not stop every run: the tool that no longer fits is left out."""

    def __init__(self, tools: Sequence[Tool[..., Any]], toolsets: Sequence[Toolset], policy: Policy) -> None:
        self.tools, self.toolsets, self._policy = tools, toolsets, policy
        self._listings: list[tuple[Tool[..., Any], ...]] | None = None
        self._is_checked = False

    @functools.cached_property
    def latest(self) -> Catalog:
        """As it was last listed. Until then it has no tool of any toolset."""
        catalog = Catalog(self.tools, self._policy)
        if not self.toolsets:
            catalog.check_references()
        return catalog

    @property
    def is_incomplete(self) -> bool:
        return any(getattr(each, "is_incomplete", False) for each in self.toolsets)

    async def catalog(self) -> Catalog:
        if len(self.toolsets) == 1:
            listings = [tuple(await self.toolsets[0].list_tools())]
        else:
            listings = list(map(tuple, await asyncio.gather(*(each.list_tools() for each in self.toolsets))))
        if listings and listings != self._listings:
            self.latest, self._listings = self._built(listings, self.latest if self._listings else None), listings
        return self.latest

    def _built(self, listings: list[tuple[Tool[..., Any], ...]], last: Catalog | None) -> Catalog:
        # Sorted, so that a server which reorders its tools does not void the provider's cache.
        listed = [tool for listing in listings for tool in sorted(listing, key=lambda each: each.name)]
        tools = [*self.tools, *(self._fitting(listed, last) if last else listed)]
        if last and tools == last.tools:
            return last
        catalog = Catalog(tools, self._policy)
        if not self._is_checked:
            try:
                catalog.check_references()
            except UsageError as error:
                if not self.is_incomplete:
                    raise
                logger.warning("%s It may be one of a toolset that is down.", error)
            else:
                self._is_checked = True
        return catalog

    def _fitting(self, listed: list[Tool[..., Any]], last: Catalog) -> list[Tool[..., Any]]:
        """A name stays with the tool that had it, so a newcomer cannot take another's place."""
        established = set(last.tools)
        holders = {wire_name(tool.name): tool for tool in (*self.tools, *filter(established.__contains__, listed))}
        fitting = []
        for tool in listed:
            try:
                if holders.setdefault(wire_name(tool.name), tool) is not tool:
                    raise UsageError("Another tool has its name.")
                self._policy.for_tool(tool)
            except UsageError as error:
                logger.warning("The tool %r is left out. %s", tool.name, error)
            else:
                fitting.append(tool)
        return fitting
