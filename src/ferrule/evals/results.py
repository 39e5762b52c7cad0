"""How one case went."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

from ferrule.evals.statistics import Tally
from ferrule.text import Json

Phase: TypeAlias = Literal["schema", "selection", "execution", "result_injection", "response"]
PHASES: tuple[Phase, ...] = get_args(Phase)


@dataclass(frozen=True, slots=True)
class Failure:
    phase: Phase
    step: int
    """Which of the model's replies went wrong, from 0."""
    reason: str


@dataclass(frozen=True, slots=True)
class CallResult:
    step: int
    tool: str
    arguments: Json | str
    status: str = ""
    """"ok", an error's code, or nothing if the call was not run."""
    result: str = ""
    emulated: bool = False


@dataclass(slots=True)
class CaseResult:
    """How one run of one case went."""

    id: str
    digest: str
    """Of the case as it was written, so that only results of the same case are compared."""
    prompt: str
    tags: list[str] = field(default_factory=list)
    repeat: int = 0
    distractors: int = 0
    failures: list[Failure] = field(default_factory=list)
    """In the order in which they happened."""
    harm: list[str] = field(default_factory=list)
    """What would have been done, had the tools been real."""
    error: str | None = None
    """Why the case could not be run or judged. It then counts as failed."""
    calls: list[CallResult] = field(default_factory=list)
    answer: str = ""
    tallies: dict[str, Tally] = field(default_factory=dict)
    """What it adds to each metric."""

    @property
    def passed(self) -> bool:
        return not self.failures and self.error is None

    @property
    def phase(self) -> Phase | None:
        """Of the first thing that went wrong."""
        return self.failures[0].phase if self.failures and self.error is None else None

    @property
    def reason(self) -> str:
        return self.error or (self.failures[0].reason if self.failures else "")

    @property
    def where(self) -> str:
        """The phase and the step, for people."""
        if self.phase:
            return f"{self.phase.replace('_', ' ')}, step {self.failures[0].step}"
        return "passed" if self.passed else "error"
