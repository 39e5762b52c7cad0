"""What all readers of a response share."""

from __future__ import annotations

import abc

from ferrule.models.messages import Finish, Reply, ToolCall
from ferrule.models.model import ArgumentsDelta, Emit
from ferrule.text import Json


class Draft:
    """A call whose arguments are still arriving."""

    __slots__ = ("ended", "extra", "fragments", "given", "id", "name", "streamed")

    def __init__(self, id: str | None, name: str | None, extra: Json | None = None) -> None:
        self.id, self.name, self.extra = id or "", name or "", extra
        self.fragments: list[str] = []
        self.given = ""
        """The arguments that it opened with, which stand only if none are streamed."""
        self.ended = False
        self.streamed = 0

    def call(self) -> ToolCall:
        return ToolCall(self.id, self.name, "".join(self.fragments) or self.given, self.extra)

    def cut_off(self) -> None:
        """Undo a provider's closing of arguments that its token limit may have cut short."""
        self.fragments = [self.call().arguments[:-1]]


class Block:
    """An item of a reply, whose fields arrive in pieces."""

    __slots__ = ("draft", "fields", "pieces")

    def __init__(self, fields: Json) -> None:
        self.fields = fields
        self.pieces: dict[str, list[str]] = {}
        self.draft: Draft | None = None

    def add(self, name: str, piece: str) -> None:
        self.pieces.setdefault(name, []).append(piece)

    def collect(self, name: str, items: list[Json]) -> None:
        self.fields[name] = self.fields.get(name) or []
        self.fields[name] += items

    def whole(self) -> Json:
        fields = self.fields
        return fields | {name: (fields.get(name) or "") + "".join(pieces) for name, pieces in self.pieces.items()}


class Reader(abc.ABC):
    """Builds one reply from a response body, in time linear in its size."""

    streams_arguments = False

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._drafts: list[Draft] = []
        self._announced = 0
        self._finish: Finish | None = None

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes of a stream, split anywhere."""
        self._decode(chunk)
        drafts = self._drafts
        if self.streams_arguments and drafts:
            self._stream_arguments(drafts[-1])
        # Once the verdict is in, there is nothing left to start early.
        while self._finish is None and self._announced < len(drafts) and drafts[self._announced].ended:
            self._emit(drafts[self._announced].call())
            self._announced += 1

    def _stream_arguments(self, draft: Draft) -> None:
        if fresh := draft.fragments[draft.streamed :]:
            self._emit(ArgumentsDelta(draft.name, "".join(fresh), not draft.streamed))
            draft.streamed += len(fresh)

    @abc.abstractmethod
    def _decode(self, chunk: bytes) -> None: ...

    @abc.abstractmethod
    def feed_whole(self, body: Json) -> None:
        """Take a response that was not streamed."""

    @abc.abstractmethod
    def close(self) -> Reply:
        """The reply, or a transient `ModelError` if the body ended before it did."""

    def continuation(self) -> Json | None:
        """Fields with which to send the same request again, if the reply goes on in the next response."""
        return None
