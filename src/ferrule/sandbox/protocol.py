"""What a sandbox must do. Code runs until it is blocked on calls to the host, and goes on with all their answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol

from ferrule.errors import ToolError, UsageError

SCRATCH = "/scratch"
MAX_BATCH_BYTES = 2**24


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxLimits:
    """What sandboxed code may use."""

    seconds: float = 10
    """For one call, not counting the time that it waits for tools."""
    memory_bytes: int = 512 * 2**20
    threads: int = 32
    """Code can start no other process, and on Monty no thread."""
    disk_bytes: int = 32 * 2**20
    """All that the scratch folder holds."""
    files: int = 1000
    """Files and folders in the scratch folder."""
    output_bytes: int = 2**20
    """What one call prints."""
    code_bytes: int = 2**16
    tool_calls: int = 1000
    """Those that one call makes."""
    tool_bytes: int = 128 * 2**20
    """The text of their arguments and results, all of which the host keeps while the code runs."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            value, kind = getattr(self, limit.name), "number" if limit.type == "float" else "whole number"
            if not (isinstance(value, int | float if kind == "number" else int) and 0 < value < math.inf):
                raise UsageError(f"SandboxLimits({limit.name}=) must be a {kind} above zero, not {value!r}.")


class Job(NamedTuple):
    """Code to run. Both parts may use `await` at the top level, and two names that the sandbox defines.

    `_call(tool, text)` gives an awaitable for the host's answer. `_wait(awaitable)` awaits it in a plain function.
    """

    prelude: str
    """Runs first. Its lines are never those of an error."""
    code: str
    write: Callable[[str], None]
    """Takes what is printed, as it is printed, on any thread."""
    clock: Callable[[], float]
    """Gives the time of day whenever the code asks for it, on any thread."""


class HostCall(NamedTuple):
    tool: str
    text: str


class Answer(NamedTuple):
    value: Any = None
    """Plain JSON data."""
    error: str | None = None
    """Raised in the code as a `RuntimeError`."""


@dataclass(slots=True)
class Finished:
    error: str | None = None
    """The exception that ended the code, as in "KeyError: 'a'"."""
    line: int | None = None
    """The innermost line of this job's code on the way to that exception."""
    unawaited: list[str] = field(default_factory=list)
    """The tools of the calls that were made but never waited for, and so never reached the host."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The regular files that the job made or changed, by their paths in the scratch folder."""


class Interpreter(Protocol):
    """Keeps its variables and files from one job to the next. It works from any event loop.

    `start` and `resume` raise `ToolError` if it has passed a limit or died. After that, or a cancel, it is closed by
    its caller, who also keeps the limits on time and output.
    """

    async def start(self, job: Job) -> Sequence[HostCall] | Finished: ...

    async def resume(self, answers: Sequence[Answer]) -> Sequence[HostCall] | Finished: ...

    def close(self) -> None:
        """End it, whatever it is doing. This never blocks, and may be called twice."""


class Sandbox(Protocol):
    """A place to run a model's Python."""

    @property
    def description(self) -> str:
        """Tells the model which Python this is, and what it can import."""

    async def open(self, limits: SandboxLimits, seed: str) -> Interpreter:
        """A fresh interpreter, whose random numbers follow from `seed`. It refuses with `unavailable`."""


def unavailable(reason: str) -> ToolError:
    return ToolError(
        f"The code was not run, because it cannot be isolated here: {reason}",
        "sandbox_unavailable",
        "Tell the user. Other code will not run either.",
    )


def out_of_memory(limits: SandboxLimits) -> ToolError:
    return ToolError(
        f"The code was stopped: it needs more than {limits.memory_bytes:,} bytes of memory.",
        "memory_limit",
        "Work on less at a time.",
    )


def batch_too_large() -> ToolError:
    message = f"The code was stopped: the calls that it made at once hold more than {MAX_BATCH_BYTES:,} bytes."
    return ToolError(message, "too_large", "Do less at a time.")


def crashed() -> ToolError:
    return ToolError("The interpreter ended before the code did.", "crashed", "Try another way.")
