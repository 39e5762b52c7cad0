"""Turns the events that a run emits into a stream."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from ferrule.agent.events import Finished
from ferrule.agent.result import Result


class Listener:
    def __init__(self) -> None:
        self._events: deque[Any] = deque()
        self._has_news = asyncio.Event()
        self._is_drained = asyncio.Event()

    def emit(self, event: Any) -> None:
        if not self._events:
            self._has_news.set()
            self._is_drained.clear()
        self._events.append(event)

    async def caught_up(self) -> None:
        """The run waits for this between steps, so it does nothing new once its reader has stopped reading."""
        await self._is_drained.wait()

    async def stream(self, work: Callable[[Listener], Coroutine[Any, Any, Result[Any]]]) -> AsyncGenerator[Any, None]:
        events = self._events
        task = asyncio.create_task(work(self))
        task.add_done_callback(lambda _: self._has_news.set())
        try:
            while True:
                while events:
                    yield events.popleft()
                if task.done():
                    break
                self._has_news.clear()
                self._is_drained.set()
                await self._has_news.wait()
            yield Finished(task.result())
        finally:
            if task.cancel():
                await asyncio.wait([task])
            if not task.cancelled():
                task.exception()  # A reader that has left is not told.
