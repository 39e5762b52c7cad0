"""What all readers of a response share."""

from __future__ import annotations

import abc
from collections.abc import Collection

from ferrule.models.arguments import is_object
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
        """No arguments would mean the tool's defaults, so a call that has not ended gets some that do not parse."""
        arguments = "".join(self.fragments) or self.given
        return ToolCall(self.id, self.name, arguments if self.ended or arguments.strip() else "{", self.extra)

    def replace(self, arguments: str) -> None:
        """Take the provider's own copy of the arguments, which usually begins with what has been streamed."""
        sent = "".join(self.fragments[: self.streamed])
        if sent and arguments.startswith(sent):
            self.fragments, self.streamed = [sent, arguments[len(sent) :]], 1
        else:
            self.fragments, self.streamed = [arguments], 0

    def cut_off(self) -> None:
        """Keep arguments that may have been cut short from passing for whole, though the provider closed them."""
        self.ended = False
        if is_object(arguments := self.call().arguments):
            self.fragments = [arguments.rstrip()[:-1]]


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
    tools: Collection[str] = ()
    """The names of the tools on offer."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._drafts: list[Draft] = []
        self._announced = self._streaming = 0
        self._finish: Finish | None = None

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes of a stream, split anywhere."""
        self._decode(chunk)
        drafts = self._drafts
        if self.streams_arguments and drafts:
            for draft in drafts[self._streaming :]:
                self._stream_arguments(draft)
            self._streaming = len(drafts) - 1
        # Once the verdict is in, there is nothing left to start early.
        while self._finish is None and self._announced < len(drafts) and drafts[self._announced].ended:
            self._emit(drafts[self._announced].call())
            self._announced += 1

    def _stream_arguments(self, draft: Draft) -> None:
        if fresh := "".join(draft.fragments[draft.streamed :]):
            self._emit(ArgumentsDelta(draft.name, fresh, not draft.streamed))
            draft.streamed = len(draft.fragments)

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
