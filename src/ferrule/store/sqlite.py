"""The store in SQLite: writes are buffered and grouped, and all blocking work is done on one thread."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jiter

from ferrule.errors import StoreError
from ferrule.store import sqlite_journal, sqlite_shared
from ferrule.store.database import Database
from ferrule.store.events import Cached, Event, Kind, Quota, Release, RunSummary
from ferrule.store.sqlite_journal import Entry
from ferrule.store.worker import Worker

T = TypeVar("T")

_LARGEST_EVENT = 500_000_000
_Change = Callable[[sqlite3.Connection], Any]


class SQLiteStore:
    """Get one from `open_store`, which keeps a process to one for each file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.reset()

    def reset(self) -> None:
        """Start unopened. A forked child must share no connection, thread or lock with its parent."""
        self._database: Database | None = None
        self._worker = Worker()
        self._events: list[Entry] = []
        self._changes: list[_Change] = []
        self._using = threading.RLock()

    def __repr__(self) -> str:
        return f"SQLiteStore({str(self.path or 'memory')!r})"

    def append(self, event: Event) -> None:
        self._events.append(_entry(event))
        self._worker.soon(self.flush)

    async def commit(self) -> None:
        if self._events or self._changes:
            await self._worker.submit(self.flush)

    async def claim(self, event: Event) -> bool:
        await self._write(functools.partial(sqlite_journal.insert, entries=[_entry(event)]), synced=True)
        return event.position > 0

    async def lease(self, run_id: str) -> Release | None:
        locks = (self._database or await self._worker.submit(lambda: self._use(lambda database: database))).locks
        offset = locks.offset(run_id)

        def release() -> None:
            try:
                self.flush()
            except StoreError:
                with self._using:
                    for entry in self._events[:]:
                        # How a write ended is true whoever holds the run, so that is kept for another try.
                        if entry[0].run_id == run_id and entry[0].kind != "settled":
                            self._events.remove(entry)
                raise
            finally:
                locks.unlock(offset)

        return functools.partial(self._worker.submit, release) if locks.try_lock(offset) else None

    async def events(self, run_id: str, after: int = 0, seal: bytes = b"") -> Sequence[Event]:
        return await self._read(lambda connection: sqlite_journal.events(connection, run_id, after, seal))

    async def request(self, request_id: str) -> Event | None:
        return await self._read(lambda connection: sqlite_journal.request(connection, request_id))

    async def unanswered(self, kind: Kind) -> Sequence[Event]:
        return await self._read(lambda connection: sqlite_journal.unanswered(connection, kind))

    async def runs(
        self, *, user: str | None = None, before: int | None = None, limit: int = 20
    ) -> Sequence[RunSummary]:
        return await self._read(lambda connection: sqlite_journal.runs(connection, user, before, limit))

    async def delete(self, run_ids: Sequence[str], note: Event) -> None:
        def delete(connection: sqlite3.Connection) -> None:
            sqlite_journal.insert(connection, [_entry(note)])
            for run_id in run_ids:
                sqlite_journal.delete(connection, run_id)
            sqlite_shared.sweep(connection)

        await self._write(delete)

    async def spend(self, quotas: Sequence[Quota], *, dry: bool = False) -> tuple[Quota, float] | None:
        return await self._write(lambda connection: sqlite_shared.spend(connection, quotas, dry))

    async def cached(self, key: str) -> Cached | None:
        return await self._read(lambda connection: sqlite_shared.cached(connection, key))

    def cache(self, key: str, tool: str, entry: Cached) -> None:
        data = jiter.to_json(entry.data).decode()
        self._defer(lambda connection: sqlite_shared.cache(connection, key, tool, entry.at, data))

    def invalidate(self, tools: Sequence[str]) -> None:
        self._defer(lambda connection: sqlite_shared.invalidate(connection, tools))

    def flush(self) -> None:
        """`commit`, for a thread that may block."""
        if self._events or self._changes:
            self._use(self._transact)

    def _defer(self, change: _Change) -> None:
        self._changes.append(change)
        self._worker.soon(self.flush)

    def _read(self, query: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        def read(database: Database) -> T:
            with contextlib.suppress(StoreError):  # A full disk can still be read.
                self.flush()
            return query(database.connection)

        return self._worker.submit(lambda: self._use(read))

    def _write(self, change: Callable[[sqlite3.Connection], T], *, synced: bool = False) -> asyncio.Future[T]:
        return self._worker.submit(lambda: self._use(lambda database: self._transact(database, change, synced)))

    def _transact(self, database: Database, last: _Change | None = None, synced: bool = False) -> Any:
        """Store the buffers and then `last`, all or nothing. The buffers are kept until that has worked."""
        events, changes = self._events[:], self._changes[:]
        with database.transaction(synced=synced) as connection:
            if events:
                sqlite_journal.insert(connection, events)
            for change in changes:
                change(connection)
            result = last(connection) if last else None
        del self._events[: len(events)], self._changes[: len(changes)]
        return result

    def _use(self, job: Callable[[Database], T]) -> T:
        with self._using:
            try:
                self._database = self._database or Database(self.path)
                return job(self._database)
            except (sqlite3.Error, OSError, ValueError) as error:
                raise self._explain(error) from error

    def _explain(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        if isinstance(error, ValueError) or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return StoreError(
                f"The store {self.path} is damaged, or is not a store ({error}). "
                "Restore it from a backup, or set store= or FERRULE_STORE to a new file."
            )
        return StoreError(
            f"Cannot write the store {self.path} ({getattr(error, 'strerror', None) or error}). "
            'Set store= or FERRULE_STORE to a file on a writable disk with room, or to "memory".'
        )


def _entry(event: Event) -> Entry:
    data = jiter.to_json(event.data)
    if len(data) > _LARGEST_EVENT:  # Refused here, or it would stay in the buffer and block every other run.
        raise StoreError(f"A {event.kind} of {len(data):,} bytes is over the store's limit of {_LARGEST_EVENT:,}.")
    return event, data.decode()
