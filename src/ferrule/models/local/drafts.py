"""Guesses at the next tokens, copied from earlier in the text.

A pass over ten tokens costs little more than a pass over one, and a call mostly repeats names and values
from its prompt. The model checks every guess, so a wrong one costs nothing but time.
"""

from __future__ import annotations

from collections.abc import Sequence

_LONGEST_MATCH = 6


def draft(tokens: list[int], count: int) -> list[int]:
    """What followed the longest earlier match of the text's ending. The latest wins a tie."""
    best_length, best_end = 0, len(tokens)
    for end in range(len(tokens) - 1, 0, -1):
        length = 0
        while length < min(_LONGEST_MATCH, end) and tokens[end - 1 - length] == tokens[-1 - length]:
            length += 1
        if length > best_length:
            best_length, best_end = length, end
            if length == _LONGEST_MATCH:
                break
    return tokens[best_end : best_end + count]


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items the two have in common at their start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
