"""Toolformer's four stages, over a corpus and a folder."""

from __future__ import annotations

import functools
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ferrule.errors import UsageError
from ferrule.files import read_text, write_text
from ferrule.runtime.runtime import Runtime
from ferrule.text import digest, written
from ferrule.train.settings import Example, Progress, Settings, require_extra
from ferrule.train.toolformer.calling import Caller
from ferrule.train.toolformer.corpus import Text, read_corpus
from ferrule.train.toolformer.notation import MAX_RESULT_CHARACTERS, Call, with_calls
from ferrule.train.toolformer.notebook import Notebook, key_of
from ferrule.train.toolformer.scoring import score
from ferrule.train.toolformer.skills import MAX_INPUT_TOKENS, Skill
from ferrule.train.trajectories import refuse

RECORD = "toolformer.json"

_FILES = {"sample": "sampled.jsonl", "execute": "executed.jsonl", "filter": "scored.jsonl"}
# The same call may work the next time.
_PASSING = frozenset({"timeout", "tool_failed", "rate_limited", "over_budget", "missing_secret", "fallbacks_exhausted"})


class _Job(NamedTuple):
    skill: Skill
    text: Text


@dataclass(frozen=True, slots=True)
class Tally:
    """How far one tool's calls have come."""

    tool: str
    texts: int
    sampled: int
    answered: int
    shortened: int
    """Results that were too long, and end in "…"."""
    errors: dict[str, int]
    kept: int


class Toolformer:
    """Teaches a model to call tools inside plain text (Schick et al., 2023).

    Everything is checked when it is made. A stage skips what the folder already holds.

    Args:
        model: A repository on Hugging Face, or a folder. It needs no chat template.
        corpus: A .txt file with one text a line, or a .jsonl file of `{"text": ..., "date": ...}`.
        out: The folder for each stage's results. The tuned model is `out/model`.
        settings: For fine-tuning. Its `seed` and `cpu` hold for every stage.
        runtime: Runs those of the tools that it has, with its policy, secrets and journal.
        limit: Use only this many texts, from the start.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        skills: Sequence[Skill],
        corpus: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        settings: Settings | None = None,
        runtime: Runtime | None = None,
        limit: int | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        if not all(isinstance(skill, Skill) for skill in skills):
            raise UsageError("Each tool needs examples. Give it as Skill(tool, examples).")
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be 1 or more, not {limit}.")
        self.out, self._skills, self._settings = Path(out).expanduser(), skills, settings or Settings()
        self._caller, self._tell = Caller([skill.tool for skill in skills], runtime), on_progress or (lambda _: None)
        self._texts = read_corpus(Path(corpus))[:limit]
        self._jobs = [job for skill in skills for job in _jobs(skill, self._texts)]
        if self.out.exists() and not (self.out / RECORD).exists() and (self.out.is_file() or any(self.out.iterdir())):
            raise UsageError(f"{self.out} holds other files. Name a new or empty folder.")
        require_extra()
        from ferrule.train.toolformer.network import Network

        self._network = Network(os.fspath(model), cpu=self._settings.cpu)
        refuse(list(self._far_too_long()))
        refuse(list(self._too_long_to_sample()))
        self._model_key = _model_key(self._network.source.name)
        self._notebooks = {stage: Notebook(self.out / name) for stage, name in _FILES.items()}
        self._write_record(self.out)

    def run(self) -> Path:
        """All the stages. It returns the tuned model's folder."""
        return self.tune(self.annotate())

    def annotate(self) -> dict[Text, list[Call]]:
        """Sample, execute and filter. It returns the texts that kept a call, and writes them to annotated.jsonl."""
        self._sample()
        self._work("execute", self._executed)
        self._work("filter", lambda job: score(self._network, job.text.text, self._answered(job), job.skill.min_gain))
        kept = self._kept()
        lines = [{"text": with_calls(text.text, calls), "place": text.place} for text, calls in kept.items()]
        write_text(self.out / "annotated.jsonl", "".join(written(line) + "\n" for line in lines))
        return kept

    def tune(self, kept: Mapping[Text, Sequence[Call]]) -> Path:
        """Fine-tune on what `annotate` gave, with the loss on every token."""
        from ferrule.train.tuning import tune

        examples = {text: self._network.tokens.with_calls(text.text, calls) for text, calls in kept.items()}
        if not examples:
            raise UsageError(
                "No call was kept, so there is nothing to tune on. Try more texts, more samples, a larger model, "
                "or a lower min_gain."
            )
        refuse([fault for text, ids in examples.items() for fault in self._too_long(text, len(ids), "its calls")])
        self._network.unload()
        tune(
            self._network.source,
            folder := self.out / "model",
            [Example(ids) for ids in examples.values()],
            settings=self._settings,
            on_progress=lambda progress: self._tell(progress._replace(stage="tune")),
        )
        self._write_record(folder)
        return folder

    def tallies(self) -> list[Tally]:
        return [self._tally(skill, [job for job in self._jobs if job.skill is skill]) for skill in self._skills]

    def _tally(self, skill: Skill, jobs: list[_Job]) -> Tally:
        executed = [call for job in jobs for call in self._found("execute", job) or ()]
        results = [call.result for call in executed if call.result is not None]
        scored = [call for job in jobs for call in self._found("filter", job) or ()]
        return Tally(
            tool=skill.name,
            texts=len(jobs),
            sampled=sum(len(self._found("sample", job) or ()) for job in jobs),
            answered=len(results),
            shortened=sum(len(result) == MAX_RESULT_CHARACTERS and result.endswith("…") for result in results),
            errors=dict(Counter(call.error for call in executed + scored if call.error).most_common()),
            kept=sum(len(self._passed(job)) for job in jobs),
        )

    def _work(self, stage: str, do: Callable[[_Job], Sequence[Call]]) -> None:
        """The jobs that are still to do."""
        due = [job for job in self._jobs if not _is_final(self._found(stage, job))]
        for done, job in enumerate(due, len(self._jobs) - len(due)):
            self._tell(Progress(stage, done, len(self._jobs)))
            self._notebooks[stage].put(self._key(stage, job), job.text.place, do(job))
        self._tell(Progress(stage, len(self._jobs), len(self._jobs)))

    def _sample(self) -> None:
        from ferrule.train.toolformer.sampling import Sampler

        skills = {skill.name: skill for skill in self._skills}
        sampler_of = functools.lru_cache(1)(lambda name: Sampler(self._network, skills[name]))

        def sample(job: _Job) -> list[Call]:
            # Its own seed, so that a text's samples do not depend on which texts came before.
            seed = int(digest(f"{self._settings.seed} {job.skill.name} {job.text.text}".encode())[:15], 16)
            return sampler_of(job.skill.name).sample(job.text.text, seed)

        self._work("sample", sample)

    def _executed(self, job: _Job) -> list[Call]:
        """Calls that failed for a passing reason, such as a timeout, are run again."""
        calls = self._found("execute", job) or self._found("sample", job) or []
        due = [call for call in calls if call.result is None and (call.error is None or call.error in _PASSING)]
        ended = dict(zip(due, self._caller.run(due, job.text.date), strict=True))
        return [ended.get(call, call) for call in calls]

    def _kept(self) -> dict[Text, list[Call]]:
        """Of several calls that passed at one position, the best."""
        best: dict[Text, dict[int, Call]] = {text: {} for text in self._texts}
        passed = [(job.text, call) for job in self._jobs for call in self._passed(job)]
        for text, call in sorted(passed, key=lambda each: each[1].gain or 0):
            best[text][call.offset] = call
        return {text: [calls[offset] for offset in sorted(calls)] for text, calls in best.items() if calls}

    def _found(self, stage: str, job: _Job) -> list[Call] | None:
        return self._notebooks[stage].get(self._key(stage, job))

    def _key(self, stage: str, job: _Job) -> str:
        skill, text = job
        if stage == "sample":
            return key_of(self._model_key, self._settings.seed, skill.sampling_key, text.text)
        if stage == "execute":
            return key_of(skill.tool.fingerprint, text.date, self._found("sample", job), text.text)
        return key_of(self._model_key, float(skill.min_gain), self._answered(job), text.text)

    def _answered(self, job: _Job) -> list[Call]:
        return [call for call in self._found("execute", job) or () if call.result is not None]

    def _passed(self, job: _Job) -> list[Call]:
        return [call for call in self._found("filter", job) or () if call.passes(job.skill.min_gain)]

    def _far_too_long(self) -> Iterator[str]:
        for skill in self._skills:
            if fault := self._network.overflow(skill.prompt):
                yield f"The prompt for {skill.name} {fault} Give fewer or shorter examples."
        for text in dict.fromkeys(job.text for job in self._jobs):
            if fault := self._network.overflow(text.text):
                yield f"{text.place}: this text {fault} Split it."

    def _too_long_to_sample(self) -> Iterator[str]:
        tokens = self._network.tokens
        prompts = {
            skill.name: len(tokens.text(skill.prompt + skill.question("") + skill.name).ids) for skill in self._skills
        }
        for skill, text in self._jobs:
            length = prompts[skill.name] + 2 * len(tokens.piece(text.text)) + MAX_INPUT_TOKENS + len(tokens.start) + 1
            yield from self._too_long(text, length, f"a copy of it, a call, and the examples of {skill.name}")

    def _too_long(self, text: Text, length: int, additions: str) -> Iterator[str]:
        if length > self._network.window:
            yield (
                f"{text.place}: with {additions}, this text takes {length:,} tokens, and the model's window holds "
                f"{self._network.window:,}. Split it."
            )

    def _write_record(self, folder: Path) -> None:
        record = {"model": self._network.source.name, "tools": [skill.name for skill in self._skills]}
        write_text(folder / RECORD, json.dumps(record, indent=2) + "\n")


def taught_tools(model: Path) -> list[str]:
    """Their names, if the folder came from `Toolformer`."""
    try:
        return list(map(str, json.loads(read_text(model / RECORD))["tools"]))
    except (ValueError, LookupError, TypeError):
        return []


def _jobs(skill: Skill, texts: Sequence[Text]) -> list[_Job]:
    if jobs := [_Job(skill, text) for text in texts if text.date or not skill.needs_date]:
        return jobs
    raise UsageError(f'{skill.name} needs texts with dates: a .jsonl file of {{"text": ..., "date": "2024-03-31"}}.')


def _is_final(calls: list[Call] | None) -> bool:
    return calls is not None and not any(call.error in _PASSING for call in calls)


def _model_key(name: str) -> str:
    """A folder's weights may be replaced under the same name."""
    if not (folder := Path(name).expanduser()).is_dir():
        return name
    return key_of([(file.name, file.stat().st_mtime_ns) for file in sorted(folder.iterdir()) if file.is_file()])
