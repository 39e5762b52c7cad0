"""Which tools are offered when there are too many to offer all, and the tool with which the model finds more."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import jiter

from ferrule.errors import ToolError, UsageError
from ferrule.models import Offer
from ferrule.names import wire_name
from ferrule.runtime import Outcome
from ferrule.runtime.attempt import call_hook
from ferrule.runtime.catalog import Builtin, Catalog
from ferrule.runtime.limits import BYTES_PER_TOKEN
from ferrule.runtime.run import Run
from ferrule.tools import Context, Tool

if TYPE_CHECKING:
    from ferrule.select import ToolIndex

Select: TypeAlias = "bool | ToolIndex | Callable[[Sequence[Tool[..., Any]]], ToolIndex] | None"

FINDER = "search_tools"
FEWEST = 3
_MOST, _FOUND, _FEW_TOOLS = 7, 5, 20
_FAR_BEHIND = 0.1
"""A missed tool costs more than a spare one, so only one that scores under this share of the best is left out."""


class Built(NamedTuple):
    tools: Sequence[Tool[..., Any]]
    ranking: ToolIndex
    names: dict[str, str]
    """Of the tools that may be selected, by the names that a model is sent."""


class Selector:
    """An agent's `select=`, with its index. That is built in a thread when it is first needed."""

    def __init__(self, select: Select) -> None:
        if not (isinstance(select, bool | None) or callable(select) or hasattr(select, "rank")):
            raise UsageError(
                f"select must be True, False, a ToolIndex, or a function that makes one from tools, not {select!r}."
            )
        self.select = select
        self._building = threading.Lock()
        self._built: Built | None = None
        self.finder = functools.cache(self._finder)

    def is_needed(self, offer: Offer, window: int | None, cap: int | None, learnt: int = 0) -> bool:
        if self.select is not None:
            return self.select is not False and bool(offer.specs)
        if len(offer.specs) <= learnt:  # A tuned model is offered its tools as it learnt them.
            return False
        if cap and len(offer.specs) > cap:
            return True
        if window is None:
            return len(offer.specs) > _FEW_TOOLS
        # Even a few are too many if they leave no room for anything else.
        share = 0.1 if len(offer.specs) > _FEW_TOOLS else 0.8
        return len(offer.specs) > FEWEST and offer.size > share * window * BYTES_PER_TOKEN

    async def best(self, run: Run, query: str, most: int = _MOST, fewest: int = FEWEST) -> list[str]:
        """The names of the tools that the run's user may have and that fit the query, best first."""
        found: list[tuple[Tool[..., Any], float]] = await call_hook(self._rank, run, query, most, timeout=None)
        # A ranker of the user's may have any scale, and shares mean nothing on one that goes below zero.
        least = found[0][1] * _FAR_BEHIND if found and found[-1][1] >= 0 else float("-inf")
        return [wire_name(tool.name) for at, (tool, score) in enumerate(found) if at < fewest or score > least]

    def _rank(self, run: Run, query: str, most: int) -> list[tuple[Tool[..., Any], float]]:
        _, index, names = self.built_for(run.catalog)
        if not (hidden := run.catalog.hidden_from(run.user)) and len(index.tools) == len(names):
            return index.rank(query, most)
        return index.rank(query, most, among={name for known, name in names.items() if known not in hidden})

    def built_for(self, catalog: Catalog) -> Built:
        with self._building:
            if self._built is None or self._built.tools is not catalog.tools:
                names = {wire_name(tool.name): tool.name for tool in catalog.selectable}
                self._built = Built(catalog.tools, self.index_of(catalog.selectable), names)
            return self._built

    def index_of(self, tools: Sequence[Tool[..., Any]]) -> ToolIndex:
        from ferrule.select import ToolIndex

        select = ToolIndex if isinstance(self.select, bool | None) else self.select
        index = select(tools) if callable(select) else select
        if missing := {tool.name for tool in tools} - {tool.name for tool in index.tools}:
            raise UsageError(
                f"The index given as select= lacks {min(missing)!r}, so that tool could never be found. "
                "Index every tool, or give a function, as in select=lambda tools: ToolIndex(tools)."
            )
        return index

    def _finder(self, name: str) -> Builtin:
        async def search(query: str, ctx: Context) -> dict[str, list[str]]:
            """Find more tools. Only a few of many are listed, so search before you say that something cannot be done.

            Args:
                query: What the tool should do, in a few words. One task for each search.
            """
            if not (names := await self.best(ctx.deps, query, _FOUND, fewest=0)):
                raise ToolError("No tool matches.", "no_match", "Try other words, or tell the user.")
            return {"now_available": names}

        # Its result is only names from the catalog, whatever steered the query.
        finder = Builtin(search, name=name, effect="read", approval="never", trusted=True, timeout=None)
        finder.finds_tools = True
        return finder


def names_found(outcome: Outcome) -> list[str]:
    """The tools that a search brought."""
    return jiter.from_json(outcome.text.encode())["now_available"] if outcome.status == "ok" else []
