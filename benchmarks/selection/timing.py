"""Wall time of a query, of a first build, and of opening a warm index in a new process."""

import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.common import command, in_new_process, row, table
from benchmarks.selection.sets import read_queries, read_tools
from ferrule import Tool, tool
from ferrule.select import ToolIndex

_FOLDERS = ("bfcl", "seal-tools", "toole", "livemcpbench")
_QUERIES_A_SET, _OPENINGS = 200, 5


def _repeated(pool: list[Tool[..., Any]], size: int) -> list[Tool[..., Any]]:
    """No public set is large enough, so tools come again under other names."""
    numbered = enumerate(itertools.islice(itertools.cycle(pool), size))
    return [each if at < len(pool) else tool(each, name=f"{each.name}_copy{at // len(pool)}") for at, each in numbered]


def _seconds(job: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began


def _open(folder: Path, cache: str) -> float:
    """From tools that are defined, so it counts the import of numpy and ONNX Runtime, and loading the model."""
    os.environ["FERRULE_CACHE"] = cache
    tools = read_tools(folder)
    return _seconds(lambda: ToolIndex(tools).search("What will the weather be tomorrow?"))


@command
def main(data: Path) -> None:
    pool = list({each.name: each for folder in _FOLDERS for each in read_tools(data / folder)}.values())
    queries = {
        folder: [query.text for query in read_queries(data / folder)[:_QUERIES_A_SET]] for folder in _FOLDERS[:3]
    }
    table("ms a query", "Median", "95th percentile", *(f"Median, {name}" for name in queries), "Target")
    for size, target in ((2000, 10), (40_000, 25)):
        tools = _repeated(pool, size)
        for name, index in (("embeddings", ToolIndex(tools)), ("keywords", ToolIndex(tools, embedder=None))):
            times = [[1000 * _seconds(index.search, text) for text in texts] for texts in queries.values()]
            every = list(itertools.chain(*times))
            figures = (statistics.median(every), statistics.quantiles(every, n=20)[-1], *map(statistics.median, times))
            row(f"{size:,} tools, {name}", *(f"{ms:.1f}" for ms in figures), target)
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (in_new_process(_open, data / "seal-tools", cache) for _ in range(1 + _OPENINGS))
    print(f"\nSeal-Tools to the first result in a new process: {cold:.1f} s with an empty cache, ", end="")
    print(f"then {statistics.median(warm):.2f} s (target: under 1).")
