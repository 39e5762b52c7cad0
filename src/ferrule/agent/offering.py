"""The tools on offer in one run. The list only grows, until it is made afresh for a compaction."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from ferrule.agent.history import History
from ferrule.agent.selection import FEWEST, FINDER, Selector, names_found
from ferrule.models import Model, Offer, ToolSpec
from ferrule.models.model import most_tools_of
from ferrule.runtime import Outcome, result_reader
from ferrule.runtime.catalog import READER
from ferrule.runtime.run import Run
from ferrule.text import Json

_MOST_SELECTED = 64


class Offering:
    """Its coroutines give the record of a selection, or None if nothing is to change. `room` is in bytes of schema."""

    def __init__(self, run: Run, history: History, selector: Selector, model: Model) -> None:
        self._run, self._history, self._selector = run, history, selector
        self._catalog = catalog = run.catalog
        self._all = catalog.offer(run.user)
        self._cap = most_tools_of(model)
        self.is_selective = selector.is_needed(self._all, run.window, self._cap, getattr(model, "tools_learnt", 0))
        self._finder = catalog.free_name(FINDER)
        self._late_reader = None
        # The reader is promised only where it can be offered. A model that was given no tools may take none.
        has_room = self.is_selective or not self._cap or len(self._all.specs) < self._cap
        if not run.reader and catalog.tools and has_room:
            run.reader = self._late_reader = catalog.free_name(READER)

    def offer(self) -> Offer:
        """What the history now has on offer. From here on, the builtin tools among them can be called."""
        history = self._history
        if not (history.tools or history.is_selective):
            return self._all
        self._admit_helpers(history.tools)
        specs = {spec.name: spec for spec in self._fixed(history.is_selective)}
        later = {spec.name: spec for spec in self._specs(history.tools) if spec.name not in specs}
        arrivals = {at: [name for name in names if name in later] for at, names in history.arrivals.items()}
        finder = self._finder if self._finder in later else None
        return Offer([*specs.values(), *later.values()], arrivals, finder)

    async def for_request(self, question: str, forced: str | None, room: int) -> Json | None:
        """Before the first reply to a message."""
        history = self._history
        # Some providers cannot force a tool that came in on the way.
        from_the_start = {*history.tools, *self._catalog.pinned}.difference(*history.arrivals.values())
        if not history.is_selective or (forced and forced not in from_the_start):
            return await self.afresh(question, [forced] if forced else [], room)
        best = await self._selector.best(self._run, question)
        return await self.grown(question, self._within(room // 2, best, FEWEST), room)

    def wanted_after(self, outcomes: Sequence[Outcome]) -> list[str]:
        """The tools that were just found, the best of each search first, or were called though not on offer."""
        searches = [names_found(each) for each in outcomes if each.tool == self._finder]
        found = [name for names in itertools.zip_longest(*searches) for name in names if name]
        return [*found, *(spec.name for spec in self._specs(each.tool for each in outcomes))]

    async def grown(self, question: str, wanted: Sequence[str], room: int) -> Json | None:
        history = self._history
        if history.is_selective != self.is_selective:  # The run was begun by an agent with other settings.
            return await self.afresh(question, wanted, room)
        reader = [self._late_reader] if self._late_reader and history.needs_reader else []
        known = {*history.tools, *self._catalog.pinned}
        if not (added := [name for name in dict.fromkeys([*wanted, *reader]) if name not in known]):
            return None
        if self.is_selective and len(history.tools) + len(added) > self._most_selected:
            return await self.afresh(question, wanted, room)
        return {"added": added}

    async def afresh(self, question: str, wanted: Sequence[str], room: int) -> Json | None:
        """The best for the question, then those in use, as far as their schemas fit in `room` bytes."""
        history = self._history
        names = [self._late_reader] if self._late_reader and history.needs_reader else []
        if self.is_selective:
            best = await self._selector.best(self._run, question)
            in_use = [call.name for step in reversed(history.steps) for call in step.reply.calls]
            first = [*wanted[:FEWEST], *best[:FEWEST]]
            chosen = self._within(room, [*first, *wanted, *in_use[:FEWEST], *best, *in_use], len(set(first)))
            names = [self._finder, *names, *chosen][: self._most_selected]
        if self.is_selective == history.is_selective and set(names) == set(history.tools) and not history.arrivals:
            return None
        return {"tools": names, "is_selective": self.is_selective}

    @property
    def _most_selected(self) -> int:
        return max(min(_MOST_SELECTED, (self._cap or 2**20) - len(self._catalog.pinned)), FEWEST)

    def _within(self, room: int, names: Sequence[str], least: int) -> list[str]:
        chosen: list[str] = []
        for name, size in Offer(self._specs(dict.fromkeys(names))).sizes.items():
            if name not in (self._finder, self._late_reader) and (size <= room or len(chosen) < least):
                room -= size
                chosen.append(name)
        return chosen

    def _fixed(self, is_selective: bool) -> Sequence[ToolSpec]:
        return self._specs(self._catalog.pinned) if is_selective else self._all.specs

    def _specs(self, names: Iterable[str]) -> list[ToolSpec]:
        """Looked up now, since the user may have lost a permission after a name was recorded."""
        entries = (self._run.catalog.permitted(name, self._run.user) for name in names)
        return [
            self._run.catalog.spec_for(entry, self._run.user)
            for entry in entries
            if entry and not entry.tool.deprecated
        ]

    def _admit_helpers(self, names: Sequence[str]) -> None:
        helpers = [self._selector.finder(self._finder)] if self._finder in names else []
        if self._late_reader and self._late_reader in names:
            helpers.append(result_reader(self._late_reader))
        self._run.catalog = self._catalog.with_helpers(tuple(helpers))
