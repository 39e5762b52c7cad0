"""Streaming a reply's words up to its first call."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ferrule.models.local.writer import Piece
from ferrule.models.markup import split_markup
from ferrule.models.model import Emit, TextDelta

_MAY_BECOME_TAG = re.compile(r"[<\[][\w|=.-]{0,140}\Z")
_MAY_BECOME_BARE_CALL = re.compile(r"\s*+(?:`{1,3}[json]{0,4})?[\s\[]*+(?:\{.*)?", re.S)


def stream_words(pieces: Iterable[Piece], emit: Emit) -> tuple[str, bool]:
    """Emit the words as they come. Return them, and whether a call begins after them, where reading stops."""
    text = sent = ""

    def send(words: str) -> None:
        nonlocal sent
        if len(words := words.strip()) > len(sent):
            emit(TextDelta(words[len(sent) :]))
            sent = words

    for piece in pieces:
        words, _ = split_markup(text := text + piece.text)
        if words != text:
            send(words)
            return sent, True
        if not _MAY_BECOME_BARE_CALL.fullmatch(text):
            send(_MAY_BECOME_TAG.sub("", text))
    send(text)
    return sent, False
