"""The bounds on a run."""

from __future__ import annotations

from dataclasses import dataclass, fields

from ferrule.errors import UsageError

BYTES_PER_TOKEN = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """The bounds on a run and on its calls. Passing one gives a clear message."""

    steps: int = 50
    """Replies from the model."""
    repeats: int = 4
    """Steps in a row that bring no new call and no new result."""
    tokens: int | None = None
    """Input and output together."""
    cost: float | None = None
    """US dollars, for the model and the tools together."""
    seconds: float | None = None
    """For one `run` or `resume`, so time spent paused does not count."""
    window: int | None = None
    """The tokens that a request and its reply may take together. By default, the model's context window."""
    depth: int = 4
    """Sub-agents and programs inside one another."""
    calls_per_step: int = 256
    concurrency: int = 32
    """Calls running at once."""
    irreversible_per_minute: int | None = 100
    """For each user, across all runs and processes on a store."""
    argument_bytes: int = 2**20
    argument_depth: int = 64
    result_tokens: int = 8000
    """How much of a result the model sees. It is never more than a fifth of the model's window."""
    result_bytes: int = 64 * 2**20
    """How much of a result is kept at all."""
    file_bytes: int = 3_750_000
    """A larger file reaches the model as a placeholder, since providers refuse it."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not (value is None and "None" in str(field.type)) and not (isinstance(value, int | float) and value > 0):
                raise UsageError(f"Limits({field.name}=) must be a number above zero, not {value!r}.")


def checked(limits: Limits | None) -> Limits | None:
    if not isinstance(limits, Limits | None):
        raise UsageError(f"limits must be a Limits, as in Limits(steps=100), not {limits!r}.")
    return limits
