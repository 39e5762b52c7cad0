"""The time of one warm `run_python` call through `Runtime.execute`, with the default SQLite journal.

    python -m benchmarks.sandbox

Calls come one straight after another, so on CPython each waits for what is left of its interpreter's start. After a
pause, that interpreter is ready.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import command, row, table
from ferrule import Runtime, sandbox
from ferrule.testing import call

CODE = "print(sum(n * n for n in range({n}, {n} + 100)))"
PAUSES = {"warm": 0, "warm, after a pause": 0.1}
WARM_UP = 3


async def time_calls(kind, count, pause):
    python = sandbox.python_tool(sandbox=kind())
    with tempfile.TemporaryDirectory() as folder:
        runtime, times = Runtime([python], store=Path(folder, "runs.db")), []
        for n in range(WARM_UP + count):
            calls = [call("run_python", code=CODE.format(n=n))]
            began = time.perf_counter()
            [outcome] = await runtime.execute(calls, run_id="benchmark")
            times.append(1000 * (time.perf_counter() - began))
            assert outcome.status == "ok", outcome.content
            await asyncio.sleep(pause)
    return times[WARM_UP:]


@command
async def main(calls: int = 100):
    table("Sandbox", "Call", "Median, ms", "95th percentile, ms")
    for kind in (sandbox.Monty, sandbox.CPython):
        for name, pause in PAUSES.items():
            times = await time_calls(kind, calls, pause)
            row(kind.__name__, name, f"{statistics.median(times):.2f}", f"{statistics.quantiles(times, n=20)[-1]:.2f}")
