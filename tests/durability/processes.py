"""Real processes for tests: forked, so that they start in a millisecond, and ended by their id."""

import asyncio
import inspect
import os
import pickle
import select
import signal
import traceback
import warnings

KILLED = "killed"


class Child:
    """Calls a function, plain or async, in a forked process. Nothing is flushed or closed when it ends."""

    def __init__(self, function, *arguments, lifetime=60):
        reading, writing = os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Forking beside threads is part of what is tested.
            self.pid = os.fork()
        if self.pid == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(lifetime)  # So a hang fails its test, and no process outlives it.
                os.write(writing, pickle.dumps(_call(function, arguments)).hex().encode() + b"\n")
            finally:
                os._exit(0)
        os.close(writing)
        self._reading = reading

    def result(self):
        """What it returned, or `KILLED`. If it raised, so does this."""
        with os.fdopen(self._reading, "rb") as pipe:
            answer = pipe.readline()  # Not to the end: a child of its own may hold the pipe open.
        code, self.pid = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]), None
        if not answer and code == -signal.SIGKILL:
            return KILLED
        assert answer, f"The process hung or broke, with exit code {code}."
        value, failure = pickle.loads(bytes.fromhex(answer.decode()))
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
        self._reading, self._writing = os.pipe()

    def send(self, count=1):
        os.write(self._writing, b"." * count)

    def wait(self):
        assert select.select([self._reading], [], [], 60)[0], "The other process never got there."
        os.read(self._reading, 1)

    def __del__(self):
        os.close(self._reading)
        os.close(self._writing)


def together(*functions):
    """What each returns, having started at the same moment in a process of its own."""
    ready, go = Signal(), Signal()

    def contend(function):
        ready.send()
        go.wait()
        return function()

    children = [Child(contend, function) for function in functions]
    try:
        for _ in children:
            ready.wait()
        go.send(len(children))
        return [child.result() for child in children]
    finally:
        for child in children:
            child.__exit__()
