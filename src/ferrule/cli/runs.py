"""`ferrule runs`."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path
from typing import Any

import click

from ferrule import Runtime
from ferrule.bridge import run_sync
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.loading import load_runtime
from ferrule.cli.options import by_option, json_option, json_value, seconds, store_option, tools_file, whose_option
from ferrule.cli.stores import existing, existing_or_empty
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import call_line, counted, moment, print_json, say, status_text
from ferrule.cli.timeline import show_call, show_timeline
from ferrule.errors import NotFoundError
from ferrule.records import prune_sync
from ferrule.records.tally import catch_up
from ferrule.runtime.journal import ANYONE
from ferrule.store import RunFilter, Store
from ferrule.store.events import STATUSES

_SLOW_TO_COUNT = 2000


@click.group()
def runs() -> None:
    """List, show, resolve, undo and prune runs."""


@runs.command("list")
@click.argument("words", nargs=-1)
@click.option("--limit", "-n", type=click.IntRange(1, 2**31), default=20, show_default=True, help="How many.")
@click.option("--status", type=click.Choice(STATUSES), help="Only runs in this state.")
@click.option("--tool", metavar="NAME", help="Only runs that called this tool.")
@click.option("--errors", is_flag=True, help="Only runs in which a call failed: one to --tool, if that is given.")
@whose_option
@store_option
@json_option
def list_(
    words: tuple[str, ...],
    limit: int,
    status: str | None,
    tool: str | None,
    errors: bool,
    user: str | None,
    as_json: bool,
) -> None:
    """List the latest runs, or those with all the WORDS in their id, user, request, tools or short arguments."""
    store, only = existing_or_empty(), RunFilter(" ".join(words), status, tool, errors)
    if words or tool or errors:
        _catch_up(store)
    found = run_sync(store.runs(user=user, limit=limit, only=only))
    if as_json:
        print_json(found)
        return
    rows = [(run.run_id, moment(run.started)[:-3], run.user or "", status_text(run.status), run.title) for run in found]
    empty = "There are no runs yet." if only == RunFilter() else "No run matches."
    print_table(("Run", "Started", "User", "Status", "~Request"), rows, empty=empty)
    if any(run.status == "open" for run in found):
        say(("open: calls made by hand or by a program's own loop. Such a run has no end.", "dim"), stderr=True)


def _catch_up(store: Store) -> None:
    if len(run_sync(store.untallied(limit=_SLOW_TO_COUNT))) == _SLOW_TO_COUNT:
        say(("Indexing the runs that are new since the last search. This is done once.", "dim"), stderr=True)
    run_sync(catch_up(store))


@runs.command()
@click.argument("run_id", required=False)
@click.option("--call", "key", metavar="KEY", help="Print one call's whole result, such as 3.0, and its traceback.")
@store_option
@json_option
def show(run_id: str | None, key: str | None, as_json: bool) -> None:
    """Show a run step by step, by default the latest. An error's reference, RUN#KEY, shows that call."""
    runtime = Runtime(store=existing_or_empty())
    if run_id is None:
        if not (latest := run_sync(runtime.store.runs(limit=1))):
            raise NotFoundError("There are no runs yet.")
        run_id = latest[0].run_id
    elif "#" in run_id and not run_sync(runtime.store.events(run_id)):
        run_id, _, key = run_id.rpartition("#")
    events = runtime.events_sync(run_id)
    if as_json:
        print_json([dataclasses.asdict(event) for event in events if key in (None, event.key)])
    elif key:
        show_call(events, key)
    else:
        show_timeline(events)


@runs.command()
@click.argument("run_id", required=False)
@click.argument("key", required=False)
@click.option("--happened/--not-happened", default=None, help="What you found.")
@click.option("--result", type=json_value, metavar="JSON", help="What the write returned, for its undo function.")
@click.option("--note", help="For the model and the audit trail.")
@by_option
@store_option
@json_option
def resolve(
    run_id: str | None, key: str | None, happened: bool | None, result: Any, note: str | None, by: str, as_json: bool
) -> None:
    """Settle a write whose outcome is unknown. With no verdict, list such writes."""
    runtime = Runtime(store=existing_or_empty())
    writes = [write for write in runtime.unsettled_sync(user=ANYONE) if run_id in (None, write.run_id)]
    if happened is None:
        if key or result is not None:
            raise click.UsageError("Say what you found, with --happened or --not-happened.")
        rows = [
            (each.run_id, each.key, moment(each.started), call_line(each.tool, each.arguments, 200)) for each in writes
        ]
        if as_json:
            print_json(writes)
        else:
            print_table(("Run", "Key", "Started", "~Write"), rows, empty="No write is unsettled.")
        return
    if run_id is None or (key is None and len(writes) != 1):
        raise click.UsageError("Give the run and the write's key. `ferrule runs resolve` lists them.")
    key = key or writes[0].key
    runtime.resolve_sync(run_id, key, happened=happened, by=by, note=note, result=result)
    if as_json:
        print_json({"run_id": run_id, "key": key, "happened": happened})
    else:
        say(f"Recorded that write {key} {'happened' if happened else 'did not happen'}.")


@runs.command()
@tools_file
@click.argument("run_id")
@click.argument("key", required=False)
@by_option
@store_option
@json_option
def undo(file: Path, run_id: str, key: str | None, by: str, as_json: bool) -> None:
    """Undo a run's writes in reverse order, or the one at KEY. It exits with 1 if any still stands."""
    runtime = load_runtime(file)
    existing(runtime.store)
    with prints_set_aside():
        waiting = [] if key else [request for request in runtime.pending_sync() if request.run_id == run_id]
        reports = runtime.undo_sync(run_id, key, by=by)
    if as_json:
        print_json(reports)
    else:
        rows = [(each.key, each.tool, status_text(each.status), each.detail) for each in reports]
        print_table(("Key", "Tool", "Status", "~Detail"), rows, empty="The run changed nothing.")
        for request in waiting:
            say(f"Withdrew request {request.id}, for {request.tool}.")
    sys.exit(any(report.status not in ("undone", "already_undone") for report in reports))


@runs.command()
@click.option("--older-than", type=seconds, metavar="AGE", required=True, help="Since its last event, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@by_option
@store_option
@json_option
def prune(older_than: float, dry_run: bool, by: str, as_json: bool) -> None:
    """Delete old runs, but none with something pending, and none that a kept run continues."""
    report = prune_sync(existing_or_empty(), older_than, by=by, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    for run_id, reason in report.kept.items():
        say(f"Kept {run_id}: {reason}.")
    say(f"{'Would delete' if dry_run else 'Deleted'} {counted(len(report.deleted), 'run')}.")
