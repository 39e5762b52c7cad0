"""What the journal holds, and the `Store` protocol."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from ferrule.errors import UsageError
from ferrule.store.tallies import Tally, Total
from ferrule.text import Json

Kind: TypeAlias = Literal[
    "start",  # A run began: who for, and with what prompt.
    "status",  # It paused, ended, failed or went on.
    "selection",  # The tools on offer changed before a step.
    "compaction",  # The history was shortened before a step.
    "reply",  # The model answered a step.
    "correction",  # It was told that its answer was invalid, or that an earlier write has been settled.
    "batch",  # The caller's own loop handed over calls.
    "words",  # With them, it handed over what the user had said.
    "foreign",  # The model has a tool whose definition is untrusted.
    "task",  # A sub-agent began, as a run does with "start".
    "report",  # What "status" is for a run.
    "drawn",  # A program read the clock, or took random numbers.
    "request",  # A call needs approval.
    "decision",  # The answer to a request.
    "intent",  # A write is about to start.
    "settled",  # Whether that write happened.
    "result",  # What the model was told about a call.
    "note",  # Something for the record that no replay depends on.
]

ANSWERS: dict[Kind, Kind] = {"decision": "request", "settled": "intent"}
"""A question stays open until an answer with the same key is stored. An answer to no open question is dropped."""

ONCE: frozenset[Kind] = frozenset({*ANSWERS, *ANSWERS.values()})
"""Of these kinds a run holds at most one event for each key, whichever process wrote first."""


@dataclass(slots=True)
class Event:
    """One entry in a run's journal."""

    run_id: str
    kind: Kind
    key: str
    """A step ("3"), a call in it ("3.0"), or a request's id. Within call 3.0 they start with "3.0/"."""
    at: float
    data: Json
    position: int = 0
    """Its place in the run, from 1. It is 0 until the event has been stored."""
    seal: bytes = b""
    """A hash of this event and all before it in the run."""


def seal(previous: bytes, event: Event, data: str) -> bytes:
    """The seal of an event whose data is stored as the JSON text `data`."""
    fields = f"{event.run_id}\0{event.position}\0{event.kind}\0{event.key}\0{event.at.hex()}\0{data}"
    return hashlib.sha256(previous + fields.encode()).digest()


@dataclass(frozen=True, slots=True)
class RunSummary:
    """A run, as it is listed."""

    number: int
    """Runs are numbered from 1 without gaps, so a missing one shows."""
    run_id: str
    user: str | None
    status: str
    """"running" (or its process died), "paused", "done", "stopped", "cancelled", "failed", or "open" for a
    run that the caller's own loop drives."""
    started: float
    updated: float
    title: str
    tools: tuple[str, ...] = ()
    """Those that it called, as of its last tally."""
    failed: tuple[str, ...] = ()
    """Those of them that had a call which did not succeed."""

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> RunSummary:
        """Stores keep the names of tools one a line."""
        return cls(*row[:7], *(tuple(names.splitlines()) for names in row[7:]))


STATUSES = ("running", "paused", "done", "stopped", "cancelled", "failed", "open")
LONGEST_SEARCH = 200


@dataclass(frozen=True, slots=True)
class RunFilter:
    """Which runs to list. All that is set must hold."""

    search: str = ""
    """Each of its words is part of the run's id, user, title, or its tally's tools or terms, in either case."""
    status: str | None = None
    tool: str | None = None
    """It called this tool."""
    failing: bool = False
    """A call did not succeed: one to `tool`, if that is set."""

    def __post_init__(self) -> None:
        if len(self.search) > LONGEST_SEARCH:
            raise UsageError(f"A search can have up to {LONGEST_SEARCH} characters, not {len(self.search):,}.")

    @property
    def words(self) -> list[str]:
        """The longest first, since it tends to rule out the most runs."""
        words = "".join(letter if letter.isprintable() else " " for letter in self.search).split()
        return sorted(dict.fromkeys(words), key=len, reverse=True)


class Waiting(NamedTuple):
    """A page of open questions."""

    total: int
    """On all pages."""
    events: Sequence[Event]


class Quota(NamedTuple):
    """At most `calls` in any `seconds`, among all who use the name."""

    name: str
    calls: int
    seconds: float


CACHE_ENTRIES = 10_000


class Cached(NamedTuple):
    at: float
    """When the read began."""
    data: Json


Release: TypeAlias = Callable[[], Awaitable[None]]


class Store(Protocol):
    """An append-only journal that several processes can share. Any method may raise `StoreError`."""

    def append(self, event: Event) -> None:
        """Store an event soon, in order. It never blocks, and any thread may call it."""

    async def commit(self) -> None:
        """Wait until all that was appended would survive the death of this process."""

    async def claim(self, event: Event) -> bool:
        """Store an event of a `ONCE` kind after all that was appended, safe from a power cut.

        False means that another was first. It goes ahead if the caller is cancelled, and never after it has raised:
        though if a connection broke in the middle of it, it may have been stored before.
        """

    async def lease(self, run_id: str, *, wait: bool = True) -> Release | None:
        """Take the sole right to work on a run, or get None if it is taken. It lapses if the process dies.

        Releasing it commits first, and goes ahead even if the caller is cancelled. Events that could not be
        stored by then never come after those of the next holder, who decides afresh without them. Only the
        settlement of a stored intent may.

        Between machines a lease also lapses if the process stalls. Once another has taken the run, to add to it
        or to release it raises `LeaseLostError`. Settlements, and claims of answers, are still stored.

        `wait=False` is for a name that nobody else should hold. It is then taken in order, as `append` stores: so even
        after an outage, no lease that is released later is seen free before this one is seen taken.
        """

    def holds(self, run_id: str) -> bool:
        """Whether a lease that this process took is certainly still its own. It is quick, and for any thread."""

    async def is_stranded(self, intent: Event) -> bool:
        """Whether the process that stored this intent lost its lease and is not known to have ended."""

    async def events(self, run_id: str, after: int = 0, seal: bytes = b"") -> Sequence[Event]:
        """A run's events past the one with this position and seal, in order.

        It raises `NotFoundError` if that event has been pruned, and `TamperedError` if a seal does not hold.
        """

    async def request(self, request_id: str) -> Event | None:
        """A request for approval, in whichever run."""

    async def unanswered(self, kind: Kind, user: str | None = None) -> Sequence[Event]:
        """The open questions of a kind, oldest first: all, or those in one user's runs."""

    async def answered(self) -> Sequence[tuple[str, int]]:
        """The paused runs that have had a decision since their last status, each with the position of the latest."""

    async def waiting(self, kind: Kind, *, until: float, skip: int = 0, limit: int = 20) -> Waiting:
        """The open questions that were asked by `until`, oldest first, less those whose "expires" was due by then."""

    async def runs(
        self, *, user: str | None = None, before: int | None = None, limit: int = 20, only: RunFilter | None = None
    ) -> Sequence[RunSummary]:
        """The latest runs numbered below `before`, newest first."""

    async def version(self) -> str:
        """Quick to get, and different once any process has stored or deleted anything. It may differ without that."""

    async def untallied(self, *, before: int | None = None, limit: int = 100) -> Sequence[Tally]:
        """The tallies of the latest runs numbered below `before` that have events past their `position`."""

    async def keep_tallies(self, tallies: Sequence[Tally]) -> None:
        """Replace tallies and adjust the totals, all or nothing.

        One is ignored if its run is gone, or if the stored one has come as far.
        """

    async def totals(self, width: int, since: float) -> Sequence[Total]:
        """For each period of one of the `WIDTHS` that starts then or later, by start and tool."""

    async def delete(self, run_ids: Sequence[str], note: Event) -> None:
        """Delete runs and their share of the totals, and store `note` with them in one transaction."""

    async def spend(
        self, quotas: Sequence[Quota], *, dry: bool = False, ticket: int = 0, again: bool = False
    ) -> tuple[Quota, float] | None:
        """Count one call against every quota or, if one is full, against none: then that one and its wait.

        `again` is for a call that was held up after it was counted, under the same `ticket` of 63 random bits. It
        then counts from now, in its old place unless another call has taken that.
        """

    async def cached(self, key: str) -> Cached | None:
        """A cached result of any age, unless its tool was invalidated after the read began."""

    def cache(self, key: str, tool: str, entry: Cached) -> None:
        """Keep a result, dropping the oldest to stay bounded. It is stored as `append` is."""

    def invalidate(self, tools: Sequence[str]) -> None:
        """Void what is cached for these tools, reads in flight included. It is stored as `append` is."""
