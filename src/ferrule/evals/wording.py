"""Values, patterns and calls, short enough for a message."""

from __future__ import annotations

import json
from typing import Any

from ferrule.text import Json, call_text, shorten, written


def brief(value: Any, length: int = 200) -> str:
    return shorten(written(_named(value)), length)


def brief_call(name: str, arguments: Json | str | None) -> str:
    return shorten(name if arguments is None else call_text(name, _named(arguments)), 400)


def _named(value: Any) -> Any:
    """With the name of each function in its place."""
    return json.loads(json.dumps(value, default=lambda function: getattr(function, "__name__", "?")))
