"""Servers in this process and as commands, and clients for them."""

import asyncio
import contextlib
import json
import os
import re
from pathlib import Path

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from ferrule import Runtime
from ferrule.cli.options import command_line
from ferrule.listening import Gate, listen
from ferrule.mcp.serving.assembly import assemble
from ferrule.mcp.serving.forms import Config
from ferrule.mcp.serving.http import serve_http
from tests.cli.commands import COMMAND, running

ERAS = ["auto", "legacy"]
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def padded(token):
    return token.ljust(20, "-")


@contextlib.asynccontextmanager
async def served(tools, /, origins=(), path="gateway.toml", **config):
    """The URL of a server for ana and bo."""
    runtime = tools if isinstance(tools, Runtime) else Runtime(tools)
    service = assemble(Config.model_validate(config), Path(path), [runtime], command_line)
    listener, url = listen("127.0.0.1", 0)
    gate = Gate({name: padded(name) for name in ("ana", "bo")}, origins=origins)
    async with service.running():
        task = asyncio.create_task(serve_http(service, gate, listener))
        try:
            yield f"{url}/mcp"
        finally:
            service.closing.set()
            await task


@contextlib.asynccontextmanager
async def connected(url, token="ana", **options):
    """The official client."""
    headers = {"Authorization": f"Bearer {padded(token)}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        mcp.Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def over_stdio(*arguments, **options):
    program, *words = map(str, [*COMMAND, "serve", *arguments])
    return mcp.Client(mcp.StdioServerParameters(command=program, args=words, env=dict(os.environ)), **options)


@contextlib.contextmanager
def listening(*arguments):
    """The URL of `ferrule serve --http`, and what it said before."""
    with running("serve", *arguments, "--http", "--port", "0") as process:
        said = ""
        while not (found := re.search(r"http://\S+", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        yield found[0], said
        process.terminate()
        assert process.wait(30) == 0


def rpc(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": {"_meta": STATELESS, **params}}


def text(result):
    return result.content[0].text


def code(result):
    return json.loads(text(result))["error"] if result.is_error else "ok"


def request_in(result):
    [request] = json.loads(text(result))["requests"]
    return request


async def names(client):
    return [each.name for each in (await client.list_tools()).tools]
