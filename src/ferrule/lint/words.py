"""Reading descriptions. The word lists are English, so each rule asks for a word to be there before it finds fault."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ferrule.select.keywords import terms
from ferrule.text import shorten

_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[A-Z])[.!?](?=\s+(?![a-z])|$)|[\u3002\uff01\uff1f]|(?=\n *[\n*-])"
)
_MOST_LISTED = 6


def stems(words: str) -> frozenset[str]:
    return frozenset(terms(words))


FILLER = stems(
    "a an the this that these its it is are be of for to in on at as by from with and or using use used via based "
    "about given specified specific provided particular tool function method allows you your can will which"
)
LOOKING = stems(
    "get fetch retrieve return obtain read show view display find search query lookup look list check provide"
)
VAGUE_THINGS = stems("data information info details detailed result output stuff things various relevant")


def first_sentence(text: str) -> str:
    text = text.strip()
    end = _SENTENCE_END.search(text)
    return " ".join(text[: end.end() if end else None].split())


def content_words(text: str) -> frozenset[str]:
    """The stems that say something. In scripts without spaces, pairs of characters stand for words."""
    return stems(text) - FILLER


def quoted(text: str) -> str:
    return f"'{shorten(text, 80)}'"


def listing(names: Iterable[str]) -> str:
    listed = list(names)
    more = len(listed) - _MOST_LISTED
    return ", ".join(map(quoted, listed[:_MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")
