"""From an outcome to the result of `tools/call`."""

from __future__ import annotations

import contextlib
from urllib.parse import quote, urlsplit

import jiter

from ferrule.invisible import visible
from ferrule.mcp.faults import REFUSED
from ferrule.media import File
from ferrule.runtime import Limits, Outcome
from ferrule.runtime.limits import BYTES_PER_TOKEN
from ferrule.text import Json


def result_of(outcome: Outcome, limits: Limits, *, is_framed: bool) -> Json:
    files = outcome.to_result(limits.file_bytes).files
    is_only_a_file = len(files) == 1 and outcome.content == files[0].placeholder
    content = [] if is_only_a_file else [{"type": "text", "text": outcome.content}]
    result: Json = {"content": content + [_block(file, limits) for file in files], "isError": outcome.status != "ok"}
    is_untrusted = outcome.source == "untrusted"
    marks = {"ferrule/untrusted": is_untrusted, REFUSED: outcome.status == "error"}
    if any(marks.values()):
        result["_meta"] = marks
    # Some clients show the model nothing else, so it must leave out no file, frame, cut or remark of the text's.
    is_whole = not (files or (is_framed and is_untrusted) or outcome.details.keys() & {"handle", "remarks"})
    if outcome.is_json and outcome.status == "ok" and is_whole:
        with contextlib.suppress(ValueError):  # A guardrail has made it something other than JSON.
            value = jiter.from_json(outcome.content.encode(), allow_inf_nan=False, float_mode="lossless-float")
            result["structuredContent"] = value if isinstance(value, dict) else {"result": value}
    return result


def _block(file: File, limits: Limits) -> Json:
    kind = file.media_type.partition("/")[0]
    if kind in ("image", "audio"):
        return {"type": kind, "data": file.base64, "mimeType": file.media_type}
    resource = {"uri": _uri(file.name or "file"), "mimeType": file.media_type}
    if kind == "text" and len(file.data) <= limits.result_tokens * BYTES_PER_TOKEN:
        with contextlib.suppress(UnicodeDecodeError):
            return {"type": "resource", "resource": resource | {"text": visible(file.data.decode("utf-8-sig"))}}
    return {"type": "resource", "resource": resource | {"blob": file.base64}}


def _uri(name: str) -> str:
    with contextlib.suppress(ValueError):
        if "://" in name and urlsplit(name).scheme and name.isascii() and " " not in name:
            return name
    return f"attachment:///{quote(name, errors='replace')}"
