"""The tools that every contender gets: plain async functions that do next to nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from types import FunctionType

Tool = Callable[..., Awaitable[str]]

calls_run = 0


def name_of(number: int) -> str:
    return f"lookup_{number}"


def result_of(key: str, limit: int) -> str:
    return f"Found {limit} records for {key}."


async def lookup(key: str, limit: int = 10, exact: bool = False, delay: float = 0.0) -> str:
    """Look up records in table NUMBER by their key.

    Args:
        key: The key to look for.
        limit: The most records to return.
        exact: Whether the whole key must match.
        delay: Seconds to wait first.
    """
    global calls_run
    if delay:
        await asyncio.sleep(delay)
    calls_run += 1
    return result_of(key, limit)


def make_tools(count: int) -> list[Tool]:
    return [_copy_of_lookup(number) for number in range(count)]


def _copy_of_lookup(number: int) -> Tool:
    # Not a closure: Agno caches the schemas of those by a slower route than a module's functions.
    copy = FunctionType(lookup.__code__, globals(), name_of(number), lookup.__defaults__)
    copy.__qualname__ = copy.__name__
    copy.__annotations__ = dict(lookup.__annotations__)
    copy.__doc__ = lookup.__doc__.replace("NUMBER", str(number))
    return copy
