"""A long text as short passages that each make sense alone: records of JSON, and lines or sentences of other text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ferrule.models.messages import size_of
from ferrule.runtime.cutting import fits
from ferrule.spans import Span, members, places_of, root_of
from ferrule.text import encodable, shorten

_LONGEST = 280
_MOST_BYTES = 480
"""In some scripts, that many characters would fill a whole summary."""
_DEEPEST = 12
_MANY = 12
_LABEL = 80
_BLOCK = re.compile(r"(?m)(?:^[^\S\n]*+\S.*+\n?)++")
_LINE = re.compile(r"(?m)^([^\S\n]*+)(\S.*)")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s+[^a-z])|[。！？]|$)")  # noqa: RUF001
_HEADING = re.compile(r"#{1,6} .*|\[[^\]]+\]")


class Passage(NamedTuple):
    text: str
    offset: int
    """Where it starts in the whole."""
    group: int
    """The same for the passages of one record or one paragraph."""
    label: str = ""
    """Its path in JSON, or the line that it is under."""
    is_json: bool = False


class _Line(NamedTuple):
    words: str
    start: int
    indent: int
    block: int


def passages_of(text: str) -> list[Passage]:
    root = root_of(text)
    return list(_of_text(text) if root is None else _of_json(text, root, "", root.start, 0))


def _of_json(text: str, span: Span, path: str, group: int, depth: int) -> Iterator[Passage]:
    if _is_short(whole := text[span.start : span.end]):
        yield Passage(whole, span.start, group, path, True)
    elif isinstance(span.value, list | dict) and depth < _DEEPEST:
        for index, member in enumerate(members(text, span)):
            name = f"[{index}]" if member.key is None else f"{'.' * bool(path)}{shorten(encodable(member.key), 60)}"
            # Each item of an array is a record, and so is each object in a map of them.
            is_record = member.key is None or (isinstance(member.value, dict) and len(span.value) > _MANY)
            yield from _of_json(text, member, path + name, member.start if is_record else group, depth + 1)
    elif isinstance(span.value, str):
        inner = [*_of_text(encodable(span.value))]
        for passage, place in zip(inner, places_of(text, span, (each.offset for each in inner)), strict=True):
            yield Passage(passage.text, place, group, path)
    else:
        for passage in _of_text(whole):
            yield Passage(passage.text, span.start + passage.offset, group, path)


def _is_short(text: str) -> bool:
    return len(text) <= _LONGEST and fits(text, _MOST_BYTES)


def _of_text(text: str) -> Iterator[Passage]:
    """Indentation gives the outline, as in code, YAML and manuals. Where there is none, headings and blocks do."""
    heading = ""
    above: list[_Line] = []
    for line, following in itertools.pairwise([*_lines(text), _Line("", 0, 0, 0)]):
        while above and above[-1].indent >= line.indent:
            above.pop()
        if not line.indent and (_HEADING.fullmatch(line.words) or _is_title(line, following)):
            heading, label = shorten(line.words.lstrip("# "), _LABEL), ""
        else:
            label = shorten(above[-1].words, _LABEL) if above else heading
        group = line.start if following.indent > line.indent else above[-1].start if above else line.block
        for offset, piece in _pieces(line.words):
            yield Passage(piece, line.start + offset, group, label)
        above.append(line)


def _lines(text: str) -> Iterator[_Line]:
    """A paragraph that was wrapped counts as one, and so does a short block such as the head of a mail."""
    for block in _BLOCK.finditer(text):
        lines = [*_LINE.finditer(text, *block.span())]
        is_short = len(block[0]) < _LONGEST // 2 and not any(line[1] for line in lines)
        if is_short or _is_wrapped([line[2] for line in lines]):
            yield _Line(" ".join(block[0].split()), lines[0].start(2), len(lines[0][1]), block.start())
            continue
        for line in lines:
            # The lines of a table or a log have little to do with each other.
            start = line.start(2)
            yield _Line(line[2].rstrip(), start, len(line[1]), start if len(lines) > _MANY else block.start())


def _is_title(line: _Line, following: _Line) -> bool:
    """It stands alone before prose, and is no sentence itself."""
    stands_alone = line.start == line.block != following.block
    return stands_alone and not _ends_sentence(line.words) and _ends_sentence(following.words)


def _ends_sentence(words: str) -> bool:
    return words.rstrip("\"')* \r").endswith((".", ":", "?", "!"))


def _is_wrapped(lines: list[str]) -> bool:
    is_filled = all(50 < len(line) < 130 and line.count(" ") > 5 for line in lines[:-1])
    return 1 < len(lines) < 30 and is_filled and _ends_sentence(lines[-1])


def _pieces(line: str) -> Iterator[tuple[int, str]]:
    if _is_short(line):
        yield 0, line
        return
    for sentence in _SENTENCE.finditer(line):
        # It is cut at a space where there is one.
        most = _LONGEST if size_of(sentence[0]) * _LONGEST <= len(sentence[0]) * _MOST_BYTES else _MOST_BYTES // 4
        for piece in re.finditer(rf"\S.{{0,{most - 1}}}(?=\s|$)|\S.{{0,{most - 1}}}", sentence[0]):
            yield sentence.start() + piece.start(), piece[0]
