"""A server that is a child process. The SDK's own transport bounds no line, logs whatever is not JSON, hands on
more of the environment, and leaves a server's children running."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, Self

import anyio
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS
from mcp.shared.message import SessionMessage
from mcp.types import INTERNAL_ERROR, ErrorData, JSONRPCError, JSONRPCRequest, jsonrpc_message_adapter

from ferrule.lifeline import lifeline
from ferrule.mcp.faults import NotDelivered, SessionOver
from ferrule.mcp.options import ServerOptions
from ferrule.mcp.sizes import excess_of

_INHERITED = DEFAULT_INHERITED_ENV_VARS if sys.platform == "win32" else ("PATH", "HOME")
"""Without these, `npx` and `uvx` find neither their interpreter nor their packages."""
_GRACE_SECONDS = 1
_KEPT_BYTES = 8192
_NUDGE = b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"nothing"}}\n'


class _Protocol(asyncio.subprocess.SubprocessStreamProtocol):
    def __init__(self, limit: int) -> None:
        super().__init__(limit, asyncio.get_running_loop())
        self.exited = asyncio.Event()
        """`Process.wait` also waits for the pipes, which a grandchild may hold."""

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class Child:
    """It is both of the streams that the SDK's session asks of a transport."""

    def __init__(self, options: ServerOptions, max_bytes: int, on_end: Callable[[], None]) -> None:
        self._options, self._max_bytes, self._on_end = options, max_bytes, on_end
        self._said = b""
        self._cause = ""
        self._has_answered = False

    def last_words(self) -> tuple[str, str]:
        """How it ended, if by itself, and the end of what it wrote that was no message."""
        # What is kept may start in the middle of a secret, which could then not be masked.
        said = self._said.partition(b"\n")[2] if len(self._said) == _KEPT_BYTES else self._said
        return self._cause, said.decode(errors="replace")

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        transport, protocol = await self._start()
        assert protocol.stdin and protocol.stdout and protocol.stderr
        self._input, self._output = protocol.stdin, protocol.stdout
        self._transport, self._exited = transport, protocol.exited
        helpers = [asyncio.create_task(self._hear(protocol.stderr)), asyncio.create_task(self._watch())]
        try:
            with lifeline(-transport.get_pid()):
                yield self, self
        finally:
            try:
                await self._stop()
                await asyncio.wait(helpers, timeout=_GRACE_SECONDS)
            finally:
                self._signal(is_final=True)
                transport.close()
                for helper in helpers:
                    helper.cancel()

    async def _start(self) -> tuple[asyncio.SubprocessTransport, _Protocol]:
        options = self._options
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(options.get("env", {}))
        folder = Path(options.get("cwd", "."))
        if not folder.is_dir():
            raise NotDelivered(f"its working folder {folder} does not exist")
        words = _command_line(os.fspath(options["command"]), folder, env.get("PATH"))
        try:
            return await asyncio.get_running_loop().subprocess_exec(
                lambda: _Protocol(self._max_bytes),
                *words,
                *options.get("args", ()),
                env=env,
                cwd=folder,
                start_new_session=True,  # So that its own children can be ended, and Ctrl-C is not its to handle.
            )
        except (OSError, ValueError) as error:
            raise NotDelivered(f"{words[0]} cannot be started ({getattr(error, 'strerror', error)})") from None

    async def _hear(self, errors: asyncio.StreamReader) -> None:
        while chunk := await errors.read(_KEPT_BYTES):
            self._keep(chunk)

    def _keep(self, said: bytes) -> None:
        self._said = (self._said + said[-_KEPT_BYTES:])[-_KEPT_BYTES:]

    async def _watch(self) -> None:
        """Whatever it started ends with it, which also closes the pipes that they share."""
        await self._exited.wait()
        if code := self._transport.get_returncode():
            self._cause = self._cause or (f"it exited with status {code}" if code > 0 else "it was killed")
        self._signal(is_final=True)

    async def _stop(self) -> None:
        self._input.close()
        for is_final in (False, True):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _GRACE_SECONDS)
                return
            self._cause = self._cause or "it had to be stopped"
            self._signal(is_final=is_final)

    def _signal(self, *, is_final: bool) -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._transport.kill()
            else:
                os.killpg(self._transport.get_pid(), signal.SIGKILL if is_final else signal.SIGTERM)

    async def send(self, item: SessionMessage) -> None:
        if not self._input.is_closing():
            self._input.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            if not self._has_answered and getattr(item.message, "method", None) == "server/discover":
                asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._nudge)
        if self._input.is_closing():  # Nothing reads the pipe.
            self._on_end()
            raise (
                SessionOver("it has exited") if isinstance(item.message, JSONRPCRequest) else anyio.BrokenResourceError
            )

    def _nudge(self) -> None:
        """Early versions of the Python SDK die of an unknown request, but exit only when they read another line."""
        if not (self._has_answered or self._input.is_closing()):
            self._input.write(_NUDGE)

    async def __anext__(self) -> SessionMessage:
        while line := await self._line():
            try:
                # This parser takes the half of a character that JavaScript leaves where it cuts a text.
                message = _message(json.loads(line.decode("utf-8-sig", errors="replace")))
            except ValueError:
                self._keep(line)  # Many servers print a banner or a log line.
            except RecursionError:
                self._cause = "it sent a message that is nested too deeply"
                break
            else:
                self._has_answered = True
                return message
        self._on_end()
        raise StopAsyncIteration

    async def _line(self) -> bytes:
        try:
            if not (excess := excess_of(line := await self._output.readline(), self._max_bytes)):
                return line
        except ValueError:
            excess = f"over {self._max_bytes:,} bytes"
        self._cause = f"it sent a message of {excess}"
        return b""

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """The pipes are closed with the process."""


def _message(sent: Any) -> SessionMessage:
    """A malformed answer fails its request, which would otherwise wait out its time."""
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_python(sent, by_name=False))
    except ValueError:
        if not (isinstance(sent, dict) and sent.keys() >= {"jsonrpc", "id"} and "method" not in sent):
            raise
    error = ErrorData(code=INTERNAL_ERROR, message="a malformed answer")
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=sent["id"], error=error))


def _command_line(command: str, folder: Path, path: str | None) -> list[str]:
    """Some editors take a whole command line in place of a program."""
    readings = [[command]]
    with contextlib.suppress(ValueError):
        readings.append(shlex.split(command))
    for program, *words in readings:
        if found := shutil.which(folder / program if os.sep in program else program, path=path):
            return [str(Path(found).absolute()), *words]
    raise NotDelivered(f"there is no program {readings[-1][0]!r}. Install it, or give its whole path")
