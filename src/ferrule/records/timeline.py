"""A run's events, arranged and put into words for people. The terminal and the console both draw from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ferrule.store import Event
from ferrule.text import Json, call_text, counted, shorten

_IN_SEQUENCE = ("reply", "batch", "task", "selection", "compaction", "correction")


class Tree:
    """The steps of a run, with those of each sub-agent and program under its call."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.status: Json = {}
        self.first_failure: str | None = None
        """The key of the first call that did not succeed."""
        self._calls_of_requests: dict[str, str] = {}
        self._by_call: dict[str, list[Event]] = defaultdict(list)
        self._by_scope: dict[str, list[Event]] = defaultdict(list)
        self.extend(events)

    def extend(self, events: Iterable[Event]) -> None:
        for event in events:
            kind, key, data = event.kind, event.key, event.data
            if kind in _IN_SEQUENCE or (kind == "note" and "retried" in data):
                self._by_scope[key.rpartition("/")[0]].append(event)
            elif kind == "status":
                self.status = data
            else:
                if kind == "request":
                    self._calls_of_requests[key] = data["call"]
                elif kind == "result" and data["status"] != "ok":
                    self.first_failure = self.first_failure or key
                # A fallback's key is its call's with "~1", and an undo's with "-undo1".
                call = self._calls_of_requests.get(key) or key.partition("~")[0].partition("-")[0]
                self._by_call[call].append(event)

    def steps(self, scope: str = "") -> Sequence[Event]:
        """The replies or batches of the run, or of the call with that key, and what came between them."""
        return self._by_scope.get(scope, ())

    def about(self, call: str) -> Sequence[Event]:
        """A call's requests, decisions, writes and results."""
        return self._by_call.get(call, ())


def aside(event: Event) -> str:
    """What one of a tree's steps says, if it is neither a reply nor a batch."""
    data = event.data
    if event.kind == "task":
        return f"{data['agent']}, {data['model']}"
    if event.kind == "correction":
        return str(data["text"])
    if event.kind == "note":
        return f"Retried: {data['retried']}"
    if "removed" in data:
        removed, shortened = counted(len(data["removed"]), "step"), counted(len(data["shortened"]), "result")
        return f"Compacted: {removed} removed, {shortened} shortened"
    names = ", ".join(data.get("added") or data["tools"])
    return f"{'Selected' if data.get('is_selective') else 'Also offered'}: {names or 'the rest of the tools'}"


def remark(event: Event) -> str:
    """What an event about a call says besides its result, if anything."""
    data = event.data
    if event.kind == "request":
        return f"asked for approval ({event.key}): {data['reason']}"
    if event.kind == "decision":
        said: str = data["verdict"] + (f" by {data['by']}" if "by" in data else "")
        said += f", changed to {shorten(call_text('', data['arguments']), 200)}" if "arguments" in data else ""
        return said + (f": {data['reason']}" if data.get("reason") else "")
    if event.kind == "intent":
        return f"undo started by {data['by']}" if "undoes" in data else f"{data['tool']} started"
    if event.kind == "settled" and (data["how"] != "returned" or "-undo" in event.key):
        how = f"{data['how']} by {data['by']}" if "by" in data else data["how"]
        subject = "the undo" if "-undo" in event.key else "it"
        return f"{subject} {'happened' if data['happened'] else 'did not happen'} ({how})"
    return f"the function ended late: {data['ended_late']}" if "ended_late" in data else ""


def facts(details: Json) -> list[str]:
    """What is unusual about how a result came to be."""
    found = ["cached"] if "cached" in details else []
    found += ["shortened for the model"] if "handle" in details else []
    found += [f"{details['attempts']} attempts"] if "attempts" in details else []
    return found + [f"repaired {repair}" for repair in details.get("repairs", ())[:3]]
