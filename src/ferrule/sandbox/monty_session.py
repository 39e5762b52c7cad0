"""One Monty interpreter, in a worker process.

Its blocking client is driven from a thread. The asynchronous one can abort the host as that exits, and would serve
the scratch folder on the event loop.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import pydantic_monty as monty

from ferrule.lifeline import lifeline
from ferrule.runtime.threads import run_in_thread
from ferrule.sandbox.monty_system import System
from ferrule.sandbox.offload import in_thread
from ferrule.sandbox.protocol import (
    MAX_BATCH_BYTES,
    SCRATCH,
    Answer,
    Finished,
    HostCall,
    Job,
    SandboxLimits,
    batch_too_large,
    crashed,
    out_of_memory,
    unavailable,
)

_BUILTINS = "import asyncio as _asyncio\ndef _wait(awaitable): return _asyncio.run(awaitable)\n"
_MAX_WORKERS = 1024
_REUSE_SECONDS = 0.05
"""A worker keeps all the memory that it has ever used, so one that has worked for longer is not used again."""
_CALL_BYTES = 200
"""What even the smallest call takes of the host's memory."""

_pool_lock = threading.Lock()
_open_sessions: set[MontySession] = set()


@functools.cache
def _pool(process_id: int) -> monty.Monty:
    """By process, since a forked child must not talk to its parent's workers."""
    pool = monty.Monty(min_processes=0, max_processes=_MAX_WORKERS, checkout_timeout=1).__enter__()
    atexit.register(_shut_down, pool, process_id)
    return pool


def _shut_down(pool: monty.Monty, process_id: int) -> None:
    if os.getpid() == process_id:
        for session in list(_open_sessions):
            session.end()
        pool.__exit__(None, None, None)


class MontySession:
    def __init__(self, limits: SandboxLimits, seed: str) -> None:
        self._limits, self._seed, self._owner = limits, seed, os.getpid()
        self._session: monty.MontySession | None = None
        self._worker: int | None = None
        self._resources = contextlib.ExitStack()
        self._working = threading.Lock()
        self._closed = threading.Event()
        self._system = System(limits, seed, self._closed)
        self._feeds = self._batch_bytes = 0
        self._seconds = 0.0
        self._calls: dict[int, HostCall] = {}
        self._sleeps: dict[int, float] = {}
        """For each `asyncio.sleep` under way, the seconds that are left."""

    async def start(self, job: Job) -> Sequence[HostCall] | Finished:
        return await in_thread(lambda: self._work(lambda: self._feed(job)))

    async def resume(self, answers: Sequence[Answer]) -> Sequence[HostCall] | Finished:
        results: dict[int, Any] = {
            call_id: {"return_value": answer.value}
            if answer.error is None
            else {"exception": RuntimeError(answer.error)}
            for call_id, answer in zip(self._calls, answers, strict=True)
        }
        self._calls = {}
        return await in_thread(lambda: self._work(lambda: self._blocked.resume(results)))

    def close(self) -> None:
        if not self._closed.is_set() and os.getpid() == self._owner:
            self._closed.set()
            run_in_thread(self.end)

    def end(self) -> None:
        """Give the worker back, or kill it if it is still running code."""
        self._closed.set()
        while not self._working.acquire(timeout=0.001):
            self._kill()
        if self._seconds > _REUSE_SECONDS:
            self._kill()
        self._worker = self._session = None
        with contextlib.suppress(monty.MontyError, RuntimeError):
            self._resources.close()
        _open_sessions.discard(self)
        self._working.release()

    def _kill(self) -> None:
        if worker := self._worker:
            self._worker = None
            with contextlib.suppress(OSError):
                os.kill(worker, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _check_out(self) -> monty.MontySession:
        limits: monty.ResourceLimits = {
            "max_memory": self._limits.memory_bytes,
            # The host keeps the time limit. This one ends the code if the host has died, where no lifeline does.
            "max_feed_duration_secs": self._limits.seconds + 0.5,
            "max_suspensions": 2**31,
        }
        policy: monty.OSPolicy = {"datetime": "call_host", "sleep": "call_host", "random_start": {"seed": self._seed}}
        try:
            with _pool_lock:
                pool = _pool(os.getpid())
            self._session = self._resources.enter_context(pool.checkout(limits=limits, os_policy=policy))
        except (OSError, RuntimeError, monty.MontyError) as error:
            raise unavailable(f"Monty's worker did not start ({error}).") from None
        self._worker = self._session.worker_pid
        self._resources.enter_context(lifeline(self._worker))
        _open_sessions.add(self)
        return self._session

    def _feed(self, job: Job) -> monty.SyncSnapshot:
        prelude = job.prelude if self._session else _BUILTINS + job.prelude
        session = self._session or self._check_out()
        self._job, self._calls, self._sleeps = job, {}, {}
        self._system.begin(job.clock)
        self._filename = f"<python-input-{self._feeds + 1}>"
        self._feeds += 2
        session.feed_run(prelude, cwd=SCRATCH)
        return session.feed_start(job.code, os=self._system, print_callback=self._print)

    def _work(self, step: Callable[[], monty.SyncSnapshot]) -> Sequence[HostCall] | Finished:
        with self._working:
            if self._closed.is_set():
                raise crashed()
            began = time.monotonic()
            try:
                return self._advance(step())
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                if isinstance(error.exception(), MemoryError):
                    raise out_of_memory(self._limits) from None
                lines = [frame.line for frame in error.traceback() if frame.filename == self._filename]
                return Finished(error.display("type-msg"), lines[-1] if lines else None, files=self._system.changed())
            except (monty.MontyError, RuntimeError, ValueError):
                raise crashed() from None
            finally:
                self._seconds += time.monotonic() - began
                # None once the pool has reaped it, after which its number may be another process's.
                self._worker = self._session.worker_pid if self._session else None

    def _advance(self, at: monty.SyncSnapshot) -> Sequence[HostCall] | Finished:
        while not isinstance(at, monty.MontyComplete):
            if isinstance(at, monty.FutureSnapshot):
                if self._calls:
                    self._blocked = at
                    return list(self._calls.values())
                at = at.resume(self._sleep())
            elif isinstance(at, monty.FunctionSnapshot) and self._defer(at):
                if len(self._calls) > self._limits.tool_calls:
                    return list(self._calls.values())  # They will be refused, so there is no need to hear the rest.
                at = at.resume({"future": ...})
            else:
                at = at.resume_auto()
        self._show(at.output)
        return Finished(unawaited=[call.tool for call in self._calls.values()], files=self._system.changed())

    def _show(self, value: object) -> None:
        """Code has a value only if its syntax was too new for the host to have added a `print`."""
        if value is not None and self._session:
            self._feeds += 1  # Written out in the sandbox, whose limits hold however large that makes it.
            self._session.feed_run("print(_last)", inputs={"_last": value}, print_callback=self._print)

    def _print(self, stream: str, text: str) -> None:
        self._job.write(text)

    def _defer(self, at: monty.FunctionSnapshot) -> bool:
        match at.function_name, at.args:
            case "_call", (str(tool), str(text)):
                self._batch_bytes = (self._batch_bytes if self._calls else 0) + len(tool) + len(text) + _CALL_BYTES
                if self._batch_bytes > MAX_BATCH_BYTES:
                    raise batch_too_large()
                self._calls[at.call_id] = HostCall(tool, text)
            case "asyncio.sleep", (seconds, *_) if at.is_os_function:
                self._sleeps[at.call_id] = seconds
            case _:
                return False
        return True

    def _sleep(self) -> dict[int, Any]:
        """Wake the next sleeper. The order does not hang on real time, so it is the same on a replay."""
        first = min(self._sleeps, key=self._sleeps.__getitem__)
        self._system.sleep(seconds := self._sleeps.pop(first))
        self._sleeps = {call_id: left - seconds for call_id, left in self._sleeps.items()}
        return {first: {"return_value": None}}
