"""From a server's result to the value that a Python tool would have returned."""

from __future__ import annotations

import base64
import json
import sys
from collections.abc import Sequence
from typing import Any

from ferrule.errors import ToolError
from ferrule.mcp.credentials import masked
from ferrule.mcp.faults import is_refusal
from ferrule.mcp.sizes import excess_of
from ferrule.media import File, Image
from ferrule.runtime.faults import InDoubt
from ferrule.runtime.results import render
from ferrule.text import Json, one_line

_WRAPPERS = ("result", "content")
"""Structured content once had to be an object, so servers put other values under one of these keys."""
_LINK_FIELDS = ("uri", "name", "description", "mimeType")


def value_of(result: Json, refusals: Sequence[str]) -> Any:
    """Its structured content, its text, or a list of its parts. What it says twice is kept once."""
    blocks = result.get("content") or []
    blocks = blocks if isinstance(blocks, list) else [blocks]
    files: dict[str, File] = {}
    parts = [_part(block, files) for block in blocks]
    structured = result.get("structuredContent")
    if structured is not None and _unwrapped(structured) != blocks:
        if files:  # It often repeats their base64.
            structured = masked(structured, lambda text: files[text].placeholder if text and text in files else text)
        parts = _merged(parts, structured)
    if len(parts) > 1 and all(isinstance(part, str) for part in parts):
        parts = ["\n".join(parts)]
    if result.get("isError"):
        said = "\n".join(render(part, 2**20).text for part in parts if part != "") or "The tool gave no reason."
        raise (ToolError if is_refusal(result, said, refusals) else InDoubt)(said)
    if not parts:
        return _unwrapped(structured)
    return parts[0] if len(parts) == 1 else parts


def _part(block: Any, files: dict[str, File]) -> Any:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "audio", "data": str(data)}:
            return _file(data, block.get("mimeType"), None, files)
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _file(data, resource.get("mimeType"), resource.get("uri"), files)
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return {"uri": resource.get("uri"), "text": text}
        case {"type": "resource_link"}:
            return {field: block[field] for field in _LINK_FIELDS if block.get(field)}
    kind = block.get("type") if isinstance(block, dict) else None
    return f"[{one_line(str(kind or 'content'), 40)}: it cannot be shown]"


def _file(data: str, media_type: object, name: object, files: dict[str, File]) -> File | str:
    kind = one_line(media_type, 100) if isinstance(media_type, str) and media_type else "application/octet-stream"
    try:
        raw = base64.b64decode(data.rpartition(",")[2] + "==", altchars=b"-_")  # Some send a data: URL.
    except ValueError:
        return f"[file: {kind}, damaged]"
    title = one_line(name, 200) if isinstance(name, str) and not name.startswith("data:") else None
    files[data] = (Image if kind.startswith("image/") else File)(raw, kind, title)
    return files[data]


def _unwrapped(structured: Any) -> Any:
    if isinstance(structured, dict) and len(structured) == 1 and (key := next(iter(structured))) in _WRAPPERS:
        return structured[key]
    return structured


def _merged(parts: list[Any], structured: Any) -> list[Any]:
    inner = _unwrapped(structured)
    if not parts:
        return [inner]
    if isinstance(inner, list) and len(inner) == len(parts) and all(map(_says, parts, inner)):
        return [inner]
    for value in (inner, structured):
        if len(others := [part for part in parts if not _says(part, value)]) < len(parts):
            return [*others, value]
    return [*parts, structured]


def _says(part: Any, value: Any) -> bool:
    if not isinstance(part, str) or isinstance(value, str):
        return bool(part == value)
    if excess_of(part.encode(errors="replace"), sys.maxsize):  # Then it has more values than its whole message.
        return False
    try:
        return bool(json.loads(part) == value)
    except (ValueError, RecursionError):
        return False
