"""What the loop itself reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from ferrule.agent.result import Output, Result
from ferrule.models.model import Notice, Retrying, TextDelta, ThinkingDelta
from ferrule.runtime.progress import CallFinished, CallProgress, CallStarted


@dataclass(slots=True)
class StepStarted:
    """The model is being asked."""

    run_id: str
    step: int


@dataclass(slots=True)
class PartialOutput:
    """Typed output so far, as plain JSON. It is not validated, and its last string or number may yet grow."""

    value: Any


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
    | PartialOutput
    | CallStarted
    | CallProgress
    | CallFinished
    | Finished[Output]
)
"""Any of the things that `Agent.stream` yields."""
