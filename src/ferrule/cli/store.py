"""`ferrule store`."""

from __future__ import annotations

import click

from ferrule.cli.options import json_option
from ferrule.cli.stores import existing
from ferrule.cli.terminal import counted, print_json, say
from ferrule.errors import UsageError
from ferrule.store import open_store
from ferrule.store.sqlite import SQLiteStore


@click.group()
def store() -> None:
    """Copy a store into PostgreSQL."""


@store.command()
@click.argument("source", metavar="FILE")
@click.argument("target", metavar="[URL]", envvar="FERRULE_STORE")
@json_option
def copy(source: str, target: str, as_json: bool) -> None:
    """Copy the SQLite store FILE, whole, into the empty PostgreSQL store at URL, which is by default FERRULE_STORE.

    Stop the programs that use FILE first. No run goes on in it afterwards. An interrupted copy can be run again.
    """
    if "://" in source or "://" not in target or not isinstance(old := open_store(source), SQLiteStore) or not old.path:
        raise UsageError("Give a file and then a URL, as in: ferrule store copy .ferrule postgresql://HOST/DATABASE")
    new = open_store(target)
    existing(old)
    from ferrule.store.postgres import PostgresStore
    from ferrule.store.postgres.copy import copy_store

    assert isinstance(new, PostgresStore)
    copied = copy_store(old, new, lambda table: say((f"Copying {table}.", "dim"), stderr=True))
    if as_json:
        print_json(copied._asdict())
        return
    say(
        f"{new} holds all of it, read back and checked: "
        f"{counted(copied.runs, 'run')} and {counted(copied.events, 'event')}, with "
        f"{counted(copied.open_requests, 'open request')} and {counted(copied.unsettled_writes, 'unsettled write')}."
    )
    say(f"Use it from now on. {old} can still be read, but no run goes on in it.")
