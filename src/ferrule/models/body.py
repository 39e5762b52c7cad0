"""A request body, from fields of which some are JSON already, and the user's options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jiter

from ferrule.text import Json

_ABOUT_TOOLS = ("tool_choice", "parallel_tool_calls")


def encode_object(fields: Json, options: Mapping[str, Any], demands: Json | None = None) -> bytes:
    """Options overrule fields, and what this one request demands overrules both. `bytes` are taken as JSON."""
    if options:
        fields = merge(fields, options)
        if "tools" not in fields:
            fields = merge(fields, dict.fromkeys(_ABOUT_TOOLS))
    if demands:
        fields = merge(fields, demands)
    plain, pieces = {}, [b"{"]
    for key, value in fields.items():
        if type(value) is bytes:
            pieces += (b'"%b":' % key.encode(), value, b",")
        else:
            plain[key] = value
    if plain:
        pieces.append(jiter.to_json(plain)[1:])
    else:
        pieces[-1] = b"}" if fields else b"{}"
    return b"".join(pieces)


def merge(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> Json:
    """Objects are merged, lists are extended, None removes a field, and anything else replaces it."""
    merged = dict(fields)
    for key, change in changes.items():
        known = merged.get(key)
        if change is None:
            merged.pop(key, None)
        elif isinstance(known, Mapping) and isinstance(change, Mapping):
            merged[key] = merge(known, change)
        elif isinstance(known, list) and isinstance(change, list):
            merged[key] = known + change
        elif isinstance(known, bytes) and known.startswith(b"[") and isinstance(change, list):
            merged[key] = array([known[1:-1], *map(jiter.to_json, change)])
        else:
            merged[key] = change
    return merged


def array(items: Sequence[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)
