"""From what a function returned to text of a bounded size."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping, MappingView
from typing import Any

from ferrule.errors import ToolError
from ferrule.media import File
from ferrule.policy.rules import is_true
from ferrule.policy.secrets import MASK, Scrubber
from ferrule.runtime.composite import Composite
from ferrule.runtime.cutting import cut
from ferrule.runtime.hooks import log_fault
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.provenance import label_secret
from ferrule.runtime.run import Call
from ferrule.runtime.survey import Survey
from ferrule.text import encodable
from ferrule.tools.labelling import labels_of_class

_SPARE_BYTES = 64 * 2**20
"""A value is written out before it is cut, if it passes its limit by no more than this."""
_ERROR_TEXT = re.compile(r'\s*(?:error\s*:|\{\s*"error"\s*:\s*(?!null|false|""|\s))', re.IGNORECASE)


def render(value: Any, max_bytes: int, survey: Survey | None = None) -> Outcome:
    """Never fails: that a value is not JSON does not make its call a failure."""
    if type(value) is str and value and not value.isspace():
        return _bounded(encodable(value), max_bytes, value)
    import pydantic_core

    survey = survey or Survey(value)
    if survey.least_bytes > max_bytes + _SPARE_BYTES:
        why = "holds an iterator" if survey.has_iterators else f"is far over the limit of {max_bytes:,} bytes"
        return _unshown(value, why)
    files: list[File] = []
    room = max_bytes

    def stand_in(item: Any) -> Any:
        nonlocal room
        if isinstance(item, File):
            if len(item.data) <= room:
                files.append(item)
                room -= len(item.data)
            return item.placeholder
        if isinstance(item, Mapping | MappingView):
            return dict(item) if isinstance(item, Mapping) else [*item]  # type: ignore[misc]
        if hasattr(item, "tolist"):
            return item.tolist()
        # A default repr tells the model nothing, and a custom one may hold credentials.
        return (
            str(item)
            if any("__str__" in vars(kind) for kind in type(item).__mro__[:-1])
            else f"<{type(item).__name__}>"
        )

    if isinstance(value, File | bytes):
        text = stand_in(value if isinstance(value, File) else File(value))
        return Outcome("ok", encodable(text), value=value, files=tuple(files))
    try:
        try:
            text = pydantic_core.to_json(value, fallback=stand_in, inf_nan_mode="strings", bytes_mode="base64").decode()
        except Exception:
            plain = functools.partial(pydantic_core.to_jsonable_python, fallback=stand_in)
            text = encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain))
    except Exception:
        return _unshown(value, "cannot be shown")
    outcome = _bounded(text, max_bytes, value)
    outcome.files, outcome.is_json = tuple(files), True
    for kind in survey.records:  # A function need not declare the classes that it returns.
        label_secret(outcome, labels_of_class(kind).secret)
    return outcome


def _bounded(text: str, max_bytes: int, value: Any) -> Outcome:
    kept = cut(text, max_bytes)
    return Outcome("ok", kept, value=value, details={} if kept is text else {"is_partial": True})


def _unshown(value: Any, why: str) -> Outcome:
    text = f"The call succeeded. It returned a {type(value).__name__}, which {why}."
    return Outcome("ok", text, value=value, details={"is_partial": True})


def scrub(outcome: Outcome, scrubber: Scrubber) -> Outcome:
    if not scrubber.secrets:
        return outcome
    files = tuple(
        type(file)(scrubber.data(file.data), file.media_type, file.name and scrubber(file.name))
        for file in outcome.files
    )
    if (text := scrubber(outcome.text)) != outcome.text or files != outcome.files:
        outcome.files, outcome.code = files, outcome.code and scrubber(outcome.code)
        outcome.rewrite(text)
        outcome.details["is_masked"] = scrubber.has_masked_result = True
    if "traceback" in outcome.details:
        outcome.details["traceback"] = scrubber(outcome.details["traceback"])
    return outcome


def refuse_masked(call: Call) -> None:
    """A file that is read and written back must not get the mask in place of its password."""
    run = call.run
    if MASK not in call.source.arguments or isinstance(call.tool, Composite):
        return
    trail = run.journal.root.trail
    if trail.saw_mask or (trail.is_blind and run.scrubber.has_masked_result):  # A client's reads are in other runs.
        raise ToolError(
            f"The arguments hold {MASK}, which stood for a credential and would replace it, so nothing ran.",
            "not_allowed",
            "Change only the parts that you can see, or tell the user.",
        )


def looks_like_error(value: Any) -> bool:
    """Whether a value has one of the forms in which tools often return a failure."""
    if isinstance(value, str):
        return _ERROR_TEXT.match(value) is not None
    return isinstance(value, dict) and bool(
        value.get("error")
        or value.get("ok") is False
        or value.get("success") is False
        or value.get("status") == "error"
    )


def is_good(call: Call, outcome: Outcome) -> bool:
    """Whether a read's outcome is worth caching, and needs no fallback."""
    if outcome.status != "ok" or looks_like_error(outcome.value):
        return False
    try:
        return call.tool.sufficient is None or is_true(call.tool.sufficient(outcome.value))
    except Exception as error:
        log_fault(call.run, call.key, f"The sufficient function of {call.name}", error)
        return False
