"""A run's writes: which were started, how each ended, and which a new call would repeat."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ferrule.store import Event
from ferrule.text import Json

if TYPE_CHECKING:
    from ferrule.runtime.journal import Journal


@dataclass(slots=True)
class Write:
    journal: Journal
    intent: Event
    settled: Event | None = None
    running: bool = False
    undos: list[Write] = field(default_factory=list)
    returned_at: float = math.inf
    """When `execute` first gave its outcome to the caller, if that was in this process."""
    is_news: bool = False
    """The model has not been told how it ended, so for it to make the call again is to retry."""

    @property
    def happened(self) -> bool | None:
        """None while that is unknown."""
        return None if self.settled is None else bool(self.settled.data["happened"])

    @property
    def undone(self) -> bool:
        return any(undo.happened for undo in self.undos)


class Ledger:
    def __init__(self) -> None:
        self.by_key: dict[str, Write] = {}
        """By the key of the intent, in the order they started."""
        self.of_call: dict[str, Write] = {}
        """The latest for each call."""
        self.like: dict[str, Write] = {}
        """The latest with each tool and arguments."""
        self.deliveries: dict[str, Write | None] = {}
        """By the provider's call id and the arguments. None is one that happened, and has since been forgotten."""

    def first_after(self, earlier: Write) -> Write | None:
        """The next write that happened, or may have."""
        later = itertools.takewhile(lambda write: write.intent != earlier.intent, reversed(self.by_key.values()))
        return next((write for write in reversed([*later]) if write.happened is not False), None)

    def start(self, journal: Journal, intent: Event) -> None:
        self.by_key[intent.key] = write = Write(journal, intent)
        if "undoes" not in intent.data:
            self.of_call[intent.data["call"]] = write
            self.like |= dict.fromkeys(intent.data["identities"], write)
            if delivery := intent.data.get("delivery"):
                self.deliveries[delivery] = write
        elif original := self.by_key.get(intent.data["undoes"]):
            original.undos.append(write)

    def settle(self, event: Event) -> None:
        if write := self.by_key.get(event.key):
            write.settled = event

    def tell(self, call: str, result: Json) -> None:
        if write := self.of_call.get(call) or self.like.get(result.get("repeats", "")):
            write.is_news = result["status"] == "unknown"

    def forget(self, before: float) -> None:
        """Free the memory of writes that were settled too long ago to count as repeated."""
        old = []
        for key, write in self.by_key.items():
            if write.intent.at >= before:
                break
            if write.settled and write.settled.at < before and not (write.is_news and write.happened):
                old.append(key)
        for write in map(self.by_key.pop, old):
            for identity in write.intent.data.get("identities", ()):
                if self.like.get(identity) is write:
                    del self.like[identity]
            if write.happened and self.deliveries.get(delivery := write.intent.data.get("delivery", "")) is write:
                self.deliveries[delivery] = None
