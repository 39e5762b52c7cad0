"""What people decide: approvals, and writes whose outcome is unknown. None of it needs the tools or the model."""

from __future__ import annotations

import time
from dataclasses import dataclass

import jiter

from ferrule.errors import NotFoundError, RunError, ToolError, UsageError
from ferrule.policy.approval import Decision, Request
from ferrule.runtime.attempt import inside_tool
from ferrule.runtime.catalog import Catalog
from ferrule.runtime.consent import decision_record
from ferrule.runtime.journal import ANYONE, Journal, leased, require_text
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.writes import not_applied, settlement
from ferrule.store import Event, Store
from ferrule.text import Json, encodable
from ferrule.tools.arguments import Parameters


@dataclass(frozen=True, slots=True)
class Unsettled:
    """A write that was started, and whose end is not on record. It may still be running."""

    run_id: str
    key: str
    tool: str
    arguments: Json
    user: str | None
    started: float


def require_person(by: str) -> None:
    if inside_tool.get():
        raise RunError("A tool cannot approve, deny, resolve or undo: that would let the model decide.")
    if by is None:
        raise UsageError("Say who decides, with by=.")
    require_text(by=by)


async def pending(store: Store, user: str | None = ANYONE) -> list[Request]:
    requests = map(Request.from_event, await store.unanswered("request"))
    return [request for request in requests if request.expires > time.time() and user in (ANYONE, request.user)]


async def decide(store: Store, request_id: str, decision: Decision, catalog: Catalog | None = None) -> Request:
    require_person(decision.by)
    if (event := await store.request(request_id)) is None:
        raise NotFoundError(f"There is no request {request_id!r} in {store!r}.")
    request = Request.from_event(event)
    if time.time() >= request.expires:
        raise RunError(f"Request {request_id} has expired. Resume the run, and the model will be told.")
    if decision.approved and request.out_of_band and decision.by.strip().casefold() == (request.user or "").casefold():
        raise RunError(f"Request {request_id} needs a second person: {decision.by} is the one who made it.")
    record = decision_record(decision)
    if "arguments" in record:
        _check_edit(event, request.arguments | record["arguments"], catalog)
    if not await store.claim(Event(request.run_id, "decision", request_id, time.time(), record)):
        first = next(
            other.data
            for other in await store.events(request.run_id)
            if (other.kind, other.key) == ("decision", request_id)
        )
        by = f" by {first['by']}" if "by" in first else ""
        raise RunError(f"Request {request_id} is already {first['verdict']}{by}.")
    return request


def _check_edit(request: Event, arguments: Json, catalog: Catalog | None) -> None:
    """So that a slip can be put right. The run checks it again, with the policy too."""
    entry = catalog and catalog.find(request.data["tool"])
    text = jiter.to_json(arguments).decode()
    checker = entry.tool.checker if entry else Parameters(request.data["parameters"], lambda text: {})
    try:
        checker.validate(arguments, text)
    except ToolError as problem:
        raise UsageError(f"{problem.message} The request is still open.") from None


async def unsettled(store: Store, user: str | None = ANYONE) -> list[Unsettled]:
    return [
        Unsettled(event.run_id, event.key, event.data["tool"], event.data["arguments"], event.data["user"], event.at)
        for event in await store.unanswered("intent")
        if user in (ANYONE, event.data["user"])
    ]


async def resolve(store: Store, run_id: str, key: str, *, happened: bool, by: str, note: str | None = None) -> None:
    require_person(by)
    if not isinstance(happened, bool):
        raise UsageError(f"happened must be True or False, not {happened!r}.")
    journal = await Journal.load(store, run_id)
    if (write := journal.writes.get(key) or journal.write_of.get(key)) is None:
        raise NotFoundError(
            f"Run {run_id!r} has no write {key!r}. Its writes are: {', '.join(journal.writes) or 'none'}."
        )
    if write.settled and write is not (latest := journal.write_of.get(key)) and latest:
        write = latest  # The call went on to a fallback.
    name, detail = write.intent.data["tool"], f" ({encodable(note)})" if note else ""
    outcome = not_applied(name, f"a person checked{detail}")
    if happened:
        outcome = Outcome("ok", f"A person confirmed that {name} took effect{detail}.", tool=name)
    record = settlement(outcome, "resolved", by=by, reason=note and encodable(note))
    store.invalidate(write.intent.data.get("invalidates", ()))
    if write.in_doubt or write.settled:
        is_first = await journal.claim("settled", write.intent.key, record)
    else:  # It may still be running, unless the run is free.
        async with leased(store, run_id) as journal:
            is_first = await journal.claim("settled", write.intent.key, record)
    if not is_first:
        settled = journal.writes[write.intent.key]
        raise RunError(f"Write {key} is already settled: it {'happened' if settled.happened else 'did not happen'}.")
