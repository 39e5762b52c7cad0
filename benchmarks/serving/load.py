"""Clients that do next to nothing, so that the server is what is measured. Every answer is checked."""

import asyncio
import itertools
import re
import time
from asyncio import StreamReader, StreamWriter

import jiter

STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"
TOKEN = "only-for-this-benchmark"
_META = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
_HELLO = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "load", "version": "1"}}
_ids = itertools.count(1)


class Client:
    def __init__(self, reader: StreamReader, writer: StreamWriter, version: str) -> None:
        self.reader, self.writer, self.version = reader, writer, version

    async def open(self) -> None:
        if self.version == HANDSHAKE:
            await self.send({"id": next(_ids), "method": "initialize", "params": _HELLO})
            await self.send({"method": "notifications/initialized"})

    async def call(self, tool: str) -> None:
        number = next(_ids)
        params = {"name": tool, "arguments": {"a": number, "b": 1}}
        if self.version == STATELESS:
            params["_meta"] = _META
        answer = await self.send({"id": number, "method": "tools/call", "params": params})
        if answer.get("result", {}).get("structuredContent") != {"result": number + 1}:
            raise RuntimeError(f"A wrong answer: {answer}")

    async def send(self, message: dict) -> dict:
        raise NotImplementedError


class StdioClient(Client):
    """Callers share it."""

    async def open(self) -> None:
        self._waiting: dict[int, asyncio.Future] = {}
        self._reading = asyncio.create_task(self._read())
        await super().open()

    async def _read(self) -> None:
        async for line in self.reader:
            if "method" not in (answer := jiter.from_json(line)):
                self._waiting.pop(answer["id"]).set_result(answer)
        for waiting in self._waiting.values():
            waiting.set_exception(RuntimeError("The server ended."))

    async def send(self, message: dict) -> dict:
        self.writer.write(jiter.to_json({"jsonrpc": "2.0", **message}) + b"\n")
        if "id" not in message:
            return {}
        self._waiting[message["id"]] = answer = asyncio.get_running_loop().create_future()
        return await answer


class HttpClient(Client):
    """One connection, for one caller."""

    _session = ""

    async def send(self, message: dict) -> dict:
        if self.reader.at_eof():  # uvicorn hangs up after five idle seconds.
            self.writer.close()
            self.reader, self.writer = await asyncio.open_connection(*self.writer.get_extra_info("peername"))
        body = jiter.to_json({"jsonrpc": "2.0", **message})
        head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{self.writer.get_extra_info('peername')[1]}\r\n"
            f"Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {self.version}\r\n{self._session}"
        )
        if self.version == STATELESS:
            head += f"Mcp-Method: {message['method']}\r\nMcp-Name: {message['params']['name']}\r\n"
        self.writer.write(f"{head}\r\n".encode() + body)
        reply = (await self.reader.readuntil(b"\r\n\r\n")).decode().lower()
        if not self._session and (session := re.search("mcp-session-id: .*\n", reply)):
            self._session = session[0]
        length = int(re.search(r"content-length: (\d+)", reply)[1])
        return jiter.from_json(await self.reader.readexactly(length) or b"{}")


async def call_rate(callers: list[Client], tool: str, seconds: float) -> float:
    """Each caller makes its next call when the last is answered."""
    began, count = time.perf_counter(), 0

    async def keep_calling(client: Client) -> None:
        nonlocal count
        while time.perf_counter() - began < seconds:
            await client.call(tool)
            count += 1

    await asyncio.gather(*map(keep_calling, callers))
    return count / (time.perf_counter() - began)
