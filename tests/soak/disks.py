"""Small disks that can be filled without harm to the machine's own."""

import contextlib
import errno
import os
import signal
import subprocess

from tests.soak.worker import LIMIT_FLAG

_MEGABYTES = 96


class Tmpfs:
    name = f"a {_MEGABYTES} MB tmpfs, filled until ENOSPC"

    def __init__(self, folder):
        self._ballast = folder / "ballast"

    def fill(self, workers):
        assert os.path.ismount(self._ballast.parent)
        with self._ballast.open("wb", 0) as file:
            try:
                for _ in range(_MEGABYTES + 1):
                    file.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self, workers):
        self._ballast.unlink()


class FileSizeLimit:
    name = "RLIMIT_FSIZE, in place of a mounted tmpfs"

    def __init__(self, folder):
        self._flag = folder / LIMIT_FLAG

    def fill(self, workers):
        self._flag.touch()
        workers.signal(signal.SIGUSR1)

    def free(self, workers):
        self._flag.unlink()
        workers.signal(signal.SIGUSR1)


@contextlib.contextmanager
def small_disk(folder, *, may_mount):
    if not (may_mount and _mount(folder)):
        yield FileSizeLimit(folder)
        return
    try:
        yield Tmpfs(folder)
    finally:
        subprocess.run(["umount", folder], check=True)


def _mount(folder):
    try:
        command = ["mount", "-t", "tmpfs", "-o", f"size={_MEGABYTES}m,mode=700", "tmpfs", folder]
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False
