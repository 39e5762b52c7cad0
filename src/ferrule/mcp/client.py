"""The toolsets: one server, and several."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from ferrule.bridge import run_sync, sync
from ferrule.errors import FerruleError, UsageError
from ferrule.extras import require_extra
from ferrule.mcp.credentials import masked
from ferrule.mcp.options import ServerOptions
from ferrule.text import Json
from ferrule.tools import Tool

if TYPE_CHECKING:
    from ferrule.mcp.link import Link


class _Closing:
    """Closing is optional: a server also ends when nothing refers to it, and with the program."""

    async def aclose(self) -> None:
        raise NotImplementedError

    async def _open(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        run_sync(self.aclose())

    async def __aenter__(self) -> Self:
        try:
            await self._open()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __enter__(self) -> Self:
        return run_sync(self.__aenter__())

    def __exit__(self, *_: object) -> None:
        self.close()


class Server(_Closing):
    """An MCP server as a toolset. It is started or reached when its tools are first needed, from any loop or thread.

    Args:
        name: Its tools are named `NAME__TOOL`.
        options: A `command` or a `url`, and what else `ServerOptions` lists.
    """

    def __init__(self, name: str, /, **options: Unpack[ServerOptions]) -> None:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError('A server needs a name, as in Server("files", command=...).')
        require_extra("MCP needs", "mcp", "mcp")
        from ferrule.mcp.forms import ServerTable  # It loads pydantic.

        self.name, self._options = name, cast(ServerOptions, ServerTable.read(options, f"Server {name!r}").given())

    @functools.cached_property
    def _link(self) -> Link:
        from ferrule.mcp.link import Link  # The SDK takes half a second to import.

        return Link(self.name, self._options)

    @property
    def problem(self) -> FerruleError | None:
        """Why it is down, if it is."""
        return self._link.problem

    @property
    def is_incomplete(self) -> bool:
        return self._link.listing is None

    async def list_tools(self) -> Sequence[Tool[..., Any]]:
        """Raises `ServerError` if it has never answered, unless it is optional. Later, its last tools stay listed."""
        link = self._link
        return (link.listing or ()) if link.is_current else await link.list_tools()

    async def definitions(self) -> list[Json]:
        """Its tools in the server's own words, faulty ones too, under the names that the model would see."""
        await self.list_tools()
        adapter = self._link.adapter
        listed = adapter.admitted([] if self.is_incomplete else self._link.definitions)
        return [masked(each | {"name": adapter.name_of(name)}, adapter.scrubber) for name, each in listed.items()]

    async def aclose(self) -> None:
        """End its process or its session. Calls fail from then on, until it is entered again."""
        if "_link" in vars(self):
            await self._link.close()

    async def _open(self) -> None:
        self._link.is_closed = False
        await self.list_tools()

    list_tools_sync = sync(list_tools)

    def __repr__(self) -> str:
        return f"<MCP server {self.name}>"


class Servers(_Closing):
    """Several servers as one toolset, started, listed and closed side by side."""

    def __init__(self, servers: Iterable[Server], *, skipped: Mapping[str, Json] | None = None) -> None:
        self._servers: dict[str, Server] = {}
        for server in servers:
            if self._servers.setdefault(server.name, server) is not server:
                raise UsageError(f"Two servers are named {server.name!r}.")
        self._skipped = skipped or {}
        """The options of those that could not be set up, by name."""

    @property
    def is_incomplete(self) -> bool:
        return bool(self._skipped) or any(server.is_incomplete for server in self)

    async def list_tools(self) -> Sequence[Tool[..., Any]]:
        if due := [server for server in self if not server._link.is_current]:
            await asyncio.gather(*(server.list_tools() for server in due))
        return tuple(tool for server in self for tool in server._link.listing or ())

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self))

    async def _open(self) -> None:
        await asyncio.gather(*(server._open() for server in self))

    list_tools_sync = sync(list_tools)

    def __iter__(self) -> Iterator[Server]:
        return iter(self._servers.values())

    def __repr__(self) -> str:
        return f"<MCP servers {', '.join(self._servers)}>"
