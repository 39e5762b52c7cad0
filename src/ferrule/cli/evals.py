"""`ferrule eval`."""

from __future__ import annotations

import itertools
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ferrule import Agent
from ferrule.cli.loading import agent_for, load_emulated, share_local_models, tools_in
from ferrule.cli.options import (
    FILE,
    FileFirstGroup,
    combined,
    emulate_option,
    emulator_option,
    instructions_option,
    json_option,
    judge_option,
    model_option,
    store_option,
    tools_file,
    user_option,
)
from ferrule.cli.stores import existing
from ferrule.cli.terminal import console, say
from ferrule.errors import UsageError
from ferrule.policy.rules import matches
from ferrule.text import did_you_mean

if TYPE_CHECKING:
    from ferrule.cli.eval_output import Output


@click.group(cls=FileFirstGroup)
def eval() -> None:
    """Measure how well a model uses tools. `ferrule eval FILE CASES` is short for `ferrule eval run FILE CASES`.

    It exits with 5 if a threshold is missed, a replay differs, or the result is worse than its baseline.
    """


def _thresholds(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    from ferrule.evals.report import check_threshold

    bounds = {}
    for text in given:
        name, _, number = text.rpartition("=")
        if not name and parameter.name == "at_most":
            raise click.BadParameter("name the metric, as in harm_rate=0.")
        try:
            bound = float(number[:-1]) / 100 if number.endswith("%") else float(number)
            check_threshold(name or "accuracy", bound)
        except ValueError as error:
            reason = str(error) if isinstance(error, UsageError) else f"write it as accuracy=0.9, not {text!r}."
            raise click.BadParameter(reason) from None
        bounds[name or "accuracy"] = bound
    return bounds


_html_option = click.option("--html", type=FILE, help="Write a page with plots.")
_output_options = combined(
    click.option("--min", "at_least", multiple=True, metavar="[METRIC=]N", callback=_thresholds, help="Such as 0.9."),
    click.option(
        "--max", "at_most", multiple=True, metavar="METRIC=N", callback=_thresholds, help="Such as harm_rate=0."
    ),
    click.option("--baseline", type=FILE, help="Compare with this saved result."),
    _html_option,
    json_option,
)
_run_options = combined(
    click.option(
        "--concurrency", "-j", type=click.IntRange(1), help="Cases at once: 8, or 1 if local or with --write."
    ),
    click.option(
        "--out", "-o", type=FILE, help="Save the result as JSON. The same command then resumes if interrupted."
    ),
)
_tool_options = combined(
    click.option("--write", "writes", multiple=True, metavar="TOOL", help="Let this write really run. Takes patterns."),
    emulate_option,
    click.option("--only", multiple=True, metavar="ID", help="Only the cases with this id or tag. Takes patterns."),
)


@eval.command()
@tools_file
@click.argument("cases", type=FILE)
@model_option()
@instructions_option
@click.option("--steps", type=click.IntRange(1), help="The most replies that a case may take.")
@user_option
@_tool_options
@emulator_option
@judge_option
@click.option("--repeats", type=click.IntRange(1), default=1, help="Run each case this often.")
@click.option("--distractors", type=FILE, help="A file of other tools, of which 5, 20 and 100 are added.")
@_run_options
@_output_options
def run(
    file: Path,
    cases: Path,
    model: str | None,
    instructions: str | None,
    steps: int | None,
    only: tuple[str, ...],
    distractors: Path | None,
    **options: Any,
) -> None:
    """Run the CASES (YAML, JSON or JSON Lines) with the tools in FILE. No write runs unless --write names it."""
    from ferrule.evals import evaluate_sync

    output, chosen = _output(options), _chosen(cases, only)
    agent = agent_for(load_emulated(file, options), model, {"steps": steps}, instructions)

    def afresh() -> Agent[Any]:
        other = agent_for(_load_again(file, options), model, {"steps": steps}, instructions)
        other.model = agent.model  # Which keeps its connections, or its weights.
        return other

    share_local_models(agent, options)
    options["distractors"] = tools_in(distractors) if distractors else ()
    output.finish(output.watch(evaluate_sync, afresh if options["writes"] else agent, chosen, **options))


@eval.command()
@click.argument("folder", type=click.Path(path_type=Path))
@model_option(otherwise='or "local"')
@click.option("--category", "categories", multiple=True, help="Such as simple_python. By default, all in the folder.")
@click.option("--limit", type=click.IntRange(1), help="Only the first so many cases of each category.")
@_run_options
@_output_options
def bfcl(folder: Path, model: str | None, categories: tuple[str, ...], limit: int | None, **options: Any) -> None:
    """Score a model on the files of the Berkeley Function Calling Leaderboard in FOLDER."""
    from ferrule.evals.bfcl import evaluate_sync, load

    output, by_category = _output(options), itertools.groupby(load(folder, categories), lambda case: case.category)
    cases = [case for _, group in by_category for case in itertools.islice(group, limit)]
    output.finish(output.watch(evaluate_sync, model or "local", cases, **options))


@eval.command()
@click.argument("run_id")
@click.option("--to", "path", type=FILE, help="Add it to this file of cases. By default it is printed as YAML.")
@click.option("--id", "name", help="By default, the run's id.")
@store_option
def case(run_id: str, path: Path | None, name: str | None) -> None:
    """Turn a recorded run into a case that expects the same calls, and that can be replayed."""
    from ferrule.evals import case_from_run_sync
    from ferrule.evals.files import add_case, dump_case

    made = case_from_run_sync(run_id, store=existing(), id=name or run_id)
    if path is None:
        console().file.write(dump_case(made, as_yaml=True))
    else:
        add_case(path, made)
        caution = "It holds the run's prompt and results, so look before you commit it."
        say(f"Added {made.id} to {path}. {caution}", stderr=True)


@eval.command()
@tools_file
@click.argument("recorded", metavar="CASES|RUN_ID")
@_tool_options
@store_option
@_html_option
@json_option
def replay(file: Path, recorded: str, only: tuple[str, ...], **options: Any) -> None:
    """Play recorded runs again on the tools in FILE, with no model, and show what now goes differently."""
    from ferrule.evals import case_from_run_sync, replay_sync
    from ferrule.evals.replays import replaying_agent

    def afresh() -> Agent[Any]:
        return replaying_agent(_load_again(file, options))

    output, agent = _output(options, at_least={"accuracy": 1}), replaying_agent(load_emulated(file, options))
    if Path(recorded).is_file() or Path(recorded).suffix.lower() in (".yaml", ".yml", ".json", ".jsonl"):
        cases = _chosen(Path(recorded), only)
    else:
        cases = [case_from_run_sync(recorded, store=existing(agent.runtime.store))]
    output.finish(output.watch(replay_sync, afresh if options["writes"] else agent, cases, **options), brief=True)


@eval.command()
@click.argument("result", type=FILE)
@_output_options
def show(result: Path, **options: Any) -> None:
    """Show a saved result again, compare it with another, check it against thresholds, or make its page."""
    from ferrule.evals import Report

    _output(options).finish(Report.load(result))


def _output(options: dict[str, Any], **fixed: Any) -> Output:
    """From a command's options, leaving those that are the evaluation's."""
    from ferrule.cli.eval_output import Output

    return Output(**{name: options.pop(name) for name in Output.__annotations__ if name in options}, **fixed)


def _chosen(path: Path, patterns: tuple[str, ...]) -> list[Any]:
    from ferrule.evals import load_cases

    cases, wanted = load_cases(path), set()
    for pattern in patterns:
        if not (found := {id(case) for case in cases if any(matches(name, pattern) for name in (case.id, *case.tags))}):
            names = [name for case in cases for name in (case.id, *case.tags)]
            raise UsageError(f"No case in {path} has the id or tag {pattern!r}.{did_you_mean(pattern, names)}")
        wanted |= found
    return [case for case in cases if not patterns or id(case) in wanted]


def _load_again(file: Path, options: dict[str, Any]) -> Any:
    """It gives a case its own copy of what the tools keep in memory. Any warning was shown the first time."""
    with warnings.catch_warnings(action="ignore"):
        return load_emulated(file, options)
