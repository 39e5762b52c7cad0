"""Finding the tools in a Python file, an editor's list of MCP servers, or a JSON list of definitions."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import importlib.machinery
import importlib.util
import inspect
import sys
import traceback
import types
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ferrule import Agent, Runtime, Tool, tool
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.terminal import say
from ferrule.errors import FerruleError, ToolDefinitionError, UsageError
from ferrule.mcp.server_list import holds_servers, load_servers
from ferrule.models import resolve_model
from ferrule.tools.definitions import load_definitions

SERVER_SUFFIXES = (".json", ".jsonc")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def load(path: Path) -> Agent[Any] | Runtime:
    """The file's Agent or Runtime, with its policy, or else a runtime over its tools."""
    if lists_servers(path):
        return Runtime([load_servers(path)])
    if path.suffix.lower() == ".toml":
        raise UsageError(f"{path} is for a gateway. To list its tools, run: ferrule serve {path} --check")
    if path.suffix.lower() in _JSON_SUFFIXES and path.is_file():
        raise UsageError(
            f'This command needs a Python file, or JSON with servers under "mcpServers", and {path} is neither. '
            "Definitions of tools are for lint and tools search."
        )
    with warnings_said(), prints_set_aside():
        return _find(_import(path), path)


def load_agents(path: Path) -> list[Agent[Any]]:
    """Those in the file's list `agents`, or else all that it has."""
    with warnings_said(), prints_set_aside():
        names = vars(_import(path))
    if isinstance(listed := names.get("agents"), list | tuple):
        agents = [each for each in listed if isinstance(each, Agent)]
        if not agents or len(agents) < len(listed):
            raise UsageError(f"`agents` in {path} must be a list of Agents.")
    elif not (agents := [value for value in names.values() if isinstance(value, Agent)]):
        raise UsageError(f"{path} defines no Agent. Add one, as in: agent = Agent(MODEL, [TOOLS])")
    return agents


@contextlib.contextmanager
def warnings_said() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        say(("Warning: ", "yellow"), str(warning.message), stderr=True)


def load_runtime(path: Path) -> Runtime:
    found = load(path)
    return found.runtime if isinstance(found, Agent) else found


def load_defined_tools(path: Path) -> Sequence[Tool[..., Any]]:
    """Those of a list of definitions, to search. One faulty definition does not stand in the way of the rest."""
    tools: dict[str, Tool[..., Any]] = {}
    with warnings_said():
        for definition in load_definitions(path):
            if definition.name in tools:
                warnings.warn(f"{definition.place}: a second {definition.name!r} is left out.", stacklevel=1)
                continue
            try:
                tools[definition.name] = definition.tool()
            except ToolDefinitionError as error:
                warnings.warn(f"{error} Only its name and description are used.", stacklevel=1)
                tools[definition.name] = dataclasses.replace(definition, parameters={}, fields={}).tool()
    return list(tools.values())


@prints_set_aside()
def tools_in(path: Path) -> list[Tool[..., Any]]:
    """A definition has no code to run, so it counts as a read unless it says otherwise."""
    if not holds_definitions(path):
        return list(load_runtime(path).tools)
    tools = [definition.tool() for definition in load_definitions(path)]
    return [each if each.declares_effect else tool(each, effect="read") for each in tools]


def load_emulated(path: Path, options: dict[str, Any]) -> Agent[Any] | Runtime:
    """As `load`, but it takes definitions too, and then sets the option that has them all emulated."""
    if not holds_definitions(path):
        return load(path)
    options["emulate"] = ["*"]
    return Runtime(tools_in(path), store="memory")


def agent_for(
    found: Agent[Any] | Runtime, model: str | None, limits: dict[str, Any], instructions: str | None = None
) -> Agent[Any]:
    """What a file holds, with the command's options laid over it."""
    agent: Agent[Any] = Agent(model or "local", found) if isinstance(found, Runtime) else copy.copy(found)
    if model and isinstance(found, Agent):
        agent.model = resolve_model(model)
    agent.instructions = instructions or agent.instructions
    agent.limits = dataclasses.replace(agent.limits, **{name: value for name, value in limits.items() if value})
    return agent


def share_local_models(agent: Agent[Any], options: dict[str, Any]) -> None:
    """One that has several parts to play is loaded once."""
    local = {agent.model.name: agent.model}
    for part in ("emulator", "judge"):
        if options[part] and (player := resolve_model(options[part])).name.startswith("local"):
            options[part] = local.setdefault(player.name, player)


def holds_definitions(path: Path) -> bool:
    """Whether the file is for `load_definitions`, rather than `load`."""
    return path.suffix.lower() in _JSON_SUFFIXES and not lists_servers(path)


def lists_servers(path: Path) -> bool:
    return path.suffix.lower() in SERVER_SUFFIXES and holds_servers(path)


def _import(path: Path) -> types.ModuleType:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Give the path of a Python file that defines tools.")
    path = path.resolve()
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():  # In a package, so that its relative imports work.
        root, parts = root.parent, [root.name, *parts]
    sys.path[:] = dict.fromkeys([str(root), *sys.path])
    name = ".".join(parts)
    if name in sys.modules or name in sys.stdlib_module_names:
        name = f"{name}_tools"
    spec = importlib.util.spec_from_loader(name, loader := importlib.machinery.SourceFileLoader(name, str(path)))
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise UsageError(_describe(error, path)) from error
    return module


def _describe(error: BaseException, path: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    problem, remedy = f"{type(error).__name__}: {error}", f"Run `python {path.name}` for the traceback."
    if isinstance(error, FerruleError):
        problem, remedy = str(error), ""
    elif isinstance(error, SyntaxError) and error.filename == str(path):
        lines, problem, remedy = [error.lineno], f"SyntaxError: {error.msg}", "Correct it, and save the file as UTF-8."
    elif isinstance(error, ModuleNotFoundError):
        remedy = f"Install it for {sys.executable}."
    elif isinstance(error, SystemExit):
        remedy = 'Put what the script does under `if __name__ == "__main__":`.'
    place = f"{path.name}, line {lines[-1]}" if lines and lines[-1] else path.name
    return f"Cannot import {place}: {problem.rstrip('.')}. {remedy}".rstrip()


def _find(module: types.ModuleType, path: Path) -> Agent[Any] | Runtime:
    names = vars(module)
    for kind in (Agent, Runtime):
        found = {id(value): value for value in names.values() if isinstance(value, kind)}
        if isinstance(chosen := names.get(kind.__name__.lower()), kind):
            return chosen
        if len(found) > 1:
            raise UsageError(f"{path} has several {kind.__name__}s. Name the one to use `{kind.__name__.lower()}`.")
        for only in found.values():
            return only
    if isinstance(listed := names.get("tools"), list | tuple):
        return Runtime(listed)
    public = list({id(value): value for name, value in names.items() if not name.startswith("_")}.values())
    tools: list[Any] = [value for value in public if isinstance(value, Tool)] or [
        value for value in public if inspect.isfunction(value) and value.__module__ == module.__name__
    ]
    if not tools:
        raise UsageError(
            f'{path} defines no tools. Mark a function with @tool(effect="read"), or list some in `tools`.'
        )
    return Runtime(tools)
