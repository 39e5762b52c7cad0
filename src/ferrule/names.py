"""Names and ids that every provider takes.

An alias depends on the name alone, so it is the same on every turn and beside any other tools.
"""

from __future__ import annotations

import re

from ferrule.text import digest

_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")


def wire_name(name: str) -> str:
    """A tool's or a parameter's name as the model sees it."""
    if _TOOL_NAME.fullmatch(name):
        return name
    stem = _ILLEGAL.sub("_", name[:54])
    if not stem[:1].isalpha() and not stem.startswith("_"):
        stem = "_" + stem
    return f"{stem}_{digest(name.encode())[:8]}"


def wire_id(call_id: str) -> str:
    """A call's id, fit for a provider that did not make it."""
    return call_id if _CALL_ID.fullmatch(call_id) else short_id(call_id)


def short_id(seed: str) -> str:
    """Nine letters and digits: the one form of call id that all providers take."""
    return digest(seed.encode())[:9]
