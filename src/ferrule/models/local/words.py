"""Streaming a reply's words while holding back its call markup."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ferrule.models.markup import has_markup, split_markup
from ferrule.models.messages import ToolCall
from ferrule.models.model import Emit, TextDelta

_MAY_BECOME_TAG = re.compile(r"[<\[][\w|=.-]{0,140}\Z")
_MAY_BECOME_BARE_CALL = re.compile(r'\s*(?:`{1,3}[json]{0,4})?[\s\[]*(?:\{\s*(?:"[name]{0,4}(?:".{0,160})?)?)?', re.S)


def stream_words(pieces: Iterable[str], emit: Emit) -> tuple[str, list[ToolCall]]:
    """Emit the words as they come. Return them, and the calls that follow them."""
    text = sent = ""

    def send(words: str) -> None:
        nonlocal sent
        if len(words := words.strip()) > len(sent):
            emit(TextDelta(words[len(sent) :]))
            sent = words

    for piece in pieces:
        text += piece
        send(_certain_words(text))
    words, calls = split_markup(text)
    send(words)
    return sent, calls


def _certain_words(text: str) -> str:
    if has_markup(text):
        return split_markup(text)[0]
    if _MAY_BECOME_BARE_CALL.fullmatch(text):
        return ""
    return _MAY_BECOME_TAG.sub("", text)
