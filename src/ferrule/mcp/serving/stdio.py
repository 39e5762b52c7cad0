"""The stdio transport: one client, and a message on each line."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
from typing import BinaryIO

from ferrule.mcp.serving.peers import MESSAGE_BYTES, Peer, Refusal, decoded, encoded, notification
from ferrule.mcp.serving.protocol import TOOLS_CHANGED, Exchange
from ferrule.mcp.serving.service import Service
from ferrule.runtime.threads import run_in_thread
from ferrule.text import Json

_LONG_LINE_BYTES = 2**20


async def serve_stdio(service: Service, user: str, source: BinaryIO, sink: BinaryIO) -> None:
    """Until the input ends, and what was asked by then has been answered."""
    await _Connection(service, Peer(user), sink).serve(source)


class _Connection:
    def __init__(self, service: Service, peer: Peer, sink: BinaryIO) -> None:
        self._service, self._peer, self._sink = service, peer, sink
        self._loop = asyncio.get_running_loop()

    async def serve(self, source: BinaryIO) -> None:
        service, peer = self._service, self._peer
        run_in_thread(lambda: self._read(source))
        try:
            with service.watching(peer.user, self._announce_change):
                await service.closing.wait()
            peer.leave()
            if peer.tasks:
                await asyncio.wait(peer.tasks.values())
        finally:
            peer.cancel()
            await asyncio.gather(*peer.tasks.values(), return_exceptions=True)

    def _read(self, source: BinaryIO) -> None:
        """In a thread, which works for pipes, files and consoles on every system."""
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            with contextlib.suppress(OSError):
                while line := source.readline(MESSAGE_BYTES + 1):
                    if len(line) > _LONG_LINE_BYTES:
                        concurrent.futures.wait([asyncio.run_coroutine_threadsafe(self._digest(line), self._loop)])
                    else:
                        self._loop.call_soon_threadsafe(self._receive, line)
                    while len(line) > MESSAGE_BYTES and not line.endswith(b"\n"):
                        line = source.readline(MESSAGE_BYTES + 1)
            self._loop.call_soon_threadsafe(self._service.closing.set)

    async def _digest(self, line: bytes) -> None:
        """Long lines would pile up if they were read faster than they are answered. A slow call is not waited out."""
        earlier = set(self._peer.tasks.values())
        self._receive(line)
        if begun := set(self._peer.tasks.values()) - earlier:
            await asyncio.wait(begun, timeout=1)

    def _receive(self, line: bytes) -> None:
        if line.isspace():
            return
        try:
            message = decoded(line)
        except Refusal as refusal:
            self._send(refusal.answer(None))
            return
        if "method" in message and "id" in message:
            self._peer.track(message["id"], self._loop.create_task(self._answer(message)))
        else:
            self._peer.take(message)

    async def _answer(self, message: Json) -> None:
        self._send(await Exchange(self._service, self._peer, message, self._send).answer())

    def _announce_change(self) -> None:
        if self._peer.version:  # A client without a handshake asks to be told.
            self._send(notification(TOOLS_CHANGED, {}))

    def _send(self, message: Json) -> None:
        try:
            self._sink.write(encoded(message) + b"\n")
            self._sink.flush()
        except OSError:  # The client has gone.
            self._service.closing.set()
