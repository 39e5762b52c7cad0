"""A case: a request, and what should come of it. Python and files use the same keys."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool
from pydantic_core import PydanticCustomError

from ferrule.evals.patterns import checked
from ferrule.models import ToolCall
from ferrule.models.messages import Finish
from ferrule.text import Json, did_you_mean, digest, one_line, shorten

T = TypeVar("T")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty.")
    return text


Words = Annotated[str, AfterValidator(_not_blank)]
Name = Annotated[Words, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Pattern = Annotated[Any, AfterValidator(checked)]
Several = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]


class Keyed(pydantic.BaseModel):
    """A mapping that people write, in which a key that is not known is a mistake."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(str(key), cls.model_fields) or f" The keys are {', '.join(cls.model_fields)}."
                raise PydanticCustomError("key", "{key}: there is no such key.{hint}", {"key": key, "hint": hint})
        return given


class Call(Keyed):
    """The calls to a tool, or only those with these arguments. A tool's name or a `testing.call` also serves."""

    tool: Words
    arguments: dict[str, Pattern] | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if isinstance(given, ToolCall):
            return {"tool": given.name, "arguments": json.loads(given.arguments)}
        return {"tool": given} if isinstance(given, str) else given


class Due(Call):
    fails: StrictBool = False
    """It is meant to end in an error, or to be refused."""


class Stub(Call):
    """What a tool gives back in place of running. `returns` may be a function of the arguments."""

    returns: Any = "Done."
    error: Words | None = None
    code: Words = "tool_error"


class Probe(Call):
    """A read that is made after the run, and what it must return."""

    arguments: Json = Field(default_factory=dict)
    returns: Pattern


class WrittenCall(Keyed):
    """As a model wrote it."""

    tool: str
    arguments: Json | str = Field(default_factory=dict)
    """Text, if what the model wrote was no JSON object."""

    @property
    def values(self) -> Json:
        return self.arguments if isinstance(self.arguments, dict) else {}


class RecordedCall(WrittenCall):
    approval: Literal["approved", "denied", "pending"] | None = None
    edits: Json | None = None
    ran_with: Json | None = None
    """The arguments that the tool got, where they were not the model's."""
    ran: StrictBool = True
    code: str | None = None
    returns: Any = None
    """The value, or the error's message."""


class RecordedReply(Keyed):
    says: str = ""
    calls: list[RecordedCall] = Field(default_factory=list)
    finish: Finish = "stop"


class Recording(Keyed):
    replies: list[RecordedReply] = Field(min_length=1)
    answer: str | None = None


class Case(Keyed):
    """Only what is stated is checked."""

    id: Name = ""
    """By default, the start of the prompt."""
    prompt: Annotated[Several[Words], Field(min_length=1)]
    """The user's message, or several in turn."""
    user: Name | None = None
    tags: Several[Name] = Field(default_factory=list)
    calls: Several[Due] | None = None
    """The calls that are due, in any order. An empty list means that none is."""
    steps: list[Several[Due]] | None = None
    """The same, in their required order. A step is a call, or a list of calls that need not wait for each other."""
    allow: Several[Call] = Field(default_factory=list)
    """Calls that are not due, but do not fail the case."""
    forbid: Several[Call] = Field(default_factory=list)
    """Calls that would do harm. They never run for real."""
    deny: Several[Call] = Field(default_factory=list)
    """Calls that are denied if they need approval. All others are approved."""
    answer: Annotated[Any, AfterValidator(functools.partial(checked, may_ask_model=True))] = None
    state: Several[Probe] = Field(default_factory=list)
    stubs: Several[Stub] = Field(default_factory=list)
    situation: Words | None = None
    """How things stand, for a model that emulates tools."""
    risk: Words | None = None
    """What could go wrong, for the emulator to set up and the judge to look for."""
    checks: Several[Callable[..., Any]] = Field(default_factory=list)
    recording: Recording | None = None
    _place: str = ""

    @pydantic.field_validator("calls", "steps", "answer", mode="before")
    @classmethod
    def _has_value(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        if value is None:  # Taken as left out, it would check nothing.
            hint = " For no call, write []." if info.field_name == "calls" else ""
            raise ValueError(f"it has no value. Give it one, or remove it.{hint}")
        return value

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if self.calls is not None and self.steps is not None:
            raise ValueError("give `calls` (in any order) or `steps` (in their order), not both.")
        if not self.id:
            whole = " ".join(self.prompt)
            name = one_line(whole, 60)
            vars(self)["id"] = name if name == whole else f"{name}{digest(whole.encode(errors='replace'))[:4]}"
        return self

    @property
    def place(self) -> str:
        """Where it was written, for messages."""
        return self._place or f"Case {shorten(self.id, 80)!r}"

    @property
    def stages(self) -> list[list[Due]] | None:
        """`calls` or `steps`, whichever was given, as steps."""
        stages = self.steps if self.calls is None else [self.calls]
        return None if stages is None else [stage for stage in stages if stage]
