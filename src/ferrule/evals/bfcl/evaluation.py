"""One request to the model for each of BFCL's cases. No function runs."""

from __future__ import annotations

import collections
import os
import time
from collections.abc import Sequence
from typing import Unpack

from ferrule.bridge import sync
from ferrule.errors import UsageError
from ferrule.evals.bfcl.cases import BfclCase, load
from ferrule.evals.bfcl.grading import Grade, grade
from ferrule.evals.metrics import as_tallies
from ferrule.evals.report import Report
from ferrule.evals.results import CallResult, CaseResult, Failure
from ferrule.evals.runner import RunOptions, describe, run_jobs
from ferrule.evals.statistics import Tally
from ferrule.models import Model, Reply, resolve_model
from ferrule.models.prices import cost_of
from ferrule.text import digest, require_known, shorten


async def evaluate(
    model: str | Model | Sequence[str | Model],
    cases: str | os.PathLike[str] | Sequence[BfclCase],
    **options: Unpack[RunOptions],
) -> Report:
    """Score a model on these cases, or on all in a folder. Each category is a tag in the report."""
    require_known("option", options, RunOptions.__annotations__)
    if not (listed := load(cases) if isinstance(cases, str | os.PathLike) else cases):
        raise UsageError("There are no cases to evaluate.")
    for case in listed:
        case.request()  # So that a bad schema is reported before any request is sent.
    resolved, by_digest = resolve_model(model), {_digest(case): case for case in listed}
    return await run_jobs(resolved.name, list(by_digest), lambda job: _ask(resolved, by_digest[job]), resolved, options)


evaluate_sync = sync(evaluate)


def _digest(case: BfclCase) -> str:
    return digest(ascii([case.id, case.category, case.question, case.functions, case.answers]).encode())


async def _ask(model: Model, case: BfclCase) -> CaseResult:
    result = CaseResult(case.id, _digest(case), case.question[-1]["content"], [case.category])
    request, began = case.request(), time.perf_counter()
    try:
        reply = await model.reply(request, lambda delta: None)
    except UsageError:
        raise
    except Exception as error:
        result.error = describe(error)
        return result
    seconds, reply.model = time.perf_counter() - began, reply.model or model.name
    if not reply.calls and reply.finish in ("invalid", "pause"):  # It did not choose to make no call.
        result.error = f"The provider gave no whole reply (it ended by {reply.finish})."
        return result
    graded = grade(case, request, reply)
    result.answer = reply.answer
    result.calls = [
        # As text, since what the model wrote may hold NaN, or nest too deeply to be saved.
        CallResult(0, shorten(name, 200), shorten(call.arguments, 2000), "" if fits else "invalid")
        for (name, _), fits, call in zip(graded.calls, graded.valid, reply.calls, strict=True)
    ]
    if not graded.verdict.passed:
        result.failures = [Failure("schema" if graded.verdict.right_tools else "selection", 0, graded.verdict.reason)]
    result.tallies = _tallies(case, reply, graded, seconds)
    return result


def _tallies(case: BfclCase, reply: Reply, graded: Grade, seconds: float) -> dict[str, Tally]:
    verdict, made = graded.verdict, collections.Counter(name for name, _ in graded.calls)
    due = collections.Counter(name for answer in case.answers for name in answer)
    is_irrelevant = "irrelevance" in case.category
    return as_tallies(
        {
            "correct_calls": verdict.passed if due else None,
            "right_tool": verdict.right_tools if due else None,
            "right_arguments": verdict.passed if due and verdict.right_tools else None,
            "missed_call_rate": ((due - made).total(), due.total()),
            "false_call_rate": bool(made) if is_irrelevant else None,
            "valid_call_rate": (sum(graded.valid), made.total()),
            "calls_per_task": made.total(),
            "unnecessary_call_rate": ((made - due).total(), made.total()) if due or is_irrelevant else None,
            "tokens": reply.usage.total_tokens or None,
            "cost": cost_of(reply),
            "latency": seconds,
        }
    )
