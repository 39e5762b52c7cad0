"""`ferrule run`, `resume` and `chat`."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ferrule import Agent, Result, Runtime
from ferrule.cli.asking import ask, say_how_to_answer
from ferrule.cli.loading import load
from ferrule.cli.options import command_line, json_option, store_option, tools_file, user_option
from ferrule.cli.terminal import PAUSED, STOPPED, console, print_json, say
from ferrule.cli.watch import watching
from ferrule.errors import ModelError
from ferrule.events import Finished
from ferrule.models import resolve_model
from ferrule.runtime.results import render


def _agent_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        store_option,
        click.option("--steps", type=click.IntRange(1), help="The most replies that a run may take."),
        click.option(
            "--model",
            "-m",
            envvar="FERRULE_MODEL",
            metavar="MODEL",
            help='"PROVIDER:MODEL" or "local". By default FERRULE_MODEL, the file\'s own Agent, or "local".',
        ),
    ):
        command = option(command)
    return command


_instructions_option = click.option("--instructions", help="The system prompt.")


@click.command()
@tools_file
@click.argument("request")
@_agent_options
@_instructions_option
@user_option
@click.option("--run-id", help="Name the run. The same name and request resume it.")
@click.option("--after", metavar="RUN_ID", help="Continue that run's conversation.")
@click.option("--tag", "tags", multiple=True, help="For grouping costs.")
@json_option
def run(
    file: Path,
    request: str,
    model: str | None,
    steps: int | None,
    instructions: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Give REQUEST to a model that has the tools in FILE. The answer goes to stdout, and progress to stderr."""
    agent = _agent(load(file), model, steps, instructions)
    sys.exit(_exit_code(_converse(agent, file, request, options, as_json=as_json)))


@click.command()
@tools_file
@click.argument("run_id")
@_agent_options
@json_option
def resume(file: Path, run_id: str, model: str | None, steps: int | None, as_json: bool) -> None:
    """Go on with a run that was paused, stopped or interrupted, with the model it had and the tools in FILE."""
    found = load(file)
    start = (found.runtime if isinstance(found, Agent) else found).events_sync(run_id)[0].data
    if model is None and not (isinstance(found, Agent) and found.model.name == start.get("model")):
        model = start.get("model")
    sys.exit(_exit_code(_converse(_agent(found, model, steps), file, None, {"run_id": run_id}, as_json=as_json)))


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@_agent_options
@_instructions_option
@user_option
@click.option("--after", metavar="RUN_ID", help="Continue that run's conversation.")
def chat(
    file: Path | None, model: str | None, steps: int | None, instructions: str | None, user: str, after: str | None
) -> None:
    """Talk with a model that has the tools in FILE, if one is given. Ctrl-C stops an answer, and Ctrl-D leaves."""
    agent = _agent(load(file) if file else Runtime(), model, steps, instructions)
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Gives `input` editing and history.
        say((f"Talking with {agent.model.name}. Ctrl-D leaves.", "dim"), stderr=True)
    with contextlib.suppress(EOFError):
        while (message := input("\n> " if at_terminal else "").strip()) not in ("/exit", "/quit"):
            if not message:
                continue
            options: dict[str, Any] = {"user": user, "after": after}
            try:
                _converse(agent, file, message, options, as_json=False)
            except KeyboardInterrupt:
                pass
            except ModelError as error:
                if not at_terminal:
                    raise
                say(("Error: ", "bold red"), str(error), stderr=True)
            after = options.get("run_id") or after  # Whatever it did before it ended, the model must know.
    if after and at_terminal:
        again = command_line(
            agent.runtime.store, "chat", *filter(None, [file]), "-m", agent.model.name, "--after", after
        )
        say((f"\nTo go on: {again}", "dim"), stderr=True)


def _agent(
    found: Agent[Any] | Runtime, model: str | None, steps: int | None, instructions: str | None = None
) -> Agent[Any]:
    if isinstance(found, Runtime):
        agent: Agent[Any] = Agent(model or "local", found)
    else:
        agent = copy.copy(found)
        agent.model = resolve_model(model or found.model)
    agent.instructions = instructions or agent.instructions
    agent.limits = dataclasses.replace(agent.limits, steps=steps or agent.limits.steps)
    return agent


def _converse(
    agent: Agent[Any], file: Path | None, prompt: str | None, options: dict[str, Any], *, as_json: bool
) -> Result[Any]:
    """Run to the end, asking for approvals on the way. `options` gets the run's id as soon as it has one."""
    shows_words = not as_json and console().is_terminal and console(stderr=True).is_terminal
    while True:
        try:
            with (
                watching(agent.model.name, shows_words=shows_words) as watcher,
                contextlib.closing(agent.stream_sync(prompt, **options)) as events,
            ):
                for event in events:
                    watcher(event)
                    options["run_id"] = watcher.run_id or options.get("run_id")
                    if isinstance(event, Finished):
                        result, options["run_id"] = event.result, event.result.run_id
            if not result.pending or not ask(agent.runtime, result.pending, interactive=not as_json):
                break
        except KeyboardInterrupt:
            if run_id := options.get("run_id"):
                again = command_line(agent.runtime.store, "resume", file, run_id)
                say((f"\nInterrupted. To go on: {again}" if file else "\nInterrupted.", "yellow"), stderr=True)
            raise
        prompt = None
    if as_json:
        print_json(_as_json(result))
    elif result.status == "done" and not watcher.has_shown_answer:
        say(render(result.output, agent.limits.result_bytes).text)
    if result.status == "paused":
        say_how_to_answer(agent.runtime, result.pending, "resume", file, result.run_id)
    elif result.status == "stopped":
        say(("Stopped. ", "yellow"), result.explanation.replace("Limits(steps=)", "--steps"), stderr=True)
    summary = f"{len(result.outcomes)} call{'s' * (len(result.outcomes) != 1)}, {result.usage.total_tokens:,} tokens"
    say((f"Run {result.run_id}: {summary}", "dim"), stderr=True)
    return result


def _exit_code(result: Result[Any]) -> int:
    return {"done": 0, "paused": PAUSED, "stopped": STOPPED}[result.status]


def _as_json(result: Result[Any]) -> dict[str, Any]:
    names = ("status", "run_id", "reason", "explanation", "text", "pending", "usage", "warnings")
    return {name: getattr(result, name) for name in names} | {
        "output": result.output if result.status == "done" else None,
        "calls": [
            {name: getattr(outcome, name) for name in ("key", "tool", "status", "code", "content")}
            for outcome in result.outcomes
        ],
    }
