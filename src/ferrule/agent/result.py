"""How a run ended, or why it has not."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from ferrule.errors import UnfinishedError
from ferrule.models import Usage
from ferrule.policy import Request
from ferrule.runtime import Outcome

Output = TypeVar("Output", default=str, covariant=True)


@dataclass(slots=True)
class Result(Generic[Output]):
    """How a run ended, or why it paused or stopped."""

    status: Literal["done", "paused", "stopped"]
    run_id: str
    usage: Usage
    """Of the whole run, with the steps before a pause."""
    text: str = ""
    """The model's last words, also when it did not finish."""
    outcomes: list[Outcome] = field(default_factory=list, repr=False)
    """Of every call, in order."""
    warnings: list[str] = field(default_factory=list)
    pending: list[Request] = field(default_factory=list)
    reason: str | None = None
    """Why it stopped: the name of a limit, or "length", "refusal", "blocked", "continued" or "cancelled"."""
    explanation: str = field(default="", repr=False)
    """For an unfinished run: what it waits for or why it stopped, and what to do."""
    is_fallback: bool = False
    """The model gave no valid typed output, so `output` is the caller's fallback."""
    saw_untrusted: bool = False
    """Untrusted content reached the model in this conversation, so the output may be an outsider's words."""
    _output: Any = field(default=None, repr=False)

    @property
    def output(self) -> Output:
        """The answer, or the value of the tool that ended the run."""
        if self.status != "done":
            raise UnfinishedError(f"Run {self.run_id!r} has no output. {self.explanation}")
        output: Output = self._output
        return output
