"""The host's view of CPython's scratch folder. The code made all that is in it, so nothing there is trusted."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator

from ferrule.errors import ToolError
from ferrule.sandbox.offload import in_thread
from ferrule.sandbox.protocol import SandboxLimits

_MAX_DEPTH = 32


class Scratch:
    def __init__(self, descriptor: int, limits: SandboxLimits) -> None:
        self._descriptor, self._limits = descriptor, limits
        self._seen: dict[str, tuple[int, int, int]] = {}

    def count(self) -> int:
        """Its entries. Empty ones take the kernel's memory but none of the folder's size, so they have a limit too."""
        usage = os.statvfs(self._descriptor)
        if (entries := usage.f_files - usage.f_ffree - 1) > self._limits.files:
            raise self._too_much(f"{self._limits.files:,} files")
        return entries

    async def changed(self) -> dict[str, bytes]:
        """The regular files that are new or different since the last look. The code must be frozen."""
        if not self.count():
            return {}
        root = os.dup(self._descriptor)  # The thread may still be reading when the sandbox is closed.
        return await in_thread(lambda: self._read(root))

    def _read(self, root: int) -> dict[str, bytes]:
        files, room = {}, self._limits.disk_bytes
        for path, folder, name in _walk(root, ""):
            with contextlib.suppress(OSError), open(_open(name, folder), "rb") as file:
                status = os.fstat(file.fileno())
                mark = (status.st_ino, status.st_size, status.st_ctime_ns)
                if stat.S_ISREG(status.st_mode) and self._seen.get(path) != mark:
                    if (room := room - status.st_size) < 0:  # A file with holes is longer than the room that it takes.
                        raise self._too_much(f"{self._limits.disk_bytes:,} bytes of files")
                    files[path], self._seen[path] = file.read(status.st_size), mark
        return files

    @staticmethod
    def _too_much(amount: str) -> ToolError:
        return ToolError(f"The code was stopped: it made more than {amount}.", "disk_limit", "Write less.")


def _open(name: str, folder: int) -> int:
    """Never through a link, which here would lead to the host's own files."""
    return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)


def _walk(folder: int, prefix: str) -> Iterator[tuple[str, int, str]]:
    """Each file's path, folder and name. It closes `folder`."""
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, folder, entry.name
            elif entry.is_dir(follow_symlinks=False) and prefix.count("/") < _MAX_DEPTH:
                with contextlib.suppress(OSError):
                    yield from _walk(_open(entry.name, folder), f"{prefix}{entry.name}/")
    finally:
        os.close(folder)
