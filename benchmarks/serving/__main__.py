"""The part is throughput, gateway or growth. --seconds is the length of a turn.

The servers of a comparison are all running, and take turns. Each rate is the median of its turns. Linux only.
"""

import itertools
import os
import statistics
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import command, row, table

from .load import HANDSHAKE, STATELESS, count_calls
from .servers import CALLERS, Server, started

TURNS = 3
CASES = [("add", 1), ("add", CALLERS), ("add_async", 1), ("add_write", 1), ("add_write", CALLERS)]


class Figures(NamedTuple):
    rate: float
    cpu_ms: float
    """For each call, in the process that the client talks to."""


async def measured(servers: list[Server], tool: str, callers: int, seconds: float) -> list[Figures]:
    before = [usage(each.pid)[0] for each in servers]
    turns = [[await count_calls(each.callers[:callers], tool, seconds) for each in servers] for _ in range(TURNS)]
    return [
        Figures(
            statistics.median(calls / took for calls, took in own),
            1000 * (usage(server.pid)[0] - cpu) / sum(calls for calls, _ in own),
        )
        for server, cpu, own in zip(servers, before, zip(*turns, strict=True), strict=True)
    ]


async def throughput(seconds: float) -> None:
    columns = ("Ferrule, calls/s", "MCPServer", "Ratio", "Ferrule, CPU ms", "MCPServer")
    table("Transport", "Revision", "Tool", "Callers", *columns)
    for transport, version in itertools.product(("stdio", "http"), (STATELESS, HANDSHAKE)):
        async with started("Ferrule", transport, version) as one, started("MCPServer", transport, version) as other:
            for tool, callers in CASES if version == STATELESS else CASES[:2]:
                ours, theirs = await measured([one, other], tool, callers, seconds)
                rates = (f"{ours.rate:,.0f}", f"{theirs.rate:,.0f}", f"{ours.rate / theirs.rate:.1f}")
                row(transport, version, tool, callers, *rates, f"{ours.cpu_ms:.2f}", f"{theirs.cpu_ms:.2f}")


async def gateway(seconds: float) -> None:
    columns = ("Direct, ms", "Ferrule adds", "fastmcp adds", "Ferrule, CPU ms", "fastmcp")
    table("Revision", "Tool", *columns)
    for version in (STATELESS, HANDSHAKE):
        async with AsyncExitStack() as stack:
            names = ("MCPServer", "gateway", "fastmcp")
            servers = [await stack.enter_async_context(started(name, "stdio", version)) for name in names]
            for tool in ("add", "add_write"):
                direct, *proxies = await measured(servers, tool, 1, seconds)
                added = [1000 / each.rate - 1000 / direct.rate for each in proxies]
                figures = [1000 / direct.rate, *added, *(each.cpu_ms for each in proxies)]
                row(version, tool, *(f"{each:.2f}" for each in figures))


async def growth(_: float) -> None:
    """One call in ten is a write."""
    table("Calls", "CPU ms a call", "Memory, MB")
    async with started("Ferrule", "http", STATELESS) as server:
        for done in range(20_000, 100_001, 20_000):
            before, _ = usage(server.pid)
            for number in range(20_000):
                await server.callers[0].call("add" if number % 10 else "add_write")
            after, memory = usage(server.pid)
            row(f"{done:,}", f"{(after - before) / 20:.2f}", f"{memory / 1e6:.0f}")


def usage(pid: int) -> tuple[float, int]:
    """Seconds of CPU, and resident bytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf("SC_PAGE_SIZE")


@command
async def main(part: str, seconds: float = 0.4) -> None:
    await {"throughput": throughput, "gateway": gateway, "growth": growth}[part](seconds)
