"""The store in SQLite.

Events are buffered and written in groups. A job that takes microseconds is done on the spot, since handing it to
a thread would cost more than doing it. Whatever might wait (for the disk, for a lock, on much data) is not.
"""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jiter

from ferrule.errors import StoreError, TamperedError
from ferrule.store import sqlite_journal, sqlite_shared, sqlite_tallies
from ferrule.store.chain import Entry, entry_of
from ferrule.store.database import PAGE_BYTES, Database, is_busy, is_damage, moved_mark
from ferrule.store.events import Cached, Event, Kind, Quota, Release, RunFilter, RunSummary, Waiting
from ferrule.store.locks import LockFile, is_any_held
from ferrule.store.tallies import Tally, Total
from ferrule.store.worker import Worker
from ferrule.text import one_line

T = TypeVar("T")

_LARGEST_EVENT = 500_000_000
_QUICK_BYTES = 65_536
_BUSY_SECONDS = 30
_Change = Callable[[sqlite3.Connection], Any]


class SQLiteStore:
    """Get one from `open_store`, which keeps a process to one for each file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._database: Database | None = None
        self._seems_damaged = False
        self._gave_up = 0.0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._worker = Worker()
        self._events: list[Entry] = []
        self._claims: set[int] = set()
        """The ids of the buffered entries that somebody waits for, and that must survive a power cut."""
        self._changes: list[tuple[str | None, _Change]] = []
        """To the cache, each with the key that it touches, or None for any."""
        self._buffered_bytes = 0
        self._using = threading.RLock()

    def close(self) -> None:
        """Let go of the file until it is next needed. Leases stay held."""
        with self._using:
            if self.path and self._database:
                self._database.close(untouched=self._seems_damaged)
                self._database = None

    @contextlib.contextmanager
    def alone(self) -> Iterator[sqlite3.Connection]:
        """The file as it is, with every other process kept out. It is refused if one has the file open."""
        in_use = StoreError(f"The store {self} is in use. Stop the programs that have it open, and try again.")
        with self._using:
            self._use(self._transact)
            self.close()
            try:
                with contextlib.closing(sqlite3.connect(str(self.path), timeout=0, isolation_level=None)) as connection:
                    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                    connection.execute("BEGIN EXCLUSIVE")
                    if is_any_held(f"{self.path}-locks"):  # A process that has forked holds leases and no connection.
                        raise in_use
                    yield connection
            except sqlite3.Error as error:
                raise in_use if is_busy(error) else self._explain(error) from error

    def before_fork(self) -> None:
        """A child that inherited a connection would believe that it held SQLite's locks, and could lose commits."""
        self._using.acquire()
        if self.path:
            self.close()
        else:
            self.flush()  # The child gets a copy.

    def after_fork(self, *, is_child: bool) -> None:
        """A child shares no thread, buffer or lease with its parent."""
        self._using.release()
        if is_child:
            self._start_afresh()
            if self._database:
                self._database.locks = LockFile(None)

    def __repr__(self) -> str:
        return str(self.path or "memory")

    def append(self, event: Event) -> None:
        self._events.append(entry := entry_of(event, _LARGEST_EVENT))
        self._buffered_bytes += len(entry[1])
        if self._worker.chore is None:
            self._worker.soon(self.flush)

    async def commit(self) -> None:
        if self._events or self._changes:
            await self._quickly(self._transact)

    async def claim(self, event: Event) -> bool:
        self._refuse_if_moved()  # An answer given here would never reach its run.
        # It takes its place in the buffer now, so what is appended after a cancel cannot overtake it.
        self._claims.add(id(entry := entry_of(event, _LARGEST_EVENT)))
        self._events.append(entry)
        self._buffered_bytes += len(entry[1])

        def store_or_withdraw() -> None:
            with self._using:
                try:
                    if any(other is entry for other in self._events):  # It may have gone with an earlier claim.
                        self.flush()
                except StoreError:
                    if self._drop(lambda other: other is entry):
                        raise
                finally:
                    self._claims.remove(id(entry))

        await self._worker.submit(store_or_withdraw)
        return event.position > 0

    def _refuse_if_moved(self) -> None:
        if self._database and self._database.has_moved and self.path:
            raise StoreError(
                f"The store {self} was copied to PostgreSQL, and a run that went on in both would write twice. "
                f"Set FERRULE_STORE to the address in {moved_mark(self.path)}, or delete that file to go on here."
            )

    async def lease(self, run_id: str, *, wait: bool = True) -> Release | None:
        locks = (self._database or await self._patiently(lambda database: database)).locks
        self._refuse_if_moved()
        offset = locks.offset(run_id)

        def store_its_events(database: Database) -> None:
            self._transact(database, run_id=run_id)

        def flush_and_unlock() -> None:
            try:
                if self._events or self._changes:
                    self._use(store_its_events)
            except StoreError:
                self._discard(run_id)
                raise
            finally:
                locks.unlock(offset)

        async def release() -> None:
            if self._try_now(store_its_events):
                locks.unlock(offset)
            else:
                await self._worker.submit(flush_and_unlock)

        return release if locks.try_lock(offset) else None

    def holds(self, run_id: str) -> bool:
        return True  # A lease lasts as long as its process.

    async def is_stranded(self, intent: Event) -> bool:
        return False

    async def events(self, run_id: str, after: int = 0, seal: bytes = b"") -> Sequence[Event]:
        if await self._quickly(self._query(sqlite_journal.end_of, run_id, run_id=run_id)) == (after, seal):
            return []
        return await self._patiently(self._query(sqlite_journal.events, run_id, after, seal))

    async def request(self, request_id: str) -> Event | None:
        return await self._patiently(self._query(sqlite_journal.request, request_id))

    async def unanswered(self, kind: Kind, user: str | None = None) -> Sequence[Event]:
        return await self._patiently(self._query(sqlite_journal.unanswered, kind, user))

    async def answered(self) -> Sequence[tuple[str, int]]:
        return await self._patiently(self._query(sqlite_journal.answered))

    async def waiting(self, kind: Kind, *, until: float, skip: int = 0, limit: int = 20) -> Waiting:
        return await self._patiently(self._query(sqlite_journal.waiting, kind, until, skip, limit))

    async def runs(
        self, *, user: str | None = None, before: int | None = None, limit: int = 20, only: RunFilter | None = None
    ) -> Sequence[RunSummary]:
        return await self._patiently(self._query(sqlite_journal.runs, user, before, limit, only or RunFilter()))

    async def version(self) -> str:
        return await self._quickly(self._query(sqlite_journal.version))

    async def untallied(self, *, before: int | None = None, limit: int = 100) -> Sequence[Tally]:
        return await self._patiently(self._query(sqlite_tallies.untallied, before, limit))

    async def keep_tallies(self, tallies: Sequence[Tally]) -> None:
        def keep(database: Database) -> None:
            database.transact(lambda connection: sqlite_tallies.keep(connection, tallies), len(tallies) * PAGE_BYTES)

        await self._patiently(keep)

    async def totals(self, width: int, since: float) -> Sequence[Total]:
        return await self._patiently(self._query(sqlite_tallies.totals, width, since))

    async def delete(self, run_ids: Sequence[str], note: Event) -> None:
        def delete(connection: sqlite3.Connection) -> None:
            sqlite_journal.insert(connection, [entry_of(note, _LARGEST_EVENT)])
            sqlite_tallies.forget(connection, run_ids)
            for run_id in run_ids:
                sqlite_journal.delete(connection, run_id)
            sqlite_shared.sweep(connection)

        await self._patiently(lambda database: self._transact(database, delete))

    async def spend(
        self, quotas: Sequence[Quota], *, dry: bool = False, ticket: int = 0, again: bool = False
    ) -> tuple[Quota, float] | None:
        def spend(database: Database) -> tuple[Quota, float] | None:
            # Alone, so that the buffers are still written in groups.
            return database.transact(lambda connection: sqlite_shared.spend(connection, quotas, dry, ticket, again), 0)

        return await self._quickly(spend)

    async def cached(self, key: str) -> Cached | None:
        def cached(database: Database) -> Cached | None:
            if self._changes and any(touched in (key, None) for touched, _ in self._changes):
                self._transact(database)
            return sqlite_shared.cached(database.connection, key)

        return await self._quickly(cached)

    def cache(self, key: str, tool: str, entry: Cached) -> None:
        data = jiter.to_json(entry.data).decode()
        self._buffered_bytes += len(data)
        self._defer(key, lambda connection: sqlite_shared.cache(connection, key, tool, entry.at, data))

    def invalidate(self, tools: Sequence[str]) -> None:
        self._defer(None, lambda connection: sqlite_shared.invalidate(connection, tools))

    def flush(self) -> None:
        """`commit`, for a thread that may block."""
        if self._events or self._changes:
            self._use(self._transact)

    def _defer(self, key: str | None, change: _Change) -> None:
        self._changes.append((key, change))
        self._worker.soon(self.flush)

    def _discard(self, run_id: str) -> None:
        with self._using:
            # How a write ended is true whoever holds the run, so that is kept for another try if its intent is stored.
            try:
                intents = self._use(lambda database: sqlite_journal.open_intents(database.connection, run_id))
            except StoreError:
                intents = []
            kept = {("settled", key) for key in intents}
            self._drop(
                lambda entry: (
                    entry[0].run_id == run_id
                    and (entry[0].kind, entry[0].key) not in kept
                    and id(entry) not in self._claims
                )
            )

    def _drop(self, is_doomed: Callable[[Entry], bool]) -> bool:
        """Whether any entry was taken out of the buffer, to which other threads may be appending."""
        seen = self._events[:]
        self._events[: len(seen)] = kept = [entry for entry in seen if not is_doomed(entry)]
        return len(kept) < len(seen)

    def _query(self, query: Callable[..., T], *values: Any, run_id: str | None = None) -> Callable[[Database], T]:
        def read(database: Database) -> T:
            try:
                self._transact(database, run_id=run_id)
            except sqlite3.Error as error:
                if is_busy(error):  # Otherwise read on: a full disk still holds what was stored.
                    raise
            return query(database.connection, *values)

        return read

    def _transact(self, database: Database, last: _Change | None = None, *, run_id: str | None = None) -> Any:
        """Store the buffers and then `last`, all or nothing. The buffers are kept until that has worked."""
        events, changes, size = self._events[:], self._changes[:], self._buffered_bytes
        events, later = self._due(events, run_id) if run_id and self._claims else (events, [])
        if not (events or changes or last):
            return None

        def write(connection: sqlite3.Connection) -> Any:
            if events:
                sqlite_journal.insert(connection, events)
            for _, change in changes:
                change(connection)
            return last(connection) if last else None

        is_synced = bool(self._claims) and any(id(entry) in self._claims for entry in events)
        try:
            result = database.transact(write, size + 3 * PAGE_BYTES, synced=is_synced)
        except BaseException:
            for event, _ in events:
                event.position, event.seal = 0, b""
            raise
        self._events[: len(events) + len(later)] = later
        del self._changes[: len(changes)]
        self._buffered_bytes = sum(len(data) for _, data in later) if later else 0
        return result

    def _due(self, entries: list[Entry], run_id: str) -> tuple[list[Entry], list[Entry]]:
        """What to store for the sake of one run, and what not yet. Others' claims gather, to share one sync."""
        claiming = {entry[0].run_id for entry in entries if id(entry) in self._claims}
        if run_id in claiming:
            return entries, []
        if all(event.run_id != run_id for event, _ in entries):
            return [], entries
        later = [entry for entry in entries if entry[0].run_id in claiming]
        return [entry for entry in entries if entry[0].run_id not in claiming], later

    async def _quickly(self, job: Callable[[Database], T]) -> T:
        done = self._try_now(job)
        return done[0] if done else await self._patiently(job)

    def _try_now(self, job: Callable[[Database], T]) -> tuple[T] | None:
        if self._worker.has_jobs or self._buffered_bytes > _QUICK_BYTES or not self._using.acquire(blocking=False):
            return None
        try:
            database = self._database
            return None if database is None or database.needs_checkpoint else (job(database),)
        except (sqlite3.Error, OSError, ValueError):
            return None  # The patient way waits or explains.
        finally:
            self._using.release()

    async def _patiently(self, job: Callable[[Database], T]) -> T:
        return await self._worker.submit(lambda: self._use(job))

    def _use(self, job: Callable[[Database], T]) -> T:
        deadline = time.monotonic() + _BUSY_SECONDS
        with self._using:
            # Jobs that queued behind a wait in vain do not each wait as long again.
            may_wait = time.monotonic() > self._gave_up + 1
            while True:
                try:
                    self._database = self._database or Database(self.path)
                    return job(self._database)
                except TamperedError:
                    self._seems_damaged = True
                    raise
                except (sqlite3.Error, OSError, ValueError) as error:
                    self._seems_damaged |= is_damage(error)
                    if not (is_busy(error) and may_wait):
                        raise self._explain(error) from error
                    if (now := time.monotonic()) > deadline:
                        self._gave_up, may_wait = now, False
                time.sleep(0.001)

    def _explain(self, error: Exception) -> StoreError:
        if is_busy(error):
            return StoreError(f"Another process has kept the store {self} locked for {_BUSY_SECONDS} s. End it.")
        if is_damage(error):
            found = str(error).partition(" with text ")[0]  # What follows is a piece of some user's record.
            return StoreError(
                f"The store {self} is damaged, or is not a store ({one_line(found, 120)}). "
                "Restore it from a backup, or set store= or FERRULE_STORE to a new file."
            )
        return StoreError(
            f"Cannot write the store {self} ({getattr(error, 'strerror', None) or error}). "
            'Set store= or FERRULE_STORE to a file on a writable disk with room, or to "memory".'
        )
