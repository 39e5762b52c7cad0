"""Events for tests of a store."""

import time

from ferrule.store import Event


def event(kind, key="", run_id="run", **data):
    return Event(run_id, kind, key, time.time(), data)


def start(run_id="run", user=None, **data):
    return event("start", "", run_id, user=user, **data)


async def keys(store, run_id="run"):
    return [each.key for each in await store.events(run_id)]
