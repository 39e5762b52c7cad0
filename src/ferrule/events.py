"""The events that `Agent.stream` yields."""

from ferrule.agent.events import Event, Finished, PartialOutput, StepStarted
from ferrule.models.model import Notice, Retrying, TextDelta, ThinkingDelta
from ferrule.runtime.progress import CallFinished, CallProgress, CallStarted

__all__ = [
    "CallFinished",
    "CallProgress",
    "CallStarted",
    "Event",
    "Finished",
    "Notice",
    "PartialOutput",
    "Retrying",
    "StepStarted",
    "TextDelta",
    "ThinkingDelta",
]
