"""Cutting a text to a size, saying what is missing. JSON stays JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ferrule.models.messages import size_of
from ferrule.spans import Span, members, places_of, root_of
from ferrule.text import encodable

Advice: TypeAlias = Callable[[int], str]
"""Tells the model how to see what is missing from this offset in the whole text."""

_MARKER_BYTES = 160
_DEEPEST = 12


def ask_for_less(offset: int) -> str:
    return "Ask for less to see them."


def fits(text: str, max_bytes: int) -> bool:
    return len(text) * 4 <= max_bytes or (len(text) <= max_bytes and size_of(text) <= max_bytes)


def start_of(text: str, max_bytes: int) -> str:
    """As many whole characters as fit."""
    return text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")


def quoted(text: str) -> str:
    return encodable(json.dumps(text, ensure_ascii=False))


def fair_shares(sizes: Sequence[int], room: int) -> list[int]:
    """The small get all that they need, and the large share the rest evenly."""
    shares = list(sizes)
    for done, at in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[at] = min(sizes[at], room // (len(sizes) - done))
        room -= shares[at]
    return shares


def cut(text: str, max_bytes: int, advice: Advice = ask_for_less) -> str:
    """The start and the end of a text that is too long, in whole lines if they are short, around a marker."""
    if fits(text, max_bytes):
        return text
    room = max(max_bytes - _MARKER_BYTES, 0)
    head = start_of(text, room - room // 5)
    tail = start_of(text[len(text) - min(room // 5, len(text)) :][::-1], room // 5)[::-1]
    if (line_end := head.rfind("\n")) > len(head) * 0.8:
        head = head[:line_end]
    if 0 <= (line_end := tail.find("\n")) < len(tail) * 0.5:
        tail = tail[line_end + 1 :]
    missing = f"{len(text) - len(head) - len(tail):,} of {len(text):,} characters"
    return f"{head}\n{_marker(missing, advice(len(head)))}\n{tail}"


def cut_by_structure(text: str, max_bytes: int, advice: Advice = ask_for_less) -> str:
    """In JSON, a marker stands for the rest of each long array, object or string. Any other text is `cut`."""
    if fits(text, max_bytes):
        return text
    root = root_of(text)
    return cut(text, max_bytes, advice) if root is None else _Cutter(text, advice).fit(root, max_bytes, 0)


def _marker(missing: str, advice: str) -> str:
    return f"[Cut here: {missing} are not shown. {advice}]"


class _Cutter:
    def __init__(self, text: str, advice: Advice) -> None:
        self._text, self._advice = text, advice

    def fit(self, span: Span, room: int, depth: int) -> str:
        if span.end - span.start <= room and fits(whole := self._text[span.start : span.end], room):
            return whole
        if isinstance(span.value, str):
            return self._string(span, room)
        if isinstance(span.value, list | dict) and depth < _DEEPEST:
            return self._container(span, room, depth)
        return quoted(_marker(f"{span.end - span.start:,} characters", self._advice(span.start)))

    def _string(self, span: Span, room: int) -> str:
        value, target = encodable(span.value), room
        while True:
            shown = quoted(cut(value, target, lambda offset: self._advice(*places_of(self._text, span, [offset]))))
            if (size := size_of(shown)) <= room or target <= _MARKER_BYTES:
                return shown
            target = min(target, size_of(value)) * room // size - 8  # Escapes made it longer.

    def _container(self, span: Span, room: int, depth: int) -> str:
        is_list, count = isinstance(span.value, list), len(span.value)
        # Something of every member if that can be. Otherwise the first few, whole unless they are very large.
        chosen, rest = self._leading(span, room - 2, 2 * _MARKER_BYTES) if count * 2 < room else ([], span)
        if rest:
            room -= _MARKER_BYTES
            chosen, rest = self._leading(span, room - 2, max(room // 4, 2 * _MARKER_BYTES))
        shares = fair_shares([size for _, _, size in chosen], room - 2 - sum(size_of(key) + 1 for key, _, _ in chosen))
        shown = [key + self.fit(each, share, depth + 1) for (key, each, _), share in zip(chosen, shares, strict=True)]
        if rest:
            missing = f"{max(count - len(chosen), 1):,} of {count:,} {'items' if is_list else 'keys'}"
            marker = quoted(_marker(missing, self._advice(chosen[-1][1].end if chosen else span.start)))
            shown.append(marker if is_list else f'"…":{marker}')
        return f"[{','.join(shown)}]" if is_list else f"{{{','.join(shown)}}}"

    def _leading(self, span: Span, room: int, least: int) -> tuple[list[tuple[str, Span, int]], Span | None]:
        """The members that fit if a large one gets only `least`, with key and size, and the first that does not."""
        chosen: list[tuple[str, Span, int]] = []
        for member in members(self._text, span):
            key = "" if member.key is None else f"{quoted(member.key)}:"
            size = size_of(self._text[member.start : member.end])
            if (room := room - size_of(key) - 1 - min(size, least)) < 0:
                return chosen, member
            chosen.append((key, member, size))
        return chosen, None
