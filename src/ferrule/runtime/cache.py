"""The stage that answers a read from the cache, or from the same read in flight."""

from __future__ import annotations

import asyncio
import json
import time

from ferrule.runtime.execute import Execution
from ferrule.runtime.hooks import check_failed
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.results import is_good, scrub
from ferrule.runtime.run import Call
from ferrule.runtime.stamps import stamp_of_value
from ferrule.store.events import Cached
from ferrule.text import Json, digest
from ferrule.tools import Context

_LARGEST_ENTRY = 256 * 1024


def _key(call: Call, context: Context | None, hidden: Json | None) -> str:
    run, tool = call.run, call.tool
    identity: object = call.identity
    if canonical := tool.companions.get("canonical"):
        try:
            identity = _canonical(
                call,
                canonical(tool.with_defaults(call.arguments.values), {"self": tool.instance}, run.context()),
            )
        except Exception as error:
            raise check_failed(call, "canonical function", error) from None
    scope: object = "everyone"
    if not tool.shared:
        # The caller's own objects may decide the result, unless the canonical form says what about them does.
        depends = tool.signature.contexts and not (canonical and canonical.wants_context)
        scope = [run.user, stamp_of_value(run.deps) if depends else None, context and context.secrets]
    if hidden:
        scope = [scope, hidden]
    return digest(f"{call.entry.stamp} {scope!r} {identity}".encode())


def _canonical(call: Call, form: object) -> object:
    """The function's form stands for the arguments that it takes. The others still count as they are."""
    import pydantic_core

    if form is None:
        raise TypeError("it returned None")
    covered = call.tool.companions["canonical"].covers
    data = call.tool.checker.defaults | call.arguments.data
    return json.dumps(
        [pydantic_core.to_jsonable_python(form), {name: data[name] for name in data if not covered(name)}],
        sort_keys=True,
    )


async def through_cache(call: Call, execution: Execution) -> Outcome:
    run, tool = call.run, call.tool
    store, flights = run.journal.store, run.setup.flights
    context, hidden = execution.context, None
    if tool.hidden_arguments and context:
        try:
            async with asyncio.timeout(tool.timeout):
                hidden = await tool.hidden_arguments(context)
        except TimeoutError as error:
            raise check_failed(call, "injected function", error) from None
    call.cache_key = key = _key(call, context, hidden)
    loop = asyncio.get_running_loop()
    flight_key = (loop, tool.name, key)
    while (leader := flights.get(flight_key)) is not None:
        await asyncio.wait([leader])
        if (record := leader.result()) is not None:
            return _hit(call, record, 0)
    flight: asyncio.Future[Json | None] = loop.create_future()
    flights[flight_key] = flight
    record = None
    try:
        began = time.time()
        if tool.ttl and (entry := await store.cached(key)) and 0 <= began - entry.at < tool.ttl:
            return _hit(call, record := entry.data, began - entry.at)
        outcome = await execution.run()
        # A failure may be this user's alone.
        if (good := is_good(call, outcome)) or not tool.shared:
            record = outcome.dump()
        if good and record and len(outcome.text) + sum(len(file.data) for file in outcome.files) <= _LARGEST_ENTRY:
            store.cache(key, tool.name, Cached(began, record))
        return outcome
    finally:
        flight.set_result(record)
        if flights.get(flight_key) is flight:
            del flights[flight_key]


async def stale_result(call: Call) -> Outcome | None:
    entry = await call.run.journal.store.cached(call.cache_key)
    if entry is None or (age := time.time() - entry.at) > call.tool.stale:
        return None
    call.remarks.append(f"Stale: {call.name} is failing, so this is its result from {age:,.0f} s ago.")
    return _hit(call, entry.data, age)


def _hit(call: Call, record: Json, age: float) -> Outcome:
    """Whoever made the entry may not have known this user's secrets."""
    call.details["cached"] = round(age, 3)
    return scrub(Outcome.load(record, call.tool), call.run.scrubber)
