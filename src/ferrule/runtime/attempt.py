"""One attempt at calling a user's function of any kind: sync or async, plain or generator."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import copy
import inspect
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ferrule.runtime.survey import Survey
from ferrule.runtime.threads import run_in_thread

_CLEANUP_SECONDS = 0.25
_PLAIN = frozenset({str, int, float, bool, type(None)})

inside_tool = contextvars.ContextVar("inside_tool", default=False)


@dataclass(slots=True)
class Exit:
    value: Any = None
    error: BaseException | None = None
    timed_out: bool = False
    survey: Survey | None = None


class Attempt:
    """Waits no longer than its timeout, even for a function that ignores being cancelled."""

    ended: threading.Event | None = None
    """Set once the function has ended, in whatever way, and `on_late` has been told."""
    _woken: asyncio.Future[None] | None = None

    def __init__(
        self,
        start: Callable[[], Any],
        is_async: bool,
        *,
        on_item: Callable[[Any], None] | None = None,
        on_size: Callable[[float], None] | None = None,
        on_late: Callable[[Exit], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """
        Args:
            on_item: Told of each thing that a generator yields, in the generator's thread. Only tools have it.
            on_size: Told how large each item of an iterator inside the result is.
            on_late: Told, in any thread, if the function ends after the wait for it was given up.
            stop: Set when that happens.
        """
        self._start, self._is_async, self._on_size = start, is_async, on_size
        self.on_item, self.on_late, self.stop = on_item, on_late, stop
        self._items: list[Any] = []
        self._exit: Exit | None = None
        self._stopping = self._abandoned = False
        self._guard = threading.Lock()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._exit is None

    @property
    def partial(self) -> Any:
        """What a generator has yielded: one text if it was all text, else a list. None if nothing."""
        items = self._items[:]
        return ("".join(items) if all(isinstance(item, str) for item in items) else items) if items else None

    async def run(self, timeout: float | None) -> Exit:
        self._loop = loop = asyncio.get_running_loop()
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        if self._is_async:
            self._task = loop.create_task(self._drive(self._start))
        else:
            context = contextvars.copy_context()
            run_in_thread(lambda: context.run(self._drive_blocking))
        timer = None
        try:
            if self._is_async:
                await asyncio.sleep(0)  # If its first step is also its last, there is nothing to wait for or to time.
            if self._exit is None:
                self._woken = loop.create_future()
                timer = None if timeout is None else loop.call_later(timeout, self._wake)
                await self._woken
            if self._exit is None:
                await self._interrupt()
        except asyncio.CancelledError:
            try:
                await self._interrupt()
            finally:
                if (end := self._abandon()) and self.on_late:
                    self.on_late(end)
            raise
        finally:
            if timer:
                timer.cancel()
        return self._abandon() or Exit(timed_out=True)

    def watch(self) -> threading.Event | None:
        """`ended`, or None if the function has ended already."""
        with self._guard:
            if self._exit is None:
                self.ended = threading.Event()
            return self.ended

    def _abandon(self) -> Exit | None:
        with self._guard:
            self._abandoned = True
            return None if self._exit is _STOPPED else self._exit

    async def _interrupt(self) -> None:
        self._stopping = True
        if self.stop:
            self.stop.set()
        if self._task and self._task.cancel():
            await asyncio.wait([self._task], timeout=_CLEANUP_SECONDS)

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)

    def _finish(self, end: Exit) -> None:
        end = _STOPPED if isinstance(end.error, _StoppedError) else end
        with self._guard:
            self._exit = end
            is_late = self._abandoned
        try:
            if is_late and self.on_late and end is not _STOPPED:
                self.on_late(end)
        finally:
            if self.ended:
                self.ended.set()

    async def _drive(self, start: Callable[[], Any]) -> None:
        if self.on_item:
            inside_tool.set(True)
        try:
            value = start()
            while type(value) not in _PLAIN and inspect.isawaitable(value):
                value = await value
            if type(value) in _PLAIN:
                end = Exit(value)
            elif isinstance(value, AsyncIterator):
                end = await self._collect_async(value)
            else:
                end = self._read_out(value)  # Not in a thread: a cursor may belong to this one.
        except asyncio.CancelledError as error:
            end = _STOPPED if self._stopping else Exit(error=error)
        except BaseException as error:
            end = Exit(error=error)
        self._finish(end)
        self._wake()

    def _drive_blocking(self) -> None:
        if self.on_item:
            inside_tool.set(True)
        try:
            value = self._start()
            if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
                # A plain wrapper around an async function.
                self._loop.call_soon_threadsafe(self._take_over, value)
                return
            end = self._read_out(value)
        except BaseException as error:
            end = Exit(error=error)
        self._finish(end)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._wake)

    def _take_over(self, value: Any) -> None:
        if not self._stopping:
            self._task = self._loop.create_task(self._drive(lambda: value))
            return
        if inspect.iscoroutine(value):
            value.close()
        self._finish(_STOPPED)

    def _read_out(self, value: Any) -> Exit:
        """To read an iterator is to run the function's code, so it is timed and may fail like the rest."""
        if isinstance(value, Iterator):
            value = self._collect(value)
        if (survey := Survey(value)).has_iterators:
            return Exit(survey.with_lists(self._listed))
        return Exit(value, survey=survey)

    def _collect(self, items: Iterator[Any]) -> Any:
        try:
            while not self._is_overdue:
                self._add(next(items))
        except StopIteration as stop:
            return self._collected(items) if stop.value is None else stop.value
        finally:
            if hasattr(items, "close"):
                items.close()
        raise _StoppedError

    def _listed(self, items: Iterator[Any]) -> list[Any]:
        listed = []
        for item in items:
            if self._is_overdue:
                raise _StoppedError
            listed.append(item := self._with_lists(item))
            if self._on_size:
                self._on_size(len(item) if type(item) is str else Survey(item).least_bytes)
        return listed

    async def _collect_async(self, items: AsyncIterator[Any]) -> Exit:
        try:
            async for item in items:
                self._add(item)
                await asyncio.sleep(0)  # A generator that never awaits must not hold the loop.
        finally:
            if hasattr(items, "aclose"):
                await items.aclose()
        return Exit(self._collected(items))

    def _add(self, item: Any) -> None:
        with contextlib.suppress(Exception):
            item = copy.deepcopy(item)  # A generator may go on to change the very object that it yielded.
        item = self._with_lists(item)
        if self.on_item:
            self.on_item(item)
        self._items.append(item)

    def _with_lists(self, item: Any) -> Any:
        if type(item) not in _PLAIN and (survey := Survey(item)).has_iterators:
            return survey.with_lists(self._listed)
        return item

    @property
    def _is_overdue(self) -> bool:
        """No timer can fire while an async function's iterator holds the loop."""
        return self._stopping or time.monotonic() > self._deadline

    def _collected(self, source: object) -> Any:
        """Only a generator function's texts are pieces of one. Those of `map(str.title, names)` are not."""
        is_stream = getattr(source, "__name__", "<genexpr>") != "<genexpr>"
        return self.partial if self._items and is_stream else self._items


class _StoppedError(Exception): ...


_STOPPED = Exit(timed_out=True)


async def call_hook(function: Callable[..., Any], *args: Any, timeout: float | None = 30, **kwargs: Any) -> Any:
    """Call one of the application's own functions, off the event loop unless it is async."""
    is_async = getattr(function, "is_async", None) or inspect.iscoroutinefunction(function)
    end = await Attempt(lambda: function(*args, **kwargs), is_async).run(timeout)
    if end.timed_out:
        raise TimeoutError(f"no answer in {timeout:g} s")
    if end.error is None:
        return end.value
    if isinstance(end.error, Exception):
        raise end.error
    raise RuntimeError(type(end.error).__name__) from end.error
