"""Copying a SQLite store into an empty PostgreSQL one: a row at a time, in one transaction, and read back."""

from __future__ import annotations

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from uuid import UUID

import psycopg

from ferrule.errors import StoreError
from ferrule.files import write_text
from ferrule.store import sqlite_journal
from ferrule.store.database import moved_mark
from ferrule.store.postgres.link import Connection, Server, reason_for
from ferrule.store.postgres.store import PostgresStore
from ferrule.store.postgres.texts import packed, ref, searchable
from ferrule.store.sqlite import SQLiteStore

Row = tuple[Any, ...]

_JOURNAL = ("runs", "events", "claims")


class _Table(NamedTuple):
    name: str
    columns: str
    rows: Iterable[Row]


class Copied(NamedTuple):
    runs: int
    events: int
    open_requests: int
    unsettled_writes: int


def copy_store(source: SQLiteStore, target: PostgresStore, progress: Callable[[str], object] = str) -> Copied:
    """The target gets all or nothing. The source can then only be read. `progress` is told of each table."""
    server = Server(target.address)
    with source.alone() as old:
        try:
            with contextlib.closing(server.connect()) as new:
                copied = _copy(old, new, server, progress)
        except psycopg.Error as error:
            raise StoreError(f"Cannot copy into {target} ({reason_for(error)}). Run the command again.") from None
        if source.path:
            write_text(moved_mark(source.path), f"{target}\n")
        return copied


def _copy(old: sqlite3.Connection, new: Connection, server: Server, progress: Callable[[str], object]) -> Copied:
    tables = _tables(old, server.skew)
    names = [table.name for table in tables]
    new.execute("BEGIN")  # Closing the connection takes it back.
    new.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
    new.execute("SET LOCAL statement_timeout = 0")
    new.execute(f"LOCK numbering, {', '.join(names)} IN EXCLUSIVE MODE")
    if not any(new.execute(f"SELECT FROM {name} LIMIT 1").rowcount for name in names):
        for table in tables:
            progress(table.name)
            _fill(new, table)
        new.execute("UPDATE numbering SET last = (SELECT coalesce(max(number), 0) FROM runs)")
        new.execute("SELECT setval(pg_get_serial_sequence('cache', 'serial'), max(serial)) FROM cache")
        new.execute(f"ANALYZE {', '.join(names)}")
    # It may hold this very copy, from an attempt that was cut off before it could say so.
    elif not all(_holds(new, it, _fingerprint(it.rows)) for it in tables if it.name in _JOURNAL):
        raise StoreError(
            f"The store {server.address} is not empty, and two stores cannot be merged. "
            "Use another database, or add ?schema=NAME to the URL with a new name."
        )
    [counts] = new.execute(
        "SELECT count(*), coalesce(sum(events), 0), (SELECT count(*) FROM claims WHERE open AND kind = 'request'), "
        "(SELECT count(*) FROM claims WHERE open AND kind = 'intent') FROM runs"
    )
    new.commit()
    return Copied(*counts)


def _fill(new: Connection, table: _Table) -> None:
    with new.cursor().copy(f"COPY {table.name} ({table.columns}) FROM STDIN") as stream:
        sent = _fingerprint(table.rows, stream.write_row)
    if not _holds(new, table, sent):
        raise StoreError(f"PostgreSQL's table {table.name} did not keep what it was sent, so nothing was copied.")


def _holds(new: Connection, table: _Table, fingerprint: int) -> bool:
    query = f"SELECT {table.columns} FROM {table.name}"
    with contextlib.closing(new.cursor().stream(query, binary=True)) as stored:  # type: ignore[type-var]
        return _fingerprint(stored) == fingerprint


def _fingerprint(rows: Iterable[Row], each: Callable[[Any], object] = id) -> int:
    """The same whatever their order."""
    total = 0
    for row in rows:
        each(row)
        total += int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
    return total


def _tables(old: sqlite3.Connection, skew: float) -> list[_Table]:
    """Rate limits and the cache go over to the database's clock."""

    def rows(query: str, convert: Callable[..., Row] = lambda *row: row) -> Iterator[Row]:
        for row in old.execute(query):
            yield tuple(packed(value) if type(value) is str else value for value in convert(*row))

    listed = (
        'number, id, "user", title, tools, terms, failed, started, status, updated, events, seal, answered, tallied'
    )
    events = ((run, at, kind, packed(key), *rest) for run, at, kind, key, *rest in sqlite_journal.every_event(old))
    claims = rows(
        f"SELECT open, run, kind, key, event & {sqlite_journal.LAST_POSITION}, at, expires FROM claims",
        lambda is_open, *rest: (bool(is_open), *rest),
    )
    spends = rows(
        "SELECT quota, expires, number, ticket FROM spends",
        lambda quota, expires, *rest: (_uuid(quota), expires + skew, *rest),
    )
    cache = rows(
        "SELECT key, tool, at, data, rowid FROM cache",
        lambda key, tool, *rest: (_uuid(key), _uuid(tool), *rest, skew, 0),
    )
    invalidations = rows("SELECT tool, at FROM invalidations", lambda tool, at: (_uuid(tool), at + skew))
    return [
        _Table("runs", f"ref, words, tally_words, {listed}", rows(f"SELECT {listed} FROM runs", _run)),
        _Table("events", "run, position, kind, key, at, data, seal", events),
        _Table("claims", "open, run, kind, key, position, at, expires", claims),
        _Table("spends", "quota, expires, number, ticket", spends),
        _Table("cache", "key, tool, at, data, serial, skew, process", cache),
        _Table("invalidations", "tool, at", invalidations),
        _Table("tallies", "run, seal, figures", rows("SELECT run, seal, figures FROM tallies")),
        _Table("totals", "width, start, tool, counts", rows("SELECT width, start, tool, counts FROM totals")),
    ]


def _run(number: int, run_id: str, user: str | None, title: str, tools: str, terms: str, *rest: Any) -> Row:
    words = (searchable(run_id, user, title), searchable(*tools.splitlines(), terms))
    return (_uuid(run_id), *words, number, run_id, user, title, tools, terms, *rest)


def _uuid(name: str) -> UUID:
    return UUID(ref(name))
