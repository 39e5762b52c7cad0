"""Small helpers for text and JSON that every layer needs."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import jiter

from ferrule.errors import UsageError

Json: TypeAlias = dict[str, Any]

UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""For a regular expression's brackets: Thai, Japanese and Chinese, which put no spaces between words."""
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][\da-f]{2}")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def encodable(text: str) -> str:
    """Replace lone surrogates, which no store or provider takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str, length: int) -> str:
    return shorten(" ".join(text.split()), length)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def seconds(text: str) -> float:
    """A length of time, as people write it."""
    if not (match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", str(text).strip().lower())):
        raise ValueError(f"{text!r} is not a length of time. Write it as 90s, 15m, 12h, 30d or 2w.")
    return float(match[1]) * _SECONDS[match[2]]


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def nearest(name: str, names: Iterable[str], count: int = 3) -> list[str]:
    """The names that `name` most resembles, whatever their case."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in names}
    return [by_lower[match] for match in difflib.get_close_matches(name[:200].lower(), by_lower, count)]


def did_you_mean(name: str, names: Iterable[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in nearest(name, names, 1))


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f" Choose from {', '.join(known)}."
            raise UsageError(f"There is no {kind} {name!r}.{hint}")


def parsed(text: str) -> Any:
    """The value that it spells in JSON, or else the text itself."""
    # JavaScript leaves half a surrogate pair where it cuts a string.
    whole = _SURROGATES.sub(lambda found: found[1] or "?", text) if "\\ud" in text else text
    try:
        return jiter.from_json(whole.encode(errors="replace"), cache_mode="keys", allow_inf_nan=False)
    except ValueError:
        return text


def canonical_json(text: str) -> str:
    """The same whatever the key order and the spacing. What is not JSON stays as it is."""
    try:
        return json.dumps(jiter.from_json(text.encode(), catch_duplicate_keys=True), sort_keys=True)
    except ValueError:
        return text


def written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def call_text(tool: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{tool}({arguments})"
    return f"{tool}({', '.join(f'{name}={written(value)}' for name, value in arguments.items())})"
