"""`ferrule serve`."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ferrule.bridge import hosting_residents
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.options import command_line, login_name, store_option, tools_file
from ferrule.cli.streams import take_standard_streams
from ferrule.cli.terminal import counted, say
from ferrule.errors import UsageError
from ferrule.extras import require_extra
from ferrule.listening import Gate, is_loopback, listen, new_token
from ferrule.store.location import default_path
from ferrule.text import did_you_mean

if TYPE_CHECKING:
    from ferrule.mcp.serving.forms import Config
    from ferrule.mcp.serving.service import Service
    from ferrule.tools import Tool

_TOKEN = "FERRULE_SERVE_TOKEN"


@dataclass(frozen=True, slots=True)
class _Http:
    host: str
    port: int
    no_token: bool
    allow_host: tuple[str, ...]
    allow_origin: tuple[str, ...]


@click.command()
@tools_file
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8750, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name under which it is reached.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="A web page that may call it.")
@click.option("--no-token", is_flag=True, help="Let every program on this machine call it, as --user.")
@click.option("--search/--no-search", default=None, help="Offer a search tool in place of the tools.")
@click.option("--check", is_flag=True, help="Only list the tools, as the configuration leaves them.")
@click.option("--user", help="Who the calls are for, where no token says. By default, your login name.")
@store_option
def serve(file: Path, http: bool, search: bool | None, check: bool, user: str | None, **address: Any) -> None:
    """Offer the tools in FILE to MCP clients. FILE is Python, or TOML that may also name other MCP servers.

    Over HTTP, clients send a bearer token: a user's from the TOML file, FERRULE_SERVE_TOKEN, or one that is printed.
    """
    _refuse_misplaced_options(http, address)
    require_extra("Serving needs", "mcp", "mcp")
    streams = None if http or check else take_standard_streams()  # Before any code of the user's is imported.
    config = _config(file, search)
    if user and config.users and user not in config.users:
        raise UsageError(f"{file} has no user {user!r}.{did_you_mean(user, config.users)}")
    user = user or login_name()
    if check:
        _run(config, file, _list_tools)
    elif streams:
        from ferrule.mcp.serving.stdio import serve_stdio

        _run(config, file, lambda service: serve_stdio(service, user, *streams))
    else:
        _serve_http(config, file, user, _Http(**address))


def _refuse_misplaced_options(http: bool, address: dict[str, Any]) -> None:
    source_of = click.get_current_context().get_parameter_source
    for name in () if http else address:
        if source_of(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")


def _config(file: Path, search: bool | None) -> Config:
    from ferrule.cli.loading import SERVER_SUFFIXES
    from ferrule.mcp.serving.forms import Config, read_config

    if not file.is_file():
        raise UsageError(f"There is no file {file}. Give the path of a Python file with tools, or of a TOML file.")
    if file.suffix.lower() in SERVER_SUFFIXES:
        config = Config(mcp_servers=file.name)
    else:
        config = read_config(file) if file.suffix.lower() == ".toml" else Config(python=[file.name], search=False)
    return config if search is None else config.model_copy(update={"search": search})


def _service(config: Config, file: Path, port: int | None) -> Service:
    from ferrule.cli.loading import load_runtime
    from ferrule.mcp.files import beside
    from ferrule.mcp.serving.assembly import assemble

    usual = default_path(file.resolve().parent)  # A client starts its servers in any folder.
    if not os.environ.get("FERRULE_STORE"):
        is_path = config.store and config.store != "memory" and "://" not in config.store
        os.environ["FERRULE_STORE"] = str(beside(file.parent, config.store or "") if is_path else config.store or usual)
    runtimes = [load_runtime(beside(file.parent, each)) for each in config.python]
    return assemble(config, file, runtimes, partial(command_line, from_anywhere=True), port)


async def _list_tools(service: Service) -> None:
    from ferrule.cli.tables import print_table
    from ferrule.policy.approval import default_approval

    rows = []
    for tool in service.tools:
        approval = tool.approval or default_approval(tool, {})
        rows.append((tool.name, tool.effect, approval if isinstance(approval, str) else "by function", _labelled(tool)))
    print_table(("Tool", "Effect", "Approval", "~Parameters"), rows, empty="There are no tools.")
    if not service.is_complete:
        raise UsageError("The tools of some servers are missing from this list.")


def _labelled(tool: Tool[..., Any]) -> str:
    roles = {name: tool.roles.of(name) for name in tool.parameters.get("properties", ())}
    return ", ".join(f"{name} ({role})" if role else name for name, role in roles.items())


def _serve_http(config: Config, file: Path, user: str, options: _Http) -> None:
    from ferrule.mcp.serving.http import PATH, serve_http
    from ferrule.mcp.serving.rules import tokens_of

    if options.no_token and (config.users or not is_loopback(options.host) or options.allow_host):
        raise click.UsageError("--no-token is only for a server on loopback, with no --allow-host and no [users].")
    if not is_loopback(options.host):
        say(("Warning: ", "yellow"), "HTTP is not encrypted. Put a proxy with TLS in front.", stderr=True)
    lasting = os.environ.get(_TOKEN, "").strip()
    tokens = tokens_of(config, file) or {user: lasting or new_token()}
    listener, url = listen(options.host, options.port)

    async def transport(service: Service) -> None:
        if not (config.users or lasting or options.no_token):
            say(f"Token: {tokens[user]}", (f"  (set {_TOKEN} to keep one)", "dim"), stderr=True)
        say(f"Serving {counted(len(service.tools), 'tool')} at ", (url + PATH, "bold"), stderr=True)
        await serve_http(service, gate, listener, user if options.no_token else None)

    with listener:
        gate = Gate(tokens, [url.removeprefix("http://"), *options.allow_host], options.allow_origin)
        _run(config, file, transport, listener.getsockname()[1])


def _run(config: Config, file: Path, transport: Callable[[Service], Awaitable[None]], port: int | None = None) -> None:
    async def main(service: Service) -> None:
        if task := asyncio.current_task():
            with contextlib.suppress(NotImplementedError):  # Windows has no such signal.
                task.get_loop().add_signal_handler(signal.SIGTERM, lambda: task.cancelling() or task.cancel())
        with contextlib.nullcontext() if config.python else hosting_residents():
            async with service.running():
                gc.freeze()  # Or a call would now and then wait while every module is looked through.
                await transport(service)

    with prints_set_aside(), contextlib.suppress(asyncio.CancelledError):
        # Wherever a file sends its own log, a request for approval has to be seen here.
        logging.getLogger("ferrule").addHandler(logging.StreamHandler())
        logging.getLogger("ferrule").propagate = False
        logging.getLogger("ferrule.serve").setLevel(logging.INFO)
        asyncio.run(main(_service(config, file, port)))
