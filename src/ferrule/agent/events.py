"""What the loop itself reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeAlias

from ferrule.agent.result import Output, Result
from ferrule.models.model import Notice, Retrying, TextDelta, ThinkingDelta
from ferrule.runtime.progress import CallFinished, CallProgress, CallStarted


@dataclass(slots=True)
class StepStarted:
    """The model is being asked."""

    run_id: str
    step: int


@dataclass(slots=True)
class Finished(Generic[Output]):
    """Always the last event."""

    result: Result[Output]


Event: TypeAlias = (
    StepStarted
    | TextDelta
    | ThinkingDelta
    | Retrying
    | Notice
    | CallStarted
    | CallProgress
    | CallFinished
    | Finished[Output]
)
