"""GSM8K's worked problems as plain text, with the calls that its annotations mark."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from ferrule.files import json_records
from ferrule.train.toolformer.notation import Call

_MARK = re.compile(r"<<([^=>]*)=[^>]*>>")
# A sum as the solutions write it out, such as `$12 x 3 = `, up to the annotation of its result.
_WORKING = re.compile(r"[$(]*\.?\d[\d\s.,$%()+\-–*/x×÷]*=\s*(?=\$?<<)")  # noqa: RUF001


@dataclass(frozen=True)
class Problem:
    question: str
    steps: list[str]
    answer: str


def problems(folder: Path) -> list[Problem]:
    found = []
    for _, record in json_records(folder / "train.jsonl"):
        *steps, last = record["answer"].split("\n")
        found.append(Problem(" ".join(record["question"].split()), steps, last.removeprefix("#### ")))
    return found


def unmarked(marked: str) -> tuple[str, list[Call]]:
    """The text without its annotations, and their calls, each before the space or dollar sign of its result."""
    text, *rest = _MARK.split(marked)
    calls = []
    for expression, following in zip(rest[::2], rest[1::2], strict=True):
        calls.append(Call("calculator", expression, len(text.rstrip(" $"))))
        text += following
    return text, calls


def as_published(problem: Problem) -> str:
    return "\n".join([problem.question, *problem.steps])


def without_working(problem: Problem) -> str | None:
    """The results alone, as prose has them, so that a call cannot be copied from the text.

    The last step becomes "The answer is". It is None unless every step is one sum that can be taken out cleanly.
    """
    steps = [" ".join(_WORKING.sub(" ", step).split()) for step in problem.steps]
    if len(steps) < 2 or any(len(_MARK.findall(step)) != 1 for step in steps):
        return None
    if any(re.search(r"[=*+/]|\d ?[x-] |^\$?<<", _MARK.sub("<<", step)) for step in steps[:-1]):
        return None
    last = _MARK.search(steps[-1])
    assert last
    sentences = [step.rstrip(".") + "." for step in steps[:-1]]
    return " ".join([problem.question, *sentences, f"The answer is {last[0]}{problem.answer}."])


def drawn(folder: Path, count: int, *, working: bool) -> list[tuple[str, list[Call]]]:
    texts = list(filter(None, map(as_published if working else without_working, problems(folder))))
    return list(map(unmarked, random.Random(0).sample(texts, count)))


def shortest_without_working(folder: Path, count: int) -> list[tuple[str, list[Call]]]:
    """Short texts cost the least to sample and to score."""
    texts = (unmarked(marked) for problem in problems(folder) if (marked := without_working(problem)))
    return sorted(texts, key=lambda each: len(each[0]))[:count]
