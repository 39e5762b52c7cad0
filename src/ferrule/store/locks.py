"""Named locks between processes on one machine, which the system frees when their holder dies.

Each is one byte of an empty file. POSIX gives such locks to the whole process and drops them all when any
descriptor of the file closes, so a process has one `LockFile` for a path.
"""

from __future__ import annotations

import hashlib
import os
import sys
import threading
import weakref

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        os.lseek(descriptor, offset, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)


class LockFile:
    def __init__(self, path: str | None) -> None:
        """With no path, the locks hold within this object alone."""
        self._held: set[int] = set()
        self._guard = threading.Lock()
        self._descriptor = None
        if path:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            weakref.finalize(self, _close, self._descriptor, os.getpid()).atexit = False

    @staticmethod
    def offset(name: str) -> int:
        return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest()) + 1

    def try_lock(self, offset: int) -> bool:
        with self._guard:
            if offset in self._held:
                return False
            try:
                if self._descriptor is not None:
                    _set(self._descriptor, offset, True)
            except (BlockingIOError, PermissionError):
                return False
            self._held.add(offset)
            return True

    def unlock(self, offset: int) -> None:
        with self._guard:
            self._held.remove(offset)
            if self._descriptor is not None:
                _set(self._descriptor, offset, False)


def _close(descriptor: int, opened_by: int) -> None:
    if os.getpid() == opened_by:  # A forked child that closed its parent's copy would drop its own locks.
        os.close(descriptor)


_open: weakref.WeakValueDictionary[tuple[int, str], LockFile] = weakref.WeakValueDictionary()


def lock_file(path: str) -> LockFile:
    key = (os.getpid(), path)
    if (found := _open.get(key)) is None:
        found = _open[key] = LockFile(path)
    return found
