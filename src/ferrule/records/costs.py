"""What runs cost, grouped by tool, user, model or tag."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias, get_args

from ferrule.bridge import sync
from ferrule.errors import UsageError
from ferrule.models import Reply
from ferrule.models.prices import cost_of
from ferrule.records.scan import histories
from ferrule.runtime.journal import ANYONE
from ferrule.runtime.limits import BYTES_PER_TOKEN
from ferrule.store import Event, Store

Grouping: TypeAlias = Literal["tool", "user", "model", "tag"]


@dataclass(slots=True)
class CostRow:
    """A reply's tokens and price are split evenly among its calls, so all groupings but "tag" add up alike."""

    group: str | None
    """None holds the rest: answers with no call, runs with no user or tag, calls from the caller's own loop."""
    calls: int = 0
    tool_seconds: float = 0
    model_seconds: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    schema_tokens: float = 0
    """The part of the input that was schemas, estimated from their size."""
    result_tokens: float = 0
    """The size of the results as the model saw them, each counted once. Also an estimate."""
    tool_cost: float | None = None
    """US dollars, or None if none of the tools declares a price."""
    model_cost: float | None = 0
    """US dollars, or None if any of it has no known price."""

    def add(self, other: CostRow) -> None:
        for field in fields(self)[1:]:
            mine, theirs = getattr(self, field.name), getattr(other, field.name)
            if field.name == "tool_cost" and None in (mine, theirs):
                self.tool_cost = theirs if mine is None else mine
                continue
            setattr(self, field.name, None if mine is None or theirs is None else mine + theirs)


async def costs(
    store: Store, by: Grouping = "tool", *, run_id: str | None = None, user: str | None = ANYONE, since: float = 0
) -> list[CostRow]:
    """The dearest first."""
    if by not in get_args(Grouping):
        raise UsageError(f"Costs are grouped by {', '.join(get_args(Grouping))}, not {by!r}.")
    rows: dict[str | None, CostRow] = {}
    async for events in histories(store, run_id=run_id, user=user, since=since):
        start = events[0].data
        for _, row, model, tags in charges(events, since):
            groups = {"tool": [row.group], "user": [start["user"]], "model": [model]}.get(by)
            for group in groups or dict.fromkeys([*start.get("tags", ()), *tags]) or [None]:
                rows.setdefault(group, CostRow(group)).add(row)
    return sorted(rows.values(), key=lambda row: (-(row.tool_cost or 0) - (row.model_cost or 0), -row.input_tokens))


costs_sync = sync(costs)


def charges(events: Sequence[Event], since: float = 0) -> Iterator[tuple[float, CostRow, str | None, Sequence[str]]]:
    """Each cost by its tool, with its time, the model and the tool's tags."""
    results = {event.key: event.data for event in events if event.kind == "result"}
    writes = {event.data["call"] for event in events if event.kind == "intent"}
    agents: dict[str, tuple[str | None, dict[str, int]]] = {"": (None, {})}
    offers: dict[tuple[str | None, int], tuple[dict[str, int], list[float]]] = {}  # With when each was sent.
    for event in events:
        data, scope = event.data, event.key.rpartition("/")[0]
        # A program has no model of its own, so its calls count under the one that wrote it.
        model, offered = agents.setdefault(scope, agents.get(scope.rpartition("/")[0], (None, {})))
        if event.kind == "reply":
            model, offered = agents[scope] = data["model"], data.get("offered", offered)
        if event.at < since:
            continue
        if event.kind == "intent" and "undoes" not in data:
            # A write is counted by its intent, since it may have no result, or one for each time it was looked at.
            yield event.at, CostRow(data["tool"], 1, tool_cost=data.get("cost")), model, data["tags"]
        elif event.kind == "result":
            row = CostRow(data["tool"], event.key not in writes, data.get("seconds", 0), tool_cost=data.get("cost"))
            row.result_tokens = len(data["content"].encode()) / BYTES_PER_TOKEN
            yield event.at, row, model, data.get("tags", ())
            if "summarizer" in data:
                summary = Reply.load(data["summarizer"])
                row = CostRow(data["tool"], input_tokens=summary.usage.input_tokens)
                row.output_tokens, row.model_cost = summary.usage.output_tokens, cost_of(summary, event.at)
                yield event.at, row, summary.model, data.get("tags", ())
        elif event.kind == "reply":
            reply = Reply.load(data)
            cost, usage = cost_of(reply, event.at), reply.usage
            calls = [results.get(f"{event.key}.{index}", {"tool": call.name}) for index, call in enumerate(reply.calls)]
            share = 1 / (len(calls) or 1)
            for call in calls or [{}]:
                row = CostRow(call.get("tool"), 0, 0, data["seconds"] * share, usage.input_tokens * share)
                row.output_tokens, row.model_cost = usage.output_tokens * share, cost and cost * share
                yield event.at, row, model, call.get("tags", ())
            offers.setdefault((model, id(offered)), (offered, []))[1].append(event.at)
    for (model, _), (offered, times) in offers.items():
        for name, size in offered.items():
            yield times[-1], CostRow(name, schema_tokens=len(times) * size / BYTES_PER_TOKEN), model, ()
