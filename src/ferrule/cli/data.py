"""`ferrule data`."""

from __future__ import annotations

import collections
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import ferrule.train
from ferrule import Agent
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.loading import agent_for, load_emulated, share_local_models
from ferrule.cli.meter import Meter
from ferrule.cli.options import (
    FILE,
    combined,
    data_files,
    emulate_option,
    emulator_option,
    instructions_option,
    json_option,
    judge_option,
    model_option,
    since_option,
    store_option,
    tools_file,
    user_option,
    whose_option,
)
from ferrule.cli.stores import existing
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import counted, line, print_json, say, say_error
from ferrule.errors import UsageError
from ferrule.evals.files import dump_case
from ferrule.evals.replays import replaying_agent
from ferrule.evals.trace import HELPERS
from ferrule.files import read_text, write_text
from ferrule.text import Json
from ferrule.train import Harvest, Trajectory
from ferrule.train.briefs import KINDS
from ferrule.train.exports import FORMATS
from ferrule.train.splitting import Split
from ferrule.train.trajectories import Dropped, read_data

_FEWEST_FAILURES = 8
_WEAK_TEACHER = "If the teacher is too weak, what is kept may be wrong too. Ctrl-C stops, and shows the reasons."

_harvest_options = combined(
    click.option("--out", "-o", type=FILE, required=True, help="The JSON Lines file to add the trajectories to."),
    json_option,
)
_playing_options = combined(instructions_option, user_option, emulate_option, emulator_option)


@click.group()
def data() -> None:
    """Make training data, verified by execution. No write ever runs."""


@data.command()
@tools_file
@click.argument("run_ids", metavar="[RUN_ID]...", nargs=-1)
@click.option("--tag", "tags", multiple=True, help="Only runs with this tag.")
@since_option
@whose_option
@store_option
@_harvest_options
def journal(file: Path, run_ids: tuple[str, ...], **options: Any) -> None:
    """Take runs from the journal, with the edits and denials of the people who approved their calls."""
    agent = replaying_agent(load_emulated(file, {}))
    _gather(ferrule.train.demonstrations_sync, agent, run_ids, store=existing(agent.runtime.store), **options)


@data.command()
@tools_file
@model_option("--teacher")
@click.option("--count", "-n", type=click.IntRange(1), default=200, show_default=True, help="How many to try.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice([*KINDS]), help="By default all.")
@click.option("--cases", type=FILE, help="Have it solve these evaluation cases, in place of requests of its own.")
@judge_option
@_playing_options
@click.option("--seed", type=int, default=0, help="For the order of tools and styles.")
@click.option("--concurrency", "-j", type=click.IntRange(1), help="Requests at once: 8, or 1 if local.")
@_harvest_options
def synthesize(file: Path, model: str | None, instructions: str | None, count: int, **options: Any) -> None:
    """Have a teacher write and solve requests for the tools in FILE. Reads really run, and it sees their results."""
    agent = agent_for(load_emulated(file, options), model, {}, instructions)
    share_local_models(agent, options)
    _gather(ferrule.train.synthesize_sync, agent, count, **options)


@data.command()
@tools_file
@click.argument("drafts", nargs=-1, required=True, type=FILE)
@_playing_options
@_harvest_options
def verify(file: Path, drafts: tuple[Path, ...], instructions: str | None, **options: Any) -> None:
    """Run the calls in DRAFTS with the tools in FILE, and keep the trajectories that hold up."""
    _require_other(options["out"], drafts)
    agent = agent_for(replaying_agent(load_emulated(file, options)), None, {}, instructions)
    _gather(ferrule.train.verify_sync, agent, drafts, **options)


@data.command()
@data_files
@click.option("--out", "-o", type=click.Path(path_type=Path, file_okay=False), required=True, help="A folder.")
@click.option(
    "--held-out", type=click.FloatRange(0, 1, max_open=True), default=0.15, show_default=True, help="A share."
)
@click.option("--against", type=FILE, help="Drop what is worded like one of these evaluation cases.")
@click.option("--seed", type=int, default=0, help="For the choice of what is held out.")
@json_option
def split(files: tuple[Path, ...], out: Path, held_out: float, against: Path | None, seed: int, as_json: bool) -> None:
    """Remove duplicates, and write train.jsonl, held-out.jsonl and cases.jsonl, the latter for `ferrule eval`."""
    parts = ferrule.train.split(files, held_out, seed=seed, against=against)
    texts = {
        out / "train.jsonl": [each.dump() + "\n" for each in parts.train],
        out / "held-out.jsonl": [each.dump() + "\n" for each in parts.held_out],
        out / "cases.jsonl": _case_lines(parts),
    }
    for path in texts:
        _require_other(path, [*files, against] if against else files)
    if (there := [path for path in texts if path.exists()]) and not (len(there) == len(texts) and _is_untouched(out)):
        raise UsageError(f"{there[-1]} is not as an earlier split left it, and would be replaced. Use another folder.")
    for path, lines in texts.items():
        write_text(path, "".join(lines))
    if as_json:
        print_json({"train": _facts(parts.train), "held_out": _facts(parts.held_out)} | _drops(parts.dropped))
        return
    _show_dropped(parts.dropped)
    _warn_of_untaught(parts.train)
    say(f"{len(parts.train):,} to train on and {len(parts.held_out):,} held out, in {out}.")
    if len(parts.held_out) < held_out * (len(parts.train) + len(parts.held_out)) / 2:
        say(("So few are held out because the rest are alike, and would leak into training.", "yellow"), stderr=True)


@data.command()
@data_files
@click.option("--format", "-f", "name", type=click.Choice([*FORMATS]), required=True)
@click.option("--out", "-o", type=FILE, required=True, help="The JSON Lines file to write.")
@json_option
def export(files: tuple[Path, ...], name: str, out: Path, as_json: bool) -> None:
    """Write the data for OpenAI's fine-tuning or for TRL, as examples or as preference pairs."""
    _require_other(out, files)
    lines = ferrule.train.export(files, out, name)
    if as_json:
        print_json({"lines": lines})
    else:
        say(f"Wrote {counted(lines, 'line')} to {out}.")


def _case_lines(parts: Split) -> list[str]:
    return [dump_case(case, as_yaml=False) for case in parts.cases]


def _is_untouched(folder: Path) -> bool:
    """Whether a split's cases are still just those of what it held out."""
    held_out = read_data(path) if (path := folder / "held-out.jsonl").stat().st_size else []
    return read_text(folder / "cases.jsonl") == "".join(_case_lines(Split([], held_out, [])))


def _require_other(out: Path, inputs: Sequence[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UsageError(f"{out} is one of the files being read. Write to another.")


def _gather(source: Callable[..., Harvest], agent: Agent[Any], what: Any, as_json: bool, **options: Any) -> None:
    latest, may_warn = Harvest(), source is ferrule.train.synthesize_sync

    def tell(harvest: Harvest) -> None:
        nonlocal latest, may_warn
        latest, kept, dropped = harvest, len(harvest.kept), len(harvest.dropped)
        meter.show(kept + dropped, harvest.total, f"{kept:,} kept, {dropped:,} dropped")
        failed = dropped - harvest.reasons.get("not applicable", 0)
        if may_warn and failed >= max(kept, _FEWEST_FAILURES):
            may_warn = False
            say((f"{failed:,} of the first {kept + failed:,} were dropped. {_WEAK_TEACHER}", "yellow"), stderr=True)

    try:
        with Meter() as meter, prints_set_aside():
            harvest = source(agent, what, on_progress=tell, **options)
    except BaseException:
        _show_dropped([] if as_json else latest.dropped)
        if latest.kept:
            say((f"The {len(latest.kept):,} kept so far are in {options['out']}.", "yellow"), stderr=True)
        raise
    if as_json:
        print_json({"kept": _facts(harvest.kept)} | _drops(harvest.dropped))
    else:
        _show_dropped(harvest.dropped)
        say(f"Added {len(harvest.kept):,} to {options['out']}, and dropped {len(harvest.dropped):,}.")
    if not (harvest.kept or "duplicate" in harvest.reasons):
        say_error("Nothing was kept." if harvest.dropped else "No run was picked.")
        sys.exit(1)


def _facts(trajectories: Sequence[Trajectory]) -> Json:
    turns = [turn for each in trajectories for turn in each.turns]
    counts = {
        "kinds": (each.kind or each.source for each in trajectories),
        "calls": (use.tool for turn in turns for use in turn.calls),
        "written_by": (turn.by or "not stated" for turn in turns),
    }
    totals = {"trajectories": len(trajectories), "pairs": sum(len(each.pairs) for each in trajectories)}
    return totals | {key: dict(collections.Counter(names).most_common()) for key, names in counts.items()}


def _warn_of_untaught(trajectories: Sequence[Trajectory]) -> None:
    taught = {use.tool for each in trajectories for _, move in each.lessons for use in move.calls if not use.code}
    if names := sorted({tool.name for each in trajectories for tool in each.tools} - {*taught, *HELPERS}):
        advice = "If a teacher cannot know the values that a read takes, such as your ids, name it in --emulate."
        say((f"No successful call is taught for {line(', '.join(names), 300)}. {advice}", "yellow"), stderr=True)


def _drops(dropped: Sequence[Dropped]) -> Json:
    return {"dropped": [each._asdict() for each in dropped]}


def _show_dropped(dropped: Sequence[Dropped]) -> None:
    first = {each.reason: f"{line(each.id, 60)}: {each.detail}" for each in reversed(dropped)}
    if counts := collections.Counter(each.reason for each in dropped).most_common():
        rows = [(reason, f"{count:,}", first[reason]) for reason, count in counts]
        print_table(("Dropped as", ">Count", "~The first (--json has all)"), rows, empty="")
        say()
