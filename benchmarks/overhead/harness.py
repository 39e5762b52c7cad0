"""Takes the contenders through the cases, round by round and in turn."""

import json
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from . import environments
from .cases import CASES
from .processes import Broken, Child, child
from .results import Results


class Harness:
    def __init__(self, names: list[str], *, quick: bool, profile: bool) -> None:
        environments.WORKSPACE.mkdir(exist_ok=True)
        self.pythons = {name: environments.interpreter(name) for name in names}
        self.quick = quick
        self.profile = profile
        self.results = Results()
        self.server = ""

    async def run(self, cases: list[str]) -> Results:
        async with child(Path(sys.executable), "server") as server:
            self.server = await server.read()
            for case in cases:
                began = time.monotonic()
                run = self._run_cold if CASES[case].cold else self._run_warm
                await run(case, 1 if self.quick else CASES[case].rounds)
                print(f"{case}: done in {time.monotonic() - began:.0f} s", file=sys.stderr)
        return self.results

    async def _run_cold(self, case: str, rounds: int) -> None:
        # One more round first compiles the bytecode and fills the disk cache.
        for timed in [False] + [True] * rounds:
            for name in self._entrants(case):
                with self._noting_failure(name, case):
                    async with self._worker(name, case if timed else "start") as worker:
                        await worker.read()
                        figures = json.loads(await worker.ask())
                    if timed:
                        self.results.add(name, figures)

    async def _run_warm(self, case: str, rounds: int) -> None:
        async with AsyncExitStack() as stack:
            workers = {name: await stack.enter_async_context(self._worker(name, case)) for name in self._entrants(case)}
            # They warm up side by side, which is not timed.
            for name, worker in workers.items():
                with self._noting_failure(name, case):
                    await worker.read()
            for _ in range(rounds):
                for name in self._entrants(case):
                    with self._noting_failure(name, case):
                        self.results.add(name, json.loads(await workers[name].ask()))

    def _entrants(self, case: str) -> list[str]:
        return [
            name
            for name in self.pythons
            if CASES[case].only in (None, name) and (name, case) not in self.results.failures
        ]

    @asynccontextmanager
    async def _worker(self, name: str, case: str) -> AsyncIterator[Child]:
        profile = [environments.profile_path(name, case)] if self.profile else []
        with TemporaryDirectory(prefix="run-", dir=environments.WORKSPACE) as home:
            env = environments.variables(self.server, home)
            async with child(self.pythons[name], "worker", name, case, *profile, env=env) as worker:
                yield worker

    @contextmanager
    def _noting_failure(self, name: str, case: str) -> Iterator[None]:
        try:
            yield
        except Broken as error:
            self.results.failures[name, case] = str(error)
