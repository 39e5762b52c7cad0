"""The time of one `run_python` call through `Runtime.execute`, with the default SQLite journal.

    python -m benchmarks.sandbox

A cold call is the first in a new process. Warm calls come one straight after another, so on CPython each waits for
what is left of its interpreter's start. After a pause, that interpreter is ready.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import command, in_new_process, row, table
from ferrule import Runtime, sandbox, tool
from ferrule.testing import call

CODE = "print(sum(n * n for n in range({n}, {n} + 100)))"
PLAN = "print(sum(double(n) for n in range({n}, {n} + 3)))"
CASES = {
    "warm": (CODE, {}, 0),
    "warm, after a pause": (CODE, {}, 0.1),
    "warm, with state": (CODE, {"state": True}, 0),
    "warm, three tool calls": (PLAN, {"tools": True}, 0),
}


@tool(effect="read")
async def double(n: int) -> int:
    return 2 * n


async def time_calls(kind, count, code, options, pause):
    python = sandbox.python_tool(
        [double] if "tools" in options else [], sandbox=getattr(sandbox, kind)(), state="state" in options
    )
    with tempfile.TemporaryDirectory() as folder:
        runtime, times = Runtime([python], store=Path(folder, "runs.db")), []
        await runtime.pending()  # Making the journal is no part of the sandbox's time.
        for n in range(count):
            calls = [call("run_python", code=code.format(n=n))]
            began = time.perf_counter()
            [outcome] = await runtime.execute(calls, run_id="benchmark")
            times.append(1000 * (time.perf_counter() - began))
            assert outcome.status == "ok", outcome.content
            await asyncio.sleep(pause)
    return times


def first_call(kind):
    return asyncio.run(time_calls(kind, 1, *CASES["warm"]))[0]


@command
def main(calls: int = 100):
    table("Sandbox", "Call", "Median, ms", "95th percentile, ms")
    for kind in ("Monty", "CPython"):
        row(kind, "cold", f"{statistics.median(in_new_process(first_call, kind) for _ in range(5)):.1f}", "")
        for name, case in CASES.items():
            times = asyncio.run(time_calls(kind, calls + 3, *case))[3:]
            row(kind, name, f"{statistics.median(times):.2f}", f"{statistics.quantiles(times, n=20)[-1]:.2f}")
