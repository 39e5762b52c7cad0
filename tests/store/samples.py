"""Events for tests of a store."""

import contextlib
import sqlite3
import time

from ferrule.store import Event


def event(kind, key="", run_id="run", **data):
    return Event(run_id, kind, key, time.time(), data)


def start(run_id="run", user=None, **data):
    return event("start", "", run_id, user=user, **data)


def append(store, *events):
    for each in events:
        store.append(each)


def sqlite(path, statement, *values):
    """The rows of a statement on a store's file. Reading through the store would flush it."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def sql(url, statement, *values):
    """The rows of a statement on a PostgreSQL store, from a connection of its own."""
    from ferrule.store.postgres.address import Address
    from ferrule.store.postgres.link import Server

    with Server(Address.parse(url)).connect() as connection:
        cursor = connection.execute(statement, values or None, prepare=False)
        return cursor.fetchall() if cursor.description else None


async def keys(store, run_id="run"):
    return [each.key for each in await store.events(run_id)]
