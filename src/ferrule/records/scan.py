"""Going through all the runs in a store, a page at a time."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence

from ferrule.errors import NotFoundError, TamperedError
from ferrule.runtime.journal import ANYONE
from ferrule.store import Event, RunSummary, Store

_PAGE = 500


async def all_runs(store: Store, *, user: str | None = ANYONE, since: float = 0) -> AsyncIterator[RunSummary]:
    """Those with an event since then, newest first."""
    before = None
    while page := await store.runs(user=None if user is ANYONE else user, before=before, limit=_PAGE):
        for summary in page:
            if summary.updated >= since and user in (ANYONE, summary.user):
                yield summary
        before = page[-1].number


async def histories(
    store: Store,
    *,
    run_id: str | None,
    user: str | None,
    since: float,
    on_damage: Callable[[RunSummary, TamperedError], None] | None = None,
) -> AsyncIterator[Sequence[Event]]:
    """The events of one run, or of each."""
    if run_id is not None:
        if not (events := await store.events(run_id)) or user not in (ANYONE, events[0].data["user"]):
            raise NotFoundError(f"There is no run {run_id!r} in {store!r}.")
        yield events
        return
    async for summary in all_runs(store, user=user, since=since):
        try:
            if events := await store.events(summary.run_id):
                yield events
        except TamperedError as error:
            if on_damage is None:
                raise
            on_damage(summary, error)
