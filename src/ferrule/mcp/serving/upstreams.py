"""The MCP servers that a configuration names."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit

from ferrule.errors import UsageError
from ferrule.listening import is_loopback
from ferrule.mcp import Server, Servers
from ferrule.mcp.files import beside
from ferrule.mcp.server_list import configured, servers_in
from ferrule.mcp.serving.forms import Config


def upstreams_of(config: Config, path: Path, port: int | None) -> list[Servers]:
    """A table with no command and no url adds options to the server of that name in `mcp_servers`."""
    folder, listed, tables = path.absolute().parent, Servers([]), config.servers
    additions = {name: table for name, table in tables.items() if not table.keys() & {"command", "url"}}
    try:
        if config.mcp_servers:
            listed = servers_in(beside(folder, config.mcp_servers), additions, is_literal=False)
        own = {
            name: configured(name, table, folder)
            for name, table in tables.items()
            if not (config.mcp_servers and name in additions)
        }
    except UsageError as error:
        raise UsageError(str(error) if path.name == config.mcp_servers else f"{path}: {error}") from None
    servers = [each for each in ({it.name: it for it in listed} | own).values() if not _is_this(each, path, port)]
    skipped = {name: options for name, options in listed._skipped.items() if name not in own}
    return [Servers(servers, skipped=skipped)] if servers or skipped else []


def _is_this(server: Server, path: Path, port: int | None) -> bool:
    """The editor's file that a gateway reads is likely to list the gateway too, which would never stop starting."""
    options = server._options
    words, address = [str(each) for each in options.get("args", ())], urlsplit(options.get("url", ""))
    if address.hostname:
        return is_loopback(address.hostname) and port is not None and address.port == port
    files = (beside(Path(options.get("cwd", ".")), each).resolve() for each in words if each.endswith(path.name))
    return "serve" in words and path.resolve() in files
