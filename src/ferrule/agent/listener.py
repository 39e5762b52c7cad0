"""Turns the events that a run emits into a stream."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any

from ferrule.agent.events import Finished
from ferrule.agent.result import Result
from ferrule.bridge import sync_iterator

Work = Callable[["Listener"], Coroutine[Any, Any, Result[Any]]]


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

    async def stream(self, work: Work) -> AsyncGenerator[Any, None]:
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

    def stream_sync(self, work: Work) -> Generator[Any]:
        """Events that are waiting already are taken with no change of thread, which costs far more than one of them."""
        with contextlib.closing(sync_iterator(self.stream)(work)) as events:
            for event in events:
                yield event
                while self._events and not isinstance(event, Finished):
                    yield self._events.popleft()
