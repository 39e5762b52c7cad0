"""The note that stands for removed calls. It accounts for every write, and holds no text from any result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ferrule.models import Reply
from ferrule.models.messages import size_of
from ferrule.runtime import Outcome
from ferrule.runtime.conduct import verdicts_within
from ferrule.runtime.cutting import fair_shares
from ferrule.runtime.handles import handle_of
from ferrule.runtime.journal import Journal
from ferrule.text import Json, one_line, written

_HEADINGS = {
    "unknown": "Writes that may or may not have happened. Do not repeat them",
    "happened": "Writes that happened. Do not repeat them",
    "doubtful": "Writes that ran, and returned what looks like an error",
    "denied": "Calls that were not approved",
}
_MOST_NAMED = 20
"""Tools under one heading, so that the note stays small however many there are."""


class Deed(NamedTuple):
    """A call that the model must not forget, though it may forget its result."""

    verdict: str
    tool: str
    line: str


def deeds_of(journal: Journal, step: int, reply: Reply, outcomes: Sequence[Outcome]) -> list[Deed]:
    deeds = []
    for index, (call, outcome) in enumerate(zip(reply.calls, outcomes, strict=True)):
        if verdict := _verdict(journal, key := f"{journal.prefix}{step}.{index}", outcome):
            remark = " (with changes)" * ("remarks" in outcome.details or "arguments" in outcome.details)
            line = f"{call.name}({one_line(call.arguments, 160)}){remark} {handle_of(journal, key)}"
            deeds.append(Deed(verdict, call.name, line))
        for verdict, inner in verdicts_within(journal, key):
            line = f"{inner['tool']}({one_line(written(inner['arguments']), 160)}) within {handle_of(journal, key)}"
            deeds.append(Deed(verdict, inner["tool"], line))
    return deeds


def _verdict(journal: Journal, key: str, outcome: Outcome) -> str | None:
    if key in journal.writes.of_call and outcome.status != "error":
        return "unknown" if outcome.status == "unknown" else "doubtful" if outcome.looks_failed else "happened"
    if outcome.repeats and outcome.repeats not in journal.writes.like:
        return "happened"  # In another attempt at this message, which the history does not hold.
    return "denied" if (ask := journal.asks.get(key)) and ask.is_refused else None


def extended(recap: Json | None, calls: int, deeds: Iterable[Deed], max_bytes: int) -> Json:
    """The recap with more calls in it. Every deed is counted, and the latest that fit are listed."""
    recap = recap or {"calls": 0, "counts": {}, "lines": {}}
    counts = {verdict: Counter(recap["counts"].get(verdict, {})) for verdict in _HEADINGS}
    lines = {verdict: list(recap["lines"].get(verdict, ())) for verdict in _HEADINGS}
    for deed in deeds:
        counts[deed.verdict][deed.tool] += 1
        lines[deed.verdict].append(deed.line)
    shares = fair_shares([sum(size_of(line) + 1 for line in each) for each in lines.values()], max_bytes)
    lines = {verdict: _latest(lines[verdict], share) for verdict, share in zip(lines, shares, strict=True)}
    return {"calls": recap["calls"] + calls, "counts": {it: dict(counts[it]) for it in counts}, "lines": lines}


def _latest(lines: Sequence[str], room: int) -> list[str]:
    """Those that fit, taken from each tool in turn so that one rare write is not lost among many of another."""
    seen: Counter[str] = Counter()
    turns = {}
    for at in reversed(range(len(lines))):
        tool = lines[at].partition("(")[0]
        turns[at] = seen[tool] = seen[tool] + 1
    kept = [at for at in sorted(turns, key=turns.__getitem__) if (room := room - size_of(lines[at]) - 1) >= 0]
    return [lines[at] for at in sorted(kept)]


def note_on(recap: Json, reader: str | None) -> str:
    lines = [f"Earlier calls were removed from this conversation to save room: {recap['calls']} in all."]
    if reader:
        lines[0] += f" To search their results, call {reader} with a query. Without one it lists them."
    for verdict, heading in _HEADINGS.items():
        if counts := recap["counts"][verdict]:
            listed = recap["lines"][verdict]
            some = " Among them:" if 0 < len(listed) < sum(counts.values()) else ""
            lines += [f"{heading}: {_tally(counts)}.{some}", *listed]
    return "\n".join(lines)


def _tally(counts: dict[str, int]) -> str:
    """The tools that came last are named, and the calls of the others are counted together."""
    tools = list(counts)
    named = ", ".join(f"{tool} x{counts[tool]}" for tool in tools[-_MOST_NAMED:])
    others = sum(counts[tool] for tool in tools[:-_MOST_NAMED])
    return f"{named}, and {others} with other tools" if others else named
