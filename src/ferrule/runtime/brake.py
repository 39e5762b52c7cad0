"""Stopping work on a run at a moment when that cuts off no write."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Generic, TypeVar

from ferrule.runtime.attempt import inside_tool

T = TypeVar("T")

_brake: contextvars.ContextVar[Brake[Any] | None] = contextvars.ContextVar("brake", default=None)
_NO_BRAKE = contextlib.nullcontext()


class Brake(Generic[T]):
    """Does some work in a task. A plain cancel would leave a write that is under way `unknown`, and `pull` does not."""

    is_pulled = False

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self._writes, self._outer = 0, _brake.get()
        context = contextvars.copy_context()
        context.run(_brake.set, self)
        self.task = asyncio.create_task(work, context=context)

    async def pull(self) -> None:
        """Start no more writes, let those under way end, and then cancel the work and wait for it."""
        self.is_pulled = True
        if not self._writes:
            self.task.cancel()
        await asyncio.wait([self.task])

    @contextlib.asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        # A tool may run an agent of its own, and then cannot end unless that one goes on.
        if self.is_pulled and not inside_tool.get():
            await asyncio.Event().wait()
        self._writes += 1
        try:
            async with self._outer._writing() if self._outer else _NO_BRAKE:
                yield
        finally:
            self._writes -= 1
            if self.is_pulled and not self._writes:
                self.task.cancel()


async def for_at_most(seconds: float, work: Coroutine[Any, Any, T]) -> T | None:
    """None if the time ran out."""
    brake = Brake(work)
    try:
        if not (await asyncio.wait([brake.task], timeout=seconds))[0]:
            await brake.pull()
    finally:
        if brake.task.cancel():  # The caller itself was cancelled.
            await asyncio.wait([brake.task])
    return None if brake.is_pulled and brake.task.cancelled() else brake.task.result()


def uninterrupted() -> contextlib.AbstractAsyncContextManager[None]:
    """Around a write, from before it is counted against any limit until its end is on record."""
    return brake._writing() if (brake := _brake.get()) else _NO_BRAKE


def is_braking() -> bool:
    """Whether a cancel only means that the work goes on elsewhere."""
    brake = _brake.get()
    while brake and not brake.is_pulled:
        brake = brake._outer
    return brake is not None
