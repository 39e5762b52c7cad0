"""The pipeline's front door."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import jiter

from ferrule.bridge import run_sync, sync
from ferrule.errors import UnfinishedError, UsageError
from ferrule.models import ToolResults
from ferrule.models.providers import codec_for
from ferrule.policy import Decision, Request, Rule
from ferrule.policy.approval import Approver
from ferrule.policy.policy import Policy
from ferrule.policy.secrets import SecretSource
from ferrule.runtime import desk
from ferrule.runtime.batch import Batch
from ferrule.runtime.catalog import Catalog, warn_of_undeclared
from ferrule.runtime.hooks import harmless, learn_declared_secrets
from ferrule.runtime.incoming import read_calls
from ferrule.runtime.journal import ANYONE, Journal, require_text, require_text_if_given
from ferrule.runtime.leases import leased
from ferrule.runtime.limits import Limits, checked
from ferrule.runtime.listing import Listing
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.provenance import index_seen, note_definitions
from ferrule.runtime.run import Run, Setup
from ferrule.runtime.sessions import REPEAT_SECONDS, Sessions, note_returned, record_words, step_for
from ferrule.runtime.tracing import find_tracer
from ferrule.runtime.undo import Undo, undo
from ferrule.store import Event, Store, StoreLike, open_store
from ferrule.text import Json, digest, shorten
from ferrule.tools import Tool, Toolset
from ferrule.tools.tool import MakesTool, as_tool

Tools: TypeAlias = Iterable[Tool[..., Any] | Callable[..., Any] | Toolset | MakesTool]


class Runtime:
    """Takes a model's calls to their outcomes: checked, scheduled, approved, and on record.

    Args:
        tools: Tools, plain functions, toolsets and agents.
        store: A file path or "memory". By default `FERRULE_STORE`, or `.ferrule/` in the project.
        policy: Rules from `ferrule.policy`.
        approver: Answers requests for approval on the spot. Without one, they are left pending.
        notify: Told of each request that is left pending.
        secrets: Where declared credentials come from. By default, the environment.
        deps: The caller's own objects, for `Context.deps`.
    """

    def __init__(
        self,
        tools: Tools = (),
        *,
        store: StoreLike | None = None,
        policy: Rule | Iterable[Rule] | None = None,
        approver: Approver | None = None,
        notify: Callable[[Request], Any] | None = None,
        secrets: SecretSource | None = None,
        deps: Any = None,
        limits: Limits | None = None,
    ) -> None:
        if not isinstance(tools, Iterable) or isinstance(tools, str):
            raise UsageError(f"tools must be a list, as in [{getattr(tools, '__name__', 'search')}].")
        listed = list(tools)
        self.limits = checked(limits) or Limits()
        own = [as_tool(each) for each in listed if not isinstance(each, Toolset)]
        self.setup = Setup(Policy(policy), approver, notify, os.environ if secrets is None else secrets, deps)
        self.listing = Listing(own, [each for each in listed if isinstance(each, Toolset)], self.setup.policy)
        warn_of_undeclared(self.listing.latest.tools)
        self.given_store = None if store is None else open_store(store)
        self._default_store: tuple[str | None, Store] | None = None
        self._sessions = Sessions()

    @property
    def store(self) -> Store:
        if self.given_store is not None:
            return self.given_store
        # Looked up each time, so that a runtime made at import still gets each test's own store.
        location = os.environ.get("FERRULE_STORE")
        if self._default_store is None or self._default_store[0] != location:
            self._default_store = (location, open_store())
        return self._default_store[1]

    @property
    def tools(self) -> Sequence[Tool[..., Any]]:
        """All of its tools, whoever may use them."""
        return self._listed_catalog().tools

    def schemas(self, dialect: str, *, user: str | None = None) -> list[Any]:
        """The definitions of the tools that `user` may have, as that provider's SDK takes them."""
        specs = self._listed_catalog().offer(user).specs
        definitions: list[Any] = jiter.from_json(jiter.to_json(codec_for(dialect).tools(specs)))
        return definitions

    async def execute(
        self,
        calls: Any,
        *,
        run_id: str | None = None,
        user: str | None = None,
        user_words: str | Sequence[str] = (),
        deps: Any = None,
        tags: Sequence[str] = (),
        on_event: Callable[[Any], None] | None = None,
    ) -> list[Outcome]:
        """Run the calls of one reply, given as the provider gave them. There is one outcome for each, in order.

        Given the same batch again, it runs the calls approved since, repeats no write, and reads afresh.

        Args:
            calls: The provider's whole response, which also says if it was cut off, or the list of its calls.
            run_id: Names the conversation. Without it, all of this runtime's calls for `user` are one run.
            user_words: What the user has written, as text or a list of texts. The run remembers it. Without it,
                no destination counts as the user's once an untrusted result has been seen.
            on_event: Told of each call's start, progress and end.
        """
        require_text_if_given(run_id=run_id, user=user)
        said = _checked_words(user_words, run_id) if user_words else ()
        sources, finish = read_calls(calls)
        if not sources and not said:
            return []
        name = run_id or f"{self.setup.token}-{digest(repr(user).encode())[:8]}"
        async with self._sessions.open(self.store, name, user, tags, deps) as journal:
            record_words(journal, said)
            if not sources:
                return []
            if run_id:
                journal.require_deps(deps)
            run = await begin(self, journal, user, deps=deps, emit=on_event and harmless(on_event))
            run.repeat_seconds = REPEAT_SECONDS
            note_definitions(run)
            step = step_for(journal, sources)
            index_seen(run)
            journal.trail.forget_old_texts()
            async with journal.turn(f"step {step}"):
                outcomes = await Batch(run, step, reread=True).run_and_close(sources, finish)
        if journal.writes.by_key:
            note_returned(journal, outcomes)
        return outcomes

    def messages(self, outcomes: Iterable[Outcome], dialect: str) -> list[Any]:
        """The outcomes as what comes next in the history, in that provider's form."""
        codec, listed = codec_for(dialect), [outcomes] if isinstance(outcomes, Outcome) else list(outcomes)
        if waiting := [outcome for outcome in listed if outcome.status == "pending"]:
            requests = ", ".join(f"{it.tool} (request {it.id})" for each in waiting for it in each.requests)
            raise UnfinishedError(
                f"Approval is pending for {requests or 'an earlier call'}. "
                "Call approve() or deny(), then execute() the same calls again."
            )
        results = [outcome.to_result(self.limits.file_bytes) for outcome in listed]
        return codec.message(ToolResults(results)) if results else []

    async def pending(self, *, user: str | None = ANYONE) -> list[Request]:
        """The requests that can be answered, oldest first."""
        return await desk.pending(self.store, user)

    async def approve(
        self, id: str, by: str, *, arguments: Json | None = None, reason: str | None = None, user: str | None = ANYONE
    ) -> Request:
        """Let the call run when its run is next resumed. `arguments` changes those named, and is checked again."""
        return await desk.decide(self.store, id, Decision(True, by, reason, arguments), user, self.listing.latest)

    async def deny(self, id: str, by: str, *, reason: str | None = None, user: str | None = ANYONE) -> Request:
        """Refuse the call. The model reads the reason."""
        return await desk.decide(self.store, id, Decision(False, by, reason), user)

    async def unsettled(self, *, user: str | None = ANYONE) -> list[desk.Unsettled]:
        """The writes whose outcome is unknown, or that are running now."""
        return await desk.unsettled(self.store, user)

    async def resolve(
        self, run_id: str, key: str, *, happened: bool, by: str, note: str | None = None, result: Any = None
    ) -> None:
        """Settle a write whose outcome is unknown, having checked. `result` is what it would have returned."""
        await desk.resolve(self.store, run_id, key, happened=happened, by=by, note=note, result=result)

    async def undo(
        self, run_id: str, key: str | None = None, *, by: str, user: str | None = ANYONE, deps: Any = None
    ) -> list[Undo]:
        """Undo one call, or all of a run's writes in reverse order. There is a report on each."""
        desk.require_person(by)
        require_text(run_id=run_id)
        async with leased(self.store, run_id, user) as journal:
            run = await begin(self, journal, journal.start["user"], deps=deps)
            return await undo(run, key, by, lacks_deps=deps is None and "has_deps" in journal.start)

    async def events(self, run_id: str, *, user: str | None = ANYONE) -> Sequence[Event]:
        """A run's journal. It holds every result whole."""
        require_text(run_id=run_id)
        events = await self.store.events(run_id)
        journal = Journal(self.store, run_id)
        journal.start = events[0].data if events else {}
        journal.require_owner(user)
        return events

    def isolated(self, tools: Sequence[Tool[..., Any]]) -> Runtime:
        """A copy with stand-ins for its tools. It keeps the policy, asks and tells nobody, and stores in memory."""
        other, policy = copy.copy(self), self.setup.policy
        other.setup = Setup(policy, None, None, self.setup.secrets, self.setup.deps)
        other.given_store, other._sessions = open_store("memory"), Sessions()
        other.listing = Listing(tools, [], policy)
        other.listing.latest = Catalog(tools, policy)  # Unchecked, since a rule may name a tool that is left out.
        return other

    execute_sync = sync(execute)
    pending_sync = sync(pending)
    approve_sync = sync(approve)
    deny_sync = sync(deny)
    unsettled_sync = sync(unsettled)
    resolve_sync = sync(resolve)
    undo_sync = sync(undo)
    events_sync = sync(events)

    def _listed_catalog(self) -> Catalog:
        return run_sync(self.listing.catalog()) if self.listing.toolsets else self.listing.latest


async def begin(
    runtime: Runtime,
    journal: Journal,
    user: str | None,
    *,
    limits: Limits | None = None,
    deps: Any = None,
    emit: Callable[[Any], None] | None = None,
    lists: bool = True,
) -> Run:
    """Start work on a run whose lease the caller holds.

    Work that calls no tool does without `lists`, and then no toolset's server is started or needed.
    """
    listing = runtime.listing
    catalog = await listing.catalog() if listing.toolsets and lists else listing.latest
    run = Run(runtime.setup, catalog, journal, user, limits or runtime.limits, deps, emit)
    run.list_again, run.lacks_tools = listing.catalog, bool(listing.toolsets) and listing.is_incomplete
    return begun(run)


def begun(run: Run) -> Run:
    """The run, ready for its first call."""
    run.tracer = find_tracer()
    learn_declared_secrets(run)
    return run


def _checked_words(words: str | Sequence[str], run_id: str | None) -> Sequence[str]:
    listed = [words] if isinstance(words, str) else words
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str) for each in listed):
        raise UsageError(f"user_words must be text or a list of texts, not {shorten(repr(words), 80)}.")
    if run_id is None:
        raise UsageError("user_words needs a run_id, or one conversation's words would vouch for another's calls.")
    return listed
