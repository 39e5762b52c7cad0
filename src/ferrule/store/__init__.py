"""The journal."""

from ferrule.store.events import Event, RunSummary, Store
from ferrule.store.location import StoreLike, open_store

__all__ = ["Event", "RunSummary", "Store", "StoreLike", "open_store"]
