"""The last check of a call, for the rules that a grammar cannot express."""

from __future__ import annotations

import contextlib
import dataclasses
import json

import jiter
import jsonschema_rs

from ferrule.models.local.closed import closed
from ferrule.models.local.short_names import ShortNames
from ferrule.models.local.writer import Format, Writer
from ferrule.models.messages import Part, Reply, Text, ToolCall, ToolResult, ToolResults
from ferrule.models.model import Emit, ModelRequest, ToolChoice
from ferrule.text import shorten

_ATTEMPTS = 3


def fitting_parts(form: Format, request: ModelRequest, writer: Writer, emit: Emit) -> list[Part]:
    """A reply whose calls all fit. The model is shown a call that does not, to correct it or else to say so."""
    names, parts = ShortNames(request.tools), list[Part]()
    request = names.shown(request)
    for attempt in range(_ATTEMPTS + 1):
        if attempt == _ATTEMPTS:
            request = dataclasses.replace(request, tool_choice=ToolChoice("none"))
        for part in form.reply(request, writer, emit):
            if isinstance(part, ToolCall):
                if reason := _misfit(part, request):
                    request = _with_refusal(request, part, reason)
                    break
                emit(part := names.restored(part))
            parts.append(part)
        else:
            break
        if any(isinstance(part, ToolCall) for part in parts):
            break  # These can run. The rest is for the next turn.
    return [part for part in parts if part != Text("")]


def _misfit(call: ToolCall, request: ModelRequest) -> str | None:
    """Why the call does not fit its tool's schema, if it does not."""
    schema = next((spec.parameters for spec in request.tools.specs if spec.name == call.name), None)
    if schema is None:
        return "There is no such tool."
    try:
        arguments = jiter.from_json(call.arguments.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
        jiter.to_json(arguments, allow_inf_nan=False)  # 1e999 is read as infinity.
    except ValueError as fault:
        return shorten(str(fault), 300)
    for syntax in ("ecma262", "engine"):  # A pattern from a function's types may be only the latter.
        options = jsonschema_rs.FancyRegexOptions(syntax=syntax)
        with contextlib.suppress(ValueError):
            for form in (schema, closed(schema)):
                validator = jsonschema_rs.validator_for(
                    form, offline=True, validate_formats=True, pattern_options=options
                )
                if error := next(validator.iter_errors(arguments), None):
                    return shorten(error.message, 300)
            break
    return None


def _with_refusal(request: ModelRequest, call: ToolCall, reason: str) -> ModelRequest:
    """The request as it would be had the call been made and refused."""
    content = json.dumps({"error": "invalid_arguments", "message": reason}, ensure_ascii=False)
    refusal = ToolResults([ToolResult("", call.name, content, is_error=True)])
    return dataclasses.replace(request, messages=[*request.messages, Reply([call]), refusal])
