"""What every sandbox promises. Each probe is bounded, so that it would do no harm if a limit failed."""

import asyncio
import contextlib
import mmap
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ferrule import File, Image, tool
from ferrule.events import CallProgress
from ferrule.testing import call
from tests.helpers import eventually
from tests.sandbox.support import (
    busy_descendants,
    descendants,
    error_of,
    processes,
    program,
    run,
    run_on,
    runtime_for,
)

SPIN = "print('spinning')\nfor _ in range(4 * 10**9): pass"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it finds processes in /proc")


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print(6 * 7)", "42"),
        ("x = 6\nx * 7  # the answer", "42"),
        ("print('é'); 'ü', 2", "é\n('ü', 2)"),
        ("import sys\nprint('a')\nprint('b', file=sys.stderr)\nprint('c')", "a\nb\nc"),
        ("x = 1", "The code ran, and printed nothing."),
        ("", "The code ran, and printed nothing."),
        ("```python\nmath.isqrt(49)\n```", "7"),
        ("x = 1\r\nx + 1\r\n", "2"),
        ("re.findall('\\d', 'a1')[0]", "1"),
        ("datetime(2020, 1, 1).year, Counter('aa')['a']", "(2020, 2)"),
        ("datetime.date(2020, 1, 1).year", "2020"),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\nP(1)", "P(x=1)"),
    ],
)
def test_output_and_the_last_expression(sandbox, code, shown):
    assert run_on(sandbox, code).text.endswith(shown)


@pytest.mark.parametrize(
    ("code", "line", "kind"),
    [
        ("x = 1\n\nx / 0", 3, "ZeroDivisionError"),
        ("def f():\n    return {}['a']\nf()", 2, "KeyError"),
        ("x = 1\ny = = 2", 2, "SyntaxError"),
        ("import json\n\njson.loads('{')", 3, "JSONDecodeError"),
        ("# note\n\nimport asyncio\n\n\nawait asyncio.sleep(0)\n\nnope", 8, "NameError"),
        ("raise ValueError('\\ud800')", 1, "ValueError"),
        ("def f(): f()\nf()", 1, "RecursionError"),
    ],
)
def test_an_error_comes_back_with_its_line(sandbox, code, line, kind):
    error = error_of(run_on(sandbox, code))
    assert (error["error"], error["line"]) == ("python_error", line)
    assert kind in error["message"] and code.split("\n")[line - 1].strip() in error["message"]


def test_what_was_printed_before_an_error_is_kept(sandbox):
    assert error_of(run_on(sandbox, "print('so far')\n1 / 0"))["output"] == "so far"


def test_there_is_no_network(sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        outcome = run_on(sandbox, f"import socket\nsocket.create_connection({listener.getsockname()}, 1)")
        assert outcome.code == "python_error"
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("way", ["open({!r}).read()", "open({!r}, 'w').write('x')", "open('..' + {!r}).read()"])
def test_the_hosts_files_are_out_of_reach(sandbox, tmp_path, way):
    (secret := tmp_path / "secret.txt").write_text("kept from it")
    outcome = run_on(sandbox, way.format(str(secret)))
    assert outcome.code == "python_error" and "kept from it" not in outcome.content
    assert secret.read_text() == "kept from it"


def test_only_the_scratch_folder_can_be_written(sandbox):
    assert "/scratch" in error_of(run_on(sandbox, "open('/made.txt', 'w')"))["suggestion"]


def test_it_has_none_of_the_hosts_environment(sandbox, monkeypatch):
    monkeypatch.setenv("HOST_TOKEN", "kept from it")
    outcome = run_on(sandbox, "print(dict(os.environ), os.getenv('HOST_TOKEN'))")
    assert outcome.status == "ok" and "kept from it" not in outcome.text and "'PATH'" not in outcome.text


@pytest.mark.parametrize(
    "code", ["import os\nos.fork()", "import subprocess, sys\nsubprocess.run([sys.executable, '-V'])"]
)
def test_it_cannot_start_a_process(sandbox, code):
    assert run_on(sandbox, code).code == "python_error"


@pytest.mark.parametrize(
    "code",
    [
        SPIN,
        "import time\ntime.sleep(40)",
        "import asyncio\nawait asyncio.sleep(40)",
        "for _ in range(4000):\n    try:\n        time.sleep(0.01)\n    except BaseException:\n        pass",
    ],
    ids=["computing", "sleeping", "awaiting", "catching"],
)
def test_the_time_limit(sandbox, code):
    assert run_on(sandbox, code, seconds=0.3).code == "timeout"


def test_time_spent_in_tools_does_not_count(sandbox):
    @tool(effect="read")
    async def slow() -> int:
        await asyncio.sleep(1.2)
        return 1

    assert run_on(sandbox, "def f(): return slow()\nf()", [slow], seconds=1).text == "1"


@pytest.mark.parametrize("code", ["len('x' * (300 * 2**20))", "x = [str(i) * 2**20 for i in range(150)]"])
def test_the_memory_limit(sandbox, code):
    runtime = runtime_for(sandbox, memory_bytes=100 * 2**20)
    assert run(runtime, code).code == "memory_limit"
    assert run(runtime, "1 + 1").text == "2"


def test_the_disk_limit(sandbox):
    code = "for i in range(8):\n    with open(f'{i}.txt', 'w') as file:\n        file.write('x' * 2**19)"
    outcome = run_on(sandbox, code, disk_bytes=2**20)
    assert "takes 1,048,576 bytes" in outcome.content and sum(len(file.data) for file in outcome.files) <= 2**20


@pytest.mark.parametrize("making", ["open(str(i), 'w').close()", "os.mkdir(str(i))"])
def test_the_limit_on_files(sandbox, making):
    outcome = run_on(sandbox, f"for i in range(50): {making}", files=10)
    assert outcome.code == "disk_limit" or "No space left" in outcome.content


def test_the_output_limit(sandbox):
    error = error_of(run_on(sandbox, "for i in range(10**5): print('x' * 99)\ntime.sleep(40)", output_bytes=1000))
    assert error["error"] == "output_limit" and len(error["output"]) == 1000


def test_code_that_is_too_long_is_refused(sandbox):
    assert run_on(sandbox, "x = 1\n" * 20, code_bytes=100).code == "too_large"


def test_files_are_returned(sandbox):
    code = """
        from pathlib import Path
        Path('out').mkdir()
        Path('out/table.csv').write_text('a,é')
        Path('plot.png').write_bytes(b'\\x89PNG...')
        Path('fake.png').write_text('text')
        Path('.cache').write_text('hidden')
        print('done')
    """
    outcome = run_on(sandbox, code)
    assert outcome.files == (
        File(b"text", name="fake.png"),
        File("a,é".encode(), "text/csv", "out/table.csv"),
        Image(b"\x89PNG...", name="plot.png"),
    )
    assert isinstance(outcome.files[2], Image) and "out/table.csv" in outcome.content


def test_nothing_is_kept_by_default(sandbox):
    runtime = runtime_for(sandbox)
    run(runtime, "import math\nx = 1\nopen('a.txt', 'w').write('a')", run_id="r")
    assert "NameError" in run(runtime, "x", run_id="r").content
    assert run(runtime, "os.listdir('.')", run_id="r").text == "[]"
    assert len({run(runtime, "random.random()", run_id="r").content for _ in range(3)}) == 3


async def start_spinning(runtime):
    """It returns only if output streams, and if the event loop runs while the code does."""
    printed = asyncio.Event()
    on_event = lambda event: isinstance(event, CallProgress) and "spinning" in event.text and printed.set()  # noqa: E731
    task = asyncio.create_task(runtime.execute([program(SPIN)], on_event=on_event))
    await asyncio.wait_for(printed.wait(), 15)
    assert not task.done()
    return task, await asyncio.to_thread(eventually, busy_descendants)


@needs_proc
@pytest.mark.parametrize("end", ["timeout", "cancel", "crashed"])
async def test_a_runaway_leaves_no_process(sandbox, end):
    runtime = runtime_for(sandbox, seconds=3 if end == "timeout" else 30)
    task, busy = await start_spinning(runtime)
    if end == "cancel":
        task.cancel()
        await asyncio.wait([task])
    else:
        if end == "crashed":
            os.kill(max(busy), signal.SIGKILL)
        assert (await task)[0].code == end
    await asyncio.to_thread(eventually, lambda: busy.isdisjoint(processes()), 15)
    assert (await runtime.execute([program("1 + 1")]))[0].text == "2"


@needs_proc
def test_memory_is_given_back(sandbox):
    runtime = runtime_for(sandbox)
    assert run(runtime, "len([str(i) * 20 for i in range(10**6)])").text == "1000000"

    def pages(pid):
        with contextlib.suppress(OSError):
            return int(Path(f"/proc/{pid}/statm").read_text().split()[1])

    eventually(lambda: max((pages(pid) or 0 for pid in descendants()), default=0) * mmap.PAGESIZE < 100 * 2**20)


HOST = """
import sys
from ferrule import sandbox
from tests.sandbox.support import run, runtime_for
runtime = runtime_for(getattr(sandbox, sys.argv[1])(), seconds=40, state=True)
run(runtime, "1", run_id="kept")
run(runtime, sys.argv[2], on_event=lambda event: hasattr(event, "text") and print(event.text, flush=True))
"""


@needs_proc
@pytest.mark.parametrize("code", [SPIN, "print('spinning')"], ids=["killed", "exits"])
def test_no_process_outlives_the_host(sandbox, code):
    command = [sys.executable, "-c", f"{HOST}\ninput()", type(sandbox).__name__, code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as host:
        host.stdout.readline()
        family = set(descendants(host.pid))
        if code == SPIN:
            eventually(lambda: busy_descendants(host.pid))
            host.kill()
        else:
            assert (host.communicate(b"\n")[1], host.returncode) == (b"", 0)
        assert family
        eventually(lambda: family.isdisjoint(processes()), seconds=5)


def test_the_tool_says_which_python_it_has(sandbox):
    [tool] = runtime_for(sandbox).tools
    assert (tool.name, tool.effect, list(tool.parameters["properties"])) == ("run_python", "code", ["code"])
    assert type(sandbox).__name__ in tool.description
    assert run_on(sandbox, "'%d.%d' % (sys.version_info[0], sys.version_info[1])").text in tool.description


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("next(n for n in itertools.count() if n > 3)", "4"),
        ("next((n for n in [1] if n > 3), 'none')", "none"),
        ("try:\n    next(n for n in [])\nexcept StopIteration:\n    print('empty')", "empty"),
        ("any(1 / n for n in [1, 0]), all(1 / n < 0 for n in [1, 0]), all(n for n in [])", "(True, False, True)"),
        ("class Box:\n    sizes = [1]\n    is_full = any(n for n in sizes)\nBox.is_full", "True"),
        ("str = repr = 'shadowed'\n[str]", "['shadowed']"),
        ("from __future__ import annotations\n1", "1"),
    ],
)
def test_everyday_python_means_the_same_everywhere(sandbox, code, shown):
    assert run_on(sandbox, code).text == shown


def test_code_that_is_indented_as_a_whole_runs(sandbox):
    [outcome] = runtime_for(sandbox).execute_sync([call("run_python", code="\n    x = 1\n    x + 1")])
    assert outcome.text == "2"
