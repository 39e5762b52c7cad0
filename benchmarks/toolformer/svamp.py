"""SVAMP, zero-shot: the first number that the model writes after the question and "The answer is".

`data` is the folder of SVAMP.json, and `tuned` what `teach` made. --larger puts in numbers of three to five digits.
"""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import command
from benchmarks.intervals import ratio, share
from benchmarks.toolformer import MODEL
from ferrule import sandbox
from ferrule.errors import ToolError
from ferrule.train.toolformer import Completion, Decoding, InlineModel, calculator

_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
_WHOLE = re.compile(r"\d+(?:\.0)?")
# As in the paper, where the model writes a sum, its answer is the number after the equals sign.
_SUM = re.compile(r"\D*\d[\d.,]*\s*[-+*/x][\d\s.,$()+\-*/x]*=")
_ENDED = re.compile(r"\d(?:[.,]\D|\s*[^\d\s.,$()+\-*/x=]|\n)")

Problem = tuple[str, float]


def _tallies(name: str, model: str | Path, problems: list[Problem], max_calls: int) -> list[tuple[int, int]]:
    prompts, answers = zip(*problems, strict=True)
    decoding = Decoding(max_tokens=20, max_calls=max_calls, until=_ENDED.search)
    completions = list(InlineModel(model, [calculator()]).complete_all(prompts, decoding))
    tallies = [(int(is_right(each, answer)), 1) for each, answer in zip(completions, answers, strict=True)]
    answered = sum(any(call.result for call in each.calls) for each in completions)
    print(f"{name}: {share(tallies)}; {answered} with an answered call", flush=True)
    return tallies


def is_right(completion: Completion, answer: float) -> bool:
    """A tool's result does not count: the model has to write the number itself."""
    written = _SUM.match(completion.text)
    first = _NUMBER.search(completion.text, written.end() if written else 0)
    return first is not None and abs(float(first[0].replace(",", "")) - answer) < 0.005


def _prompt(record: dict[str, str]) -> str:
    return f"{record['Body'].strip()} {record['Question'].strip()} The answer is"


def _with_larger_numbers(records: list[dict[str, str]]) -> Iterator[Problem]:
    """Each number is replaced, in the text and in the equation, by a larger one, keeping their order.

    A problem is left out if its equation has a number that its text has not, or no draw gives a whole answer.
    """
    chance = random.Random(0)
    for record in records:
        prompt, equation = _prompt(record), record["Equation"]
        numbers = sorted({int(each) for each in re.findall(r"\d+", prompt)})
        if not {int(float(each)) for each in _WHOLE.findall(equation)} <= set(numbers):
            continue
        for _ in range(20_000):
            larger = dict(zip(numbers, sorted(_draw(chance, len(numbers))), strict=True))
            try:
                answer = sandbox.calculator(_replaced(equation, larger))
            except ToolError:
                continue
            if answer.isdigit():
                yield _replaced(prompt, larger), float(answer)
                break


def _draw(chance: random.Random, count: int) -> list[int]:
    return [round(10 ** chance.uniform(2, 5)) for _ in range(count)]


def _replaced(text: str, larger: dict[int, int]) -> str:
    return _WHOLE.sub(lambda number: str(larger[int(float(number[0]))]), text)


@command
def main(data: Path, tuned: Path, model: str = MODEL, count: int = 1000, larger: bool = False) -> None:
    records = json.loads((data / "SVAMP.json").read_text(encoding="utf-8"))
    problems = list(_with_larger_numbers(records) if larger else ((_prompt(each), each["Answer"]) for each in records))
    problems = random.Random(0).sample(problems, min(count, len(problems)))
    called = _tallies("tuned, with calls", tuned, problems, max_calls=1)
    disabled = _tallies("tuned, calls disabled", tuned, problems, max_calls=0)
    base = _tallies("base model", model, problems, max_calls=0)
    print(f"with calls over disabled: {ratio(called, disabled)}; over the base model: {ratio(called, base)}")
