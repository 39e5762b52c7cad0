"""Knowing that a process is dead, which the database alone cannot: one that is cut off looks the same to it.

Each process holds a lock on an empty file of its own, which the system frees only when it dies. Any other process on
that machine can see this, and tells the database. Without such a witness, a process is taken to be alive.
"""

from __future__ import annotations

import contextlib
import os
import socket
import tempfile
import time
from pathlib import Path

from ferrule.store.locks import LockFile, lock_file
from ferrule.store.postgres.link import Connection
from ferrule.store.postgres.texts import ref

_KEPT_SECONDS = 7 * 24 * 3600
"""For a dead process's file, which is the only proof of its death until its own store is used here again."""
# Its connections must be gone too. One may still be storing its last words, and this machine may be a clone of its own.
_BURY = """
SELECT leave(%(it)s::bigint) WHERE NOT EXISTS (
    SELECT FROM pg_locks WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = %(it)s::bigint
)
"""


class Pulse:
    def __init__(self, process: int) -> None:
        self._process = process
        self._lock: LockFile | None = None

    def show(self) -> None:
        """Before the database hears of this process, and then now and again, since old files get cleared away."""
        with contextlib.suppress(OSError):
            if self._lock:
                os.utime(_path(self._process))
            elif (lock := lock_file(str(_path(self._process)))).try_lock(0):
                self._lock = lock
                _clear_away_forgotten()
            else:
                self.stop()

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            _path(self._process).unlink()
        self._lock = None


def bury_the_dead(connection: Connection) -> None:
    """End, as if they had left, the processes that have died on this machine."""
    for (process,) in connection.execute("SELECT id FROM processes").fetchall():
        if _has_died(_path(process)) and connection.execute(_BURY, {"it": process}).rowcount:
            Pulse(process).stop()


def _clear_away_forgotten() -> None:
    """Nobody buries a process that its database no longer lists, or whose store is no longer used on this machine."""
    for path in Path(tempfile.gettempdir()).glob("ferrule-*.alive"):
        with contextlib.suppress(OSError):
            if path.lstat().st_mtime < time.time() - _KEPT_SECONDS and _has_died(path):
                path.unlink()


def _has_died(path: Path) -> bool:
    with contextlib.suppress(OSError):
        is_ours = path.lstat().st_uid == (os.geteuid() if hasattr(os, "geteuid") else 0)
        if is_ours and (lock := lock_file(str(path))).try_lock(0):
            lock.unlock(0)
            return True
    return False


def _path(process: int) -> Path:
    """By the machine's name too, since locks may not show across a folder that machines share."""
    return Path(tempfile.gettempdir(), f"ferrule-{ref(f'{socket.gethostname()} {process}')}.alive")
