"""Going through all the runs in a store, a page at a time."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence

from ferrule.errors import NotFoundError
from ferrule.store import Event, RunSummary, Store

_PAGE = 500


async def all_runs(store: Store, *, user: str | None = None, since: float = 0) -> AsyncIterator[RunSummary]:
    """Those with an event since then, newest first."""
    before = None
    while page := await store.runs(user=user, before=before, limit=_PAGE):
        for summary in page:
            if summary.updated >= since:
                yield summary
        before = page[-1].number


async def histories(
    store: Store, *, run_id: str | None, user: str | None, since: float
) -> AsyncIterator[Sequence[Event]]:
    """The events of one run, or of each."""
    if run_id is not None:
        if not (events := await store.events(run_id)) or user not in (None, events[0].data["user"]):
            raise NotFoundError(f"There is no run {run_id!r} in {store!r}.")
        yield events
        return
    async for summary in all_runs(store, user=user, since=since):
        if events := await store.events(summary.run_id):
            yield events
