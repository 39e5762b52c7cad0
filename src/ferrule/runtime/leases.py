"""The sole right to work on a run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from ferrule.errors import RunBusyError
from ferrule.runtime.journal import ANYONE, Journal
from ferrule.store import Store
from ferrule.store.events import Release

_LEASE_WAIT_SECONDS = 30


async def look_at(store: Store, run_id: str) -> Journal:
    """Another's run, without waiting for it. If somebody is at work on it, its writes may still be running."""
    journal, release = Journal(store, run_id), await store.lease(run_id)
    try:
        await journal.refresh()
    finally:
        if release:
            await release()
    for write in journal.writes.like.values():
        write.running = release is None
    return journal


async def take_lease(store: Store, run_id: str) -> Release:
    """Wait for the sole right to work on a run."""
    waited, pause = 0.0, 0.001
    while (release := await store.lease(run_id)) is None:
        if waited >= _LEASE_WAIT_SECONDS:
            raise RunBusyError(
                f"Run {run_id!r} is in use by another task or process, and still was after {_LEASE_WAIT_SECONDS} s. "
                "Try again when that has finished."
            )
        await asyncio.sleep(pause)
        waited, pause = waited + pause, min(pause * 2, 0.1)
    return release


@contextlib.asynccontextmanager
async def leased(store: Store, run_id: str, user: str | None = ANYONE) -> AsyncIterator[Journal]:
    """An existing run's journal, which nobody else is working on."""
    release = await take_lease(store, run_id)
    try:
        yield await Journal.load(store, run_id, user)
    finally:
        await release()
