"""Runs jobs side by side, and keeps each result on disk until all are done, so that an interruption loses none."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import json
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, TypeVar

import pydantic

from ferrule.errors import FerruleError, ModelError, UsageError
from ferrule.evals.fingerprints import Fingerprinter
from ferrule.evals.report import Report
from ferrule.evals.results import CaseResult
from ferrule.files import require_replaceable, write_text
from ferrule.text import encodable, one_line

T = TypeVar("T")
Job = TypeVar("Job")

_HOPELESS = 16
"""After so many errors and no verdict, the fault is not in the cases."""


@dataclass(slots=True)
class Progress:
    total: int
    done: int = 0
    passed: int = 0
    resumed: int = 0
    """Those of `done` that an interrupted evaluation had finished."""
    latest: CaseResult | None = None


class RunOptions(TypedDict, total=False):
    concurrency: int | None
    """Cases at once. By default 8, but 1 with the local model or with real writes."""
    out: str | os.PathLike[str] | None
    """Where the report is saved. After an interruption, the same evaluation with the same `out` resumes."""
    on_progress: Callable[[Progress], None] | None
    """Told at the start, and after each case."""


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, FerruleError) else f"{type(error).__name__}: {error}"
    return encodable(one_line(text, 1000))


def partial_path(out: str | os.PathLike[str]) -> Path:
    return Path(f"{os.fspath(out)}.partial")


def require_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise UsageError(f"{name} must be a whole number, 1 or more, not {value!r}.")


def concurrency_for(model: str, given: int | None, *, one_at_a_time: bool = False) -> int:
    if given is None:
        return 1 if one_at_a_time or model.startswith("local") else 8
    require_count("concurrency", given)
    return given


async def side_by_side(do: Callable[[T], Awaitable[None]], items: Sequence[T], concurrency: int) -> None:
    """The first error stops them all, and is raised as itself."""
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await do(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(items))):
                workers.create_task(work())
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


async def run_jobs(
    model: str,
    jobs: Sequence[Job],
    run: Callable[[Job], Awaitable[CaseResult]],
    shared: object,
    options: RunOptions,
    *,
    one_at_a_time: bool = False,
) -> Report:
    """A result is reused only if its job and `shared` are unchanged, so they must hold all that it depends on."""
    out, tell = options.get("out"), options.get("on_progress") or (lambda progress: None)
    concurrency = concurrency_for(model, options.get("concurrency"), one_at_a_time=one_at_a_time)
    if out:
        require_replaceable(Path(out), "a saved evaluation", r'\{\s*"format"')
        write_text(partial_path(out), "", mode="a")  # So that a folder which cannot be written costs no request.
    fingerprint = Fingerprinter(reads_code=True)
    common = fingerprint(shared) if out else ""
    keys = [common and fingerprint(common, job) for job in jobs]
    earlier = _read_finished(partial_path(out)) if out else {}
    results = {at: earlier[key] for at, key in enumerate(keys) if key in earlier}
    progress = Progress(len(jobs), len(results), sum(each.passed for each in results.values()), len(results))
    tell(dataclasses.replace(progress))

    async def work(at: int) -> None:
        results[at] = progress.latest = result = await run(jobs[at])
        progress.done, progress.passed = progress.done + 1, progress.passed + result.passed
        if out and result.error is None:  # So that a case is tried again after an outage.
            # Each line starts with its own break, in case the one before it was torn.
            write_text(partial_path(out), f"\n{json.dumps([keys[at], dataclasses.asdict(result)])}", mode="a")
        tell(dataclasses.replace(progress))
        is_checkpoint = progress.done - progress.resumed == _HOPELESS and progress.done < len(jobs)
        if is_checkpoint and sum(each.error is not None for each in results.values()) == _HOPELESS:
            raise ModelError(f"The first {_HOPELESS} cases could not be run, so the rest were not. {result.error}")

    await side_by_side(work, [at for at in range(len(jobs)) if at not in results], concurrency)
    report = Report(model, [results[at] for at in range(len(jobs))])
    if out and Path(out).exists() and jobs and all(each.error for each in report.results):
        raise ModelError(f"No case could be run, so {out} is left as it was. {report.results[0].error}")
    if out:
        report.save(out)
        if not any(each.error for each in report.results):
            partial_path(out).unlink(missing_ok=True)
    return report


def _read_finished(path: Path) -> dict[str, CaseResult]:
    reader, finished = pydantic.TypeAdapter(tuple[str, CaseResult]), []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # The process died in mid-line.
            finished.append(reader.validate_python(json.loads(line)))
    return dict(finished)
