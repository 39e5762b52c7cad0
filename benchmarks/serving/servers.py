"""The servers, each as a child process with clients connected to it."""

import asyncio
import json
import os
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.overhead.environments import INHERITED, WORKSPACE, own_interpreter
from tests.cluster.server import free_port

from .load import TOKEN, Client, HttpClient, StdioClient

HERE = Path(__file__).parent
CALLERS = 16
SDK = [sys.executable, str(HERE / "sdk_server.py")]
SERVE = [sys.executable, "-m", "ferrule", "serve"]


class Server(NamedTuple):
    pid: int
    callers: list[Client]


def command(name: str, folder: Path, port: int | None) -> list[str]:
    if name == "MCPServer":
        return [*SDK, str(port)] if port else SDK
    if name == "fastmcp":
        return [str(own_interpreter(name, HERE / "requirements.txt")), str(HERE / "fastmcp_proxy.py"), *SDK]
    file = HERE / "ferrule_tools.py"
    if name == "gateway":
        upstream = f"[servers.sums]\ncommand = {json.dumps(SDK[0])}\nargs = {json.dumps(SDK[1:])}\n"
        effects = '[tools]\nadd.effect = "read"\nadd_write.effect = "reversible"\n'
        (file := folder / "gateway.toml").write_text(f'{upstream}prefix = ""\n{effects}')
    return [*SERVE, str(file), *(["--http", "--port", str(port)] if port else [])]


@asynccontextmanager
async def started(name: str, transport: str, version: str) -> AsyncIterator[Server]:
    async with AsyncExitStack() as stack:
        WORKSPACE.mkdir(exist_ok=True)  # The journal is on the project's disk, which /tmp may not be.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=WORKSPACE)))
        port = free_port() if transport == "http" else None
        env = {name: os.environ[name] for name in (*INHERITED, "PYTHONPATH") if name in os.environ}
        env |= {"HOME": str(folder), "FERRULE_STORE": str(folder / "journal.db"), "FERRULE_SERVE_TOKEN": TOKEN}
        env |= {"FASTMCP_CHECK_FOR_UPDATES": "off", "OTEL_SDK_DISABLED": "true"}
        process = await asyncio.create_subprocess_exec(*command(name, folder, port), stdin=PIPE, stdout=PIPE, env=env)
        stack.push_async_callback(_end, process, is_http=bool(port))
        if port:
            callers = [HttpClient(*await _connect(process, port), version) for _ in range(CALLERS)]
            for each in callers:
                stack.callback(lambda client: client.writer.close(), each)
        else:
            callers = [StdioClient(process.stdout, process.stdin, version)] * CALLERS
        for each in set(callers):
            await each.open()
        await callers[0].call("add")
        yield Server(process.pid, callers)


async def _connect(process: Process, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    while process.returncode is None:
        with suppress(ConnectionRefusedError):
            return await asyncio.open_connection("127.0.0.1", port)
        await asyncio.sleep(0.05)
    raise RuntimeError("The server ended.")


async def _end(process: Process, *, is_http: bool) -> None:
    process.stdin.close()
    if is_http and process.returncode is None:
        process.terminate()
    await process.wait()
