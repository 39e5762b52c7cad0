"""The store in PostgreSQL. One connection writes in batches, and the others of the pool read and count calls."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ferrule.errors import StoreError
from ferrule.store.chain import entry_of
from ferrule.store.events import ANSWERS, Cached, Event, Kind, Quota, Release, RunFilter, RunSummary, Waiting
from ferrule.store.postgres import reads, shared
from ferrule.store.postgres.address import Address
from ferrule.store.postgres.link import Connection, Link, Server
from ferrule.store.postgres.pending import Append, Keep, Pending, Void
from ferrule.store.postgres.tallies import delete_runs, keep, totals, untallied
from ferrule.store.postgres.texts import json_text
from ferrule.store.postgres.writer import Writer
from ferrule.store.tallies import Tally, Total
from ferrule.text import encodable

T = TypeVar("T")

LARGEST_EVENT = 200_000_000
"""A batch is one jsonb value, and those end at 256 MiB."""
_LONGEST_KEY = 500


class PostgresStore:
    """Get one from `open_store`, which keeps a process to one for each URL."""

    def __init__(self, url: str) -> None:
        self.address = Address.parse(url)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._server = Server(self.address)
        self._writer = Writer(self._server, self)
        self._pool = [Link(self._server) for _ in range(self.address.connections - 1)]
        self._cache_change: Pending = self._writer.last

    def close(self) -> None:
        """Store what is pending, and give up the leases and the connections. It connects again if it is used."""
        self._writer.leave()
        for link in (self._writer.link, *self._pool):
            link.close()

    def before_fork(self) -> None:
        pass

    def after_fork(self, *, is_child: bool) -> None:
        """A child shares no connection, buffer or lease with its parent."""
        if is_child:
            for link in (self._writer.link, *self._pool):
                link.leave_to_parent()
            self._start_afresh()

    def __repr__(self) -> str:
        return str(self.address)

    def append(self, event: Event) -> None:
        self._writer.add(self._pending(event))

    async def commit(self) -> None:
        await self._writer.wait_for(self._writer.last)

    async def claim(self, event: Event) -> bool:
        await self._writer.store(item := self._pending(event, is_claim=True))
        if not event.position:
            self._writer.require(item.lease)
        return event.position > 0

    async def lease(self, run_id: str, *, wait: bool = True) -> Release | None:
        return await self._writer.lease(run_id, wait)

    def holds(self, run_id: str) -> bool:
        return self._writer.holds(run_id)

    async def is_stranded(self, intent: Event) -> bool:
        return await self._read(reads.is_stranded, intent)

    async def events(self, run_id: str, after: int = 0, seal: bytes = b"") -> Sequence[Event]:
        if found := await self._read(reads.events, run_id, after, seal):
            await self.commit()  # Some may have been appended meanwhile. A journal knows its own by their positions.
        return found

    async def request(self, request_id: str) -> Event | None:
        return await self._read(reads.request, request_id)

    async def unanswered(self, kind: Kind, user: str | None = None) -> Sequence[Event]:
        return await self._read(reads.unanswered, kind, user)

    async def answered(self) -> Sequence[tuple[str, int]]:
        return await self._read(reads.answered)

    async def waiting(self, kind: Kind, *, until: float, skip: int = 0, limit: int = 20) -> Waiting:
        return await self._read(reads.waiting, kind, until, skip, limit)

    async def runs(
        self, *, user: str | None = None, before: int | None = None, limit: int = 20, only: RunFilter | None = None
    ) -> Sequence[RunSummary]:
        return await self._read(reads.runs, user, before, limit, only or RunFilter())

    async def version(self) -> str:
        return await self._read(reads.version)

    async def untallied(self, *, before: int | None = None, limit: int = 100) -> Sequence[Tally]:
        return await self._read(untallied, before, limit)

    async def keep_tallies(self, tallies: Sequence[Tally]) -> None:
        await self._ask(keep, tallies)

    async def totals(self, width: int, since: float) -> Sequence[Total]:
        return await self._read(totals, width, since)

    async def delete(self, run_ids: Sequence[str], note: Event) -> None:
        def delete(connection: Connection) -> None:
            delete_runs(connection, run_ids)
            shared.sweep(connection)

        item = self._pending(note)
        # A process loses all its leases at once, so one stands for them all.
        item.lease, item.along_with = next(filter(None, map(self._writer.lease_on, run_ids)), None), delete
        await self._writer.store(item)
        self._writer.require(item.lease)

    async def spend(
        self, quotas: Sequence[Quota], *, dry: bool = False, ticket: int = 0, again: bool = False
    ) -> tuple[Quota, float] | None:
        ticket = ticket or int.from_bytes(os.urandom(7))

        def spend(connection: Connection) -> tuple[Quota, float] | None:
            nonlocal again
            was_sent, again = again, not dry  # If the answer is lost, the next try must not count twice.
            return shared.spend(connection, quotas, dry, ticket, was_sent)

        return await self._ask(spend)

    async def cached(self, key: str) -> Cached | None:
        await self._writer.wait_for(self._cache_change)
        return await self._ask(shared.cached, self._server, key)

    def cache(self, key: str, tool: str, entry: Cached) -> None:
        self._change_cache(Keep(key, tool, entry.at, json_text(entry.data)))

    def invalidate(self, tools: Sequence[str]) -> None:
        if tools:
            self._change_cache(Void(tools))

    def _change_cache(self, change: Pending) -> None:
        self._writer.add(change)
        self._cache_change = change

    def _pending(self, event: Event, *, is_claim: bool = False) -> Append:
        names = event.run_id + event.key
        if len(event.key) > _LONGEST_KEY or encodable(names) != names:  # It would block every other run's events.
            raise StoreError(f"An event's run id and key must be text, and its key at most {_LONGEST_KEY} characters.")
        # What a person decided, and how a write ended, are true whoever holds the run.
        is_fact = event.kind == "settled" or (event.kind in ANSWERS if is_claim else "ended_late" in event.data)
        self._writer.require(lease := None if is_fact else self._writer.lease_on(event.run_id))
        return Append(*entry_of(event, LARGEST_EVENT), lease, is_claim)

    async def _read(self, query: Callable[..., T], *values: Any) -> T:
        await self.commit()
        return await self._ask(query, *values)

    async def _ask(self, query: Callable[..., T], *values: Any) -> T:
        """The first link that is free, so that a quiet process opens no more."""
        link = min(self._pool, key=lambda link: link.worker.backlog)
        return await link.run(lambda: link.call(lambda connection: query(connection, *values)))
