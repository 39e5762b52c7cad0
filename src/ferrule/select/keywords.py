"""Words, and BM25 over plain texts. It needs no download, and indexes in half the time that bm25s takes."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

import Stemmer

if TYPE_CHECKING:
    from ferrule.select.embedding import Floats

_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
"""BM25's k1 and b, at their usual values."""

_FILLERS = frozenset(
    """a about above again also am an and any are as at be because been being both but by can could d did do does doing
    don during each for from further had has have having he her here him his how i if in into is it its just ll m me
    might more most must my nor of once only or other our own re s same shall she should so some such t than that the
    their them then there these they this those through to too us ve very was we were what when where which while who
    whom why will with would you your
    able additionally assist finally give hello help hey hi interested kindly know lastly let like looking need please
    provide tell thank thanks want""".split()  # noqa: SIM905
)
"""Grammar and courtesy. They are rare in descriptions, so BM25 would take them for telling words."""

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, where a run of letters holds several words."""
_INDIC = "\u0900-\u0963\u0966-\u0dff"
"""Named since their vowel signs do not count as letters."""
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")


def words(text: str) -> list[str]:
    """Names such as `getUser` and `get_user` are split. Scripts without spaces give overlapping pairs of letters."""
    if text.isascii():
        return _ASCII_WORD.findall(_HUMP.sub(" ", text))
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found = []
    for run, word in _WORD.findall(_HUMP.sub(" ", plain)):
        found += [word] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return found


def telling_words(text: str) -> list[str]:
    return [word.casefold() for word in words(text) if is_telling(word)]


def is_telling(word: str) -> bool:
    """Whether it is more than grammar or courtesy, as `US` and `WHO` are."""
    return word.lower() not in _FILLERS or word[1:].isupper()


def terms(text: str) -> list[str]:
    """The stems of all of a text's words."""
    return [stem(word.casefold()) for word in words(text)]


@functools.lru_cache(1 << 15)
def stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # A stemmer cannot be shared between threads.


def _keys(text: str) -> list[str]:
    return [stem(word[:64]) for word in telling_words(text)]


class KeywordIndex:
    """Scores a fixed list of texts against any number of queries."""

    def __init__(self, texts: Iterable[str]) -> None:
        import numpy as np

        self._numbers: dict[str, int] = {}
        documents = [[self._numbers.setdefault(key, len(self._numbers)) for key in _keys(text)] for text in texts]
        self._size = size = len(documents)
        lengths = np.array([len(document) for document in documents], np.int64)
        keys = np.array([number for document in documents for number in document], np.int64)
        # Sorted by key, so that each key's texts and weights are one slice.
        pairs, counts = np.unique(keys * size + np.repeat(np.arange(size), lengths), return_counts=True)
        keys, self._texts = np.divmod(pairs, size or 1)
        spread = np.bincount(keys)
        self._starts = [0, *np.cumsum(spread).tolist()]
        rarity = np.log1p((size - spread + 0.5) / (spread + 0.5))
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths * size / (lengths.sum() or 1))
        self._weights = (rarity[keys] * counts / (counts + damping[self._texts])).astype(np.float32)

    def scores(self, query: str) -> Floats:
        """One for each text, in order. It is zero where they share no word."""
        import numpy as np

        scores = np.zeros(self._size, np.float32)
        for key in dict.fromkeys(_keys(query)):
            if (number := self._numbers.get(key)) is not None:
                postings = slice(self._starts[number], self._starts[number + 1])
                scores[self._texts[postings]] += self._weights[postings]
        return scores
