"""`python -m benchmarks.context.summaries`: how often the answer survives when 5,000 tokens become 200.

--part is "held-out" or "tuning". --model adds summaries written by that model.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.common import command, row, table
from benchmarks.context import records
from benchmarks.context.manuals import MANUALS
from ferrule import Agent, Limits, tool
from ferrule.agent import Summarizer
from ferrule.frames import unframed
from ferrule.select.embedding import default_embedder
from ferrule.testing import ScriptedModel, call

_BYTES, _TOKENS, _DOCUMENTS = 20_000, 200, 3
_PARTS = {
    "tuning": (list(records.SUBJECTS)[:2], list(records.FORMATS)[:8]),
    "held-out": (list(records.SUBJECTS)[2:], list(records.FORMATS)),
}
"""The held-out part has other subjects, other manuals, and seven more formats."""


class Case(NamedTuple):
    form: str
    text: str
    question: str
    is_paraphrase: bool
    needed: tuple[str, ...]
    """All of these must be in what the model is shown."""

    @property
    def column(self) -> str:
        kind = "records" if self.form in records.FORMATS else "prose and code"
        return f"{kind}, {'paraphrased' if self.is_paraphrase else 'literal'}"


def _spaced(text: str) -> str:
    return " ".join(text.split())


def cases(part: str) -> Iterator[Case]:
    subjects, forms = _PARTS[part]
    for subject, form, number in ((s, f, n) for s in subjects for f in forms for n in range(_DOCUMENTS)):
        text, record, field = records.document(subject, form, _BYTES, f"{subject}/{form}/{number}")
        for question in (field.literal, field.paraphrase):
            needed = (record["name"], record[field.key])  # A value is of no use unless it says whose it is.
            yield Case(form, text, question.format(record["name"]), question is field.paraphrase, needed)
    for form, text, rows in MANUALS[part]:
        for answer, *questions in rows:
            if answer in _spaced(text[:_BYTES]):  # Another Python may word it differently.
                yield from (Case(form, text[:_BYTES], it, it is questions[1], (answer,)) for it in questions)


async def shown(case: Case, **settings: object) -> str:
    fetch = tool(lambda: case.text, name="fetch", effect="read")
    agent = Agent(ScriptedModel(call("fetch"), "Done."), [fetch], store="memory", **settings)
    [outcome] = (await agent.run(case.question)).outcomes
    assert "summary_failed" not in outcome.details
    return outcome.content


@command
async def main(part: str = "held-out", model: str = "", by_format: bool = False) -> None:
    ways = {"cut": {"limits": Limits(result_tokens=_TOKENS)}, "keywords": {"summarize": Summarizer(embedder=None)}}
    if default_embedder():
        ways["keywords and embeddings"] = {"summarize": Summarizer()}
    if model:
        ways[model] = {"summarize": Summarizer(model, timeout=600)}
    by_column = defaultdict(list)
    for case in cases(part):
        by_column[case.form if by_format else case.column].append(case)
    table("", *(f"{name} ({len(each)})" for name, each in by_column.items()), "Tokens")
    for way, settings in ways.items():
        cells, sizes = [], []
        for group in by_column.values():
            texts = [await shown(case, **settings) for case in group]
            read = [_spaced(unframed(text)) for text in texts]  # The frame escapes quotes and line ends.
            kept = [all(it in text for it in case.needed) for case, text in zip(group, read, strict=True)]
            cells.append(f"{statistics.mean(kept):.0%}")
            sizes += [len(text.encode()) / 4 for text in texts]
        row(way, *cells, f"{statistics.mean(sizes):.0f}")
