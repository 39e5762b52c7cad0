"""A conversation, in a form that belongs to no provider."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ferrule.media import File
from ferrule.text import Json

Finish: TypeAlias = Literal["stop", "length", "refusal", "invalid", "pause"]
"""Why a reply ended: it is whole; it hit a token limit; the model or a filter refused; the provider
says that it is malformed; or the provider wants it sent back in order to go on."""


def size_of(text: str) -> int:
    """In bytes of UTF-8, which track tokens across languages better than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


@dataclass(slots=True)
class Text:
    """Words in a reply."""

    text: str
    extra: Json | None = None
    """The provider's own fields, sent back untouched to that provider alone."""

    @property
    def is_commentary(self) -> bool:
        return self.extra is not None and self.extra.get("phase") == "commentary"


@dataclass(slots=True)
class ToolCall:
    """A call in a reply."""

    id: str
    name: str
    arguments: str
    """JSON text exactly as the model wrote it, which may be cut off or malformed."""
    extra: Json | None = None


@dataclass(slots=True)
class Opaque:
    """Reasoning, or any other block that only the provider that made it can read."""

    data: Json


Part: TypeAlias = Text | ToolCall | Opaque
_PART_TYPES: dict[str, type[Part]] = {"text": Text, "call": ToolCall, "opaque": Opaque}


@dataclass(slots=True)
class Usage:
    """Tokens, counted alike for all providers: input includes cached, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def from_uncached(cls, uncached: int, output: int, read: int, written: int) -> Usage:
        """From a provider whose count of input leaves out the tokens that it read from its cache or wrote to it."""
        return cls(uncached + read + written, output, read, written)

    def dump(self) -> Json:
        return {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cache_read_tokens": self.cache_read_tokens,
            "cache_write_tokens": self.cache_write_tokens,
        }

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(slots=True)
class _Message:
    # A message never changes once sent, so each model encodes it once.
    encoded: dict[Hashable, bytes] = field(default_factory=dict, init=False, repr=False, compare=False)


@dataclass(slots=True)
class UserMessage(_Message):
    """What the user wrote in one turn."""

    text: str

    @property
    def size(self) -> int:
        """In bytes, for estimates."""
        return size_of(self.text)


@dataclass(slots=True)
class Reply(_Message):
    """What a model wrote in one turn."""

    parts: list[Part]
    finish: Finish = "stop"
    usage: Usage = field(default_factory=Usage)
    provider: str = ""
    """Who may be sent the opaque parts: a dialect and a host."""
    model: str = ""
    cost: float | None = None
    """In US dollars, if the model knows its own price."""
    reminder: str = ""
    """Words that were added to the history to get this reply. They are sent before it ever after."""

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @property
    def answer(self) -> str:
        """Its words, less those that the provider marks as remarks on the way to the answer."""
        return "".join([part.text for part in self.parts if isinstance(part, Text) and not part.is_commentary])

    @property
    def is_commentary(self) -> bool:
        texts = [part for part in self.parts if isinstance(part, Text)]
        return bool(texts) and all(part.is_commentary for part in texts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def size(self) -> int:
        return size_of(self.text) + sum(len(call.name) + size_of(call.arguments) for call in self.calls)

    def without_reasoning(self) -> Reply:
        """The same words and calls, with nothing that a provider may have bound to what came before."""
        parts = [replace(part, extra=None) for part in self.parts if not isinstance(part, Opaque)]
        return replace(self, parts=[*parts], provider="")

    def dump(self) -> Json:
        record: Json = {
            "parts": [_dump_part(part) for part in self.parts],
            "finish": self.finish,
            "usage": self.usage.dump(),
            "provider": self.provider,
            "model": self.model,
            "cost": self.cost,
        }
        if self.reminder:
            record["reminder"] = self.reminder
        return record

    @classmethod
    def load(cls, record: Json) -> Reply:
        parts = [_load_part(dict(part)) for part in record["parts"]]
        usage = Usage(**record["usage"])
        reminder = record.get("reminder", "")
        return cls(parts, record["finish"], usage, record["provider"], record["model"], record["cost"], reminder)


def _dump_part(part: Part) -> Json:
    if isinstance(part, Opaque):
        return {"type": "opaque", "data": part.data}
    record: Json
    if isinstance(part, Text):
        record = {"type": "text", "text": part.text}
    else:
        record = {"type": "call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if part.extra:
        record["extra"] = part.extra
    return record


def _load_part(record: Json) -> Part:
    return _PART_TYPES[record.pop("type")](**record)


@dataclass(slots=True)
class ToolResult:
    """What a model is told of one call."""

    call_id: str
    name: str
    content: str
    """Never empty. It holds a placeholder for each file."""
    is_error: bool = False
    files: tuple[File, ...] = ()


@dataclass(slots=True)
class ToolResults(_Message):
    """The results of all calls in the reply before it, in call order."""

    results: list[ToolResult]

    @property
    def size(self) -> int:
        return sum(size_of(result.content) for result in self.results)


Message: TypeAlias = UserMessage | Reply | ToolResults
"""One turn of a conversation."""
