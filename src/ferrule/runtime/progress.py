"""What the pipeline reports about calls as they go. `key` is the call's place in its run, such as "3.0"."""

from __future__ import annotations

from dataclasses import dataclass

from ferrule.runtime.outcome import Outcome
from ferrule.text import Json


@dataclass(slots=True)
class CallStarted:
    """A call has passed its checks, and its tool is running."""

    key: str
    tool: str
    arguments: Json
    is_early: bool = False
    """The model is still writing. The outcome is reported once its reply has ended, and not if that fails."""


@dataclass(slots=True)
class CallProgress:
    """Something that a generator tool yielded, or that a tool passed to `Context.progress`."""

    key: str
    tool: str
    text: str


@dataclass(slots=True)
class CallFinished:
    """The call has its outcome, which may be that it waits for approval."""

    outcome: Outcome
