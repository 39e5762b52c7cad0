"""The stage that applies rate limits and the money budget."""

from __future__ import annotations

import math

from ferrule.errors import ToolError
from ferrule.runtime.run import Call
from ferrule.store.events import Quota


class OverBudget(ToolError):
    pass


def quotas_for(call: Call) -> list[Quota]:
    run = call.run
    quotas = [rule.quota(run.user) for rule in call.entry.rules.rate_limits]
    if call.tool.effect in ("irreversible", "code") and (calls := run.limits.irreversible_per_minute):
        quotas.append(Quota(f"irreversible {calls} {run.user!r}", calls, 60))
    return quotas


async def spend(call: Call, *, dry: bool = False) -> None:
    """Count the call. With `dry`, only see that it would fit, so that nobody is asked to approve it in vain."""
    run = call.run
    if (quotas := quotas_for(call)) and (full := await run.journal.store.spend(quotas, dry=dry)):
        quota, wait = full
        raise ToolError(
            f"The limit of {quota.calls} calls in {quota.seconds:g} s is reached, so {call.name} did not run.",
            "rate_limited",
            f"There is room again in {math.ceil(wait)} s. Tell the user if that is too long.",
        )
    if (price := call.tool.price) or call.tool.price_per_second:
        budget = run.limits.cost
        spent = run.model_cost + run.journal.tool_cost + sum(run.reserved.values())
        if budget is not None and (spent + price > budget + 1e-9 or spent >= budget):
            run.over_budget = True
            raise OverBudget(f"The budget of ${budget:g} does not cover {call.name}, so it did not run.", "over_budget")
        if not dry:
            run.reserved[call.key] = run.reserved.get(call.key, 0) + price
