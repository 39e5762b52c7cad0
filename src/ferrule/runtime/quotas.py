"""The stage that applies rate limits and the money budget."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import time
from collections.abc import Sequence

from ferrule.bridge import detach
from ferrule.errors import StoreError, ToolError
from ferrule.policy import RateLimit
from ferrule.runtime.composite import Composite
from ferrule.runtime.run import Call
from ferrule.store.events import Quota

_HELD_UP_SECONDS = 0.05
"""A call may start this long after its count. So it counts for that much longer, and the limit holds for starts too."""


class OverBudget(ToolError):
    pass


def quotas_for(call: Call) -> Sequence[Quota]:
    is_irreversible = call.tool.effect in ("irreversible", "code") and not isinstance(call.tool, Composite)
    per_minute = call.run.limits.irreversible_per_minute if is_irreversible else None
    return _quotas(call.run.user, per_minute, *call.entry.rules.rate_limits)


@functools.lru_cache(256)
def _quotas(user: str | None, per_minute: int | None, *rules: RateLimit) -> Sequence[Quota]:
    quotas = [rule.quota(user) for rule in rules]
    if per_minute:
        quotas.append(Quota(f"irreversible {per_minute} {user!r}", per_minute, 60))
    # Each once, though a sub-agent and its caller may both have the rule.
    return [Quota(name, calls, seconds + _HELD_UP_SECONDS) for name, calls, seconds in dict.fromkeys(quotas)]


async def spend(call: Call, *, dry: bool = False) -> None:
    """Count the call. With `dry`, only see that it would fit, so that nobody is asked to approve it in vain."""
    run = call.run
    if quotas := quotas_for(call):
        call.counted = None if dry else (int.from_bytes(os.urandom(8)) >> 1, time.monotonic())
        if full := await run.journal.store.spend(quotas, dry=dry, ticket=call.counted[0] if call.counted else 0):
            raise _rate_limited(call, *full)
    if (price := call.tool.price) or call.tool.price_per_second:
        if (budget := run.spending.budget_short_of(price)) is not None:
            raise OverBudget(f"The budget of ${budget:g} does not cover {call.name}, so it did not run.", "over_budget")
        if not dry:
            run.spending.reserved[call.key] = run.spending.reserved.get(call.key, 0) + price


def is_held_up(counted: tuple[int, float]) -> bool:
    return time.monotonic() - counted[1] > _HELD_UP_SECONDS


async def count_again(call: Call, ticket: int) -> ToolError | None:
    """Or calls that have waited, as for the store to come back, would start on top of the next window's."""
    call.counted = (ticket, time.monotonic())
    full = await call.run.journal.store.spend(quotas_for(call), ticket=ticket, again=True)
    return _rate_limited(call, *full) if full else None


def count_from_start(call: Call) -> None:
    """In the function's own thread or task. On a busy machine any count may be stale by then, so it is moved up."""
    counted, call.counted = call.counted, None

    async def move_up(ticket: int) -> None:
        with contextlib.suppress(StoreError):
            await call.run.journal.store.spend(quotas_for(call), ticket=ticket, again=True)

    if counted and is_held_up(counted):
        detach(move_up(counted[0]))


def _rate_limited(call: Call, quota: Quota, wait: float) -> ToolError:
    seconds, wait = quota.seconds - _HELD_UP_SECONDS, max(wait - _HELD_UP_SECONDS, 1)
    return ToolError(
        f"The limit of {quota.calls} calls in {seconds:g} s is reached, so {call.name} did not run.",
        "rate_limited",
        f"There is room again in {math.ceil(wait)} s. Tell the user if that is too long.",
    )
