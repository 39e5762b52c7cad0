"""At most once: intent on disk before a write starts, and no repeat of one that happened or may have."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import threading
import time

from ferrule.errors import ServerError, StoreError, ToolError
from ferrule.models import ToolCall
from ferrule.runtime.admit import propose
from ferrule.runtime.composite import Composite
from ferrule.runtime.execute import UNKNOWN_ADVICE, Execution
from ferrule.runtime.hooks import ask_companion, log_fault
from ferrule.runtime.journal import step_of
from ferrule.runtime.ledger import Write
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.provenance import label_secret, label_source
from ferrule.runtime.results import looks_like_error, render, scrub
from ferrule.runtime.run import Call, Run
from ferrule.runtime.threads import run_in_thread
from ferrule.store import Event
from ferrule.text import Json


def settlement(outcome: Outcome, how: str, **more: object) -> Json:
    return {"happened": outcome.status == "ok", "how": how, "outcome": outcome.dump(), **more}


def not_applied(name: str, why: str) -> Outcome:
    outcome = Outcome.failure(
        ToolError(f"{name} did not take effect: {why}.", "not_applied", "It is safe to call it again.")
    )
    outcome.tool = name
    return outcome


async def write_once(call: Call, execution: Execution, intent: Json) -> Outcome:
    journal, tool, key = call.run.journal, call.tool, call.attempt_key
    intent |= {"call": call.key, "tool": tool.name, "effect": tool.effect, "user": call.run.user}
    intent |= {"arguments": call.arguments.data, "invalidates": tool.invalidates, "tags": tool.tags}
    intent |= call.defaults_to_record()
    if call.run.within:
        intent["within"] = call.run.within
    if tool.price and "undoes" not in intent:
        intent["cost"] = tool.price  # Here, so that a write which is cancelled or crashes is still paid for.
    # Before, in case the process dies in mid-write, and after, for reads that began meanwhile.
    _invalidate(call)
    try:
        is_first = await journal.claim("intent", key, intent)
    except (asyncio.CancelledError, StoreError):  # The intent may be stored all the same.
        _settle_unstarted(call)
        raise
    write = journal.writes.by_key[key]
    call.run.spending.reserved.pop(call.key, None)
    if not is_first:
        return await recover(call, write)
    execution.on_late, write.running = functools.partial(_settle_late, call), True
    try:
        outcome = await execution.run()
    except (asyncio.CancelledError, StoreError):
        if not execution.has_started:
            _settle_unstarted(call)
        raise
    finally:
        _invalidate(call)
        if execution.ended:
            await _hold_until(execution.ended, write)
        else:
            write.running = False
    if outcome.status == "unknown":
        # A request that timed out is most likely still on its way, so finding no trace of it yet says nothing.
        return await _reconcile(call.run, write, trusts_absence=not execution.timed_out) or outcome
    journal.record("settled", key, settlement(outcome, "returned"))
    if not journal.store.holds(journal.run_id):
        journal.record("note", key, {"ended_late": outcome.status})  # A person may have settled it meanwhile.
    return outcome


def _lease_name(write: Write) -> str:
    return f"{write.journal.run_id}\n{write.intent.key}"  # No run's id holds a line break.


async def _hold_until(ended: threading.Event, write: Write) -> None:
    """Show every process that an abandoned write is still running, for it may yet land after a check finds nothing."""
    release = await write.journal.store.lease(_lease_name(write), wait=False)

    async def let_go() -> None:
        write.running = False
        if release:
            with contextlib.suppress(StoreError):
                await release()

    def wait() -> None:
        ended.wait()
        asyncio.run(let_go())

    run_in_thread(wait)


def _invalidate(call: Call) -> None:
    if names := call.tool.invalidates:
        call.run.journal.store.invalidate(names)
        flights = call.run.setup.flights
        for flight in [flight for flight in list(flights) if flight[1] in names]:
            flights.pop(flight, None)


def _settle_unstarted(call: Call) -> None:
    _settle_late(call, not_applied(call.tool.name, "its run was interrupted before it started"), has_run=False)


def _settle_late(call: Call, outcome: Outcome, *, has_run: bool = True) -> None:
    """Straight to the store, since the run and its event loop may both be over."""
    journal, key = call.run.journal, call.attempt_key
    with contextlib.suppress(StoreError):
        journal.store.append(Event(journal.run_id, "settled", key, time.time(), settlement(outcome, "late")))
        if has_run:  # If a person settled it first, and wrongly, the record must still show the truth.
            journal.store.append(Event(journal.run_id, "note", key, time.time(), {"ended_late": outcome.status}))
            _invalidate(call)


async def recover(call: Call, write: Write) -> Outcome:
    """What became of a write that was started before. It is never run again."""
    if write.settled is None:
        await write.journal.refresh()
    if write.settled is None:
        await _reconcile(call.run, write)
    return known_outcome(call.run, write)


def known_outcome(run: Run, write: Write) -> Outcome:
    name = write.intent.data["tool"]
    if write.settled:
        entry = run.catalog.find(name)
        outcome = Outcome.load(write.settled.data["outcome"], entry.tool if entry else None)
        if entry and outcome.source:  # A person may have given the result, where the tool was not loaded.
            label_secret(outcome, entry.tool.result_labels.secret)
        return outcome
    message = f"{name} was started, but how it ended was never seen. It may or may not have taken effect."
    return Outcome.failure(ToolError(message, "unknown", UNKNOWN_ADVICE), "unknown")


async def is_still_running(write: Write) -> bool:
    if write.running or (release := await write.journal.store.lease(_lease_name(write))) is None:
        return True
    await release()
    return False


async def recall(run: Run, write: Write, attempt_key: str) -> Call | None:
    """The call that a write was, with the deps and secrets of whichever agent made it. None if it is not loaded."""
    run, intent = run.over(write.journal), write.intent.data
    for key, name in intent.get("within", {}).items():
        if not ((entry := run.catalog.find(name)) and isinstance(entry.tool, Composite)):
            return None
        try:
            run = await entry.tool.enter(run, key)
        except ServerError:
            return None
    if (entry := run.catalog.find(intent["tool"])) is None:
        return None
    call = Call(run, step_of(intent["call"]), intent["call"], ToolCall("", intent["tool"], "")).to(entry, attempt_key)
    call.defaults.recall(intent)
    return call


async def _reconcile(run: Run, write: Write, *, trusts_absence: bool = True) -> Outcome | None:
    """Ask the tool's own reconcile function, with the arguments and the idempotency key that the write had."""
    intent, name = write.intent, write.intent.data["tool"]
    original = None if "undoes" in intent.data else await recall(run, write, intent.key)
    if original is None or "reconcile" not in original.tool.companions or await is_still_running(write):
        return None
    # Before the check: a process that is stalled or cut off, not dead, may finish the write at any time.
    trusts_absence = trusts_absence and not await write.journal.store.is_stranded(intent)
    try:
        propose(original, intent.data["arguments"])
        found = await ask_companion(original, "reconcile")
        is_found = bool(found) and not looks_like_error(found)
    except Exception as error:
        log_fault(run, intent.key, f"The reconcile function of {name}", error)
        return None
    if found is True:
        outcome = Outcome("ok", f"A check after the fault found that {name} took effect.")
    elif is_found:
        outcome = render(found, run.limits.result_bytes)
        label_source(outcome, original.tool)
        scrub(outcome, run.scrubber)
    elif found is False and trusts_absence:
        outcome = not_applied(name, "a check after the fault found no trace of it")
    else:
        return None
    outcome.tool = name
    _invalidate(original)
    await write.journal.claim("settled", intent.key, settlement(outcome, "reconciled"))
    return known_outcome(run, write)
