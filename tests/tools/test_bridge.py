import subprocess
import sys

from ferrule.bridge import sync_iterator


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)


def test_a_program_exits_with_a_stream_left_unfinished():
    done = run("""
from ferrule import Agent
from ferrule.testing import ScriptedModel

events = Agent(ScriptedModel("a b c d"), store="memory").stream_sync("hi")
for event in events:
    break
""")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_blocking_call_during_exit_raises():
    done = run("""
import asyncio
from ferrule.bridge import run_sync

class Late:
    def __del__(self):
        run_sync(asyncio.sleep(0))

late = Late()
""")
    assert "Python is exiting" in done.stderr


def test_closing_an_iterator_waits_for_its_cleanup():
    log = []

    async def numbers():
        try:
            yield 1
        finally:
            log.append("closed")

    items = sync_iterator(numbers)()
    next(items)
    items.close()
    assert log == ["closed"]
