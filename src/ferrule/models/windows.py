"""Context windows: what a model's name says of its own, and what a provider's refusal says."""

from __future__ import annotations

import os
import re

from ferrule.errors import ModelError

# The first match counts. Where input has a lower limit than the whole window, or the larger window has to be asked
# for, this is the lower. genai-prices knows more, but takes 0.1 s and 23 MB to load.
_WINDOWS = (
    (r"claude-(?:(?:opus|sonnet)-4-[6-9]\b|(?:opus|sonnet|fable|mythos)-5|haiku-5)", 1_000_000),
    (r"claude|^o[34]", 200_000),
    (r"^gpt-(?:4\.1|5\.[456](?!-mini|-nano|-cyber)|6)|gemini-(?:1\.5|[2-9])(?!.*(?:live|tts|image))", 1_000_000),
    (r"^gpt-5(?!\.3$|.*chat)", 272_000),
    (r"^gpt-(?:4o|4-turbo|5)|^o1", 128_000),
    (r"^gpt-3\.5", 16_385),
    (r"^gpt-4(?:-0[36]1[34])?$", 8192),
)
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit).{0,30}exceed|exceed.{0,60}context.(?:length|window|size|limit)"
    r"|max(?:imum)? (?:context|prompt|input|model) (?:length|size)|(?:prompt|input) (?:is )?too (?:long|large)"
    r"|(?:input|prompt) (?:tokens?|length).{0,40}exceed|too many (?:input|total text) (?:tokens|bytes)"
    r"|reduce the length of the (?:messages|prompt)|longer than the model|exceeded model token limit"
    r"|range of input length|request_too_large|window holds",
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?:(?:length|window|limit) (?:is|of|holds)|tokens allowed|context (?:size|length)|\d(?: tokens)? >)"
    r" \(?(\d[\d,]{2,})",
    re.IGNORECASE,
)


def window_of(prefix: str, model: str) -> int | None:
    """None for any but the best-known families."""
    name = model.lower().rpartition("/")[2].removeprefix("ft:")
    if prefix == "ollama" and not name.endswith("cloud"):
        # It drops the start of a longer prompt without a word, so the least of its defaults is assumed.
        setting = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
        return (int(setting) if setting.isdecimal() else 0) or 4096
    return next((window for pattern, window in _WINDOWS if re.search(pattern, name)), None)


def says_too_long(text: str) -> bool:
    return _TOO_LONG.search(text) is not None


def is_too_long(error: ModelError) -> bool:
    """Whether the request was refused for its length. Providers say that only in words."""
    return error.status != 429 and says_too_long(str(error))


def stated_window(error: ModelError) -> int | None:
    found = _STATED.search(str(error))
    return int(found[1].replace(",", "")) if found else None
