"""The worker processes on one store."""

import os
import signal
import time

from tests.durability.processes import KILLED, Child
from tests.soak.worker import work

_LIFETIME_SECONDS = 120


class Crew:
    def __init__(self, site, size, chance):
        self._site, self._chance, self.kills = site, chance, 0
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])  # Until a worker has its handler.
        self._workers = [self._hire() for _ in range(size)]

    def _hire(self):
        return Child(work, self._site, self._chance.random(), lifetime=_LIFETIME_SECONDS)

    def kill_one(self):
        """At a random moment, and start another in its place."""
        time.sleep(self._chance.uniform(0, 0.12))
        assert self._workers.pop(self._chance.randrange(len(self._workers))).kill() == KILLED
        self.kills += 1
        self._workers.append(self._hire())

    def signal(self, number):
        for worker in self._workers:
            os.kill(worker.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        for worker in self._workers:
            worker.result()
