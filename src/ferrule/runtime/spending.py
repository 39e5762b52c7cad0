"""What a run has spent, with everything under it, and whether that is within its budget and its callers'."""

from __future__ import annotations

import dataclasses
import operator
from typing import TYPE_CHECKING

from ferrule.models import Reply, Usage
from ferrule.models.prices import cost_of
from ferrule.runtime.limits import BYTES_PER_TOKEN, Limits
from ferrule.text import Json

if TYPE_CHECKING:
    from ferrule.runtime.journal import Journal

_COUNTS = [operator.itemgetter(field.name) for field in dataclasses.fields(Usage)]


class Bill:
    """It is kept from the record, so a resumed run knows what its sub-agents spent. Only a budget needs the sums."""

    tool_cost = _model_cost = 0.0
    _tokens = _counted = _priced = 0
    unpriced: str | None = None
    """A model whose price `dollars` did not find."""

    def __init__(self) -> None:
        self.replies: list[Json] = []
        """Its model's, its summariser's, and those of every sub-agent under it."""

    @property
    def usage(self) -> Usage:
        usages = [record["usage"] for record in self.replies]
        return Usage(*[sum(map(count, usages)) for count in _COUNTS])

    @property
    def tokens(self) -> int:
        for record in self.replies[self._counted :]:
            reply = Reply.load(record)
            # A server that reports no usage must not make the budget endless.
            self._tokens += reply.usage.total_tokens or (record.get("request_bytes", 0) + reply.size) // BYTES_PER_TOKEN
        self._counted = len(self.replies)
        return self._tokens

    @property
    def dollars(self) -> float:
        for record in self.replies[self._priced :]:
            if (cost := cost_of(Reply.load(record))) is None:
                self.unpriced = record["model"]
            self._model_cost += cost or 0
        self._priced = len(self.replies)
        return self._model_cost + self.tool_cost


class Spending:
    outer: Spending | None = None
    """The caller's, for a sub-agent or a program."""
    _has_refused = False

    def __init__(self, journal: Journal, limits: Limits) -> None:
        self._bill, self._prefix, self._limits = journal.bill, journal.prefix, limits
        self.reserved: dict[str, float] = {}
        """The prices of calls that have started but are not on record yet. A whole run shares it."""

    def exceeded(self) -> tuple[str, str] | None:
        """The limit that has been reached, and what to say about it."""
        bill, limits = self._bill, self._limits
        if limits.tokens is not None and bill.tokens >= limits.tokens:
            return "tokens", f"It used {bill.tokens:,} tokens of its budget of {limits.tokens:,}."
        if limits.cost is not None:
            spent = bill.dollars
            if bill.unpriced:
                return "cost", f"The price of {bill.unpriced} is not known, so no budget can be kept. Set its price=."
            if spent >= limits.cost or self._has_refused:
                return "cost", f"It spent ${spent:.4f}, and its budget of ${limits.cost:g} does not cover more."
        return self.outer.exceeded() if self.outer else None

    def budget_short_of(self, price: float) -> float | None:
        """The budget that does not cover a call, if there is one."""
        if (budget := self._limits.cost) is not None:
            reserved = sum(each for key, each in self.reserved.items() if key.startswith(self._prefix))
            spent = self._bill.dollars + reserved
            if spent + price > budget + 1e-9 or spent >= budget:
                self._has_refused = True
                return budget
        return self.outer.budget_short_of(price) if self.outer else None
