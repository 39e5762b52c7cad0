"""The `Model` protocol: what a model is asked, and what it reports while it answers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import jiter

from ferrule.models.messages import Message, Reply, ToolCall
from ferrule.text import Json


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as a model sees it. The name is already legal for every provider."""

    name: str
    description: str
    parameters: Json
    is_write: bool = False


class ToolLeftOutWarning(UserWarning):
    """A provider cannot take some tools, so its model is offered the others."""


@dataclass
class Offer:
    """The tools on offer. It is reused from turn to turn, so each model encodes it once."""

    specs: Sequence[ToolSpec] = ()
    arrivals: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The tools that were added on the way, by the number of messages before them. They are the last of `specs`.

    A model may ignore this. One that can bring a tool in at that place keeps its prompt cache.
    """
    finder: str | None = None
    """The tool among them with which the model looks for more."""
    encoded: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """The bytes that each tool adds to a request."""
        return {spec.name: len(jiter.to_json(spec)) for spec in self.specs}

    @functools.cached_property
    def size(self) -> int:
        return sum(self.sizes.values())

    @functools.cached_property
    def sample(self) -> Offer:
        """Its first tool alone."""
        return Offer(self.specs[:1])


@dataclass(frozen=True, slots=True)
class ToolChoice:
    """Whether the model may, must or must not call a tool."""

    mode: str = "auto"
    """"auto", "none" or "required"."""
    name: str | None = None
    """With "required", the one tool that must be called."""


AUTO = ToolChoice()


@dataclass(slots=True)
class ModelRequest:
    """All that a model is given for one reply."""

    messages: Sequence[Message]
    tools: Offer = field(default_factory=Offer)
    instructions: str | None = None
    tool_choice: ToolChoice = AUTO
    output: ToolSpec | None = None
    """The schema of the answer, whose root is an object. It is set only if `output_mode` said "native"."""
    streams_arguments: bool = False
    """Whether somebody is waiting for `ArgumentsDelta`s."""

    @property
    def size(self) -> int:
        """In bytes, for estimates."""
        return self.tools.size + len(self.instructions or "") + sum(message.size for message in self.messages)


@dataclass(slots=True)
class TextDelta:
    """The next piece of the model's words."""

    text: str


@dataclass(slots=True)
class ThinkingDelta:
    """The next piece of the model's reasoning, where the provider shows it."""

    text: str


@dataclass(slots=True)
class ArgumentsDelta:
    """The next piece of a call's arguments."""

    tool: str
    text: str
    is_first: bool


@dataclass(slots=True)
class Retrying:
    """The attempt at a reply failed, and whatever it streamed is void. Another follows after `delay`."""

    reason: str
    delay: float


@dataclass(slots=True)
class Notice:
    """Something a person watching would want to know, such as that weights are loading."""

    text: str


Delta: TypeAlias = TextDelta | ThinkingDelta | ArgumentsDelta | ToolCall | Retrying | Notice
Emit: TypeAlias = Callable[[Delta], None]
"""Takes each piece of a reply as it is written."""


class Model(Protocol):
    """What an agent needs of a model: a name, a window and a way to reply."""

    @property
    def name(self) -> str: ...

    @property
    def window(self) -> int | None:
        """The context window in tokens, if known."""

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        """Answer the request, or raise `ModelError`.

        `emit` is called on the event loop. A `ToolCall` may be emitted as soon as its arguments have ended,
        so that a read can start early; calls are then emitted in order, with none left out before them.
        """


def most_tools_of(model: Model) -> int | None:
    """How many tools it takes in a request, for a model that has a `most_tools` attribute."""
    return getattr(model, "most_tools", None)


OutputMode: TypeAlias = Literal["native", "tool", "prompt"]


def output_mode_of(model: Model, output: ToolSpec, tools: Offer) -> OutputMode:
    """A model with an `output_mode` method knows how it is best asked for typed output. Any other is given a tool."""
    mode: OutputMode = model.output_mode(output, tools) if hasattr(model, "output_mode") else "tool"
    return mode
