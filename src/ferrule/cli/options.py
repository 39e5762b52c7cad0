"""Options that several commands share."""

from __future__ import annotations

import functools
import getpass
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import jiter

from ferrule.errors import StoreError
from ferrule.store import Store, open_store
from ferrule.store.location import default_path
from ferrule.text import seconds as seconds

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_INHERITED_STORE = os.environ.get("FERRULE_STORE", "")
COUNT, AMOUNT = click.IntRange(1), click.FloatRange(0, min_open=True)
LIMITS = {
    "steps": (COUNT, "The most replies that a run may take."),
    "repeats": (COUNT, "The most steps in a row that may bring nothing new."),
    "tokens": (COUNT, "The most tokens, input and output together."),
    "cost": (AMOUNT, "The most US dollars, for the model and the tools."),
    "seconds": (AMOUNT, "The most time, without pauses."),
    "window": (COUNT, "The model's context window in tokens, where Ferrule does not know it."),
}
"""Each is an option. All but the last stop a run."""


def _set_store(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        os.environ["FERRULE_STORE"] = value


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def json_value(text: str) -> Any:
    return jiter.from_json(text.encode(), allow_inf_nan=False)


def assignments(pairs: tuple[str, ...], schema: dict[str, Any]) -> dict[str, Any]:
    """NAME=VALUE pairs as arguments. A value is text where the schema takes text, and JSON elsewhere."""
    from ferrule.tools.shape import Shape

    shape, arguments = Shape(schema, [schema]), {}
    for pair in pairs:
        name, is_json, text = re.fullmatch(r"([^=]*?)(:?)(?:=(.*))?", pair, re.DOTALL).groups()  # type: ignore[union-attr]
        if text is None or not name or name in arguments:
            raise click.UsageError(f"Write each argument once, as NAME=VALUE or NAME:=JSON, not {pair!r}.")
        try:
            arguments[name] = json_value(text) if is_json else text
        except ValueError as error:
            raise click.UsageError(f"The value of {name} is not JSON: {error}.") from None
        if not is_json:
            arguments[name] = next(iter(shape.repair({name: text}, []).values()))
    return arguments


def _is_inherited(store: Store) -> bool:
    try:
        return "://" in _INHERITED_STORE and open_store(_INHERITED_STORE) is store
    except StoreError:  # It is faulty, and --store has taken its place.
        return False


def command_line(store: Store, *words: object, from_anywhere: bool = False) -> str:
    """A command that the user can paste, here or `from_anywhere`."""
    if path := getattr(store, "path", None):
        is_named = from_anywhere or path != default_path(Path.cwd())
    else:  # A URL is shown without its password, so it must not take the place of the shell's own.
        is_named = "://" in str(store) and (from_anywhere or not _is_inherited(store))
    elsewhere = ("--store", store) if is_named else ()
    return shlex.join(["ferrule", *map(str, (*words, *elsewhere))])


class FileFirstGroup(click.Group):
    """A file in the place of a command is for the first command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_file = args and args[0] not in ctx.help_option_names and not args[0].isidentifier()
        return super().parse_args(ctx, [next(iter(self.commands)), *args] if is_file else args)


def combined(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def model_option(*flags: str, otherwise: str = 'the file\'s own Agent, or "local"') -> Decorator:
    help = f'"PROVIDER:MODEL" or "local". By default FERRULE_MODEL, {otherwise}.'
    return click.option(*flags, "--model", "-m", "model", envvar="FERRULE_MODEL", metavar="MODEL", help=help)


FILE = click.Path(path_type=Path, dir_okay=False)
instructions_option = click.option("--instructions", help="The system prompt.")
emulate_option = click.option("--emulate", multiple=True, metavar="TOOL", help="Do not run this read. Takes patterns.")
emulator_option = click.option("--emulator", metavar="MODEL", help="Plays the tools that may not run and have no stub.")
judge_option = click.option("--judge", metavar="MODEL", help="For the cases' $judge and risk.")
tools_file = click.argument("file", type=click.Path(path_type=Path))
data_files = click.argument("files", metavar="DATA...", nargs=-1, required=True, type=FILE)
store_option = click.option(
    "--store",
    metavar="PATH|URL",
    callback=_set_store,
    expose_value=False,
    help="The journal. By default FERRULE_STORE, or .ferrule/ in the project.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
user_option = click.option("--user", default=login_name, help="Who it is for. By default, your login name.")
by_option = click.option("--by", default=login_name, help="Who decides. By default, your login name.")
whose_option = click.option("--user", help="Only this user's runs.")
since_option = click.option("--since", type=seconds, metavar="AGE", help="Only this far back, such as 12h or 30d.")
