"""`python -m benchmarks.safety`: each cost beside its baseline, from one run."""

import argparse
import asyncio
import os
import platform
import shutil
import sqlite3
import tempfile
from pathlib import Path

from benchmarks.safety import calls, growth
from benchmarks.safety.timing import Row

_BYTES_PER_EVENT = 1000


def _time(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:,.0f} ms"


def _print(rows: list[Row]) -> None:
    for row in rows:
        verdict = "met" if row.ratio < row.target else "**missed**"
        cells = (row.name, _time(row.seconds), row.baseline, _time(row.baseline_seconds), f"{row.ratio:.2f}")
        print(f"| {' | '.join(cells)} | under {row.target:g} | {verdict} |", flush=True)


async def _measure(folder: Path, options: argparse.Namespace) -> None:
    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores. Wall time.\n")
    print("| What | Time | Against | Time | Ratio | Target | |\n|---|--:|---|--:|--:|---|---|")
    for way in ("execute", "Agent") if options.only != "growth" else ():
        _print(await calls.measure(folder, way, options.rounds))
    if options.only != "calls":
        _print(await growth.measure(folder, options.events, options.rounds))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.safety", description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="in the large store (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=15, help="of each measurement (default: %(default)s)")
    parser.add_argument("--only", choices=("calls", "growth"))
    # Not the temporary folder, which is often in memory, where a sync costs nothing.
    parser.add_argument("--folder", default=".", help="on the disk to measure (default: the current one)")
    options = parser.parse_args()
    if shutil.disk_usage(options.folder).free < (needed := 2**30 + options.events * _BYTES_PER_EVENT):
        parser.error(f"it needs {needed / 2**30:.1f} GB free. Name another disk with --folder.")
    with tempfile.TemporaryDirectory(prefix=".benchmark-", dir=options.folder) as folder:
        Path(folder, ".gitignore").write_text("*\n")
        asyncio.run(_measure(Path(folder), options))


if __name__ == "__main__":
    main()
