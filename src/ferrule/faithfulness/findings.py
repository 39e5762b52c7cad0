"""What the check is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

Kind: TypeAlias = Literal["number", "unit", "id", "empty", "success"]


class Result(Protocol):
    """How a call ended. An `Outcome` is one."""

    @property
    def tool(self) -> str: ...

    @property
    def status(self) -> str:
        """Either "ok", "unknown", or another word for a call that did not succeed."""

    @property
    def text(self) -> str:
        """JSON or prose."""

    @property
    def looks_failed(self) -> bool:
        """It is "ok", but has the usual form of an error."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Something in an answer that the results do not support."""

    kind: Kind
    """A wrong date or time counts as a "number"."""
    words: str
    """Those of the answer that no result supports."""
    message: str
    """What is wrong and what to do, for the model."""
