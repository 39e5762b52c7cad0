"""The program inside CPython's sandbox. It imports nothing of Ferrule's, and the host trusts nothing that it says.

It takes jobs as lines of JSON over a socket. Most of a call's time is its start, so it imports as little as it can.
"""

from __future__ import annotations

import _socket
import _thread
import builtins
import datetime
import functools
import gc
import json
import os
import random
import resource
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import asyncio
    from collections.abc import Callable, Generator
    from typing import Any

ALLOW_TOP_LEVEL_AWAIT, IS_COROUTINE = 0x2000, 0x80
QUIET_TURNS = 20
"""Turns of the event loop with no new call, after which every task is taken to be blocked."""


class Host:
    def __init__(self, descriptor: int) -> None:
        self.lines = os.fdopen(descriptor, "rb")
        self.writer = os.fdopen(descriptor, "wb", closefd=False)
        self.lock = _thread.RLock()
        self.queued: list[coroutine] = []

    def ask(self, message: object) -> Any:
        with self.lock:
            self.writer.write(json.dumps(message).encode() + b"\n")
            self.writer.flush()
            return self.read()

    def read(self) -> Any:
        return json.loads(self.lines.readline() or os._exit(0))

    def flush(self) -> None:
        with self.lock:
            batch, self.queued = self.queued, []
            answers = self.ask({"calls": [pending.call for pending in batch]}) if batch else []
            for pending, answer in zip(batch, answers, strict=True):
                pending.settle(answer)

    def flush_when_quiet(self, loop: asyncio.AbstractEventLoop, size: int, turns: int = QUIET_TURNS) -> None:
        if not turns:
            try:
                self.flush()
            except MemoryError:  # The event loop would only log it, and the code would wait out its time.
                self.ask({"finished": {"out_of_memory": True}})
        elif self.queued:
            now = len(self.queued)
            loop.call_soon(self.flush_when_quiet, loop, now, turns - 1 if now == size else QUIET_TURNS)


class coroutine:  # Named as errors about a forgotten `await` name it in any Python.
    """A call to a tool. It goes to the host with all the others, once the code can do no more without an answer."""

    def __init__(self, host: Host, tool: str, text: str) -> None:
        self.host, self.call = host, (tool, text)
        self.answer: list[Any] | None = None
        self.waiters: list[asyncio.Future[None]] = []
        with host.lock:
            host.queued.append(self)

    def __repr__(self) -> str:
        return f"<coroutine {self.call[0]}, not awaited>"

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        if self.answer is None:
            loop = asyncio.get_running_loop()
            self.waiters.append(loop.create_future())
            loop.call_soon(self.host.flush_when_quiet, loop, 0)
            yield from self.waiters[-1]
        return self.wait()

    def settle(self, answer: list[Any]) -> None:
        self.answer = answer
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(None)

    def wait(self) -> Any:
        if self.answer is None:
            self.host.flush()
        if self.answer is None:
            raise RuntimeError("The call was made by earlier code that never awaited it, so it did not run.")
        value, error = self.answer
        if error is not None:
            raise RuntimeError(error)
        return value


def wait(awaitable: Any) -> Any:
    if isinstance(awaitable, coroutine):
        return awaitable.wait()
    import asyncio
    import concurrent.futures

    # This thread may be in an event loop already, which cannot be entered twice.
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, awaitable).result()


def confine(user: int, memory_bytes: int, threads: int) -> None:
    if user:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    require_thread_limit()
    for limit, value in (
        (resource.RLIMIT_AS, memory_bytes),
        (resource.RLIMIT_NPROC, threads + (not user)),  # bubblewrap's own process counts, if it has the same user.
        (resource.RLIMIT_NOFILE, 128),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    _thread.stack_size(2**21)


def require_thread_limit() -> None:
    """The kernel exempts root, which this process may be without knowing, behind a container's map of users."""
    resource.setrlimit(resource.RLIMIT_NPROC, (0, resource.getrlimit(resource.RLIMIT_NPROC)[1]))
    try:
        _thread.start_new_thread(int, ())
    except RuntimeError:
        return
    sys.exit("this system does not hold it to a limit on threads")


def take_time_from(clock: Callable[[], float]) -> None:
    def at_now(function: Callable[[Any], Any]) -> Callable[..., Any]:
        return lambda seconds=None: function(clock() if seconds is None else seconds)

    def for_code(function: Callable[[], float], scale: Callable[[float], float]) -> Callable[[], float]:
        """Libraries keep the real one, since how often they look at it depends on the machine."""
        return lambda: scale(clock()) if sys._getframe(1).f_code.co_filename.startswith("<code") else function()

    for name in ("monotonic", "perf_counter"):
        vars(time)[name] = for_code(getattr(time, name), float)
        vars(time)[f"{name}_ns"] = for_code(getattr(time, f"{name}_ns"), lambda seconds: int(seconds * 1e9))
    strftime = time.strftime
    vars(time).update({name: at_now(getattr(time, name)) for name in ("gmtime", "localtime", "ctime")})
    vars(time).update(time=clock, time_ns=lambda: int(clock() * 1e9))
    vars(time).update(strftime=lambda form, when=None: strftime(form, when or time.localtime()))
    # The classes themselves are changed, since packages written in C would not take a subclass in their place.
    [of_date], [of_datetime] = gc.get_referents(vars(datetime.date)), gc.get_referents(vars(datetime.datetime))
    of_date["today"] = classmethod(lambda cls: cls.fromtimestamp(clock()))
    of_datetime["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(clock(), tz))
    of_datetime["utcnow"] = of_date["today"]


def take_chance_from(seed: str) -> None:
    """`uuid`, `secrets` and numpy all draw on `urandom`."""
    source, reseed = random.Random(f"urandom {seed}"), random.Random.seed
    vars(os)["urandom"] = vars(random)["_urandom"] = source.randbytes
    random.Random.seed = lambda self, a=None, version=2: reseed(self, source.randbytes(32) if a is None else a, version)  # type: ignore[method-assign]
    random.seed(seed)


def run(source: str, filename: str, scope: dict[str, Any]) -> None:
    code = compile(source, filename, "exec", ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    result = eval(code, scope)
    if code.co_flags & IS_COROUTINE:
        event_loop().run_until_complete(result)


@functools.cache
def event_loop() -> asyncio.AbstractEventLoop:
    import asyncio

    return asyncio.new_event_loop()


def describe(error: BaseException, filename: str) -> dict[str, Any]:
    if isinstance(error, MemoryError):
        return {"out_of_memory": True}
    if isinstance(error, SystemExit) and not error.code:
        return {}
    line, text, trace = None, None, error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == filename else line
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename == filename:
        line, text = error.lineno, error.msg
    said = f"{type(error).__name__}: {text or error}"[:10_000].removesuffix(": ")
    return {"error": said.encode(errors="replace").decode(), "line": line}


def main() -> None:
    descriptor, *bounds = map(int, sys.argv[1:])
    del sys.argv[1:]
    confine(*bounds)
    scratch, channel = os.open(".", os.O_RDONLY), _socket.socket(fileno=descriptor)
    channel.sendmsg([b"1"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, scratch.to_bytes(4, sys.byteorder))])
    host = Host(channel.detach())
    take_time_from(lambda: float(host.ask({"clock": True})))
    vars(builtins).update(
        _call=lambda tool, text: coroutine(host, tool, text), _wait=wait, exit=sys.exit, quit=sys.exit
    )
    module = type(sys)("__main__")
    own_module, sys.modules["__main__"] = sys.modules["__main__"], module  # noqa: F841
    job, number = host.read(), 0
    take_chance_from(job["seed"])
    while True:
        number += 1
        try:
            run(job["prelude"], "<prelude>", vars(module))
            run(job["code"], f"<code {number}>", vars(module))
            report = {"unawaited": [pending.call[0] for pending in host.queued]}
        except BaseException as error:
            report = describe(error, f"<code {number}>")
        host.queued.clear()
        job = host.ask({"finished": report})


if __name__ == "__main__":
    main()
