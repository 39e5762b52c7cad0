"""What the servers that tests start have in common."""

import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.helpers import eventually


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


class OwnServer:
    """A process in a temporary folder. Each kind has a `name`, a `crash` signal, `_create`, `_command` and `_serves`.

    Use it in `with`, which starts it and at the end removes every trace.
    """

    _process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"ferrule-{self.name}-"))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        """Wait until it serves. It keeps its port and its data."""
        if self._process is None:
            with (self.folder / "log").open("ab") as log:
                self._process = subprocess.Popen(**self._command(), cwd=self.folder, stdout=log, stderr=log)
        eventually(lambda: self._process.poll() is not None or self._serves(), seconds=120)
        assert self._process.poll() is None, f"{self.name} did not start:\n{self.log()[-2000:]}"

    def kill(self, how=None):
        """By default a crash: every process ends at once."""
        if self._process is not None:
            self._process.send_signal(how or self.crash)
            self._process.wait()
            self._process = None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")
