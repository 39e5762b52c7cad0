"""`ferrule run`, `resume` and `chat`."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import click

from ferrule import Agent, Runtime
from ferrule.cli.advice import how_to_repeat
from ferrule.cli.asking import say_how_to_answer
from ferrule.cli.driving import Driver
from ferrule.cli.loading import agent_for, load
from ferrule.cli.options import (
    LIMITS,
    combined,
    command_line,
    instructions_option,
    json_option,
    login_name,
    model_option,
    store_option,
    tools_file,
    user_option,
)
from ferrule.cli.stores import existing
from ferrule.cli.terminal import INTERRUPTED, PAUSED, STOPPED, print_json, say, say_error
from ferrule.errors import ModelError, RunError
from ferrule.files import bounded_lines

_LONGEST_MESSAGE = 16 * 2**20

_agent_options = combined(
    model_option(),
    *(click.option(f"--{name}", type=kind, help=help) for name, (kind, help) in LIMITS.items()),
    store_option,
)
_after_option = click.option("--after", metavar="RUN_ID", help="Continue that run's conversation.")


@click.command()
@tools_file
@click.argument("request")
@_agent_options
@instructions_option
@user_option
@click.option("--run-id", help="Name the run. The same name and request resume it.")
@_after_option
@click.option("--tag", "tags", multiple=True, help="For grouping costs.")
@json_option
def run(
    file: Path,
    request: str,
    model: str | None,
    instructions: str | None,
    user: str,
    run_id: str | None,
    after: str | None,
    tags: tuple[str, ...],
    as_json: bool,
    **limits: Any,
) -> None:
    """Give REQUEST to a model that has the tools in FILE. The answer goes to stdout, and progress to stderr."""
    driver = Driver(agent_for(load(file), model, limits, instructions), run_id, as_json=as_json)
    _drive_and_exit(driver, file, limits, request, user=user, after=after, tags=tags)


@click.command()
@tools_file
@click.argument("run_id")
@_agent_options
@json_option
def resume(file: Path, run_id: str, model: str | None, as_json: bool, **limits: Any) -> None:
    """Go on with a run that was paused, stopped or interrupted, with its model and budget, and the tools in FILE."""
    found = load(file)
    runtime = found.runtime if isinstance(found, Agent) else found
    existing(runtime.store)
    start = runtime.events_sync(run_id)[0].data
    if "prompt" not in start:
        raise RunError(how_to_repeat(run_id, start))
    if model is None and not (isinstance(found, Agent) and found.model.name == start.get("model")):
        model = start.get("model")
    agent = agent_for(found, model, limits)
    # Whoever resumes it may not know that it was started with one.
    budget = {name: most for name, most in start.get("budget", {}).items() if getattr(agent.limits, name) is None}
    agent.limits = dataclasses.replace(agent.limits, **budget)
    _drive_and_exit(Driver(agent, run_id, as_json=as_json), file, limits, None)


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@_agent_options
@instructions_option
@user_option
@_after_option
def chat(
    file: Path | None, model: str | None, instructions: str | None, user: str, after: str | None, **limits: Any
) -> None:
    """Talk with a model that has the tools in FILE, if one is given. Ctrl-C stops an answer, and Ctrl-D leaves."""
    agent = agent_for(load(file) if file else Runtime(), model, limits, instructions)
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        say((f"Talking with {agent.model.name}. Ctrl-D leaves.", "dim"), stderr=True)
    for message in filter(
        None, map(str.strip, _typed() if at_terminal else bounded_lines(sys.stdin, _LONGEST_MESSAGE))
    ):
        if message in ("/exit", "/quit"):
            break
        driver = Driver(agent)
        try:
            if pending := driver.drive(message, user=user, after=after).pending:
                say_how_to_answer(agent.runtime, pending, "resume", file, driver.run_id, *_flags(limits))
        except (KeyboardInterrupt, ModelError) as error:
            if not at_terminal:
                raise
            if isinstance(error, ModelError):
                say_error(str(error))
            else:
                say(("\nInterrupted.", "yellow"), stderr=True)
        after = driver.run_id or after  # Whatever it did before it ended, the model must know.
    if after and at_terminal:
        kept = limits | {"instructions": instructions, "user": user != login_name() and user}
        words = ("chat", *filter(None, [file]), "-m", agent.model.name, "--after", after, *_flags(kept))
        say((f"To go on: {command_line(agent.runtime.store, *words)}", "dim"), stderr=True)


def _typed() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  Gives `input` editing and history.
    while True:
        try:
            yield input("\n> ")
        except KeyboardInterrupt:
            continue  # As in a shell, it drops the line.
        except EOFError:
            say(stderr=True)
            return


def _drive_and_exit(driver: Driver, file: Path, limits: dict[str, Any], prompt: str | None, **options: Any) -> NoReturn:
    def resuming(**raised: float) -> tuple[object, ...]:
        return ("resume", file, driver.run_id, *_flags(limits | raised))

    runtime = driver.agent.runtime
    try:
        result = driver.drive(prompt, **options)
    except KeyboardInterrupt:
        if driver.run_id is None:
            raise
        say((f"\nInterrupted. To go on: {command_line(runtime.store, *resuming())}", "yellow"), stderr=True)
        if driver.as_json:
            print_json({"status": "interrupted", "error": "Interrupted.", "run_id": driver.run_id})
        sys.exit(INTERRUPTED)
    if result.pending:
        say_how_to_answer(runtime, result.pending, *resuming())
    elif result.reason in LIMITS:
        doubled = {result.reason: 2 * getattr(driver.agent.limits, result.reason)}
        say(f"To go on with twice as much: {command_line(runtime.store, *resuming(**doubled))}", stderr=True)
    sys.exit({"done": 0, "paused": PAUSED, "stopped": STOPPED}[result.status])


def _flags(limits: dict[str, Any]) -> list[object]:
    """For a command to go on with a run, which remembers only its budget."""
    return [word for name, value in limits.items() if value for word in (f"--{name}", value)]
