"""A server built with the official SDK, in either era of the protocol, over stdio or HTTP."""

import asyncio
import sys
from typing import Annotated

from mcp.server import MCPServer, NotificationOptions
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(64))
READS = ToolAnnotations(read_only_hint=True)


class Order(BaseModel):
    id: str
    total: float


def build():
    server, notes, met = MCPServer("shop", log_level="CRITICAL"), [], asyncio.Barrier(2)

    @server.tool(annotations=READS)
    async def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool(annotations=READS)
    async def order(id: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Order"})]) -> Order:
        if id != "A1":
            raise ToolError(f"There is no order {id}.")
        return Order(id=id, total=9.5)

    @server.tool(annotations=READS)
    async def photo() -> Image:
        return Image(data=PNG, format="png")

    @server.tool(annotations=READS)
    async def era(ctx: Context) -> str:
        await ctx.report_progress(1, 2, "halfway")
        await asyncio.sleep(0.02)  # A client may hand on a result before the notice that came just ahead of it.
        return ctx.protocol_version

    @server.tool(annotations=READS)
    async def meet() -> str:
        await met.wait()
        return "met"

    @server.tool()
    async def note(text: str) -> list[str]:
        if not text:
            raise ToolError("There is nothing to note.")
        notes.append(text)
        return notes

    @server.tool()
    async def crash() -> None:
        raise KeyError("receipt")

    @server.tool(annotations=READS)
    async def learn(name: str, ctx: Context) -> None:
        server.add_tool(add, name=name, annotations=READS)
        await (ctx.notify_tools_changed() if ctx.protocol_version >= "2026" else ctx.session.send_tool_list_changed())

    return server


def handshake_only(app):
    """As a server of before 2026 does, it refuses a version that it does not know."""

    async def older(scope, receive, send):
        if dict(scope.get("headers", ())).get(b"mcp-protocol-version", b"") < b"2026":
            await app(scope, receive, send)
            return
        await send({"type": "http.response.start", "status": 400, "headers": []})
        await send({"type": "http.response.body", "body": b"Unsupported protocol version"})

    return older


async def serve_handshake_only(server):
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server() as streams, server.lifespan(server) as state:
        await serve_loop(server, *streams, lifespan_state=state, init_options=options)


if __name__ == "__main__":
    if sys.argv[1] == "handshake":
        asyncio.run(serve_handshake_only(build()._lowlevel_server))
    else:
        build().run()
