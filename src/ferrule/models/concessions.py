"""When a provider refuses something that a request can do without, the request is sent again without it."""

from __future__ import annotations

import re

from ferrule.errors import ModelError
from ferrule.models.codec import Target
from ferrule.models.history import is_own, strip
from ferrule.models.messages import Opaque, Reply, ToolResults
from ferrule.models.model import ModelRequest
from ferrule.models.turns import toolkit_for
from ferrule.text import Json

# OpenRouter answers an image for a text model with 404, and llama.cpp with 500.
_STATUSES = frozenset({400, 404, 413, 415, 422, 500})
# A file has to be named as a word of its own, near a complaint: "provisioned" and "llama-vision" name none.
_FILE = (
    r"(?<![\w-])(?:(?:input_)?(?:images?|image_url|file_data)|input_file|vision|multi-?modal|documents?|pdfs?"
    r"|(?:media|mime).?type)(?![\w-])"
)
_COMPLAINT = (
    r"support|invalid|not (?:a )?(?:valid|allowed|enabled)|accept|too (?:large|big|many)|exceed|at most"
    r"|(?:could not|cannot|unable to|failed to) (?:be )?(?:process|decode|load|read)|unknown variant|not match"
)
_FILES = (
    rf"{_FILE}.{{0,80}}(?:{_COMPLAINT})|(?:{_COMPLAINT}).{{0,80}}{_FILE}|not a multi-?modal|content must be a string"
)
_REASONING = (
    r"bound to a different conversation|thinking.{0,3} block|thought.?signature|encrypted.content"
    r"|reasoning.?content|item of type .reasoning"
)
_FORCING = r"tool_?choice"
_STREAMED_ARGUMENTS = r"stream_?function_?call_?arguments"
_CACHING = r"cache_control|cachePoint|prompt caching"
_ADDED_TOOLS = r"additional_tools|defer_loading|tool_reference"
_OUTPUT = r"response_format|json_schema|output_?config|text\.format|structured output"
_STRICTNESS = (
    r"\bstrict\b|tool_choice.*validated|schema is too complex|grammar is too large|invalid schema for function"
)


def concede(error: ModelError, request: ModelRequest, target: Target) -> str | None:
    """Give up one thing that the error complains of, and say what. Nothing is given up twice.

    A file or a signature may be bad in one conversation alone, so those are dropped from its messages. The rest
    is true of the model, and is remembered in its profile.
    """
    if error.status not in _STATUSES:
        return None

    def blames(pattern: str) -> bool:
        return re.search(pattern, str(error), re.IGNORECASE) is not None

    messages, profile = request.messages, target.profile
    toolkit = toolkit_for(request.tools, request.output, target)
    for setting, is_used, complaint, what in (
        ("forces_calls", request.tool_choice.mode == "required", _FORCING, "a forced tool choice"),
        ("streams_arguments", request.streams_arguments, _STREAMED_ARGUMENTS, "streamed arguments"),
        ("adds_tools", toolkit.arrivals is not None, _ADDED_TOOLS, "tools that are added among the messages"),
        ("cache_points", True, _CACHING, "prompt caching"),
        ("strict_tools", toolkit.strict, _STRICTNESS, "strict tools"),
        ("native_output", toolkit.output, f"{_OUTPUT}|{_STRICTNESS}", "the provider's schema mode"),
    ):
        if is_used and getattr(profile, setting) and blames(complaint):
            off: Json = {setting: () if setting == "cache_points" else False}
            target.profile = profile._replace(**off)
            return what
    with_files = [each for each in messages if isinstance(each, ToolResults) and any(r.files for r in each.results)]
    if blames(_FILES) and strip(messages, with_files, target):
        return "the files that tools returned"
    with_state = [each for each in messages if isinstance(each, Reply) and is_own(each, target) and _has_state(each)]
    if blames(_REASONING) and strip(messages, with_state, target):
        return "the model's earlier reasoning"
    return None


def _has_state(reply: Reply) -> bool:
    return any(isinstance(part, Opaque) or part.extra for part in reply.parts)
