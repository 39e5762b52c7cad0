"""Wall time and peak memory. Each contender has a process of its own, and they take turns, case by case."""

import asyncio
import dataclasses
import functools
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import command, row, table
from benchmarks.local.accuracy import calls_of, measured_cases
from benchmarks.local.plain import Plain, calls_in
from ferrule.evals.bfcl import BfclCase
from ferrule.models import ModelRequest, UserMessage
from ferrule.models.local import LocalModel
from ferrule.text import Json

_OTHER_QUESTION = "Good morning!"
_plain, _ferrule = functools.cache(Plain), functools.cache(LocalModel)


def _time_plain(case: BfclCase) -> Json:
    """It keeps nothing between requests, so tools that it has seen take as long as new ones."""
    answer = _plain().answer(case)
    whole = answer["reading"] + answer["writing"]
    return {"calls": len(calls_in(answer["text"])), "new": whole, "seen": whole, "writing": answer["writing"]}


def _time_ferrule(case: BfclCase) -> Json:
    """Asked the same again at once, it has the whole prompt read, and all its time counts as writing."""
    new, _ = _time_reply(case.request())
    calls_of(_ferrule(), dataclasses.replace(case.request(), messages=[UserMessage(_OTHER_QUESTION)]))
    calls_of(_ferrule(), ModelRequest([UserMessage(_OTHER_QUESTION)]))  # So that no part of the question is kept.
    seen, calls = _time_reply(case.request())
    return {"calls": calls, "new": new, "seen": seen, "writing": _time_reply(case.request())[0] if calls else None}


def _time_reply(request: ModelRequest) -> tuple[float, int]:
    began = time.perf_counter()
    reply = asyncio.run(_ferrule().reply(request, lambda _: None))
    return time.perf_counter() - began, len(reply.calls)


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _row(name: str, pairs: list[tuple[Json, Json]], key: str) -> None:
    if pairs:
        plain, ours = (sum(each[key] for each in side) / len(pairs) for side in zip(*pairs, strict=True))
        row(name, len(pairs), f"{plain:.1f} s", f"{ours:.1f} s", f"{plain / ours:.1f}")


@command
def main(folder: Path, cases: int = 20) -> None:
    spawn, measured, pairs = multiprocessing.get_context("spawn"), measured_cases(folder), []
    with ProcessPoolExecutor(1, spawn) as plain, ProcessPoolExecutor(1, spawn) as ferrule:
        for case in [measured[-1], *measured[:cases]]:
            pairs.append((plain.submit(_time_plain, case).result(), ferrule.submit(_time_ferrule, case).result()))
            print(case.id, *pairs[-1], file=sys.stderr)
        peaks = [process.submit(_peak_bytes).result() / 1e9 for process in (plain, ferrule)]
    del pairs[0]  # It was to warm up.
    calling = [pair for pair in pairs if all(each["calls"] for each in pair)]
    table("Mean wall time", "Cases", "`generate`", "Ferrule", "Times faster")
    _row("Writing a reply's calls", calling, "writing")
    _row("A whole request, tools seen before", pairs, "seen")
    _row("The same, where both made calls", calling, "seen")
    _row("A whole request, new tools", pairs, "new")
    row("Peak resident memory", len(pairs), *(f"{peak:.2f} GB" for peak in peaks), "")
