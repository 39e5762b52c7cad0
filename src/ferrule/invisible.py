"""Characters that a model reads and a person does not see."""

from __future__ import annotations

import json
import re
import unicodedata

_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
_NEVER_NEEDED = (
    f"{_CONTROLS}\xad\u115f\u1160\u17b4\u17b5\u202a-\u202e\u2061-\u206f\u3164\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e00ff\U000e01f0-\U000e0fff"
)
_SELECTORS = "\u034f\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef"
_JOINERS = "\u200b-\u200d\u2060"
_DIRECTIONS = "\u061c\u200e\u200f"
_HIDDEN = re.compile(f"[{_NEVER_NEEDED}{_SELECTORS}{_JOINERS}{_DIRECTIONS}]+")
# What scripts and emoji put after a letter. A longer run can only be a message.
_SHAPING = re.compile(f"[{_SELECTORS}]?[{_JOINERS}]?[{_DIRECTIONS}]?")
_FLAGS = {"".join(chr(0xE0000 + ord(letter)) for letter in f"gb{land}\x7f") for land in ("eng", "sct", "wls")}
_ASCII_CONTROLS = bytes([*range(9), *range(14, 28), 127])
_SEPARATORS = "\x0b\x0c\x1c\x1d\x1e\x1f\x85"
"""They become spaces, so that what they keep apart is not joined."""
_SPACED = bytes.maketrans(_SEPARATORS[:-1].encode(), b" " * 6)
_ESCAPED_CONTROL = re.compile(r"\\(?:\\|u00[01][0-9a-fA-F]|[bf])")
_CONTROL = re.compile(f"[{_CONTROLS}]")
_BLANK = re.compile(f"[{_NEVER_NEEDED}{_SELECTORS}\r\u2028\u2029\u2800]")
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029\ud800-\udfff]")


def visible(text: str, *, is_json: bool = False) -> str:
    """The text without invisible characters, apart from those that shape a script or an emoji."""
    if is_json and "\\" in text:
        text = _ESCAPED_CONTROL.sub(_needed_escape, text)
    if text.isprintable() and text.isascii():
        return text
    if text.isascii():
        return text.encode().translate(_SPACED, _ASCII_CONTROLS).decode()
    return _HIDDEN.sub(_needed_part, text)


def _needed_escape(escape: re.Match[str]) -> str:
    letter = json.loads(f'"{escape[0]}"')
    return escape[0] if letter in "\\\t\n\r" else " " * (letter in _SEPARATORS)


def _needed_part(run: re.Match[str]) -> str:
    hidden, before = run[0], run.string[run.start() - 1 : run.start()]
    if before == "\U0001f3f4" and hidden[:6] in _FLAGS:
        return hidden[:6]
    if any(letter in hidden for letter in _SEPARATORS):
        return " "
    if not (before.isascii() or before.isspace()):
        is_misplaced = hidden[0] >= "\U000e0100" and not (before >= "\u2e80" and before.isalpha())  # For ideographs.
        return "" if is_misplaced else _SHAPING.match(hidden)[0]  # type: ignore[index]
    is_keycap = hidden == "\ufe0f" and run.string.startswith("\u20e3", run.end())
    # A joiner may also come first, to shape an Arabic or Indic letter after a Latin word.
    is_leading = hidden in ("\u200c", "\u200d") and "\u0600" <= run.string[run.end() : run.end() + 1] <= "\u0dff"
    return hidden if is_keycap or is_leading or (len(hidden) == 1 and hidden in _DIRECTIONS) else ""


def inert(text: str) -> str:
    """For what a program may print: the characters that drive a terminal are written out as escapes."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def safe(text: str) -> str:
    """Control characters, and those that reorder a line, are written out as escapes."""
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def exposed(text: str) -> str:
    """For what a person is to approve: every invisible character is written out as an escape."""
    text = text.replace("\r\n", "\n")
    if text.isascii() and not _BLANK.search(text):
        return text
    hidden = [each for each in set(text) if _BLANK.match(each) or unicodedata.category(each) in ("Cf", "Co", "Cs")]
    return text.translate({ord(each): ascii(each)[1:-1] for each in hidden})
