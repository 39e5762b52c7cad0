"""The runs that were looked at lately. An open page asks again and again, so each is read only from where it ended."""

from __future__ import annotations

import functools
import time

from ferrule.errors import NotFoundError
from ferrule.records.costs import CostRow, charges
from ferrule.records.timeline import Tree
from ferrule.store import Event, Store
from ferrule.store.events import ONCE

_KEPT = 8
_PRICED_AT_ONCE = 100
_PRICING_SECONDS = 0.015


class Recorded:
    def __init__(self, run_id: str) -> None:
        self.run_id, self.tree = run_id, Tree()
        self.events: list[Event] = []
        self.claims: dict[tuple[str, str], Event] = {}
        """Questions and their answers, by kind and key."""
        self.spent, self._priced = CostRow(None), 0

    @property
    def start(self) -> Event:
        return self.events[0]

    @property
    def status(self) -> str:
        return str(self.tree.status.get("status") or ("running" if "prompt" in self.start.data else "open"))

    def result_of(self, call: str) -> Event | None:
        return next((event for event in reversed(self.tree.about(call)) if event.kind == "result"), None)

    async def refresh(self, store: Store) -> None:
        last = self.events[-1:]
        found = await store.events(self.run_id, len(self.events), last[0].seal if last else b"")
        news = [event for event in found if event.position > len(self.events)]  # Another page may have been quicker.
        self.events += news
        self.tree.extend(news)
        self.claims |= {(event.kind, event.key): event for event in news if event.kind in ONCE}

    def price_more(self) -> bool:
        """Whether `spent` is now whole. Looking up prices is slow, so a long run's are added a part at a time."""
        end = time.monotonic() + _PRICING_SECONDS
        while part := self.events[self._priced : self._priced + _PRICED_AT_ONCE]:
            for _, row, _, _ in charges(part):
                if row.input_tokens or row.tool_cost or row.model_cost != 0:
                    self.spent.add(row)
            self._priced += len(part)
            if time.monotonic() > end:
                break
        return self._priced == len(self.events)


class RecordedRuns:
    def __init__(self, store: Store) -> None:
        self._store, self._kept = store, functools.lru_cache(_KEPT)(Recorded)

    async def get(self, run_id: str) -> Recorded:
        try:
            await (run := self._kept(run_id)).refresh(self._store)
        except NotFoundError:  # It was pruned, and its id may have been used again.
            self._kept.cache_clear()
            await (run := self._kept(run_id)).refresh(self._store)
        if not run.events:
            raise NotFoundError(f"There is no run {run_id!r}. It may have been pruned.")
        return run
