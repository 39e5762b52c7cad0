"""Writes the manual's pages on the API and the commands from the code: `python -m tests.references`."""

import functools
import importlib
import inspect
import re
from pathlib import Path

import click

from ferrule import Tool
from ferrule.cli import main
from tests.test_namespace import PUBLIC

DOCS = Path(__file__).parents[1] / "docs"
_API_START = """# API

This page is made from the code, which also has the types. A name that is not here, or among the
[exceptions](reference.md#exceptions), may change. `**options` are those of [a tool](tools.md#options).
A method marked † is async and has a `_sync` form."""
_COMMANDS_START = """# Commands

This page is made from `--help`, and describes each option where it first appears. [Command line](cli.md) has the
tools file, the exit codes and what else the commands share."""


def api_page():
    lines = [_API_START]
    for path, names in PUBLIC.items():
        if path != "ferrule.errors":
            module = importlib.import_module(path)
            lines += [f"## `{path}`", "\n".join(line for name in names.split() for line in _entries(module, name))]
    return "\n\n".join(lines) + "\n"


def _entries(owner, name, indent=""):
    thing = getattr(owner, name)
    if not (inspect.isclass(thing) or inspect.isroutine(thing) or isinstance(thing, Tool)):
        yield f"- `{name}` A type alias."
        return
    words, _, arguments = inspect.getdoc(thing).partition("Args:\n")
    summary = _one_line(words.split("\n\n")[0])
    yield f"{indent}- `{name}{_parameters(thing)}`{' †' * hasattr(owner, f'{name}_sync')} {summary}".rstrip()
    for parameter, meaning in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE):
        yield f"{indent}  - *{parameter}*: {_one_line(meaning)}"
    for member, method in vars(thing).items() if inspect.isclass(thing) and name not in ("Store", "Trajectory") else ():
        is_public = not (member.startswith("_") or member.endswith("_sync")) and member in _named_in_guides()
        if (
            is_public
            and (inspect.isfunction(method) or isinstance(method, classmethod | staticmethod))
            and method.__doc__
        ):
            yield from _entries(thing, member, "  ")


@functools.cache
def _named_in_guides():
    """Methods that no guide names are for Ferrule's own packages."""
    guides = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md") if page.name not in PAGES)
    return set(re.findall(r"[.`](\w+?)(?:_sync)?\(", guides))


def _parameters(thing):
    if getattr(thing, "_is_protocol", False) or (inspect.isclass(thing) and inspect.ismethoddescriptor(thing.__init__)):
        return ""
    words = [f"{name}=" for name in getattr(thing, "model_fields", ())]
    for name, each in () if words else inspect.signature(thing).parameters.items():
        if options := re.fullmatch(r"Unpack\[([\w.]+)\]", str(each.annotation)):
            keys = eval(options[1], vars(inspect.getmodule(thing))).__annotations__
            words += ["**options"] if options[1] == "ToolOptions" else [f"{key}=" for key in keys]
        elif name != "self" and not name.startswith("_"):
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            words.append(stars + name + "=" * (each.kind is each.KEYWORD_ONLY or each.default is not each.empty))
    return f"({', '.join(words)})"


def commands_page():
    lines, seen = [_COMMANDS_START], set()
    for path, command in _commands(main, "ferrule"):
        context = click.Context(command)
        usage = " ".join([path, *command.collect_usage_pieces(context)[1:]])
        rows = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
        shared = [f"`{re.search('--[a-z-]+', flags)[0]}`" for flags, help in rows if (flags, help) in seen]
        lines += [f"### `{usage}`", _one_line(command.help) + f" It also takes {', '.join(shared)}." * bool(shared)]
        if new := [f"- `{row[0].removesuffix(' RANGE')}`: {_one_line(row[1])}" for row in rows if row not in seen]:
            lines.append("\n".join(new))
        seen.update(rows)
    return "\n\n".join(lines) + "\n"


def _commands(group, path):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def _one_line(text):
    return " ".join(text.replace("\b", "").split())


PAGES = {"api.md": api_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (DOCS / name).write_text(write(), encoding="utf-8")
