"""Threads for blocking tools.

The standard pool will not do: it has a fixed size, so hung tools starve the rest, and it joins its threads at
exit, so one hung tool keeps the program from ending.
"""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable

_IDLE_SECONDS = 10

_idle: list[queue.SimpleQueue[Callable[[], object]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run_in_thread(job: Callable[[], object]) -> None:
    """Start `job` now. It must not raise."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="ferrule-tool", daemon=True).start()
    inbox.put(job)


def _serve(inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
    while True:
        try:
            job = inbox.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            try:
                _idle.remove(inbox)
            except ValueError:
                continue  # It has just been picked, and a job is on its way.
            return
        job()
        del job
        _idle.append(inbox)
