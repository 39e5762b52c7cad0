"""The part is throughput, gateway or growth. --seconds is the length of a turn.

The servers of a comparison are all running, and take turns. Each rate is the median of its turns. Linux only.
"""

import itertools
import os
import statistics
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.common import command, row, table

from .load import HANDSHAKE, STATELESS, call_rate
from .servers import CALLERS, Server, started

TURNS = 3
CASES = [("add", 1), ("add", CALLERS), ("add_async", 1), ("add_write", 1), ("add_write", CALLERS)]


async def rates(servers: list[Server], tool: str, callers: int, seconds: float) -> list[float]:
    turns = [[await call_rate(each.callers[:callers], tool, seconds) for each in servers] for _ in range(TURNS)]
    return [statistics.median(own) for own in zip(*turns, strict=True)]


async def throughput(seconds: float) -> None:
    table("Transport", "Revision", "Tool", "Callers", "Ferrule, calls/s", "MCPServer", "Ratio")
    for transport, version in itertools.product(("stdio", "http"), (STATELESS, HANDSHAKE)):
        async with started("Ferrule", transport, version) as one, started("MCPServer", transport, version) as other:
            for tool, callers in CASES if version == STATELESS else CASES[:2]:
                ours, theirs = await rates([one, other], tool, callers, seconds)
                row(transport, version, tool, callers, round(ours), round(theirs), f"{ours / theirs:.1f}")


async def gateway(seconds: float) -> None:
    table("Revision", "Tool", "Ferrule adds, ms", "fastmcp adds")
    for version in (STATELESS, HANDSHAKE):
        async with AsyncExitStack() as stack:
            names = ("MCPServer", "gateway", "fastmcp")
            servers = [await stack.enter_async_context(started(name, "stdio", version)) for name in names]
            for tool in ("add", "add_write"):
                direct, *proxies = await rates(servers, tool, 1, seconds)
                row(version, tool, *(f"{1000 / each - 1000 / direct:.2f}" for each in proxies))


async def growth(_: float) -> None:
    """One call in ten is a write."""
    table("Calls", "Memory, MB")
    async with started("Ferrule", "http", STATELESS) as server:
        for done in range(1, 100_001):
            await server.callers[0].call("add" if done % 10 else "add_write")
            if done % 20_000 == 0:
                pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
                row(done, round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))


@command
async def main(part: str, seconds: float = 0.4) -> None:
    await {"throughput": throughput, "gateway": gateway, "growth": growth}[part](seconds)
