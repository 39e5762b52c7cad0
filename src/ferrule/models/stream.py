"""What all readers of a response share."""

from __future__ import annotations

import abc
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any

from ferrule.errors import ModelError
from ferrule.models.arguments import is_object
from ferrule.models.messages import Finish, Part, Reply, ToolCall, Usage
from ferrule.models.model import ArgumentsDelta, Emit, TextDelta, ThinkingDelta
from ferrule.models.verdicts import finish_of
from ferrule.text import Json


@dataclass(slots=True, eq=False)
class Draft:
    """A call whose arguments are still arriving."""

    id: Any = ""
    name: Any = ""
    extra: Json | None = None
    given: str = ""
    """The arguments that it opened with, which stand only if none are streamed."""
    fragments: list[str] = field(default_factory=list)
    ended: bool = False
    streamed: int = 0

    def call(self) -> ToolCall:
        """No arguments would mean the tool's defaults, so a call that has not ended gets some that do not parse."""
        arguments = "".join(self.fragments) or self.given
        arguments = arguments if self.ended or arguments.strip() else "{"
        return ToolCall(str(self.id or ""), str(self.name or ""), arguments, self.extra or None)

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


@dataclass(slots=True)
class Block:
    """An item of a reply, whose fields arrive in pieces."""

    kind: str
    fields: Json
    draft: Draft | None = None
    pieces: dict[str, list[str]] = field(default_factory=dict)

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
        self._refused = False
        self._usage: Json = {}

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

    def _show(self, piece: Any, kind: type[TextDelta | ThinkingDelta] = TextDelta) -> None:
        if type(piece) is not str:
            raise TypeError("its words are not text")
        self._emit(kind(piece))

    @abc.abstractmethod
    def _decode(self, chunk: bytes) -> None: ...

    @abc.abstractmethod
    def feed_whole(self, body: Json) -> None:
        """Take a response that was not streamed."""

    @abc.abstractmethod
    def _parts(self) -> list[Part]:
        """Once the body has ended. They may still change the verdict."""

    @abc.abstractmethod
    def _tokens(self) -> Usage: ...

    def close(self) -> Reply:
        parts = self._parts()
        if self._finish is None:
            raise ModelError("the stream ended before the reply did", transient=True)
        return Reply(parts, "refusal" if self._refused else self._finish, self._tokens())

    def continuation(self) -> Json | None:
        """Fields with which to send the same request again, if the reply goes on in the next response."""
        return None


class BlockReader(Reader):
    """For a dialect whose reply is a list of blocks, each opened and then filled."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._blocks: list[Block] = []
        self._open: dict[Hashable, Block] = {}

    def _add(self, place: Hashable, block: Block) -> Block:
        self._open[place] = block
        self._blocks.append(block)
        if block.draft:
            self._drafts.append(block.draft)
        return block

    def _end_whole(self, reason: str, usage: Json | None) -> None:
        for draft in self._drafts:
            draft.ended = True
        self._finish, self._usage = finish_of(reason), usage or {}
        if self._finish == "length" and self._blocks and (last := self._blocks[-1].draft):
            last.cut_off()

    def _parts(self) -> list[Part]:
        return [block.draft.call() if block.draft else self._part(block) for block in self._blocks]

    @abc.abstractmethod
    def _part(self, block: Block) -> Part: ...
