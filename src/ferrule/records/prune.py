"""Deleting old runs."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

from ferrule.bridge import sync
from ferrule.errors import TamperedError, UsageError
from ferrule.records.scan import all_runs
from ferrule.runtime.desk import require_person
from ferrule.runtime.journal import Journal
from ferrule.runtime.run import new_run_id
from ferrule.store import Event, Store
from ferrule.store.events import Release

_AT_ONCE = 200


@dataclass(slots=True)
class Pruned:
    """The ids of the runs that were deleted, and of those that could not be."""

    deleted: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Old runs that stay, and why."""


async def prune(store: Store, older_than: float, *, by: str, dry_run: bool = False) -> Pruned:
    """Delete the runs with no event in the last `older_than` seconds, unless something in them is pending."""
    require_person(by)
    if not older_than >= 0:
        raise UsageError(f"older_than must be seconds, zero or more, not {older_than!r}.")
    cutoff, report = time.time() - older_than, Pruned()
    record = Journal(store, f"prune-{new_run_id()}")
    needed: set[str] = set()
    doomed: dict[str, str] = {}
    nonces: list[str] = []
    releases: list[Release] = []

    async def delete() -> None:
        if doomed and not dry_run:
            if not record.start:
                record.record("start", "", {"user": by, "is_pruning": True})
                record.record("status", "", {"status": "done"})
            await store.delete(
                list(doomed.values()),
                Event(record.run_id, "note", "", time.time(), {"pruned": doomed, "nonces": nonces}),
            )
        report.deleted += doomed.values()
        doomed.clear()
        nonces.clear()
        await let_go()

    async def let_go() -> None:
        """Together, so that a store across a network needs one commit for them all."""
        held, releases[:] = releases[:], []
        await asyncio.shield(asyncio.gather(*(release() for release in held)))

    try:
        async for summary in all_runs(store):  # Newest first, so a run is seen before those it continues.
            is_old = summary.updated < cutoff
            if release := await store.lease(summary.run_id) if is_old else None:
                releases.append(release)
            journal = Journal(store, summary.run_id)
            try:
                await journal.refresh()
                reason = _reason_to_keep(journal, needed) if release else "it is in use"
            except TamperedError:
                reason = "its record is damaged"
            if reason or journal.updated >= cutoff:
                needed.add(journal.start.get("after", ""))
                if is_old and reason and not journal.start.get("is_pruning"):
                    report.kept[summary.run_id] = reason
            elif journal.start:  # Or another pruning has deleted it since it was listed.
                doomed[str(summary.number)] = summary.run_id
                nonces.append(journal.start["nonce"])
            if len(releases) >= _AT_ONCE:  # Those that stay count too, or they could not go on until the end.
                await delete()
        await delete()
    finally:
        await let_go()
    return report


prune_sync = sync(prune)


def _reason_to_keep(journal: Journal, needed: set[str]) -> str | None:
    if journal.start.get("is_pruning"):
        return "it accounts for deleted runs"
    if journal.run_id in needed:
        return "a later run continues it"
    if any(write.settled is None for write in journal.writes.by_key.values()):
        return "the outcome of a write is unknown"
    for key, ask in journal.asks.items():
        is_open = ask.verdict is None and ask.request.data["expires"] > time.time()
        if is_open or (ask.verdict == "approved" and {key, key.partition("/")[0]}.isdisjoint(journal.results)):
            return "a request is pending" if is_open else "an approved call has not run yet"
    return None
