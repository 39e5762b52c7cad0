"""Finding that a text is far too long without tokenizing it all, which takes over a hundred bytes a character."""

from __future__ import annotations

import itertools
from typing import Any

from ferrule.text import encodable

_PIECE = 50_000


def overflow(tokenizer: Any, text: str, window: int | None) -> str:
    """The fault, in words that follow the text's name. Empty for a text that has to be counted exactly."""
    if not window or len(text) <= _PIECE:
        return ""
    pieces = (encodable(text[start : start + _PIECE]) for start in range(0, len(text), _PIECE))
    counts = itertools.accumulate(len(tokenizer.encode(piece, verbose=False)) for piece in pieces)
    if all(count <= 2 * window for count in counts):  # Each cut may add a few tokens.
        return ""
    return f"has {len(text):,} characters, and the model's window holds {window:,} tokens."
