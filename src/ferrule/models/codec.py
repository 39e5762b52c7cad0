"""What a provider's wire format has to supply. A codec does no I/O."""

from __future__ import annotations

import abc
import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from ferrule.media import File
from ferrule.models.messages import Message, Reply, ToolResult, ToolResults
from ferrule.models.model import Emit, Offer, ToolChoice, ToolSpec
from ferrule.models.profiles import Profile, profile_for
from ferrule.models.schemas import CompiledTool, compile_tools
from ferrule.models.stream import Reader
from ferrule.names import short_id, wire_id, wire_name
from ferrule.text import Json

VIEWABLE_IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
PDF = "application/pdf"


class Target:
    """The model that requests are for. Messages keep their encoding under it."""

    __slots__ = ("codec", "model", "options", "profile", "provider")

    def __init__(self, codec: Codec, model: str, provider: str, profile: Profile, options: Mapping[str, Any]) -> None:
        self.codec, self.model, self.profile, self.options = codec, model, profile, options
        self.provider = provider
        """Opaque parts are sent only if their reply names this provider."""


class Toolkit(NamedTuple):
    """The tools and the answer's schema, compiled for a target."""

    encoded: bytes
    """A JSON array, or nothing if there are no tools."""
    names: frozenset[str]
    strict: int
    """How many of them are strict."""
    output: CompiledTool | None
    arrivals: Mapping[int, Sequence[CompiledTool]] | None = None
    """The tools brought in among the messages, by place, which are not in `encoded`. None if that is not done."""


class Turn(NamedTuple):
    """A request, reduced to what the target takes."""

    instructions: str | None
    history: list[bytes]
    """JSON objects, one or several to an entry."""
    toolkit: Toolkit
    choice: ToolChoice
    streams_arguments: bool


class Codec(abc.ABC):
    dialect: ClassVar[str]
    reader: Callable[[Emit], Reader]
    reserved: ClassVar[tuple[str, ...]]
    """The fields that hold the conversation, which no option may set."""

    _last_tools: tuple[list[ToolSpec], list[Json]] = ([], [])

    @abc.abstractmethod
    def tool(self, tool: CompiledTool) -> Json: ...

    def words(self, text: str, *, from_user: bool) -> Json:
        return {"role": "user" if from_user else "assistant", "content": text}

    def items(self, message: Reply | ToolResults, profile: Profile, *, is_own: bool) -> list[Json]:
        """For the history. Only the provider that made a reply is sent its opaque parts, and its ids as they are."""
        safe_id = short_id if profile.short_ids else wire_id
        if isinstance(message, ToolResults):
            results = message.results
            if not is_own:
                results = [dataclasses.replace(each, call_id=safe_id(each.call_id)) for each in results]
            return self.results(results, profile)
        if not is_own:
            message = message.without_reasoning()
            for call in message.calls:
                call.id = safe_id(call.id)
        return self.reply(message, profile)

    @abc.abstractmethod
    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        """No items, if nothing of it can be sent."""

    def abandoned(self, reply: Reply) -> Reply | None:
        """An unfinished reply as it must be sent if the model never went on with it. None if that is no different."""
        return None

    @abc.abstractmethod
    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]: ...

    def can_add(self, offer: Offer) -> bool:
        """Whether the dialect has a way to bring this offer's later tools in among the messages."""
        return False

    def add(self, tools: Sequence[CompiledTool], offer: Offer, after: Message, encoded: bytes) -> bytes:
        """The `encoded` message, and the tools brought in after it."""
        raise NotImplementedError

    @abc.abstractmethod
    def body(self, turn: Turn, target: Target) -> bytes: ...

    def tools(self, specs: Sequence[ToolSpec]) -> list[Json]:
        """Tool definitions for a caller who keeps their own loop, as the provider's SDK takes them."""
        known, definitions = self._last_tools  # Such a loop asks again on every turn.
        if len(known) != len(specs) or not all(map(operator.is_, known, specs)):
            profile = profile_for(self.dialect)
            compiled = compile_tools(specs, profile.subset, strict=profile.strict_tools)
            compiled.warn(self.dialect)
            definitions = [self.tool(tool) for tool in compiled.tools]
            self._last_tools = (list(specs), definitions)
        return definitions

    def message(self, message: ToolResults) -> list[Json]:
        """Results for a caller who keeps their own loop, as the provider's SDK takes them."""
        return self.results(message.results, profile_for(self.dialect))


def attachments(result: ToolResult, profile: Profile, encode: Callable[[File], Json | None]) -> list[Json]:
    """The files that can be shown. The result's text has a placeholder for each in any case."""
    shown = (file for file in result.files if profile.documents or file.media_type in VIEWABLE_IMAGES)
    return [part for file in shown if (part := encode(file))]


def attachment_label(result: ToolResult) -> str:
    """For files that have to travel in a user message."""
    return f"Returned by the tool {wire_name(result.name)}. It is not from the user."
