"""Exporting the journal, and checking that neither it nor an export has been altered."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jiter

from ferrule.bridge import sync
from ferrule.errors import TamperedError
from ferrule.records.scan import all_runs, histories
from ferrule.runtime.journal import ANYONE
from ferrule.store import Event, Store
from ferrule.store.events import seal
from ferrule.text import Json


async def export(store: Store, write: Callable[[str], object], *, user: str | None = ANYONE, since: float = 0) -> int:
    """Write whole runs as JSON Lines, an event and its seal to a line, then a count. It returns that count."""
    count = 0
    async for summary in all_runs(store, user=user, since=since):
        for event in await store.events(summary.run_id):
            line = {name: getattr(event, name) for name in ("run_id", "position", "kind", "key", "at", "data")}
            write(json.dumps(line | {"seal": event.seal.hex()}) + "\n")
            count += 1
    write(json.dumps({"events": count}) + "\n")
    return count


@dataclass(frozen=True, slots=True)
class Verdict:
    """What is wrong with the record. With no problems, it is intact."""

    problems: list[str]
    runs: int
    """How many were checked."""
    exported_runs: int = 0
    """How many the export held to compare with."""


async def verify(store: Store, exported: Iterable[str] | None = None) -> Verdict:
    """Whoever can write the store can also make new seals. An earlier export, kept elsewhere, shows even that."""
    problems: list[str] = []
    anchors = {} if exported is None else _read_export(exported, problems)
    exported_runs = len(anchors)
    began, numbers, gone, prunings = time.time(), set(), set(), list[Json]()
    async for summary in all_runs(store):
        numbers.add(summary.number)
        try:
            events = await store.events(summary.run_id)
        except TamperedError as error:
            problems.append(str(error))
            anchors.pop(summary.run_id, None)
            continue
        if not events:
            gone.add(summary.number)
        elif events[0].data["user"] != summary.user:
            problems.append(f"The listing of run {summary.run_id!r} does not match its events.")
        if (anchor := anchors.get(summary.run_id)) and anchor.seal in (event.seal for event in events):
            del anchors[summary.run_id]
        prunings += _prunings(events)
    # One may have been at work meanwhile.
    async for events in histories(store, run_id=None, user=ANYONE, since=began, on_damage=lambda *_: None):
        prunings += _prunings(events)
    pruned_numbers = {int(number) for each in prunings for number in each["pruned"]}
    pruned_nonces = {nonce for each in prunings for nonce in each["nonces"]}  # Not ids, which can be used again.
    if missing := sorted((set(range(1, max(numbers, default=0))) - numbers | gone) - pruned_numbers):
        problems.append(f"Runs were deleted other than by pruning: numbers {', '.join(map(str, missing[:20]))}.")
    lost = [run_id for run_id, anchor in anchors.items() if anchor.nonce not in pruned_nonces]
    problems += [f"The store does not hold run {run_id!r} as the export has it." for run_id in lost]
    return Verdict(problems, len(numbers), exported_runs)


def _prunings(events: Iterable[Event]) -> list[Json]:
    return [event.data for event in events if event.kind == "note" and "pruned" in event.data]


class _Anchor(NamedTuple):
    nonce: str | None
    seal: bytes


def _read_export(lines: Iterable[str], problems: list[str]) -> dict[str, _Anchor]:
    """The last sound event of each run."""
    last: dict[str, _Anchor] = {}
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
            previous = last.get(event.run_id) or _Anchor(event.data.get("nonce"), b"")
            is_sound = seal(previous.seal, event, jiter.to_json(event.data).decode()) == event.seal
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            problems.append(f"Line {number} of the export is not an exported event.")
            if len(problems) >= 10:
                return last
            continue
        if is_sound:
            last[event.run_id] = previous._replace(seal=event.seal)
        elif event.run_id not in broken:
            broken.add(event.run_id)
            problems.append(f"Line {number} of the export was altered or reformatted, or a line before it was removed.")
    if stated != count:
        problems.append("The export is incomplete: its last line does not give the number of its events.")
    return last


export_sync = sync(export)
verify_sync = sync(verify)
