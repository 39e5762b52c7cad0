"""A call's arguments, between the text that is kept and the value that some providers use."""

from __future__ import annotations

import contextlib
import json
from typing import Any

import jiter

from ferrule.text import Json, shorten


def arguments_text(arguments: Any) -> str:
    """Arguments as JSON text, whether the provider sent text or a value."""
    if arguments is None:
        return ""
    if isinstance(arguments, str):
        return arguments
    try:
        return jiter.to_json(arguments).decode()
    except (ValueError, RecursionError):
        with contextlib.suppress(RecursionError):
            return json.dumps(arguments)  # A lone surrogate or deep nesting, which the pipeline refuses in clear words.
        return "[" * 1000 + "]" * 1000  # Too deep to be written at all, so this is refused in its place.


def arguments_object(text: str) -> Json:
    """Arguments fit to replay: providers refuse a history whose calls do not hold an object."""
    value = parsed_arguments(text)
    return {"invalid_json": shorten(text, 2000)} if value is None else value


def replayable_text(text: str) -> str:
    """Like `arguments_object`, but keeping the model's own spacing, since a server's cache holds those very tokens."""
    return text if is_object(text) else arguments_text(arguments_object(text))


def is_object(text: str) -> bool:
    return text != "" and parsed_arguments(text) is not None


def parsed_arguments(text: str) -> Json | None:
    """None if they are not a JSON object."""
    try:
        value = jiter.from_json(text.encode() or b"{}", allow_inf_nan=False, cache_mode="keys")
        jiter.to_json([[[[[[[[value]]]]]]]], allow_inf_nan=False)  # It must still encode inside a message.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
