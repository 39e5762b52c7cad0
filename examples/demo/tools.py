"""The demo's tools. They do real work, offline.

Try: ferrule run examples/demo/tools.py "Which day of the week was 20 July 1969?" --model local
"""

import datetime
import difflib
import itertools
import math
from pathlib import Path

from ferrule import ToolError, sandbox, tool

PROJECT = Path(__file__).resolve().parents[2]
MAX_PRIME_POSITION = 1_000_000


@tool(effect="read")
def days_between(start: datetime.date, end: datetime.date) -> int:
    """Count the days from one date to another.

    Args:
        start: The first date, as YYYY-MM-DD.
        end: The last date, as YYYY-MM-DD.
    """
    return (end - start).days


@tool(effect="read")
def weekday(date: datetime.date) -> str:
    """The day of the week on which a date falls.

    Args:
        date: The date, as YYYY-MM-DD.
    """
    return date.strftime("%A")


@tool(effect="read")
def count_words(path: str) -> int:
    """Count the words in a text file.

    Args:
        path: The file's path.
    """
    file = (PROJECT / path).resolve()
    if not file.is_relative_to(PROJECT):
        raise ToolError(f"{path} is outside the project.", "forbidden", "Give a path inside the project.")
    if not file.is_file():
        names = [str(other.relative_to(PROJECT)) for other in file.parent.glob("*") if other.is_relative_to(PROJECT)]
        similar = difflib.get_close_matches(path, names, n=1)
        raise ToolError(f"There is no file {path}.", "not_found", f"Did you mean {similar[0]}?" if similar else None)
    with file.open(encoding="utf-8", errors="replace") as lines:
        return sum(len(line.split()) for line in lines)


@tool(effect="read")
def nth_prime(n: int) -> int:
    """Find the n-th prime number.

    Args:
        n: Its position: 1 gives 2, 2 gives 3.
    """
    if not 1 <= n <= MAX_PRIME_POSITION:
        raise ToolError(f"n must be from 1 to {MAX_PRIME_POSITION}.", "out_of_range")
    # By Rosser's theorem the n-th prime is below n (ln n + ln ln n), from n = 6 on.
    size = int(n * (math.log(n) + math.log(math.log(n)))) + 1 if n >= 6 else 12
    is_prime = bytearray([0, 0]) + bytearray([1]) * (size - 2)
    for factor in range(2, math.isqrt(size) + 1):
        if is_prime[factor]:
            is_prime[factor * factor :: factor] = bytes(len(range(factor * factor, size, factor)))
    return next(itertools.islice(itertools.compress(range(size), is_prime), n - 1, None))


@tool(effect="read")
def calculate(expression: str) -> str:
    """Work out an arithmetic expression exactly.

    Args:
        expression: Numbers with + - * / ** and brackets.
    """
    return sandbox.calculator(expression)
