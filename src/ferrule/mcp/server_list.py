"""The JSON files in which editors keep their MCP servers."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ferrule.errors import UsageError
from ferrule.mcp.client import Server, Servers
from ferrule.mcp.files import beside, editors_json
from ferrule.mcp.options import ServerOptions
from ferrule.mcp.variables import MissingValue, Variables, read_env_file, variable_for_input
from ferrule.text import Json, did_you_mean

logger = logging.getLogger("ferrule")

_SECTIONS = ("mcpServers", "servers", "context_servers", "mcp")
_LOOK = re.compile("|".join(f'"{section}"' for section in _SECTIONS).encode())
_LOOK_OF_AN_ENTRY = re.compile(rb'"mcpServers"|"(command|url)"\s*:\s*"')
_TRANSPORTS = {"stdio": None, "local": None, "remote": None, "http": "http", "streamablehttp": "http", "sse": "sse"}
_SPELLINGS = {
    **{key: key for key in ("command", "args", "env", "cwd", "url", "headers")},
    **dict.fromkeys(("serverUrl", "httpUrl"), "url"),
    **dict.fromkeys(("includeTools", "enabledTools", "tools"), "include"),
    **dict.fromkeys(("excludeTools", "disabledTools"), "exclude"),
}


def load_servers(path: str | os.PathLike[str], options: Mapping[str, ServerOptions] | None = None) -> Servers:
    """The servers in an editor's file. As in the editor, they are optional: one that is down is left out, and logged.

    Args:
        options: More options, by a server's name, or under "*" for all.
    """
    return servers_in(Path(path).expanduser(), options or {}, is_literal=True)


def servers_in(path: Path, options: Mapping[str, Any], *, is_literal: bool) -> Servers:
    """Options that are not literal come from another file, and are read as if they stood in this one."""
    section = _section(editors_json(path))
    if section is None:
        raise UsageError(f'{path} lists no MCP servers. They go in an object under "mcpServers" or "servers".')
    entries, defaults = section
    for name in options.keys() - entries.keys() - {"*"}:
        raise UsageError(f"{path} has no server {name!r}.{did_you_mean(name, entries)}")
    servers, skipped, folder = [], {}, _workspace(path)
    for name, entry in entries.items():
        given: Json = {**options.get("*", {}), **options.get(name, {})}
        own: Json = {"optional": True}
        try:
            if not isinstance(entry, dict):
                raise UsageError(f'Server {name!r}: it must be an object, with a "command" or a "url".')
            if entry.get("disabled") in (True, "true") or entry.get("enabled") in (False, "false"):
                continue
            own |= _options(name, entry)
            written, more = (own, given) if is_literal else (own | given, {})
            servers.append(configured(name, written, folder, inputs=defaults, more=more))
        except UsageError as error:
            if not isinstance(error, MissingValue) or (own | given)["optional"] is not True:
                raise UsageError(f"{path}: {error}") from None
            logger.warning("%s Going on without it.", error)
            skipped[name] = own | given
    return Servers(servers, skipped=skipped)


def configured(
    name: str, entry: Json, folder: Path, *, inputs: Mapping[str, str] | None = None, more: Json | None = None
) -> Server:
    """A server from options in a file: variables are filled in, and paths are taken from `folder`."""
    variables = Variables(folder, inputs or {})
    try:
        options = variables.expand(entry)
        if (env_file := options.pop("envFile", None)) and isinstance(options.setdefault("env", {}), dict):
            options["env"] = read_env_file(beside(folder, str(env_file))) | options["env"]
    except MissingValue as error:
        raise MissingValue(f"Server {name!r}: {error}") from None
    for key in options.keys() & {"command", "args", "env", "cwd", "headers"}:
        options[key] = _as_text(options[key], is_member=False)
    if "command" in options and isinstance(cwd := options.get("cwd", "."), str):
        options["cwd"] = folder / cwd
    options |= more or {}
    if variables.credentials and isinstance(known := options.get("credentials", []), list | tuple):
        options["credentials"] = [*known, *variables.credentials]
    return Server(name, **options)


def holds_servers(path: Path) -> bool:
    """Whether a JSON file is for `load_servers`. If it is faulty, its look decides in whose terms that is said."""
    try:
        return _section(editors_json(path)) is not None
    except UsageError:
        with contextlib.suppress(OSError), path.open("rb") as file:
            start = file.read(2**20).replace(b"\0", b"")  # It may be UTF-16.
            return bool(_LOOK.search(start) and _LOOK_OF_AN_ENTRY.search(start))
        return False


def _section(document: Any) -> tuple[Json, dict[str, str]] | None:
    """The entries, and the defaults of inputs that the environment does not answer."""
    for key in _SECTIONS if isinstance(document, dict) else ():
        if not isinstance(entries := document.get(key), dict):
            continue
        if key == "mcp":  # VS Code's settings.json.
            return _section(entries)
        inputs = document["inputs"] if isinstance(document.get("inputs"), list) else []
        defaults = {str(it.get("id")): str(it["default"]) for it in inputs if isinstance(it, dict) and "default" in it}
        return entries, {name: value for name, value in defaults.items() if variable_for_input(name) not in os.environ}
    return None


def _workspace(path: Path) -> Path:
    """The project that the file is for: `.vscode/mcp.json` is for the folder above. A user's own file is for any."""
    folder = path.absolute().parent
    if not folder.name.startswith(".") or folder.name == "..":
        return folder
    return Path.cwd() if folder.parent == Path.home() else folder.parent


def _options(name: str, entry: Json) -> Json:
    """Keys that only an editor knows are ignored, its lists of tools to run unasked among them."""
    options = {_SPELLINGS[key]: entry[key] for key in _SPELLINGS if entry.get(key) not in (None, "")}
    if not options.keys() & {"command", "url"}:
        slips = "".join(did_you_mean(key, ("command", "url")) for key in entry)
        raise UsageError(f'Server {name!r}: it needs a "command" or a "url".{slips}')
    kind = re.sub("[-_]", "", str(entry.get("type") or entry.get("transport") or "remote")).lower()
    if kind not in _TRANSPORTS:
        raise MissingValue(f'Server {name!r}: its type must be "stdio", "http" or "sse".')
    is_child = "command" in options and not ("url" in options and _TRANSPORTS[kind])
    for key in ("url", "headers") if is_child else ("command", "args", "env", "cwd"):
        options.pop(key, None)
    if is_child and "envFile" in entry:
        options["envFile"] = entry["envFile"]
    if not is_child and _TRANSPORTS[kind]:
        options["transport"] = _TRANSPORTS[kind]
    if not isinstance(own := entry.get("ferrule", {}), dict):
        raise UsageError(f'Server {name!r}: "ferrule" must be an object of options.')
    # An editor keeps the names of tools that are long gone.
    return options | ({"check_names": False} if options.get("include") or options.get("exclude") else {}) | own


def _as_text(value: Any, *, is_member: bool = True) -> Any:
    """People write a port as a number, and a folder with a tilde."""
    if isinstance(value, str):
        return str(Path.home()) + value[1:] if value[:2] in ("~", "~/") else value
    if is_member:
        return json.dumps(value) if isinstance(value, int | float) else value
    if isinstance(value, dict):
        return {name: _as_text(member) for name, member in value.items() if member is not None}
    return [_as_text(item) for item in value] if isinstance(value, list) else value
