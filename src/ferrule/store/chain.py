"""How a run's events are put in line and sealed, and checked when they are read. It is the same in every store."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jiter

from ferrule.errors import NotFoundError, StoreError, TamperedError
from ferrule.store.events import Event, Kind, seal
from ferrule.text import encodable, shorten

Entry = tuple[Event, str]
"""An event, and its data as JSON."""


def entry_of(event: Event, largest: int) -> Entry:
    try:
        data = jiter.to_json(event.data)
    except UnicodeEncodeError:  # A model of the user's own can give a lone surrogate.
        data = jiter.to_json(json.loads(encodable(json.dumps(event.data, ensure_ascii=False))))
    except RecursionError:
        raise StoreError(f"An event ({event.kind}) is nested deeper than the store's limit of 200.") from None
    if len(data) > largest:  # Refused here, or it would stay in the buffer and block every other run.
        raise StoreError(f"An event ({event.kind}) of {len(data):,} bytes is over the store's limit of {largest:,}.")
    return event, data.decode()


@dataclass(slots=True)
class Head:
    """The end of a run."""

    number: int
    events: int
    seal: bytes
    status: str
    answered: int
    """The position of the latest decision, unless a status has come since."""
    updated: float = 0
    start: Event | None = None
    """Set while the run has no row yet."""

    @classmethod
    def before(cls, start: Event) -> Head:
        return cls(0, 0, b"", "running" if "prompt" in start.data else "open", 0, start=start)

    def add(self, event: Event, data: str) -> None:
        """Give the event its position and its seal."""
        event.position = self.events = self.events + 1
        event.seal = self.seal = seal(self.seal, event, data)
        self.updated = event.at
        if event.kind == "status":
            self.status, self.answered = event.data["status"], 0
        elif event.kind == "decision":
            self.answered = event.position


def title_of(start: Event) -> str:
    return encodable(shorten(start.data.get("prompt", ""), 200))


def checked_event(
    run_id: str, position: int, kind: Kind, key: str, at: float, data: str, stored_seal: bytes, previous: bytes
) -> Event:
    event = Event(run_id, kind, key, at, {}, position, stored_seal)
    is_typed = type(at) is float and type(data) is str and type(previous) is bytes  # Damage can change a value's type.
    if not is_typed or seal(previous, event, data) != stored_seal:
        raise tampered(run_id, position)
    event.data = jiter.from_json(data.encode())
    return event


def checked_events(
    run_id: str, rows: Sequence[Sequence[Any]], known: tuple[int, bytes], end: tuple[int, bytes]
) -> list[Event]:
    """The events past `known`, up to `end`: each a position and a seal.

    `rows` start at `known` itself, and hold a position, kind, key, time, data and seal.
    """
    after, previous = known
    if after and (not rows or rows[0][-1] != previous):
        raise NotFoundError(f"Run {run_id!r} has been pruned.")
    found = []
    for position, kind, key, at, data, stored_seal in rows[1:] if after else rows:
        found.append(checked_event(run_id, position, kind, key, at, data, stored_seal, previous))
        previous = stored_seal
    if (after + len(found), previous) != end:
        raise tampered(run_id, after + len(found) + 1)
    return found


def tampered(run_id: str, position: int) -> TamperedError:
    return TamperedError(
        f"The record of run {run_id!r} is damaged or was altered, from event {position}. "
        "Restore the store from a backup."
    )
