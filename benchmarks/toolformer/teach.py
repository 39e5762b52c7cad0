"""Every stage on GSM8K's text. The calls are the model's own: the annotations only judge them afterwards.

Three positions a text, in place of twenty, make it fit a CPU. The tuned model will be OUT/taught/model.
"""

import dataclasses
import json
from pathlib import Path

from benchmarks.common import command
from benchmarks.intervals import ratio, share
from benchmarks.toolformer import MODEL, gsm8k
from ferrule.train.settings import Progress, Settings
from ferrule.train.toolformer import Call, Skill, Toolformer, calculator
from ferrule.train.toolformer.calling import Caller

_SETTINGS = Settings(epochs=5, batch_size=8, learning_rate=1e-3)


def _judge_samples(skill: Skill, annotations: list[list[Call]], scored: Path) -> None:
    """A sampled call is true if an annotation has its position and its result."""
    entries = map(json.loads, scored.read_text(encoding="utf-8").splitlines())
    by_line = {int(entry["place"].rpartition(":")[2]): entry["calls"] for entry in entries}
    caller, tallies = Caller([skill.tool], None), {True: list[tuple[int, int]](), False: list[tuple[int, int]]()}
    for line, calls in enumerate(annotations, 1):
        expected = {(call.offset, call.result) for call in caller.run(calls, None)}
        sampled = [Call(**call) for call in by_line[line]]
        for is_true, tally in tallies.items():
            alike = [call for call in sampled if ((call.offset, call.result) in expected) == is_true]
            tally.append((sum(call.passes(skill.min_gain) for call in alike), len(alike)))
    print(f"true samples: kept {share(tallies[True])}\nother samples: kept {share(tallies[False])}")
    print(f"true over other: {ratio(tallies[True], tallies[False])}")


def _show(progress: Progress) -> None:
    if progress.step % 20 == 0:
        print(progress, flush=True)


@command
def main(data: Path, out: Path, model: str = MODEL, count: int = 400) -> None:
    out.mkdir(parents=True, exist_ok=True)
    corpus, marked = out / "corpus.txt", gsm8k.shortest_without_working(data, count)
    corpus.write_text("\n".join(text for text, _ in marked), encoding="utf-8")
    skill = dataclasses.replace(calculator(grounded=True), positions=3)
    former = Toolformer(model, [skill], corpus, out / "taught", settings=_SETTINGS, on_progress=_show)
    kept = former.annotate()
    folder = former.tune(kept)
    print(*former.tallies(), f"{sum(map(len, kept.values()))} calls in {len(kept)} texts made {folder}", sep="\n")
    _judge_samples(skill, [calls for _, calls in marked], former.out / "scored.jsonl")
