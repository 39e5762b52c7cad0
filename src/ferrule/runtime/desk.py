"""What people decide: approvals, and writes whose outcome is unknown. None of it needs the tools or the model."""

from __future__ import annotations

import contextlib
import copy
import time
from dataclasses import dataclass
from typing import Any

import jiter

from ferrule.errors import NotFoundError, RunError, ToolError, UsageError
from ferrule.policy.approval import Decision, Request
from ferrule.runtime.attempt import inside_tool
from ferrule.runtime.catalog import Catalog
from ferrule.runtime.consent import decision_record
from ferrule.runtime.journal import ANYONE, Journal, require_text, require_text_if_given
from ferrule.runtime.leases import leased
from ferrule.runtime.limits import Limits
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.results import render
from ferrule.runtime.writes import is_still_running, not_applied, settlement
from ferrule.schema import walk
from ferrule.store import Event, Store
from ferrule.store.events import Kind
from ferrule.text import Json, encodable
from ferrule.tools.arguments import Parameters

_ZONE_OPTIONAL = {"date-time": r"^\d{4}-\d\d-\d\d", "time": r"^\d\d:\d\d"}
"""How values start in the formats for which JSON Schema demands a time zone, and Python does not."""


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
    require_text(by=by)


async def _unanswered(store: Store, kind: Kind, user: str | None) -> list[Event]:
    require_text_if_given(user=user)
    events = await store.unanswered(kind, None if user is ANYONE else user)
    return [event for event in events if user in (ANYONE, event.data["user"])]


async def pending(store: Store, user: str | None = ANYONE) -> list[Request]:
    requests = map(Request.from_event, await _unanswered(store, "request", user))
    return [request for request in requests if request.expires > time.time()]


async def decide(
    store: Store, request_id: str, decision: Decision, user: str | None, catalog: Catalog | None = None
) -> Request:
    require_person(decision.by)
    require_text(id=request_id)
    if (event := await store.request(request_id)) is None or user not in (ANYONE, event.data["user"]):
        raise NotFoundError(f"There is no request {request_id!r} in {store!r}.")
    request = Request.from_event(event)
    if time.time() >= request.expires:
        raise RunError(f"Request {request_id} has expired. Resume the run, and the model will be told.")
    if decision.approved and needs_another(request, decision.by):
        raise RunError(f"Request {request_id} needs a second person: {decision.by} is the one who made it.")
    record = decision_record(decision)
    if "arguments" in record:
        _check_edit(event.data, record["arguments"], catalog)
    if not await store.claim(Event(request.run_id, "decision", request_id, time.time(), record)):
        first = next(
            other.data
            for other in await store.events(request.run_id)
            if (other.kind, other.key) == ("decision", request_id)
        )
        by = f" by {first['by']}" if "by" in first else ""
        raise RunError(f"Request {request_id} is already {first['verdict']}{by}.")
    return request


def needs_another(request: Request, by: str) -> bool:
    """Whether this person cannot approve it, because they made it."""
    return request.out_of_band and by.strip().casefold() == (request.user or "").casefold()


def _check_edit(request: Json, edits: Json, catalog: Catalog | None) -> None:
    """So that a slip can be put right. The run checks it again, with the policy too."""
    arguments, schema = request["arguments"] | edits, request["parameters"]
    entry = catalog and catalog.find(request["tool"])
    try:
        for checker in [entry.tool.checker] if entry else [Parameters(schema, lambda *_: {}), _formats(schema, edits)]:
            checker.validate(arguments, jiter.to_json(arguments).decode())
    except ToolError as problem:
        raise UsageError(f"{problem.message} The request is still open.") from None


def _formats(schema: Json, edits: Json) -> Parameters:
    """Checks those of the edited arguments, which a function's own types do where the tool is loaded."""
    schema = copy.deepcopy(schema)
    schema["properties"] = {name: it if name in edits else {} for name, it in schema.get("properties", {}).items()}
    for node in walk(schema):
        node.pop("pattern", None)  # It may be in Python's syntax.
        if start := _ZONE_OPTIONAL.get(node.get("format", "")):
            node |= {"format": "", "pattern": start}
    return Parameters(schema | {"additionalProperties": True})


async def unsettled(store: Store, user: str | None = ANYONE) -> list[Unsettled]:
    return [
        Unsettled(event.run_id, event.key, event.data["tool"], event.data["arguments"], event.data["user"], event.at)
        for event in await _unanswered(store, "intent", user)
    ]


async def resolve(
    store: Store, run_id: str, key: str, *, happened: bool, by: str, note: str | None, result: Any
) -> None:
    require_person(by)
    require_text(run_id=run_id, key=key)
    if not isinstance(happened, bool):
        raise UsageError(f"happened must be True or False, not {happened!r}.")
    journal = await Journal.load(store, run_id)
    ledger = journal.writes
    # A call's key stands for its latest write, which may be a fallback's.
    if (write := ledger.of_call.get(key) or ledger.by_key.get(key)) is None:
        raise NotFoundError(
            f"Run {run_id!r} has no write {key!r}. Its writes are: {', '.join(ledger.by_key) or 'none'}."
        )
    name, detail = write.intent.data["tool"], f" ({encodable(str(note))})" if note else ""
    if not happened:
        outcome = not_applied(name, f"a person checked{detail}")
    elif result is None:
        outcome = Outcome("ok", f"A person confirmed that {name} took effect{detail}.", tool=name)
    else:
        outcome = render(result, Limits().result_bytes)
        outcome.tool, outcome.source = name, "untrusted"
    async with contextlib.AsyncExitStack() as stack:
        if not write.is_news and write.settled is None:
            await stack.enter_async_context(leased(store, run_id))  # Its run may still be waiting for it.
        if not happened and await is_still_running(write):
            raise RunError(f"Write {key} is still running, so it may yet happen. Wait for it, or end its process.")
        store.invalidate(write.intent.data["invalidates"])
        record = settlement(outcome, "resolved", by=by, reason=note and encodable(str(note)))
        if not await journal.claim("settled", write.intent.key, record):
            raise RunError(f"Write {key} is already settled: it {'happened' if write.happened else 'did not happen'}.")
