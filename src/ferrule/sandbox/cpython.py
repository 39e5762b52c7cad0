"""Real CPython with chosen packages, under bubblewrap and a seccomp filter."""

from __future__ import annotations

import asyncio
import codecs
import concurrent.futures
import contextlib
import functools
import os
import platform
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import jiter

from ferrule.sandbox.jail import Jail
from ferrule.sandbox.mounts import find_package, package_mounts, python_mounts
from ferrule.sandbox.protocol import (
    MAX_BATCH_BYTES,
    Answer,
    Finished,
    HostCall,
    Interpreter,
    Job,
    SandboxLimits,
    batch_too_large,
    crashed,
    out_of_memory,
)
from ferrule.sandbox.scratch import Scratch

_CHUNK_BYTES = 2**16
_WATCH_SECONDS = 0.05


@functools.cache
def _launcher(process_id: int) -> concurrent.futures.ThreadPoolExecutor:
    """Its threads last as long as the process, and a sandbox dies with the thread that started it."""
    return concurrent.futures.ThreadPoolExecutor(4, "ferrule-sandbox")


class CPython:
    """The host's own version of Python, in a fresh process for each interpreter. It needs Linux and bubblewrap.

    Args:
        packages: Installed packages, by the names that pip knows. Those that they need come with them.
    """

    def __init__(self, packages: Iterable[str] = ()) -> None:
        found = [find_package(name) for name in ([packages] if isinstance(packages, str) else packages)]
        listed = ", ".join(f"{package.name} {package.version}" for package in found)
        self.description = (
            f"This is CPython {platform.python_version()} with the standard library and "
            f"{listed or 'no other packages'}. It cannot start processes or install packages."
        )
        self._mounts = [*python_mounts(), *package_mounts(found)]
        self._spares: dict[tuple[int, SandboxLimits], concurrent.futures.Future[Jail]] = {}
        """Started ahead, so that a call need not wait for Python to start."""
        weakref.finalize(self, _discard_all, self._spares)

    async def open(self, limits: SandboxLimits, seed: str) -> Interpreter:
        key = (os.getpid(), limits)
        launch = functools.partial(_launcher(os.getpid()).submit, Jail, self._mounts, limits)
        starting = self._spares.pop(key, None)
        if starting is None or (starting.done() and (starting.exception() or not starting.result().is_alive)):
            _discard(starting)
            starting = launch()
        if self._spares.setdefault(key, spare := launch()) is not spare:
            _discard(spare)
        try:
            return _Process(await asyncio.wrap_future(starting), limits, seed)
        except asyncio.CancelledError:
            _discard(starting)
            raise


def _discard(starting: concurrent.futures.Future[Jail] | None) -> None:
    def close(started: concurrent.futures.Future[Jail]) -> None:
        if not started.exception():
            started.result().close()

    if starting and not starting.cancel():
        starting.add_done_callback(close)


def _discard_all(spares: dict[Any, concurrent.futures.Future[Jail]]) -> None:
    while spares:
        _discard(spares.popitem()[1])


class _Process:
    def __init__(self, jail: Jail, limits: SandboxLimits, seed: str) -> None:
        self._jail, self._limits, self._seed = jail, limits, seed
        self._scratch = Scratch(jail.scratch, limits)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._close = weakref.finalize(self, jail.close)

    async def start(self, job: Job) -> Sequence[HostCall] | Finished:
        self._job = job
        return await self._work({"prelude": job.prelude, "code": job.code, "seed": self._seed})

    async def resume(self, answers: Sequence[Answer]) -> Sequence[HostCall] | Finished:
        return await self._work([list(answer) for answer in answers])

    def close(self) -> None:
        self._close()

    async def _work(self, message: object) -> Sequence[HostCall] | Finished:
        self._jail.thaw()
        try:
            while (reply := await self._exchange(message)) == {"clock": True}:
                message = self._job.clock()
        except (OSError, ValueError):
            raise crashed() from None
        finally:
            self._jail.freeze()
        match reply:
            case {"calls": [_, *_] as calls} if all(_is_texts(call) and len(call) == 2 for call in calls):
                return [HostCall(*call) for call in calls]
            case {"finished": {"out_of_memory": True}}:
                raise out_of_memory(self._limits)
            case {"finished": {"error": str(error), "line": int() | None as line}}:
                return Finished(error, line, files=await self._scratch.changed())
            case {"finished": dict(report)} if _is_texts(unawaited := report.get("unawaited", [])):
                return Finished(unawaited=unawaited, files=await self._scratch.changed())
        raise crashed()

    async def _exchange(self, message: object) -> Any:
        """Send a message, and pass on what is printed until the reply is whole."""
        channel, received = self._jail.channel, bytearray()
        await asyncio.get_running_loop().sock_sendall(channel, jiter.to_json(message) + b"\n")
        while not received.endswith(b"\n"):
            await _readable(channel.fileno(), self._jail.output)
            self._scratch.count()
            more = None
            with contextlib.suppress(BlockingIOError):
                received += (more := channel.recv(_CHUNK_BYTES))
            # Read second, so that all that was printed before the reply has been.
            with contextlib.suppress(BlockingIOError):
                self._job.write(self._decoder.decode(os.read(self._jail.output, 2**20)))
            if more == b"":
                raise crashed()
            if len(received) > MAX_BATCH_BYTES:
                raise batch_too_large()
        return jiter.from_json(bytes(received))


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


async def _readable(*descriptors: int) -> None:
    """Wait until one can be read, or it is time for another look at the scratch folder."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    timer = loop.call_later(_WATCH_SECONDS, ready.set)
    for descriptor in descriptors:
        loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        timer.cancel()
        for descriptor in descriptors:
            loop.remove_reader(descriptor)
