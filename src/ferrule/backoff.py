"""How long to wait before trying again."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping


def backoff(attempt: int, *, first: float, longest: float) -> float:
    """Doubles with each attempt from 0, with jitter so that clients do not return together."""
    return min(longest, first * 2.0 ** min(attempt, 30)) * random.uniform(0.5, 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that a response asks for, in seconds."""
    from email.utils import parsedate_to_datetime

    headers = {name.lower(): value for name, value in headers.items()}
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        if not (hint := headers.get("retry-after")):
            return None
        if hint[0].isdigit():
            return float(hint)
        return max(0.0, parsedate_to_datetime(hint).timestamp() - time.time())
    except ValueError:
        return None
