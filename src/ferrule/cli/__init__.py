"""The `ferrule` command."""

from __future__ import annotations

import importlib
import sys

import click

from ferrule.errors import FerruleError

# Each command's module is imported when it is used, so that the others cost nothing.
_COMMANDS = {
    "run": ("run", "Give a request to a model that has the tools in a file."),
    "resume": ("run", "Go on with a paused, stopped or interrupted run."),
    "chat": ("run", "Talk with a model that has the tools in a file."),
    "tools": ("tools", "List a file's tools, print their schemas, or call one."),
    "runs": ("runs", "List, show, resolve, undo and prune runs."),
    "approvals": ("approvals", "List and answer requests for approval."),
    "costs": ("reports", "Show what runs cost."),
    "audit": ("reports", "Show, export and verify the audit trail."),
}


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"ferrule.cli.{_COMMANDS[cmd_name][0]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except FerruleError as error:
            from ferrule.cli.terminal import fail

            fail(error, as_json=ctx.meta.get("ferrule.json", False))
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="ferrule")
def main() -> None:
    """Run a model with your tools, and see and decide what it does.

    Exit codes: 0 done, 1 error, 2 wrong usage, 3 waiting for approval, 4 stopped early, 130 interrupted.
    """
