"""One SQLite file: its format, opening it safely, and its transactions. Everything here blocks."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from ferrule.errors import StoreError
from ferrule.store.locks import LockFile

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"FRUL")
_BUSY_SECONDS = 30
_WRITER = 0
_CHECKED_WHOLE_BYTES = 8 * 2**20

# An event's id is its run's number and its position in one integer, so that it needs no index.
_TABLES = """
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, user TEXT, status TEXT NOT NULL, started REAL NOT NULL,
    updated REAL NOT NULL, title TEXT NOT NULL, events INTEGER NOT NULL, seal BLOB NOT NULL
);
CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, at REAL NOT NULL, data TEXT NOT NULL,
    seal BLOB NOT NULL
);
CREATE TABLE claims (
    run INTEGER, kind TEXT, key TEXT, event INTEGER NOT NULL, open INTEGER NOT NULL, PRIMARY KEY (run, kind, key)
) WITHOUT ROWID;
CREATE INDEX requests ON claims (key) WHERE kind = 'request';
CREATE INDEX open_claims ON claims (kind) WHERE open;
CREATE TABLE spends (quota TEXT, number INTEGER, expires REAL NOT NULL, PRIMARY KEY (quota, number)) WITHOUT ROWID;
CREATE TABLE cache (key TEXT NOT NULL UNIQUE, tool TEXT NOT NULL, at REAL NOT NULL, data TEXT NOT NULL);
CREATE TABLE invalidations (tool TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID
"""


class Database:
    def __init__(self, path: Path | None) -> None:
        """Open or create the store. With no path it lives in memory."""
        if path:
            _create_private(path)
        self.connection = sqlite3.connect(
            path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, _close, self.connection, os.getpid()).atexit = False
        is_new = self._check_format(path)
        # A larger file would take too long. There, each run's seals are checked as it is read.
        if path and path.stat().st_size <= _CHECKED_WHOLE_BYTES:
            verdict = self.connection.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise ValueError(" ".join(verdict.split()))
        self.locks = LockFile(f"{path}-locks" if path else None)
        self._synced = False
        with self._sole_writer():
            self.connection.execute("PRAGMA journal_mode = WAL")
            self.connection.execute("PRAGMA synchronous = NORMAL")
            self.connection.execute("PRAGMA fullfsync = ON")
            self.connection.execute("PRAGMA secure_delete = FAST")
        if is_new:
            with self.transaction():
                if self._check_format(path):  # Another process may have been quicker.
                    for statement in _TABLES.split(";"):
                        self.connection.execute(statement)
                    self.connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    self.connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _check_format(self, path: Path | None) -> bool:
        """Whether the file is still empty. It is not written to unless it is ours."""
        application, version, tables = self.connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables and not application:
            return True
        if application != _APPLICATION_ID:
            raise StoreError(f"{path} is another program's database. Set store= or FERRULE_STORE to a new file.")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {path} has format {version}, but this Ferrule reads up to {FORMAT_VERSION}. Upgrade it."
            )
        return False

    @contextlib.contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[sqlite3.Connection]:
        connection = self.connection
        if synced != self._synced:
            connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced
        with self._sole_writer(), connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextlib.contextmanager
    def _sole_writer(self) -> Iterator[None]:
        # SQLite before 3.51.3 can lose a commit that races another connection's checkpoint. A checkpoint is
        # part of a commit, so this lock rules the race out.
        deadline = time.monotonic() + _BUSY_SECONDS
        while not self.locks.try_lock(_WRITER):
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError(f"another process has held it for {_BUSY_SECONDS} s")
            time.sleep(0.001)
        try:
            yield
        finally:
            self.locks.unlock(_WRITER)


def _create_private(path: Path) -> None:
    if not path.parent.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if path.parent.name == ".ferrule" and not (ignore := path.parent / ".gitignore").exists():
        ignore.write_text("*\n")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _close(connection: sqlite3.Connection, opened_by: int) -> None:
    if os.getpid() == opened_by:
        connection.close()
