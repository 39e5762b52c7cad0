"""From `store=` or `FERRULE_STORE` to a store."""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ferrule.errors import StoreError
from ferrule.extras import require_extra
from ferrule.store.database import CLOSING
from ferrule.store.events import Store
from ferrule.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from ferrule.store.postgres import PostgresStore

StoreLike: TypeAlias = str | os.PathLike[str] | Store
"""A file's path, "memory", a `postgresql://` URL, or a store."""

_PROJECT_MARKERS = (".ferrule", "pyproject.toml", ".git")
_MEANT_AS_URL = re.compile(r"\s*(postgres(ql)?:|(host|hostaddr|port|dbname|user|password|service)\s*=)", re.IGNORECASE)

_open: weakref.WeakValueDictionary[Path | str, SQLiteStore | PostgresStore] = weakref.WeakValueDictionary()
_in_memory: weakref.WeakSet[SQLiteStore] = weakref.WeakSet()
_opening = threading.Lock()
_forking: list[SQLiteStore | PostgresStore] = []


def open_store(location: StoreLike | None = None) -> Store:
    """The store at a file path or a URL, or in "memory". By default, `FERRULE_STORE` or the project's own."""
    if location is None:
        location = os.environ.get("FERRULE_STORE") or default_path(Path.cwd())
    if not isinstance(location, str | os.PathLike):
        return location
    if location in ("memory", ":memory:"):
        with _opening:
            _in_memory.add(store := SQLiteStore(None))
        return store
    if "://" in str(location):
        return _open_url(str(location).strip())
    if _MEANT_AS_URL.match(str(location)):  # As a path, it would make a private store with a password in its name.
        raise StoreError("Write a PostgreSQL store as a string that starts with postgresql://, with both slashes.")
    path = Path(location).expanduser().resolve()
    if os.path.isdir(path):  # noqa: PTH112 - pathlib raises at a folder that may not be entered.
        path /= "journal.db"
    with _opening:
        return _open.setdefault(path, SQLiteStore(path))


def _open_url(url: str) -> Store:
    if (scheme := url.partition("://")[0]) not in ("postgresql", "postgres"):
        raise StoreError(
            f"A {scheme}:// store is not supported. "
            'Set store= or FERRULE_STORE to a file path, "memory" or a postgresql:// URL.'
        )
    require_extra("PostgreSQL needs", "postgres", "psycopg", error=StoreError)
    from ferrule.store.postgres import PostgresStore

    with _opening:
        return _open.get(url) or _open.setdefault(url, PostgresStore(url))


def default_path(start: Path) -> Path:
    """The journal of the project that `start` is in, or of `start` itself if it is in none."""
    for folder in (start, *start.parents):
        if folder == Path.home() or folder.stat().st_mode & 0o002:
            break  # What lies in a home folder, or in one that anybody can write to, marks no project.
        if any((folder / marker).exists() for marker in _PROJECT_MARKERS):
            return folder / ".ferrule" / "journal.db"
    return start / ".ferrule" / "journal.db"


@atexit.register
def _close_all() -> None:
    """Closing moves the log into the file, so that a copy of that one file is a backup."""
    for store in list(_open.values()):
        if isinstance(store, SQLiteStore):
            with contextlib.suppress(StoreError):
                store.flush()
        store.close()


def _before_fork() -> None:
    _opening.acquire()
    for store in [*_open.values(), *_in_memory]:
        _forking.append(store)
        store.before_fork()
    CLOSING.acquire()


def _after_fork(*, is_child: bool) -> None:
    CLOSING.release()
    while _forking:
        _forking.pop().after_fork(is_child=is_child)
    _opening.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(is_child=False),
        after_in_child=lambda: _after_fork(is_child=True),
    )
