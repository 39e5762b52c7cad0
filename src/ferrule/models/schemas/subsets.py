"""The part of JSON Schema that each provider can hold a model to."""

from __future__ import annotations

import math
from typing import NamedTuple

from ferrule.schema import NUMBER_RULES

_STRUCTURE = frozenset({"properties", "required", "additionalProperties", "items"})
_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})


class Budget(NamedTuple):
    """What the strict schemas of one request hold, or may hold, together."""

    tools: float = math.inf
    optional_parameters: float = math.inf
    unions: float = math.inf


class Subset(NamedTuple):
    keywords: frozenset[str]
    """Those that it takes on a node of a type that they apply to."""
    formats: frozenset[str]
    requires_all: bool = False
    """Every property must be required, so null has to stand for "left out"."""
    takes_recursion: bool = True
    takes_described_refs: bool = False
    takes_only_text_enums: bool = False
    binds_all_tools: bool = False
    """Tools that are not strict must keep to it too."""
    budget: Budget = Budget()


OPENAI = Subset(
    _STRUCTURE | {"format", "pattern", "minItems", "maxItems", *NUMBER_RULES},
    _FORMATS,
    requires_all=True,
)
CLAUDE = Subset(
    _STRUCTURE | {"format"},
    _FORMATS | {"uri"},
    takes_recursion=False,
    takes_described_refs=True,
    budget=Budget(20, 24, 16),
)
CLAUDE_RAISED = CLAUDE._replace(budget=Budget(tools=256))
GEMINI = Subset(
    _STRUCTURE | {"format", "minItems", "maxItems", "minimum", "maximum"},
    frozenset({"date-time", "date", "time"}),
    takes_only_text_enums=True,
    binds_all_tools=True,
)
