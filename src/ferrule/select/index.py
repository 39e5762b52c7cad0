"""`ToolIndex`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from typing import Any, Literal, TypeAlias

from ferrule.bridge import run_sync
from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.select.embedding import Embedder, default_embedder
from ferrule.select.texts import parts, profile
from ferrule.tools import Tool, Toolset
from ferrule.tools.tool import as_tool

Ranker: TypeAlias = Callable[[str, Sequence[Tool[..., Any]]], Iterable[float]]
"""Given a query and some tools, returns a score for each. Higher is better."""
Ranking: TypeAlias = list[tuple[Tool[..., Any], float]]

_IDENTIFIER = re.compile(r"\w+(?:[-.:/]+\w+)*")


class ToolIndex:
    """Finds the tools that fit a request. It never changes, so threads can share it.

    Args:
        tools: Tools, plain functions and toolsets, which are listed once. Deprecated tools are left out.
        embedder: By default the `search` extra's, where that is installed. None means keywords alone.
        ranker: Has the last word on the order of the best tools.
        shortlist: How many tools the ranker is given, if `k` is not more. None gives it all.
    """

    def __init__(
        self,
        tools: Iterable[Tool[..., Any] | Callable[..., Any] | Toolset],
        *,
        embedder: Embedder | Literal["auto"] | None = "auto",
        ranker: Ranker | None = None,
        shortlist: int | None = 50,
    ) -> None:
        from ferrule.select.scoring import Scorer

        if not (embedder in ("auto", None) or callable(embedder)) or not (ranker is None or callable(ranker)):
            raise UsageError('embedder must be a function of texts, "auto" or None, and ranker a function or None.')
        self.tools = tuple(each for each in _listed(tools) if not each.deprecated)
        self._positions: dict[str, int] = {}
        for position, each in enumerate(self.tools):
            if self._positions.setdefault(each.name, position) != position:
                raise ToolDefinitionError(f"Two tools are named {each.name!r}. An index needs each name to be unique.")
        self.embedder = default_embedder() if isinstance(embedder, str) else embedder
        self._ranker, self._shortlist = ranker, len(self.tools) if shortlist is None else shortlist
        self._scorer = Scorer([profile(each) for each in self.tools], self.embedder)

    def search(self, query: str, k: int = 5) -> list[Tool[..., Any]]:
        """The best `k` tools, best first."""
        return [found for found, _ in self.rank(query, k)]

    def rank(self, query: str, k: int = 5, among: Collection[str] | None = None) -> Ranking:
        """The best `k` tools with their scores, best first. `among` names the only tools that may be returned.

        Scores run from zero, for no sign of a fit, to one. They compare the tools of one query, not queries.
        """
        if not isinstance(query, str):
            raise UsageError(f"The query must be text, not {type(query).__name__}.")
        if not isinstance(k, int) or k < 0:
            raise UsageError(f"k must be a whole number, zero or more, not {k!r}.")
        if isinstance(among, str):
            raise UsageError(f"among must be a collection of names, as in [{among!r}].")
        if not k or self._ranker is None:
            return self._best(query, k, among)
        candidates = [found for found, _ in self._best(query, max(k, self._shortlist), among)]
        return _reranked(self._ranker, query, candidates)[:k] if candidates else []

    def _best(self, query: str, k: int, among: Collection[str] | None) -> Ranking:
        import numpy as np

        from ferrule.select.scoring import best

        if among is None:
            allowed = np.arange(len(self.tools))
        else:
            is_allowed = (among if isinstance(among, Set) else set(among)).__contains__
            allowed = np.flatnonzero(np.fromiter(map(is_allowed, self._positions), bool))
        if not k or not len(allowed):
            return []
        pieces = parts(query)
        votes = self._scorer.votes(pieces, allowed) if pieces[0] else np.zeros(len(allowed), np.float32)
        if (is_named := np.isin(allowed, self._named(pieces[0]))).any():
            votes += is_named
            votes /= 2
        # Votes fall by orders of magnitude down the list. Their fourth root is easier to read and to compare.
        return [(self.tools[allowed[at]], float(votes[at]) ** 0.25) for at in best(votes, k)]

    def _named(self, query: str) -> list[int]:
        """A name that is also a plain word, such as `search`, counts only as the whole query."""
        names = [name for name in _IDENTIFIER.findall(query) if not _is_plain(name)]
        return [self._positions[name] for name in (query, *names) if name in self._positions]


def _is_plain(name: str) -> bool:
    return name.isalpha() and (name[1:].islower() or name.isupper())


def _listed(tools: Iterable[Any]) -> Iterator[Tool[..., Any]]:
    if not isinstance(tools, Iterable) or isinstance(tools, str):
        raise UsageError("An index takes a list of tools, such as [search, fetch] or runtime.tools.")
    for each in tools:
        if isinstance(each, Toolset):
            yield from sorted(run_sync(each.list_tools()), key=lambda listed: listed.name)
        else:
            yield as_tool(each)


def _reranked(ranker: Ranker, query: str, candidates: list[Tool[..., Any]]) -> Ranking:
    scores = [float(score) for score in ranker(query, tuple(candidates))]
    if len(scores) != len(candidates) or any(map(math.isnan, scores)):
        raise UsageError(f"The ranker must return one number, not NaN, for each of its {len(candidates)} tools.")
    return sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1])
