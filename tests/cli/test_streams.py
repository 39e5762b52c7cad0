import os
import shlex
import subprocess
import sys

import pytest

from tests.cli.commands import RUN, TOOLS, as_json, ferrule
from tests.loopback import chat_reply

READS = "@ferrule.tool(effect='read')\n"


def shell(words):
    done = subprocess.run(f"{shlex.quote(sys.executable)} -m ferrule {words}", shell=True, capture_output=True)
    assert b"Traceback" not in done.stderr and b"Exception ignored" not in done.stderr
    return done


@pytest.mark.parametrize(("encoding", "answer"), [("latin-1", b"caf\xe9 \\u2600\n"), ("ascii", b"caf\\xe9 \\u2600\n")])
def test_what_the_encoding_cannot_hold_is_escaped(server, monkeypatch, encoding, answer):
    server.script(chat_reply(("look", {"key": "☀"})), chat_reply("café ☀"))
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    assert shell(shlex.join(RUN)).stdout == answer
    assert shell("audit export > audit.jsonl").returncode == shell("audit verify audit.jsonl").returncode == 0


def test_an_argument_that_is_not_text_is_refused():
    assert "is not utf-8 text" in as_json("tools", "call", "tools.py", "look", b"key=\xe9", code=2)["error"]


def test_input_that_is_not_text_is_replaced(server, monkeypatch):
    server.script(chat_reply("One."))
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    ferrule("chat", "-m", "openai-chat:m", input=b"caf\xe9\n")
    assert server.requests[0].body["messages"][0]["content"] == "caf\ufffd"


@pytest.mark.parametrize("closed", [">&-", "<&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_is_the_null_device(closed):
    assert shell(f"tools call tools.py pay amount=1 {closed}").returncode == 3
    assert shell(f"tools call tools.py look key=a {closed}").returncode == 0


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["--help", "tools tools.py", "tools tools.py --json", "audit export"])
def test_a_full_disk_is_one_line(command):
    ferrule("tools", "call", "tools.py", "look", "key=a")
    done = shell(f"{command} >/dev/full")
    assert (done.returncode, done.stderr) == (1, b"Error: Cannot use the input or output: No space left on device.\n")


@pytest.mark.parametrize(
    "statement",
    [
        "sys.stdout.reconfigure(encoding='utf-8', line_buffering=True); print(TEXT)",
        "sys.stdout.buffer.write(TEXT.encode() + b'\\x9b')",
        "[sys.stderr.buffer.write(bytes([byte])) for byte in TEXT.encode()]",
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8'); print(TEXT)",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding='utf-8'); print(TEXT)",
        "logging.basicConfig(stream=sys.stdout); logging.error(TEXT)",
    ],
)
def test_a_tools_file_has_real_streams(project, statement):
    (project / "tools.py").write_text(
        f"import io, logging, sys, ferrule\nTEXT = 'é\\x1b[2J'\n{statement}\n{READS}def f(): {statement}; return 'ok'"
    )
    done = ferrule("tools", "call", "tools.py", "f")
    assert done.stdout == "ok\n" and done.stderr.count("é\\x1b[2J") == 2


@pytest.mark.parametrize("words", ["tools.py", "schemas tools.py", "search tools.py look", "call tools.py look key=a"])
def test_what_a_toolset_prints_stays_out_of_the_result(project, words):
    toolset = "class Chatty:\n    async def list_tools(self): print('listing'); return [look]\ntools = [Chatty()]"
    (project / "tools.py").write_text(TOOLS + toolset)
    assert as_json("tools", *words.split())


def test_a_million_lines_are_printed_whole(project):
    (project / "tools.py").write_text(f"import ferrule\n{READS}def lines(count: int): return 'a\\tb c\\n' * count")
    assert ferrule("tools", "call", "tools.py", "lines", "count=1000000").stdout == "a\tb c\n" * 10**6 + "\n"
