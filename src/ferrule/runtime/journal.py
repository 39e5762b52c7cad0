"""One run's events, folded into what the pipeline needs to know."""

from __future__ import annotations

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from ferrule.errors import NotFoundError, RunBusyError, UsageError
from ferrule.store import Event, Store
from ferrule.store.events import ONCE, Kind, Release
from ferrule.text import Json

ANYONE: Any = type("Anyone", (), {"__repr__": lambda self: "ANYONE"})()
"""In place of a user: the application itself is acting, so ownership is not checked. None is the anonymous user."""

_LEASE_WAIT_SECONDS = 30


@dataclass(slots=True)
class Ask:
    """A request for approval, and its answer."""

    request: Event
    decision: Json | None = None
    notified: bool = False

    @property
    def verdict(self) -> str | None:
        return self.decision and self.decision["verdict"]  # type: ignore[return-value]

    @property
    def edits(self) -> Json:
        return (self.decision and self.decision.get("arguments")) or {}


@dataclass(slots=True)
class Write:
    """A write that was started, and how it ended if that is known."""

    journal: Journal
    intent: Event
    settled: Event | None = None
    running: bool = False
    undone: bool = False
    in_doubt: bool = False
    """The last that the model heard of it is that its outcome is unknown."""

    @property
    def happened(self) -> bool | None:
        return self.settled and self.settled.data["happened"]  # type: ignore[return-value]


class Journal:
    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.run_id = store, run_id
        self.start: Json | None = None
        self.status: Json = {}
        self.replies: dict[int, Json] = {}
        self.corrections: dict[int, str] = {}
        self.batches: dict[int, Json] = {}
        self.results: dict[str, Json] = {}
        self.asks: dict[str, Ask] = {}
        """The latest for each call."""
        self.writes: dict[str, Write] = {}
        """By the key of the intent, in the order they started."""
        self.write_of: dict[str, Write] = {}
        """The latest for each call."""
        self.write_like: dict[str, Write] = {}
        """The latest with each tool and arguments."""
        self.steered_after: float = float("inf")
        """The first step that brought untrusted content."""
        self.tool_cost = 0.0
        self.updated = 0.0
        self._by_request: dict[str, Ask] = {}
        self._position, self._seal = 0, b""
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] | None = None
        self._own: list[Event] = []

    @classmethod
    async def load(cls, store: Store, run_id: str, user: str | None = ANYONE) -> Journal:
        journal = cls(store, run_id)
        await journal.refresh()
        journal.require_owner(user)
        return journal

    def require_owner(self, user: str | None) -> None:
        # One message for both cases, so that ids cannot be probed.
        if self.start is None or (user is not ANYONE and self.start["user"] != user):
            whose = "" if user is ANYONE else f" for user {user!r}"
            raise NotFoundError(f"There is no run {self.run_id!r}{whose} in {self.store!r}.")

    def record(self, kind: Kind, key: str, data: Json) -> Event:
        event = Event(self.run_id, kind, key, time.time(), data)
        self.store.append(event)
        self._own.append(event)
        self._apply(event)
        return event

    @property
    def is_over(self) -> bool:
        return self.status.get("status") == "done" or self.status.get("reason") in ("continued", "blocked")

    def mark(self, status: str, **more: Any) -> None:
        """Record the run's status if it has changed. A run that is over stays so."""
        known = self.status or {"status": "running"}
        if not self.is_over and (known["status"], known.get("reason")) != (status, more.get("reason")):
            self.record("status", "", {"status": status, **more})

    async def claim(self, kind: Kind, key: str, data: Json) -> bool:
        """Record durably, unless another process was first, whose event is then loaded."""
        event = Event(self.run_id, kind, key, time.time(), data)
        if not await self.store.claim(event):
            await self.refresh()
            return False
        self._own.append(event)  # Not sooner: after a cancel it is stored all the same, and `refresh` must apply it.
        self._apply(event)
        return True

    async def refresh(self) -> None:
        """Take in what others have recorded."""
        own = self._own
        known = 0
        while known < len(own) and own[known].seal and own[known].position == self._position + 1:
            known, self._position, self._seal = known + 1, self._position + 1, own[known].seal
        del own[:known]
        events = await self.store.events(self.run_id, self._position, self._seal)
        applied = {event.position for event in own}
        for event in events:
            if event.position > self._position:
                self._position, self._seal = event.position, event.seal
                if event.position not in applied:
                    self._apply(event)
        own[:] = [event for event in own if not 0 < event.position <= self._position and not _lost(event, events)]

    async def refreshed(self) -> Journal:
        """This journal brought up to date, or a new one if the run was pruned since it was last read."""
        try:
            await self.refresh()
        except NotFoundError:
            return await Journal(self.store, self.run_id).refreshed()
        return self

    def _apply(self, event: Event) -> None:
        kind, key, data, self.updated = event.kind, event.key, event.data, event.at
        if kind == "result":
            self.results[key] = data
            self.tool_cost += data.get("cost", 0)
            if write := self.write_of.get(key) or self.write_like.get(data.get("duplicate_of", "")):
                write.in_doubt = data["status"] == "unknown"
            if data.get("untrusted"):
                self.steered_after = min(self.steered_after, step_of(key))
        elif kind == "reply":
            self.replies[int(key)] = data
        elif kind == "batch":
            self.batches[int(key)] = data
        elif kind == "start":
            self.start = data
        elif kind == "status":
            self.status = data
        elif kind == "correction":
            self.corrections[int(key)] = data["text"]
        elif kind == "request":
            self.asks[data["call"]] = self._by_request[key] = Ask(event)
        elif kind == "decision" and key in self._by_request:
            self._by_request[key].decision = data
        elif kind == "note" and data.get("notified") and key in self._by_request:
            self._by_request[key].notified = True
        elif kind == "intent" and key not in self.writes:
            self.writes[key] = write = Write(self, event)
            if "undoes" not in data:
                self.write_of[data["call"]] = self.write_like[data["identity"]] = write
        elif kind == "settled" and key in self.writes:
            self.writes[key].settled = event
            if data["happened"] and (undone := self.writes.get(self.writes[key].intent.data.get("undoes", ""))):
                undone.undone = True

    def turn(self, name: str) -> asyncio.Lock:
        """Held by one task at a time among those that use the name."""
        if self._turns is None:
            self._turns = weakref.WeakValueDictionary()
        return self._turns.setdefault(name, asyncio.Lock())

    def is_busy(self, name: str) -> bool:
        return self._turns is not None and name in self._turns

    def forget_batch(self, step: int) -> None:
        """Free the memory of a batch that cannot be given again."""
        for index in range(len(self.batches.pop(step)["calls"])):
            self.results.pop(f"{step}.{index}", None)
            self.write_of.pop(f"{step}.{index}", None)
            if ask := self.asks.pop(f"{step}.{index}", None):
                del self._by_request[ask.request.key]

    def forget_writes(self, before: float) -> None:
        """Free the memory of writes that were settled too long ago to count as repeated."""
        old = []
        for key, write in self.writes.items():
            if write.intent.at >= before:
                break
            if write.settled and write.settled.at < before and not (write.in_doubt and write.happened):
                old.append(key)
        for write in map(self.writes.pop, old):
            if self.write_like.get(identity := write.intent.data.get("identity", "")) is write:
                del self.write_like[identity]


def _lost(event: Event, stored: Any) -> bool:
    """Whether another process was first to record what `event` says."""
    return not event.position and any(
        (other.kind, other.key) == (event.kind, event.key) for other in stored if other.kind in ONCE
    )


def step_of(key: str) -> int:
    return int(key.partition(".")[0])


def require_text(**values: object) -> None:
    for name, value in values.items():
        if value is not None and value is not ANYONE and not (isinstance(value, str) and value and value.isprintable()):
            raise UsageError(f"{name} must be printable text that is not empty, not {value!r}.")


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
