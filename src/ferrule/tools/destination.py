"""Arguments that say where data goes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

_URL = re.compile(r"[a-z0-9]:(?://|\\\\)|\bwww\.\w|^\s*(?://|[\w-]++(?:\.[\w-]++)++(?::\d+)?[/?])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Destination:
    """Marks a parameter, as in `to: Annotated[str, Destination()]`, that says where something is sent."""


def holds_url(value: Any) -> bool:
    """Whether there is a URL anywhere in a JSON value. To fetch one is to send data to it."""
    if isinstance(value, str):
        return ("/" in value or "." in value or "\\" in value) and _URL.search(value) is not None
    if isinstance(value, dict):
        return any(map(holds_url, value.values())) or any(map(holds_url, value))
    return isinstance(value, list) and any(map(holds_url, value))
