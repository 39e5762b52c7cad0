"""The store, for commands that start no run and so must not create one."""

from __future__ import annotations

import os

from ferrule.errors import NotFoundError
from ferrule.store import Store, open_store


def existing(store: Store | None = None) -> Store:
    store = open_store(store)
    if _is_missing(store):
        raise NotFoundError(f"There is no store at {store}. Check --store or FERRULE_STORE, or make a run first.")
    return store


def existing_or_empty() -> Store:
    """For listings. A project has no store before its first run, but a path that was given may be mistyped."""
    is_new_project = not os.environ.get("FERRULE_STORE") and _is_missing(open_store())
    return open_store("memory") if is_new_project else existing()


def _is_missing(store: Store) -> bool:
    path = getattr(store, "path", None)
    return path is not None and not path.exists()
