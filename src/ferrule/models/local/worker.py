"""A thread that runs blocking jobs one at a time, on behalf of any event loop."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import queue
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from ferrule.models.model import Delta, Emit

T = TypeVar("T")

_EXIT_SECONDS = 30


class Stopped(BaseException):
    """Nobody waits for the job any more. Libraries on the way up must not take this for a failure."""


class Job:
    """A running job's link to its caller."""

    def __init__(self, emit: Emit, closing: threading.Event) -> None:
        self._loop, self._emit, self._closing = asyncio.get_running_loop(), emit, closing
        self.abandoned = False
        self.emit_error: Exception | None = None

    def check(self) -> None:
        if self.abandoned or self._closing.is_set() or self._loop.is_closed():
            raise Stopped

    def emit(self, delta: Delta) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, which the next check notices.
            self._loop.call_soon_threadsafe(self._deliver, delta)

    def _deliver(self, delta: Delta) -> None:
        try:
            if not self.abandoned:
                self._emit(delta)
        except Exception as error:
            self.abandoned, self.emit_error = True, error


class Worker:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        # An executor's thread would hold up the exit until its queue was empty.
        thread = threading.Thread(target=_serve, args=[self._jobs], name="ferrule-local-model", daemon=True)
        thread.start()
        # Torch aborts the process if the interpreter ends under it, so the exit waits for the current pass.
        weakref.finalize(self, _close, thread, self._jobs, self._closing)

    async def run(self, function: Callable[[Job], T], emit: Emit) -> T:
        """Cancelling returns at once. The job ends at its next check, and only then does another start."""
        job = Job(emit, self._closing)
        outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    job.check()
                    outcome.set_result(function(job))
                except Stopped:
                    outcome.set_exception(concurrent.futures.CancelledError())
                except BaseException as error:
                    outcome.set_exception(error)

        self._jobs.put(work)
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            job.abandoned = True
            if job.emit_error:
                raise job.emit_error


def _serve(jobs: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while work := jobs.get():
        work()
        del work  # It would keep the weights alive.


def _close(
    thread: threading.Thread, jobs: queue.SimpleQueue[Callable[[], None] | None], closing: threading.Event
) -> None:
    closing.set()
    jobs.put(None)
    if thread is not threading.current_thread():
        thread.join(_EXIT_SECONDS)
