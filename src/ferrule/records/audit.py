"""Who did what, when, why, and on whose approval."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ferrule.bridge import sync
from ferrule.records.scan import histories
from ferrule.runtime.journal import ANYONE
from ferrule.store import Event, RunSummary, Store
from ferrule.text import Json, parsed


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One thing that was done or decided."""

    at: float
    run_id: str
    call: str
    who: str | None
    """The user that a call was made for, or the person who decided."""
    action: str
    """"call", "undo", "resolve", "prune", "damaged", or what became of a request, such as "approved"."""
    tool: str
    arguments: Any
    outcome: str
    why: str | None
    """The user's request, or the reason that the person gave."""
    approved_by: str | None = None


async def audit_trail(
    store: Store, *, run_id: str | None = None, user: str | None = ANYONE, since: float = 0
) -> list[AuditEntry]:
    """Oldest first. `user` picks the runs that were made for that user."""
    entries = []

    def on_damage(run: RunSummary, error: Exception) -> None:
        entries.append(AuditEntry(run.updated, run.run_id, "", run.user, "damaged", "", [], "unreadable", str(error)))

    async for events in histories(store, run_id=run_id, user=user, since=since, on_damage=on_damage):
        entries += [entry for entry in _entries(events) if entry.at >= since]
    return sorted(entries, key=lambda entry: entry.at)


audit_trail_sync = sync(audit_trail)


def calls_in(event: Event) -> Sequence[tuple[str, str, str]]:
    """The id, the name and the unparsed arguments of each call in a reply or a batch."""
    return event.data.get("calls") or [
        (part["id"], part["name"], part["arguments"]) for part in event.data.get("parts", ()) if part["type"] == "call"
    ]


def written_calls(event: Event) -> Iterator[tuple[str, str, Any]]:
    """The key, the name and the arguments of each call in a reply or a batch, as the model wrote them."""
    for index, (_, name, text) in enumerate(calls_in(event)):
        yield f"{event.key}.{index}", name, parsed(text or "{}")


def _how_it_ended(settled: Json | None, note: Json) -> str:
    if note.get("ended_late") == "ok":
        return "ok"
    if settled is None:
        return "unknown"
    return "returned an error" if settled["outcome"].get("looks_failed") else settled["outcome"]["status"]


def _entries(events: Sequence[Event]) -> Iterator[AuditEntry]:
    start = events[0].data
    user, prompt = start["user"], start.get("prompt")
    latest = {(event.kind, event.key): event.data for event in events}
    written_to = {event.data["call"] for event in events if event.kind == "intent"}
    arguments: Json = {}
    approvers: dict[str, str] = {}
    for event in events:
        at, run_id, key, data = event.at, event.run_id, event.key, event.data
        if event.kind in ("reply", "batch"):
            arguments |= {call: written for call, _, written in written_calls(event)}
        elif event.kind == "decision" or (event.kind == "note" and "verdict" in data):
            request = latest["request", key]
            call, by, verdict = request["call"], data.get("by"), data["verdict"]
            arguments[call] = shown = request["arguments"] | data.get("arguments", {})
            if verdict == "approved":
                approvers[call] = data["by"]
            edited = "edited" if "arguments" in data else ""
            yield AuditEntry(at, run_id, call, by, verdict, request["tool"], shown, edited, data.get("reason"))
        elif event.kind == "intent":
            # A write is entered by its intent, which is on record even if the process died in it.
            outcome = _how_it_ended(latest.get(("settled", key)), latest.get(("note", key), {}))
            action, who, why = ("undo", data["by"], None) if "undoes" in data else ("call", user, prompt)
            approver = latest.get(("decision", data.get("approval", "")), {}).get("by")
            yield AuditEntry(
                at, run_id, data["call"], who, action, data["tool"], data["arguments"], outcome, why, approver
            )
        elif event.kind == "result" and key not in written_to:
            outcome, used = data.get("code") or data["status"], data.get("arguments", arguments.get(key))
            outcome = "refused, since it repeats an unknown write" if outcome == "unknown" else outcome
            yield AuditEntry(at, run_id, key, user, "call", data["tool"], used, outcome, prompt, approvers.get(key))
        elif event.kind == "settled" and "by" in data:
            intent, outcome = latest["intent", key], "happened" if data["happened"] else "did not happen"
            yield AuditEntry(
                at, run_id, key, data["by"], "resolve", intent["tool"], intent["arguments"], outcome, data["reason"]
            )
        elif event.kind == "note" and "pruned" in data:
            yield AuditEntry(at, run_id, "", user, "prune", "", list(data["pruned"].values()), "ok", None)
