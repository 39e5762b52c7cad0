"""`ferrule costs` and `ferrule audit`."""

from __future__ import annotations

import sys
import time
from typing import IO, Any, get_args

import click

from ferrule import records
from ferrule.cli.options import combined, json_option, since_option, store_option, whose_option
from ferrule.cli.stores import existing, existing_or_empty
from ferrule.cli.tables import print_table
from ferrule.cli.terminal import call_line, counted, duration, moment, print_json, say
from ferrule.errors import UsageError
from ferrule.files import LARGEST_FILE, bounded_lines
from ferrule.records.costs import Grouping
from ferrule.runtime.journal import ANYONE

_scope_options = combined(whose_option, since_option, store_option)
_listing_options = combined(
    click.option("--run", "run_id", metavar="RUN_ID", help="Only this run."), _scope_options, json_option
)


def _scope(user: str | None, since: float | None, **more: Any) -> dict[str, Any]:
    return {"user": user or ANYONE, "since": 0 if since is None else time.time() - since, **more}


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping)), default="tool", show_default=True, help="The grouping.")
@_listing_options
def costs(by: Grouping, as_json: bool, **scope: Any) -> None:
    """Show what runs cost. Tokens on schemas and results are estimated from their size."""
    found = records.costs_sync(existing_or_empty(), by, **_scope(**scope))
    if as_json:
        print_json(found)
        return
    rows = [
        (
            row.group or "(none)",
            f"{row.calls:,}",
            duration(row.tool_seconds / row.calls) if row.calls else "",
            *(f"{n:,.0f}" for n in (row.input_tokens, row.output_tokens, row.schema_tokens, row.result_tokens)),
            "unknown" if row.model_cost is None else f"${row.model_cost:,.4f}",
            "" if row.tool_cost is None else f"${row.tool_cost:,.4f}",
        )
        for row in found
    ]
    columns = (by.capitalize(), ">Calls", ">A call", ">Input", ">Output", ">Schemas", ">Results", ">Model", ">Tools")
    print_table(columns, rows, empty="There are no runs.")


@click.group()
def audit() -> None:
    """Show, export and verify the audit trail."""


@audit.command("list")
@_listing_options
def list_(as_json: bool, **scope: Any) -> None:
    """Show who did what, when, why and on whose approval."""
    entries = records.audit_trail_sync(existing_or_empty(), **_scope(**scope))
    if as_json:
        print_json(entries)
        return
    rows = [
        (
            moment(entry.at),
            entry.who or "",
            entry.action,
            call_line(entry.tool, entry.arguments, 200) if entry.tool else counted(len(entry.arguments), "run"),
            entry.outcome,
            entry.approved_by or "",
            entry.why or "",
        )
        for entry in entries
    ]
    print_table(("When", "Who", "Did", "~What", "Outcome", "Approver", "~Why"), rows, empty="Nothing is on record.")


@audit.command()
@_scope_options
def export(**scope: Any) -> None:
    """Print every event with its seal, as JSON Lines. Keep the file where the store's writers cannot reach it."""
    records.export_sync(existing(), sys.stdout.write, **_scope(**scope))


@audit.command()
@click.argument("exported", type=click.File(encoding="utf-8-sig"), required=False)
@store_option
@json_option
def verify(exported: IO[str] | None, as_json: bool) -> None:
    """Check every seal. Given an earlier export, also check that file, and that the store still agrees with it."""
    try:
        verdict = records.verify_sync(existing(), exported and bounded_lines(exported, LARGEST_FILE))
    except UnicodeError:
        raise UsageError("The export is not UTF-8 text. Save it as UTF-8.") from None
    problems = verdict.problems
    if as_json:
        print_json({"intact": not problems, "problems": problems, "runs": verdict.runs})
    else:
        say("\n".join(problems) or "The record is intact.")
        compared = f" The export holds {counted(verdict.exported_runs, 'run')}." if exported else ""
        say(f"Checked {counted(verdict.runs, 'run')}.{compared}")
    sys.exit(bool(problems))
