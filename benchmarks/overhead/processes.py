"""The server and the workers, as child processes that talk in lines."""

import asyncio
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from .environments import ROOT

REPLY_SECONDS = 300
EXIT_SECONDS = 20


class Broken(Exception):
    """A child died or hung. Its own traceback has gone to standard error."""


class Child:
    def __init__(self, process: Process) -> None:
        self.process = process

    async def read(self) -> str:
        try:
            line = await asyncio.wait_for(self.process.stdout.readline(), REPLY_SECONDS)
        except TimeoutError:
            self.process.kill()  # Or it would disturb the others' figures.
            raise Broken(f"no reply in {REPLY_SECONDS} s") from None
        if not line:
            raise Broken(f"exited with status {await self.process.wait()}")
        return line.decode().strip()

    async def ask(self) -> str:
        self.process.stdin.write(b"\n")
        return await self.read()


@asynccontextmanager
async def child(
    python: Path, module: str, *arguments: str | Path, env: dict[str, str] | None = None
) -> AsyncIterator[Child]:
    """Run a module of this package. It must stop when its input closes, so none outlives the harness."""
    process = await asyncio.create_subprocess_exec(
        python, "-m", f"{__package__}.{module}", *arguments, stdin=PIPE, stdout=PIPE, cwd=ROOT, env=env
    )
    try:
        yield Child(process)
    finally:
        process.stdin.close()
        try:
            await asyncio.wait_for(process.wait(), EXIT_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
