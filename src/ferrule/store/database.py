"""One SQLite file: its format, opening it safely, and its transactions. Everything here blocks."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ferrule.errors import StoreError
from ferrule.store.locks import LockFile, lock_file, pin

T = TypeVar("T")

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"FRUL")
_WRITER = 0
_CHECKED_WHOLE_BYTES = 8 * 2**20
_CHECKPOINT_BYTES = 8 * 2**20
PAGE_BYTES = 4096
# SQLITE_ERROR is a missing table or column.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
_SETTINGS = (
    "journal_mode = WAL",
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {4 * _CHECKPOINT_BYTES}",
    "synchronous = NORMAL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -512",  # KiB. The system caches the file too.
    "schema_version",  # A checkpoint fails unless something has been read through the log.
)

# An event's id is its run's number and its position in one integer, so that it needs no index.
_TABLES = """
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, user TEXT, started REAL NOT NULL, title TEXT NOT NULL,
    status TEXT NOT NULL, updated REAL NOT NULL, events INTEGER NOT NULL, seal BLOB NOT NULL,
    answered INTEGER NOT NULL, tallied INTEGER NOT NULL, tools TEXT NOT NULL, failed TEXT NOT NULL, terms TEXT NOT NULL
);
CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
CREATE INDEX answered_runs ON runs (number) WHERE answered > 0 AND status = 'paused';
CREATE TABLE events (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, at REAL NOT NULL, data TEXT NOT NULL,
    seal BLOB NOT NULL
);
CREATE TABLE claims (
    run INTEGER, kind TEXT, key TEXT, event INTEGER NOT NULL, open INTEGER NOT NULL, at REAL NOT NULL, expires REAL,
    PRIMARY KEY (run, kind, key)
) WITHOUT ROWID;
CREATE INDEX requests ON claims (key) WHERE kind = 'request';
CREATE INDEX open_claims ON claims (kind, at, expires) WHERE open;
CREATE TABLE tallies (run INTEGER PRIMARY KEY, seal BLOB NOT NULL, figures TEXT NOT NULL);
CREATE TABLE totals (
    width INTEGER, start INTEGER, tool TEXT, counts TEXT NOT NULL, PRIMARY KEY (width, start, tool)
) WITHOUT ROWID;
CREATE TABLE spends (
    quota TEXT, number INTEGER, expires REAL NOT NULL, ticket INTEGER NOT NULL, PRIMARY KEY (quota, number)
) WITHOUT ROWID;
CREATE TABLE cache (key TEXT NOT NULL UNIQUE, tool TEXT NOT NULL, at REAL NOT NULL, data TEXT NOT NULL);
CREATE TABLE invalidations (tool TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID
"""


CLOSING = threading.RLock()
"""A fork waits for this. In the middle of a close, SQLite holds a mutex that the child could never take."""


class _Busy(sqlite3.OperationalError):
    sqlite_errorname = "SQLITE_BUSY"


def is_busy(error: Exception) -> bool:
    """Whether another connection was in the way. Nothing here waits for one: the caller tries again."""
    return str(getattr(error, "sqlite_errorname", "")).startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL"))


def is_damage(error: Exception) -> bool:
    """Whether the fault lies in what the file holds, and not in the disk or in another connection."""
    if isinstance(error, OSError):
        return False
    # With no name, it comes from Python: text that is not UTF-8, a value of the wrong type, a seal that fails.
    return str(getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")).startswith(_DAMAGE)


def moved_mark(path: Path) -> Path:
    """The file beside a store that says where it was copied to."""
    return Path(f"{path}-moved")


class Database:
    def __init__(self, path: Path | None) -> None:
        """Open or create the store. With no path it lives in memory."""
        if path:
            _create_private(path)
        self.connection = connection = sqlite3.connect(
            path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
        )
        self._path, self._synced = path, False
        self.has_moved = path is not None and moved_mark(path).exists()
        self._execute = connection.cursor().execute  # The connection's own makes a cursor each time.
        self._closing = closing = contextlib.ExitStack()
        closing.callback(connection.close)
        weakref.finalize(self, _close_unused, closing).atexit = False
        try:
            is_new = self._check_format(path)
            if path:
                self._check_whole(path)
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}").fetchall()
            if path:
                pin(path, connection.close, closing)
            self.locks = lock_file(f"{path}-locks") if path else LockFile(None)
            self._logged_bytes = 0 if is_new else _CHECKPOINT_BYTES  # Earlier processes may have left a log.
            if is_new:
                self.transact(lambda _: self._create(path), 0)
        except BaseException:
            self.close(untouched=True)
            raise

    def close(self, *, untouched: bool = False) -> None:
        """The last connection to close moves the log into the file, unless that is to be left `untouched`."""
        with contextlib.ExitStack() as later:
            if untouched and self._path and _log_bytes(self._path):
                with contextlib.suppress(sqlite3.Error):  # A reader is then the last, and it cannot write.
                    reader = sqlite3.connect(f"{self._path.as_uri()}?mode=ro", timeout=0, uri=True)
                    later.callback(reader.close)
                    reader.execute("PRAGMA schema_version")
            self._closing.close()

    def _check_whole(self, path: Path) -> None:
        (page_bytes,) = self.connection.execute("PRAGMA page_size").fetchone()
        # SQLite pads a last page that is cut short, and takes a file of one byte for an empty one.
        if (size := path.stat().st_size) % page_bytes and not _log_bytes(path):
            raise ValueError("it ends in the middle of a page")
        # A larger file would take too long. There, each run's seals are checked as it is read.
        if size <= _CHECKED_WHOLE_BYTES:
            (verdict,) = self.connection.execute("PRAGMA integrity_check(1)").fetchall()[0]
            if verdict != "ok":
                raise ValueError(verdict)

    def _create(self, path: Path | None) -> None:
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
        if not (tables or application or version):
            return True
        if application != _APPLICATION_ID:
            raise StoreError(f"{path} is another program's database. Set store= or FERRULE_STORE to a new file.")
        if version != FORMAT_VERSION:
            raise StoreError(
                f"The store {path} has format {version}, but this Ferrule reads format {FORMAT_VERSION}. "
                "Open it with the version that made it, or set store= or FERRULE_STORE to a new file."
            )
        return False

    @property
    def needs_checkpoint(self) -> bool:
        """Whether the next transaction will first move the log into the file, and so wait for the disk."""
        return self._logged_bytes >= _CHECKPOINT_BYTES

    def transact(self, work: Callable[[sqlite3.Connection], T], size: int, *, synced: bool = False) -> T:
        connection = self.connection
        if synced != self._synced:
            connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced
        # SQLite before 3.51.3 can lose a commit that races another connection's checkpoint. This lock rules that out.
        if not self.locks.try_lock(_WRITER):
            raise _Busy
        try:
            if self.needs_checkpoint:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                self._logged_bytes = 0
            self._execute("BEGIN IMMEDIATE")
            result = work(connection)
            self._execute("COMMIT")
        except BaseException:
            connection.rollback()
            raise
        finally:
            self.locks.unlock(_WRITER)
        self._logged_bytes += size + PAGE_BYTES
        return result


def _close_unused(closing: contextlib.ExitStack) -> None:
    with CLOSING:
        closing.close()


def _create_private(path: Path) -> None:
    if not path.parent.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    ignore = path.parent / ".gitignore"
    if path.parent.name == ".ferrule" and not (ignore.exists() and ignore.stat().st_size):
        ignore.touch(0o600)
        ignore.write_text("*\n")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _log_bytes(path: Path) -> int:
    try:
        return Path(f"{path}-wal").stat().st_size
    except OSError:
        return 0
