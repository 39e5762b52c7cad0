"""Real processes for tests: forked, so that they start in a millisecond, and ended by their id."""

import asyncio
import contextlib
import inspect
import multiprocessing
import os
import signal
import traceback
import warnings

KILLED = "killed"
_FORK = multiprocessing.get_context("fork")


class Child:
    """Calls a function, plain or async, in a forked process. Nothing is flushed or closed when it ends."""

    def __init__(self, function, *arguments, lifetime=60):
        self._reading, writing = _FORK.Pipe(duplex=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Forking beside threads is part of what is tested.
            self.pid = os.fork()
        if self.pid == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(lifetime)  # So a hang fails its test, and no process outlives it.
                writing.send(_call(function, arguments))
            finally:
                os._exit(0)
        writing.close()

    def result(self):
        """What it returned, or `KILLED`. If it raised, so does this."""
        answer = None
        with self._reading, contextlib.suppress(EOFError):
            answer = self._reading.recv()
        code, self.pid = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]), None
        if not answer and code == -signal.SIGKILL:
            return KILLED
        assert answer, f"The process hung or broke, with exit code {code}."
        value, failure = answer
        assert failure is None, failure
        return value

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        return self.result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.pid:
            self.kill()


def _call(function, arguments):
    try:
        value = function(*arguments)
        return asyncio.run(value) if inspect.iscoroutine(value) else value, None
    except BaseException:
        return None, traceback.format_exc()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class Signal:
    """Lets one process wait for another."""

    def __init__(self):
        self._sent = _FORK.Semaphore(0)

    def send(self):
        self._sent.release()

    def wait(self):
        assert self._sent.acquire(timeout=60), "The other process never got there."


def together(*functions):
    """What each returns, having started at the same moment in a process of its own."""
    start = _FORK.Barrier(len(functions), timeout=60)

    def contend(function):
        start.wait()
        return function()

    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(Child(contend, function)) for function in functions]
        return [child.result() for child in children]
