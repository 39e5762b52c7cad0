"""`ferrule tools`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click
import jiter

from ferrule import Agent, Tool
from ferrule.bridge import run_sync
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.asking import ask, say_how_to_answer
from ferrule.cli.loading import holds_definitions, load, load_defined_tools, load_runtime, warnings_said
from ferrule.cli.options import FileFirstGroup, assignments, json_option, store_option, tools_file, user_option
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import PAUSED, counted, print_json, say
from ferrule.cli.watch import watching
from ferrule.extras import how_to_install
from ferrule.runtime.run import new_run_id
from ferrule.select import ToolIndex
from ferrule.select.embedding import has_extra


@click.group(cls=FileFirstGroup)
def tools() -> None:
    """List a file's tools, print their schemas, search them, or call one by hand."""


@tools.command("list")
@tools_file
@json_option
@prints_set_aside()
def list_(file: Path, as_json: bool) -> None:
    """List the tools in FILE."""
    found = load_runtime(file).tools
    if as_json:
        names = ("name", "effect", "description", "parameters", "deprecated")
        print_json([{name: getattr(tool, name) for name in names} for tool in found])
        return
    rows = [
        (
            tool.name,
            tool.effect if tool.declares_effect else "undeclared",
            ", ".join(
                name + "?" * (name not in tool.parameters.get("required", ()))
                for name in tool.parameters.get("properties", ())
            ),
            f"Deprecated: use {tool.deprecated}." if tool.deprecated else _summary(tool),
        )
        for tool in found
    ]
    print_table(("Tool", "Effect", "~Parameters", "~Description"), rows, empty="There are no tools.")


def _summary(tool: Tool[..., Any]) -> str:
    return tool.summary or tool.description.strip().partition("\n\n")[0]


@tools.command()
@tools_file
@click.argument("query", nargs=-1, required=True)
@click.option("-k", "--top", type=click.IntRange(1), default=5, show_default=True, help="How many tools to show.")
@json_option
@prints_set_aside()
def search(file: Path, query: tuple[str, ...], top: int, as_json: bool) -> None:
    """Rank the tools in FILE for a request.

    FILE is Python, a list of MCP servers, or a JSON or JSON Lines list of definitions. An Agent's own select= is used.
    """
    with warnings_said():
        index = _index_of(file)
    ranking = [(tool, score) for tool, score in index.rank(" ".join(query), top) if score]
    if as_json:
        print_json([{"name": tool.name, "score": score, "summary": _summary(tool)} for tool, score in ranking])
        return
    rows = [(f"{score:.2f}", tool.name, _summary(tool)) for tool, score in ranking]
    print_table((">Score", "Tool", "~Description"), rows, empty="No tool matches.")
    advice = "" if has_extra() else f" The search extra finds more. {how_to_install('search')}"
    means = "keywords alone" if index.embedder is None else "keywords and meaning"
    say((f"Searched {counted(len(index.tools), 'tool')} by {means}.{advice}", "dim"), stderr=True)


def _index_of(file: Path) -> ToolIndex:
    if holds_definitions(file):
        return ToolIndex(load_defined_tools(file))
    if isinstance(found := load(file), Agent):
        return found.selector.built_for(run_sync(found.runtime.listing.catalog())).ranking
    return ToolIndex(found.tools)


@tools.command()
@tools_file
@click.option("--dialect", default="openai-chat", show_default=True, help="The provider's format.")
@user_option
@json_option
@prints_set_aside()
def schemas(file: Path, dialect: str, user: str, as_json: bool) -> None:
    """Print the definitions that a provider is sent. They are always JSON."""
    print_json(load_runtime(file).schemas(dialect, user=user))


@tools.command()
@tools_file
@click.argument("name")
@click.argument("arguments", nargs=-1)
@click.option("--run-id", help="Name the run, to go on with it after an approval.")
@user_option
@store_option
@json_option
def call(file: Path, name: str, arguments: tuple[str, ...], run_id: str | None, user: str, as_json: bool) -> None:
    """Call a tool as a model would, checks and approval included.

    ARGUMENTS are NAME=VALUE pairs, NAME:=JSON pairs, or one JSON object.
    """
    runtime, run_id = load_runtime(file), run_id or new_run_id()
    if len(arguments) == 1 and arguments[0].lstrip().startswith("{"):
        text = arguments[0]
    else:
        with prints_set_aside():
            schema = next((tool.parameters for tool in runtime.tools if tool.name == name), {})
        text = jiter.to_json(assignments(arguments, schema)).decode()
    while True:
        with watching() as watcher:
            [outcome] = runtime.execute_sync(
                [{"name": name, "arguments": text}], run_id=run_id, user=user, on_event=watcher
            )
        if not outcome.request or not ask(runtime, outcome.requests, interactive=not as_json):
            break
    if as_json:
        fields = ("status", "code", "content", "run_id", "request")
        print_json({field: getattr(outcome, field) for field in fields} | {"value": outcome.value})
    elif outcome.request is None:
        say(outcome.text)
    if outcome.request:
        again = ("tools", "call", file, name, *arguments, "--run-id", run_id, "--user", user)
        say_how_to_answer(runtime, outcome.requests, *again)
    sys.exit({"ok": 0, "pending": PAUSED}.get(outcome.status, 1))
