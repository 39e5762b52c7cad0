"""One run's events, folded into what the pipeline needs to know."""

from __future__ import annotations

import asyncio
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jiter

from ferrule.errors import NotFoundError, UsageError
from ferrule.frames import split_frames
from ferrule.models import Reply, ToolCall
from ferrule.policy.trail import Trail
from ferrule.runtime.ledger import Ledger, Write
from ferrule.runtime.spending import Bill
from ferrule.store import Event, Store
from ferrule.store.events import ONCE, Kind
from ferrule.text import Json, shorten

ANYONE: Any = type("Anyone", (), {"__repr__": lambda self: "ANYONE"})()
"""In place of a user: the application itself is acting, so ownership is not checked. None is the anonymous user."""
NEWS = -1
"""The step of a correction that goes before the prompt."""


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
    def is_refused(self) -> bool:
        return self.verdict in ("denied", "expired")

    @property
    def edits(self) -> Json:
        return (self.decision and self.decision.get("arguments")) or {}

    @property
    def was_edited(self) -> bool:
        return bool(self.edits or self.request.data.get("edited"))


class Journal:
    tag = ""
    """What the handles of its results start with."""
    was_too_large = False
    spoken_at = 0.0
    """When `execute` was last given a new message of the user's."""
    kept_batches = 0
    """How many were left when those that are over were last forgotten."""
    prefix = ""
    """What the keys of its steps start with."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.run_id = store, run_id
        self.start: Json = {}
        self.status: Json = {}
        self.replies: dict[int, Json] = {}
        self.corrections: dict[int, str] = {}
        self.changes: dict[int, list[Event]] = {}
        """The selections and compactions that came before each step's reply, in order."""
        self.batches: dict[int, Json] = {}
        self.results: dict[str, Json] = {}
        self.asks: dict[str, Ask] = {}
        """The latest for each call."""
        self.writes = Ledger()
        self.trail = Trail(run_id)
        self.words: set[str] = set()
        """The user's messages that were handed to `execute`."""
        self.scopes: dict[str, Scope] = {}
        self.drawn: Json = {}
        self.bill = Bill()
        self.updated = 0.0
        self.continuations: list[str] = []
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
        if not self.start or (user is not ANYONE and self.start["user"] != user):
            whose = "" if user is ANYONE else f" for user {user!r}"
            raise NotFoundError(f"There is no run {self.run_id!r}{whose} in {self.store!r}.")

    def require_deps(self, deps: object) -> None:
        """Or an approved write would run on the default ones, which may be another tenant's."""
        if deps is None and "has_deps" in self.start and not self.is_over:
            raise UsageError(f"Run {self.run_id!r} was started with deps=, which are not stored. Pass them again.")

    def record(self, kind: Kind, key: str, data: Json) -> Event:
        event = Event(self.run_id, kind, key, time.time(), data)
        self.store.append(event)
        self._own.append(event)
        self._apply(event)
        return event

    @property
    def root(self) -> Journal:
        return self

    @property
    def opening(self) -> str:
        """The message with which the model is given the prompt."""
        return "\n\n".join(filter(None, (self.corrections.get(NEWS), self.start["prompt"])))

    @property
    def is_closed(self) -> bool:
        """It was ended from outside, for good."""
        return self.status.get("reason") in ("continued", "cancelled")

    @property
    def is_over(self) -> bool:
        return self.status.get("status") == "done" or self.status.get("reason") == "blocked" or self.is_closed

    @property
    def awaited(self) -> list[Ask]:
        """What it paused for, answered since or not."""
        return [self._by_request[request_id] for request_id in self.status.get("requests", ())]

    def mark(self, status: str, **more: Any) -> None:
        """Record the run's status if it has changed. A run that is over stays so."""
        known, new = self.status or {"status": "running"}, {"status": status, **more}
        if not self.is_over and any(known.get(name) != new.get(name) for name in ("status", "reason", "requests")):
            self.record("status", "", new)

    async def claim(self, kind: Kind, key: str, data: Json) -> bool:
        """Record durably, unless another process was first, whose event is then loaded."""
        event = Event(self.run_id, kind, key, time.time(), data)
        if not await self.store.claim(event):
            await self.refresh()
            return False
        # Not sooner: after a cancel it is stored all the same, and `refresh` must apply it. It may have by now.
        if event.position > self._position:
            self._own.append(event)
            self._apply(event)
        return True

    async def refresh(self) -> Sequence[Event]:
        """Take in what others have recorded. It returns the events that it read."""
        self._skip_own()
        events = await self.store.events(self.run_id, self._position, self._seal)
        applied = {event.position for event in self._own}
        for event in events:
            if event.position > self._position:  # Another task may have refreshed meanwhile.
                self._position, self._seal = event.position, event.seal
                if event.position not in applied:
                    self._apply(event)
        self._own = [
            event for event in self._own if not 0 < event.position <= self._position and not _lost(event, events)
        ]
        return events

    def _skip_own(self) -> None:
        """Our own events need not be read back, as far as nobody else's came between them."""
        for count, event in enumerate(self._own):
            if not event.seal or event.position != self._position + 1:
                del self._own[:count]
                return
            self._position, self._seal = event.position, event.seal
        self._own.clear()

    async def refreshed(self) -> Journal:
        """This journal brought up to date, or a new one if the run was pruned since it was last read."""
        try:
            await self.refresh()
        except NotFoundError:
            return await Journal(self.store, self.run_id).refreshed()
        return self

    def within(self, call: str) -> Scope:
        """The part of the record that belongs to the sub-agent or the program of this call."""
        if (scope := self.scopes.get(call)) is None:
            scope = self.scopes[call] = Scope(self._owner(call), call)
        return scope

    def _owner(self, key: str) -> Journal:
        outer = key.rpartition("/")[0]
        return self.within(outer) if outer else self

    def _apply(self, event: Event) -> None:
        key, data, self.updated = event.key, event.data, event.at
        owner = self._owner(key) if "/" in key else self
        match event.kind:
            case "result":
                self.results[key] = data
                if self.writes.by_key:
                    self.writes.tell(key, data)
                    for write in self.writes_within(key):  # One that was cut off has no result of its own.
                        write.is_news |= write.happened is None
                owner.trail.add_result(key, step_of(key), data)
                self.trail.saw_mask |= "is_masked" in data
                if "cost" in data or "summarizer" in data:
                    owner._charge(data.get("cost", 0), data.get("summarizer"))
            case "request":
                self.asks[data["call"]] = self._by_request[key] = Ask(event)
            case "decision" if key in self._by_request:
                self._by_request[key].decision = data
                self.trail.seen.add(jiter.to_json([data.get("reason"), data.get("arguments")]).decode())
            case "note" if "notified" in data and key in self._by_request:
                self._by_request[key].notified = True
            case "note" if "continued_by" in data:
                self.continuations.append(data["continued_by"])
            case "intent" if key not in self.writes.by_key:
                self.writes.start(self, event)
                self.trail.seen.add(jiter.to_json(data["arguments"]).decode())  # It may have named something new.
                owner._charge(data.get("cost", 0))
            case "settled":
                self.writes.settle(event)
            case _:
                owner._apply_own(event, key[len(owner.prefix) :])

    def _apply_own(self, event: Event, key: str) -> None:
        """What each agent and each program has for itself."""
        data = event.data
        match event.kind:
            case "reply":
                self.replies[int(key)] = data
                self._charge(0, data)
            case "batch":
                self.batches[int(key)] = data
            case "start" | "task":
                self.start, self.tag = data, data.get("nonce", "")[:8]
                if "instructions" in data:
                    self.trail.add_instructions(data["instructions"])
                if "prompt" in data and not self.prefix:  # A sub-agent's was written by a model.
                    self.trail.add_message(data["prompt"], 0, is_untrusted="is_untrusted" in data)
            case "words":
                self.words.add(data["text"])
                if not data["is_untrusted"] and split_frames(data["text"])[0].strip():
                    self.spoken_at = event.at
                self.trail.add_message(data["text"], int(key), is_untrusted=data["is_untrusted"])
            case "foreign":
                self.trail.add_definition(data["tool"])
            case "status" | "report":
                self.status = data
                self.was_too_large |= data.get("reason") == "too_large"
            case "correction":
                self.corrections[int(key)] = data["text"]
            case "selection" | "compaction":
                self.changes.setdefault(int(key), []).append(event)
            case "drawn":
                self.drawn[key] = data["value"]

    def _charge(self, tool_cost: float, reply: Json | None = None) -> None:
        self.bill.tool_cost += tool_cost
        if reply:
            self.bill.replies.append(reply)

    def writes_within(self, call: str) -> list[Write]:
        writes = self.writes.of_call.items() if call in self.scopes else ()
        return [write for key, write in writes if key.startswith(f"{call}/")]

    def writes_of(self, calls: Iterable[str]) -> list[Write]:
        """Those that these calls were, or made."""
        return [it for call in calls for it in (self.writes.of_call.get(call), *self.writes_within(call)) if it]

    def asks_within(self, call: str) -> list[Ask]:
        return [ask for key, ask in self.asks.items() if key.startswith(f"{call}/")] if call in self.scopes else []

    def waiting_within(self, call: str) -> list[Ask]:
        """The unanswered requests of a call, and of the calls inside it."""
        return [ask for ask in (self.asks.get(call), *self.asks_within(call)) if ask and ask.verdict is None]

    def was_edited(self, call: str) -> bool:
        """Whether an approver changed the arguments of a call, or of one inside it."""
        return any(ask and ask.was_edited for ask in (self.asks.get(call), *self.asks_within(call)))

    def calls(self) -> Iterator[tuple[str, ToolCall]]:
        """Those of its own steps, with their keys."""
        steps = {step: [ToolCall(*call) for call in batch["calls"]] for step, batch in self.batches.items()}
        steps |= {step: Reply.load(reply).calls for step, reply in self.replies.items()}
        return ((f"{self.prefix}{step}.{at}", call) for step in steps for at, call in enumerate(steps[step]))

    def turn(self, name: str) -> asyncio.Lock:
        """Held by one task at a time among those that use the name."""
        if self._turns is None:
            self._turns = weakref.WeakValueDictionary()
        return self._turns.setdefault(name, asyncio.Lock())

    def is_busy(self, name: str) -> bool:
        return self._turns is not None and name in self._turns

    def forget_batch(self, step: int) -> None:
        """Free the memory of a batch that cannot be given again."""
        keys = [f"{step}.{index}" for index in range(len(self.batches.pop(step)["calls"]))]
        if self.scopes:
            keys += [key for key in (*self.results, *self.asks) if "/" in key and key.startswith(f"{step}.")]
        for key in keys:
            self.results.pop(key, None)
            self.scopes.pop(key, None)
            self.writes.of_call.pop(key, None)
            if ask := self.asks.pop(key, None):
                del self._by_request[ask.request.key]


class Scope(Journal):
    """The record as one sub-agent or program sees it. Steps are its own. Results, requests and writes are the run's."""

    def __init__(self, outer: Journal, call: str) -> None:
        super().__init__(outer.store, outer.run_id)
        self._outer, self.prefix = outer, f"{call}/"
        self._root = outer.root
        self.results, self.asks, self.writes, self.scopes = outer.results, outer.asks, outer.writes, outer.scopes
        self.trail = outer.trail.branch()

    @property
    def root(self) -> Journal:
        return self._root

    def record(self, kind: Kind, key: str, data: Json) -> Event:
        if kind in _SCOPED:
            kind, key = _SCOPED[kind], self.prefix + key
        return self._root.record(kind, key, data)

    async def claim(self, kind: Kind, key: str, data: Json) -> bool:
        return await self._root.claim(kind, key, data)

    async def refresh(self) -> Sequence[Event]:
        return await self._root.refresh()

    def turn(self, name: str) -> asyncio.Lock:
        return self._root.turn(name)

    def within(self, call: str) -> Scope:
        return self._root.within(call)

    def _charge(self, tool_cost: float, reply: Json | None = None) -> None:
        super()._charge(tool_cost, reply)
        self._outer._charge(tool_cost, reply)


_SCOPED: dict[Kind, Kind] = {"start": "task", "status": "report"}
_SCOPED |= {kind: kind for kind in ("reply", "batch", "correction", "selection", "compaction", "drawn", "foreign")}


def _lost(event: Event, stored: Any) -> bool:
    """Whether another process was first to record what `event` says."""
    return not event.position and any(
        (other.kind, other.key) == (event.kind, event.key) for other in stored if other.kind in ONCE
    )


def step_of(key: str) -> int:
    return int(key.rpartition("/")[2].partition(".")[0])


def require_text(**values: object) -> None:
    for name, value in values.items():
        if not (isinstance(value, str) and value and value.isprintable()):
            raise UsageError(f"{name} must be printable text that is not empty, not {shorten(repr(value), 80)}.")


def require_text_if_given(**values: object) -> None:
    for name, value in values.items():
        if value is not None and value is not ANYONE:
            require_text(**{name: value})


def start_record(user: str | None, tags: Iterable[str] | None, deps: object = None) -> Json:
    """What every run begins with. The nonce tells it from another that has had the same id."""
    listed = [tags] if isinstance(tags, str) else list(tags or ())
    for tag in listed:
        require_text(tag=tag)
    start = {"user": user, "tags": listed, "nonce": os.urandom(8).hex()}
    return start if deps is None else start | {"has_deps": True}
