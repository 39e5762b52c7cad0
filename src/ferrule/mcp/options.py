"""What can be said about a server. `forms.ServerTable` checks it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ferrule.names import wire_name
from ferrule.text import Json


class ServerOptions(TypedDict, total=False):
    """Tools are named here as the server names them, by a name or a pattern such as "read_*"."""

    command: str | os.PathLike[str]
    """The program to start, which speaks over stdio."""
    args: Sequence[str | os.PathLike[str]]
    env: Mapping[str, str]
    """All of its environment, apart from `PATH` and `HOME`."""
    cwd: str | os.PathLike[str]
    url: str
    """In place of a command."""
    headers: Mapping[str, str]
    transport: Literal["http", "sse"]
    """By default streamable HTTP, or the older SSE if the address ends in /sse."""
    credentials: Sequence[str]
    """Values to mask, beyond those that their names or their look give away."""
    trust: Literal["none", "hints", "all"]
    """With "hints", its annotations decide each tool's effect. With "all", its results are trusted too."""
    tools: Mapping[str, Mapping[str, Any]]
    """Options of `@tool`, and `inject`, for the tools that each key matches. Later entries win."""
    include: Sequence[str]
    exclude: Sequence[str]
    rename: Mapping[str, str]
    """A new name is the whole name, with no prefix."""
    prefix: str
    """By default the server's name and two underscores."""
    inject: Mapping[str, Any]
    """Arguments that the model neither sees nor sets: values, or functions of the `Context`."""
    refusals: Sequence[str]
    """Patterns for those of its errors that mean that nothing was changed, such as "Nothing to commit*"."""
    check_names: bool
    """Whether naming a tool that the server lacks is an error, as by default, or only logged."""
    optional: bool
    """Go on without it while it cannot be reached."""
    startup_timeout: float
    """Seconds to wait for its list of tools."""
    refresh: float
    """Seconds for which that list is kept, unless the server says that it has changed."""


def prefix_of(name: str, options: Mapping[str, Any]) -> str:
    """What the names of a server's tools begin with, unless they are renamed."""
    return str(options.get("prefix", wire_name("_".join(name.split())) + "__"))


def merged(tables: Iterable[Mapping[str, Any]]) -> Json:
    """Several sets of a tool's options as one. Later ones win, and in `labels` and `inject` parameter by parameter."""
    options: Json = {}
    for table in tables:
        for name, value in table.items():
            options[name] = {**options.get(name, {}), **value} if name in ("labels", "inject") else value
    return options
