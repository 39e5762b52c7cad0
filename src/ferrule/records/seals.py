"""Exporting the journal, and checking that neither it nor an export has been altered."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable

import jiter

from ferrule.bridge import sync
from ferrule.errors import TamperedError
from ferrule.records.scan import all_runs
from ferrule.store import Event, Store
from ferrule.store.events import seal


async def export(store: Store, write: Callable[[str], object], *, user: str | None = None, since: float = 0) -> int:
    """Write whole runs as JSON Lines, an event and its seal to a line, then a count. It returns that count."""
    count = 0
    async for summary in all_runs(store, user=user, since=since):
        for event in await store.events(summary.run_id):
            line = {name: getattr(event, name) for name in ("run_id", "position", "kind", "key", "at", "data")}
            write(json.dumps(line | {"seal": event.seal.hex()}) + "\n")
            count += 1
    write(json.dumps({"events": count}) + "\n")
    return count


async def verify(store: Store, exported: Iterable[str] | None = None) -> list[str]:
    """What is wrong, or an empty list.

    Whoever can write the store can also make new seals. An earlier export, kept elsewhere, shows even that.
    """
    problems: list[str] = []
    anchors = {} if exported is None else _read_export(exported, problems)
    pruned: dict[str, str] = {}
    numbers = set()
    async for summary in all_runs(store):
        numbers.add(summary.number)
        anchor = anchors.pop(summary.run_id, None)
        try:
            events = await store.events(summary.run_id)
        except TamperedError as error:
            problems.append(str(error))
            continue
        if not events or events[0].data["user"] != summary.user:
            problems.append(f"The listing of run {summary.run_id!r} does not match its events.")
        if anchor and anchor.seal not in (event.seal for event in events):
            anchors[summary.run_id] = anchor
        for event in events:
            pruned |= event.data.get("pruned", {}) if event.kind == "note" else {}
    if missing := sorted(set(range(1, max(numbers, default=0))) - numbers - set(map(int, pruned))):
        problems.append(f"Runs were deleted other than by pruning: numbers {', '.join(map(str, missing[:20]))}.")
    gone = set(pruned.values())
    return problems + [
        f"The store does not hold run {run_id!r} as the export has it." for run_id in anchors if run_id not in gone
    ]


def _read_export(lines: Iterable[str], problems: list[str]) -> dict[str, Event]:
    """The last sound event of each run."""
    last: dict[str, Event] = {}
    broken: set[str] = set()
    count, stated = 0, None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            if fields.keys() == {"events"}:
                stated = fields["events"]
                continue
            count += 1
            event = Event(**fields | {"seal": bytes.fromhex(fields["seal"])})
            previous = last[event.run_id].seal if event.run_id in last else b""
            is_sound = seal(previous, event, jiter.to_json(event.data).decode()) == event.seal
        except (ValueError, TypeError, LookupError, AttributeError):
            problems.append(f"Line {number} of the export is not an exported event.")
            if len(problems) >= 10:
                return last
            continue
        if is_sound:
            last[event.run_id] = event
        elif event.run_id not in broken:
            broken.add(event.run_id)
            problems.append(f"Line {number} of the export was altered, or a line before it was removed.")
    if stated != count:
        problems.append("The export is incomplete: its last line does not give the number of its events.")
    return last


export_sync = sync(export)
verify_sync = sync(verify)
