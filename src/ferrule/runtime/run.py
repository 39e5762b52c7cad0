"""What the stages of the pipeline work with: the runtime's settings, a run, and one call in it."""

from __future__ import annotations

import asyncio
import functools
import os
import re
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ferrule.errors import ToolError
from ferrule.models import ToolCall
from ferrule.policy.approval import Approver, Consent, Request
from ferrule.policy.policy import Policy
from ferrule.policy.secrets import Scrubber, SecretSource
from ferrule.runtime.catalog import Catalog, Entry
from ferrule.runtime.journal import Journal
from ferrule.runtime.ledger import Write
from ferrule.runtime.limits import BYTES_PER_TOKEN, Limits
from ferrule.runtime.spending import Spending
from ferrule.text import Json, canonical_json, digest
from ferrule.tools import Context, Tool
from ferrule.tools.arguments import Arguments
from ferrule.tools.factories import Defaults

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

    from ferrule.runtime.outcome import Outcome

NOTHING_TO_SCRUB = Scrubber()
_COUNTED_ID = re.compile(r"\D*\d{0,3}")


def new_run_id() -> str:
    """Sorts by time, which keeps the store's index compact, and cannot be guessed."""
    return f"{int(time.time()):x}-{os.urandom(8).hex()}"


def may_be_reused(call_id: str) -> bool:
    return len(call_id) < 8 or _COUNTED_ID.fullmatch(call_id) is not None


@dataclass(slots=True)
class Setup:
    """What all runs of one runtime share."""

    policy: Policy
    approver: Approver | None
    notify: Callable[[Request], Any] | None
    secrets: SecretSource
    deps: Any
    token: str = field(default_factory=new_run_id)
    scrubbers: OrderedDict[str | None, Scrubber] = field(default_factory=OrderedDict)
    """For each recent user, every secret that a tool was given. Any other tool might come across one."""
    flights: dict[tuple[object, str, str], asyncio.Future[Json | None]] = field(default_factory=dict)
    """Cached reads under way, by loop, tool and cache key."""


class Run:
    """One stretch of work on a run."""

    window: int | None = None
    bytes_per_token: float = BYTES_PER_TOKEN
    summarize: Callable[[Call, Outcome], Awaitable[str | None]] | None = None
    """Gives what is shown in place of a result, or None if that is to be shown itself."""
    earlier_runs: Mapping[str, str] = {}
    """The ids of the conversation's other runs, by what their handles start with."""
    lacks_tools = False
    """A toolset is down, so a tool that is missing may come back."""
    list_again: Callable[[], Awaitable[Catalog]] | None = None
    """Asks the toolsets anew, for a tool that has changed in mid-run."""
    may_call = True
    answer_tool = ""
    """One whose arguments are not reported, since they are an answer that a guardrail may yet refuse."""
    frames = True
    """Whether an untrusted result is shown in a frame."""
    tracer: Tracer | None = None
    trace_context: Any = None
    repeat_seconds = float("inf")
    """How long a finished write counts as a repeat. A new message from the user starts a new run."""
    is_agent = False
    """Ferrule's own loop drives it, so no call is delivered twice, and one can wait for its budget to be raised."""
    outer: Run | None = None
    within: Mapping[str, str] = {}
    """The sub-agents and programs that it is inside, by the keys of their calls, the outermost first."""

    def __init__(
        self,
        setup: Setup,
        catalog: Catalog,
        journal: Journal,
        user: str | None,
        limits: Limits,
        deps: Any,
        emit: Callable[[Any], None] | None,
    ) -> None:
        self.setup, self.catalog, self.journal, self.user, self.limits = setup, catalog, journal, user, limits
        self.deps = setup.deps if deps is None else deps
        self.emit = emit
        self.write_elsewhere: Callable[[str], Awaitable[Write | None]] = _nowhere
        """Finds, by its identity, a write of another run whose outcome the model was never told."""
        self.reader = catalog.reader
        """The name of the tool that reads results by handle, if the model has one or will be given one."""
        self.spending = Spending(journal, limits)
        self.slots = asyncio.Semaphore(limits.concurrency)

    def over(self, journal: Journal) -> Run:
        """The outermost work, on behalf of this run or an earlier one in the conversation."""
        if self.outer:
            return self.outer.over(journal)
        return Run(self.setup, self.catalog, journal, self.user, self.limits, self.deps, None)

    def inside(self, key: str, name: str, catalog: Catalog, limits: Limits) -> Run:
        """For the calls within a call. This run's user, approver and budget all hold, and `limits` add to them."""
        setup = replace(self.setup, policy=catalog.policy)
        run = Run(setup, catalog, self.journal.within(key), self.user, limits, self.deps, self.emit)
        run.outer, run.within, run.tracer, run.is_agent = self, {**self.within, key: name}, self.tracer, self.is_agent
        run.repeat_seconds, run.write_elsewhere = self.repeat_seconds, self.write_elsewhere
        run.spending.outer, run.spending.reserved = self.spending, self.spending.reserved
        if limits.concurrency == self.limits.concurrency:
            run.slots = self.slots
        return run

    @property
    def shown_bytes(self) -> int:
        tokens, window = self.limits.result_tokens, self.window or self.limits.window
        return int(self.bytes_per_token * (min(tokens, window // 5) if window else tokens))

    @property
    def scrubber(self) -> Scrubber:
        return self.setup.scrubbers.get(self.user, NOTHING_TO_SCRUB)

    def context(self, key: str = "", *, is_builtin: bool = False, **more: Any) -> Context:
        # The run's nonce keeps keys apart when an id is used again, in another store or after pruning.
        nonce = self.journal.root.start.get("nonce", "")
        idempotency_key = digest(f"{self.journal.run_id}/{nonce}/{key}".encode()) if key else ""
        return Context(self.user, self.journal.run_id, idempotency_key, self if is_builtin else self.deps, **more)


async def _nowhere(identity: str) -> None:
    return None


class Call:
    entry: Entry
    tool: Tool[..., Any]
    arguments: Arguments
    proposed: Json
    """The arguments as the model or an approver gave them, before any rule rewrote them."""
    refusal: ToolError | None = None
    """Why it cannot run, if it did not get through resolving, parsing and validating."""
    confirmed: asyncio.Future[None] | None = None
    """For a call that was started early: done once its reply is whole and on record."""
    is_write = True
    """A call whose tool is not known may have been meant as one."""
    is_builtin = False
    consent: Consent = "none"
    approval: str | None = None
    """The id of the request that let it run."""
    cache_key = ""
    counted: tuple[int, float] | None = None
    """Its ticket with the rate limits, and when that was asked for."""
    quotes_tool = False
    """One of its tool's companions refused it in words of its own, which may be an outsider's."""
    first_identity: str | None = None
    """Before an approver edited it. If the model repeats the call, that is what it will write."""
    _identity: str | None = None

    def __init__(self, run: Run, step: int, key: str, source: ToolCall) -> None:
        self.run, self.step, self.source, self.name = run, step, source, source.name
        self.key = self.attempt_key = key
        """A fallback or an undo has its call's `key`, and an `attempt_key` of its own."""
        self.details: Json = {}
        self.defaults = Defaults()
        self.remarks: list[str] = []
        """Lines for the model, put before the result."""

    def take(self, entry: Entry) -> None:
        self.entry, self.tool, self.is_builtin = entry, entry.tool, entry.is_builtin
        self.name, self.is_write = entry.tool.name, entry.tool.is_write
        if entry.tool.effect != "read":
            self.details["effect"] = entry.tool.effect

    def to(self, entry: Entry, attempt_key: str) -> Call:
        """Another attempt at this call, by another tool."""
        other = Call(self.run, self.step, self.key, self.source)
        other.take(entry)
        other.attempt_key = attempt_key
        return other

    def bind(self, data: Any, text: str) -> None:
        self.arguments, self._identity = self.tool.checker.validate(data, text, self.defaults), None
        if self.arguments.repairs:
            self.details["repairs"] = self.arguments.repairs

    def defaults_to_record(self) -> Json:
        """For its request and its intent. Only these companions can see them in another process."""
        if self.tool.companions.keys().isdisjoint(("preview", "reconcile", "undo")):
            return {}
        return self.defaults.record(self.run.scrubber)

    @property
    def identity(self) -> str:
        """The same for calls that would do the same."""
        if self._identity is None:
            self._identity = f"{self.tool.name}:{self.tool.checker.identity(self.arguments)}"
        return self._identity

    @functools.cached_property
    def delivery(self) -> str:
        """The same only for this very call handed over again. Empty if its id is one that a server may reuse."""
        source = self.source
        if self.run.is_agent or may_be_reused(source.id):
            return ""
        return digest(f"{source.id}\0{source.name}\0{canonical_json(source.arguments)}".encode())
