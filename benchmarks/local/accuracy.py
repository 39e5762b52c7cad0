"""Each contender's answer to every case, kept in a file so that a run can be resumed, and BFCL's verdicts on them."""

import asyncio
import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import command, row, share, table
from benchmarks.local.plain import Plain, calls_in
from ferrule.evals import bfcl
from ferrule.evals.bfcl.grading import Grade, grade
from ferrule.files import json_records
from ferrule.models import ModelRequest, Reply, ToolCall
from ferrule.models.local import LocalModel
from ferrule.models.model import Delta, TextDelta
from ferrule.text import Json

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
_PER_CATEGORY = 40


def measured_cases(folder: Path) -> list[bfcl.BfclCase]:
    """Nothing was tuned on them. The categories take turns, so any start of the list is an even sample."""
    drawn = [random.Random(0).sample(bfcl.load(folder, [category]), _PER_CATEGORY) for category in CATEGORIES]
    return [case for row in zip(*drawn, strict=True) for case in row]


class _WordsBegan(Exception):
    pass


def calls_of(model: LocalModel, request: ModelRequest) -> list[ToolCall]:
    """The default model makes no call once it has begun to answer in words, so those are not waited for."""

    def stop_at_words(delta: Delta) -> None:
        if isinstance(delta, TextDelta):
            raise _WordsBegan

    try:
        return asyncio.run(model.reply(request, stop_at_words)).calls
    except _WordsBegan:
        return []


def _ferrule() -> Callable[[bfcl.BfclCase], Json]:
    model = LocalModel()
    return lambda case: {"calls": [[call.name, call.arguments] for call in calls_of(model, case.request())]}


CONTENDERS = {"plain": lambda: Plain(hastened=True).answer, "ferrule": _ferrule}


def answer_all(contender: str, cases: list[bfcl.BfclCase], results: Path) -> None:
    done = _records(contender, results)
    if left := [case for case in cases if case.id not in done]:
        answer = CONTENDERS[contender]()
        for case in left:
            record = {"id": case.id} | answer(case)
            with (results / f"{contender}.jsonl").open("a", encoding="utf-8") as file:
                print(json.dumps(record), file=file)


def report(cases: list[bfcl.BfclCase], results: Path) -> None:
    records = [_records(contender, results) for contender in CONTENDERS]
    grades = [[_grade(case, each[case.id]) for case in cases] for each in records]
    table("", "`generate`", "Ferrule")
    for category in CATEGORIES:
        chosen = [at for at, case in enumerate(cases) if case.category == category]
        _row(f"Right: {category}", [[each[at].verdict.passed for at in chosen] for each in grades])
    _row("Errors", [[not grade.verdict.passed for grade in each] for each in grades])
    _row("Calls that fit their schema", [[fits for grade in each for fits in grade.valid] for each in grades])
    pairs = [(plain.verdict.passed, ours.verdict.passed) for plain, ours in zip(*grades, strict=True)]
    row("Right where the other is wrong", pairs.count((True, False)), pairs.count((False, True)))


def _row(name: str, columns: list[list[bool]]) -> None:
    row(name, *(share(sum(marks), len(marks)) for marks in columns))


def _grade(case: bfcl.BfclCase, record: Json) -> Grade:
    calls = calls_in(record["text"]) if "text" in record else [ToolCall("", *call) for call in record["calls"]]
    return grade(case, case.request(), Reply(list(calls)))


def _records(contender: str, results: Path) -> dict[str, Json]:
    path = results / f"{contender}.jsonl"
    return {record["id"]: record for _, record in json_records(path)} if path.exists() else {}


@command
def main(folder: Path, results: Path) -> None:
    results.mkdir(parents=True, exist_ok=True)
    for contender in CONTENDERS:
        answer_all(contender, measured_cases(folder), results)
    report(measured_cases(folder), results)
