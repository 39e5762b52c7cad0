"""Follows a page of the manual as its reader would, in the current folder."""

import contextlib
import json
import re
import signal
import subprocess
import sys
import types
from pathlib import Path

_BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"\A(?:#|//) ([\w.-]+\.\w+)\n")


class Reader:
    """A block with a file's name, as its title or in a first comment, is saved. Python and commands are run."""

    def __init__(self):
        self.swaps = {}
        """What stands in for the page's words in commands and files, such as a loopback address for a host."""
        self.module, self._exports = types.ModuleType("page"), ""

    def follow(self, page):
        for language, title, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
            for written, real in self.swaps.items():
                block = block.replace(written, str(real))
            if name := title or "".join(_FILE_NAME.findall(block)):
                Path(name).write_text(block, encoding="utf-8")
            match language:
                case "python":
                    exec(compile(block, str(page), "exec"), vars(self.module))
                case "sh":
                    for line in block.splitlines():
                        self._type(line)
                case "console":
                    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                        self._compare(line, shown)
                case "json":
                    json.loads(block)
                case _:
                    assert name, f"Nothing would use this block of {page.name}:\n{block}"
        for name, function in list(vars(self.module).items()):
            if name.startswith("test_"):
                function()

    def _type(self, line):
        if line.startswith("export "):
            self._exports += f"{line}\n"
        elif line.endswith("until Ctrl-C"):
            with self._start(f"exec {line}") as process:
                assert any(re.search("Ctrl-C stops|Serving", said) for said in process.stdout), line
                process.send_signal(signal.SIGINT)
                output = process.communicate(timeout=60)[0]
            assert process.returncode in (0, 130), output
        elif line and not line.startswith("#"):
            with self._start(line) as process:
                output = process.communicate(timeout=600)[0]
            assert process.returncode == 0, f"{line}\n{output}"

    def _compare(self, line, shown):
        with self._start(line) as process:
            output = process.communicate(timeout=60)[0]
        pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, "".join(output.split())), f"{line}\n{output}"

    @contextlib.contextmanager
    def _start(self, line):
        script = f'PATH="$PWD:{Path(sys.executable).parent}:$PATH"\n{self._exports}{line}'
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash", "-c", script], encoding="utf-8", **streams) as process:
            try:
                yield process
            finally:
                process.kill()
