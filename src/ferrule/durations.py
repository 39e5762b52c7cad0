"""Lengths of time, as people write them."""

from __future__ import annotations

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def seconds(text: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", str(text).strip().lower())):
        raise ValueError(f"{text!r} is not a length of time. Write it as 90s, 15m, 12h, 30d or 2w.")
    return float(match[1]) * _UNITS[match[2]]
