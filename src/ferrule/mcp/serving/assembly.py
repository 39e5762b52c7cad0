"""A service, from a configuration and the runtimes of its Python files."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ferrule.errors import UsageError
from ferrule.mcp.serving.adjustments import Adjustments
from ferrule.mcp.serving.calls import Calls
from ferrule.mcp.serving.forms import Config
from ferrule.mcp.serving.rules import at, policy_of
from ferrule.mcp.serving.service import Service
from ferrule.mcp.serving.shelf import Shelf
from ferrule.mcp.serving.upstreams import upstreams_of
from ferrule.runtime import Runtime


def assemble(
    config: Config,
    path: Path,
    runtimes: Sequence[Runtime],
    command_line: Callable[..., str],
    port: int | None = None,
) -> Service:
    """`path` is the file that is served. For a Python file, `config` is empty."""
    toolsets = [*(each for runtime in runtimes for each in runtime.listing.toolsets), *upstreams_of(config, path, port)]
    tools = [each for runtime in runtimes for each in runtime.listing.tools]
    if not (tools or toolsets):
        raise UsageError(f"{path} names no tools. Add a [servers.NAME] table, mcp_servers or python.")
    with at(path, "python"):
        main = _main(runtimes)
    policy = policy_of(config, path, [runtime.setup.policy for runtime in runtimes])
    limits = dataclasses.replace(main.limits, **config.limits.given())
    setup, store = dataclasses.replace(main.setup, policy=policy), main.store
    shelf = Shelf(tools, toolsets, policy, Adjustments(config, path))
    calls = Calls(setup, store, limits, str(path.resolve()), config.frame)
    return Service(shelf, calls, config, functools.partial(command_line, store))


def _main(runtimes: Sequence[Runtime]) -> Runtime:
    """The one whose store, approver, secrets, deps and limits hold for all."""
    plain = Runtime()
    special = [each for each in runtimes if any(a is not b for a, b in zip(_own(each), _own(plain), strict=True))]
    special += [each for each in runtimes if each.limits != plain.limits and each not in special]
    if len(special) > 1:
        raise UsageError("only one file's Runtime may have a store, approver, notify, secrets, deps or limits.")
    return special[0] if special else plain


def _own(runtime: Runtime) -> tuple[Any, ...]:
    setup = runtime.setup
    return runtime.given_store, setup.approver, setup.notify, setup.secrets, setup.deps
