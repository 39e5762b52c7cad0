"""The passages of a long text that bear on a question. No language model is needed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ferrule.models.messages import size_of
from ferrule.runtime.cutting import Advice, cut_by_structure, quoted, start_of
from ferrule.runtime.passages import Passage, passages_of
from ferrule.spans import root_of

if TYPE_CHECKING:
    from ferrule.select.embedding import Embedder, Floats

_MOST_EMBEDDED, _MOST_TRIED = 400, 1000
_FAR_BEHIND = 0.2
_LARGEST_GROUP = 1000
"""Passages. One with more is no record, and all its words at once would take 30 times its size."""


def relevance(texts: Sequence[str], question: str) -> Floats:
    """For each text, from 0 if it shares no word with the question to 1 for the best."""
    from ferrule.select.keywords import KeywordIndex

    scores = KeywordIndex(texts).scores(question)
    scores /= scores.max(initial=1e-9)
    return scores


def ranked(passages: Sequence[Passage], question: str, embedder: Embedder | None = None) -> list[tuple[int, float]]:
    """Each passage's position and score, best first."""
    import numpy as np

    texts = [f"{passage.label} {passage.text}" for passage in passages]
    # A question often names a record by one field and asks for another, so a passage shares in its group's score.
    groups: dict[int, list[str]] = {}
    for passage, text in zip(passages, texts, strict=True):
        if len(group := groups.setdefault(passage.group, [])) < _LARGEST_GROUP:
            group.append(text)
    own = relevance(texts, question)
    shared = own if len(groups) == len(texts) else relevance([" ".join(each) for each in groups.values()], question)
    of_group = dict(zip(groups, shared, strict=True))
    scores = own + np.array([of_group[passage.group] for passage in passages], np.float32)
    if embedder and texts:
        likely = (-scores).argsort(kind="stable")[:_MOST_EMBEDDED]
        likeness = embedder([texts[at] for at in likely]) @ embedder([question])[0]
        scores[likely] += 2 * (likeness - likeness.min()) / (np.ptp(likeness) or 1)
    # What follows a match often completes it, with a pronoun in place of the words that matched.
    follows = np.array([one.group == other.group for one, other in itertools.pairwise(passages)], bool)
    scores[1:] += 0.5 * follows * np.maximum(scores[:-1] - scores[1:], 0)
    return [(int(at), float(scores[at])) for at in (-scores).argsort(kind="stable")]


def extract(
    text: str, question: str, max_bytes: int, advice: Advice, embedder: Embedder | None = None, *, fills: bool = False
) -> str:
    """The best passages that fit, word for word and in their order. Those of JSON make a JSON object, by path.

    Passages that match far worse than the best are left out, unless it `fills` the room.
    """
    passages = passages_of(text)
    order = ranked(passages, question, embedder)
    best = order[0][1] if order else 0
    likely = [at for at, score in order[:_MOST_TRIED] if best and (fills or score >= best * _FAR_BEHIND)]
    is_json = root_of(text) is not None
    note = f"[Only the parts that match the request, of {len(text):,} characters. {advice(0)}]"
    room = max_bytes - size_of(note) - 12
    shown: dict[tuple[str, str, int], Passage] = {}
    for passage in (passages[at] for at in [*(() if is_json else _column_names(passages)), *likely]):
        # The first of a group pays for its label.
        fellow = next((each for each in shown.values() if each.group == passage.group), None)
        size = size_of(_as_member(passage) if is_json else _as_line(passage, fellow and passage)) + 1
        if size <= room and (said := (passage.label, passage.text, passage.group)) not in shown:
            room -= size
            shown[said] = passage
    if not (likely and shown):
        return cut_by_structure(text, max_bytes, advice)
    chosen = sorted(shown.values(), key=lambda passage: passage.offset)
    if is_json:
        return f'{{"…":{",".join([quoted(note), *map(_as_member, _joined(chosen))])}}}'
    return start_of("\n".join([note, *map(_as_line, chosen, [None, *chosen])]), max_bytes)


def _column_names(passages: Sequence[Passage]) -> list[int]:
    """The first line of a table, without which its rows cannot be read."""
    rows = [passage.text for passage in passages[:4]]
    counts = ({row.count(mark) for row in rows} for mark in ",\t|;")
    return [0] if len(rows) == 4 and any(len(each) == 1 and min(each) > 1 for each in counts) else []


def _joined(passages: Sequence[Passage]) -> list[Passage]:
    """One for each path, since a long string may have given several."""
    by_path: dict[str, Passage] = {}
    for passage in passages:
        if known := by_path.get(passage.label):
            passage = known._replace(text=f"{known.text} … {passage.text}", is_json=False)
        by_path[passage.label] = passage
    return list(by_path.values())


def _as_member(passage: Passage) -> str:
    return f"{quoted(passage.label)}:{passage.text if passage.is_json else quoted(passage.text)}"


def _as_line(passage: Passage, before: Passage | None) -> str:
    """A mark where the group changes keeps one record's fields from being read as another's."""
    if before and before.group == passage.group:
        return passage.text
    is_new = passage.label and not (before and passage.label in (before.label, before.text.lstrip("# ")))
    return f"… ({passage.label}) {passage.text}" if is_new else f"… {passage.text}"
