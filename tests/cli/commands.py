"""A tools file, and ways to run the command on it."""

import contextlib
import json
import os
import pty
import re
import select
import subprocess
import sys
import termios

ESCAPES = "\x1b]0;title\x07\x1b[2J\r\x9b31m\u202e[bold]"
TOOLS = f'''
from pathlib import Path
from ferrule import tool

@tool(effect="read")
def look(key: str, count: int = 1) -> str:
    """Look something up."""
    print("chatter", {ESCAPES!a})
    if key == "boom":
        raise ValueError({ESCAPES!a})
    return key * count + {ESCAPES!a}

@tool(effect="irreversible", preview=lambda amount: f"Pay {{amount}}\\u200b" + {ESCAPES!a})
def pay(amount: int, memo: str = "") -> str:
    with Path("paid").open("a") as ledger:
        print(amount, memo, file=ledger)
    if memo == "reset":
        raise ConnectionResetError
    return "paid"

@tool(effect="reversible", undo=lambda name: Path(name).unlink())
def touch(name: str) -> None:
    Path(name).touch()
'''
COMMAND = [sys.executable, "-m", "ferrule"]
RUN = ("run", "tools.py", "Go.", "--model", "openai-chat:m")


def ferrule(*arguments, code=0, input="", timeout=60):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, input=os.fsencode(input), timeout=timeout)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr)
    return done


def as_json(*arguments, **options):
    return json.loads(ferrule(*arguments, "--json", **options).stdout)


@contextlib.contextmanager
def running(*arguments, **options):
    """The command in the background, by default with pipes for its output. It does not outlive the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self.screen = self._unread = b""

    def type(self, keys):
        os.write(self._descriptor, keys)

    def until(self, expected):
        while expected not in self._unread:
            assert self._read(), self.screen
        self._unread = self._unread.partition(expected)[2]

    def finish(self):
        """All that was shown, without styles."""
        while self._read():
            pass
        self.process.wait(30)
        return re.sub(r"\x1b\[[\d;]*m|\r", "", self.screen.decode())

    def _read(self):
        assert select.select([self._descriptor], [], [], 30)[0], self.screen
        data = b""
        with contextlib.suppress(OSError):  # How Linux says that the other side has closed.
            data = os.read(self._descriptor, 65536)
        self.screen, self._unread = self.screen + data, self._unread + data
        return data


@contextlib.contextmanager
def at_terminal(*arguments, columns=100):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
    with os.fdopen(ours), running(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        yield Terminal(process, ours)
