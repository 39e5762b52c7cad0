"""MCP servers as toolsets. `ferrule.mcp.serving` is the other direction."""

from ferrule.errors import ServerError
from ferrule.mcp.client import Server, Servers
from ferrule.mcp.server_list import load_servers

__all__ = ["Server", "ServerError", "Servers", "load_servers"]
