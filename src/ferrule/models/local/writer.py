"""What a prompt format needs from a network, in terms of text, so that formats run without torch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ferrule.models.messages import Part
from ferrule.models.model import Emit, ModelRequest, Offer
from ferrule.text import Json


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Json]
    """For the chat template."""
    tools: list[Json] | None = None
    opening: str = ""
    """The start of the reply, which the model has to continue."""
    trusted_opening: bool = False
    """Whether the opening is the template's own text, and so may hold control tokens."""
    purpose: Literal["calls", "words"] = "calls"
    """Prompts for one purpose begin alike, so they share a cache."""


class Writer(Protocol):
    def write(self, prompt: Prompt) -> Iterator[str]:
        """The text after the opening, piece by piece. Only what is asked for is computed."""

    def log_odds(self, prompt: Prompt, first: str, second: str) -> float:
        """How much likelier it is that `first` follows the opening than that `second` does."""


class Format(Protocol):
    def reply(self, request: ModelRequest, writer: Writer, emit: Emit) -> Sequence[Part]: ...


def turn(role: str, content: str) -> Json:
    return {"role": role, "content": content}


def function_schemas(offer: Offer) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {
                "name": spec.name,
                "description": spec.description,
                "parameters": _familiar(spec.parameters),
            },
        }
        for spec in offer.specs
    ]


def _familiar(schema: Json) -> Json:
    """The schema as training data has it. If "properties" comes first, a small model copies it into calls."""
    familiar = {"type": schema["type"]} | schema if "type" in schema else dict(schema)
    if familiar.get("additionalProperties") is False:
        del familiar["additionalProperties"]
    if isinstance(properties := schema.get("properties"), dict):
        familiar["properties"] = {
            name: _familiar(inner) if isinstance(inner, dict) else inner for name, inner in properties.items()
        }
    return familiar
