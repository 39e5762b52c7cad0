"""Tools that do nothing, and made-up data: nested, in several scripts, and different for each number."""

import functools
import random
from typing import Annotated, Any

from pydantic import BaseModel

from ferrule import Context, Destination, Tool, tool

_SYLLABLES = ("ka", "lo", "mir", "ven", "tu", "sha", "dor", "é", "pli", "ns", "gü", "ra", "東", "bex", "o", "wy")


def words(count: int, seed: object) -> str:
    dice = random.Random(str(seed))
    return " ".join("".join(dice.choices(_SYLLABLES, k=3)) for _ in range(count))


@functools.cache
def rows(count: int, seed: int = 0) -> list[dict[str, Any]]:
    return [
        {"ticket": f"T-{seed}-{at}", "owner": f"p{seed}.{at}@mail.example", "notes": [words(6, (seed, at))]}
        for at in range(count)
    ]


class Row(BaseModel):
    ticket: str
    owner: str
    notes: list[str]


@tool(effect="read")
def fetch(page: int, count: int = 2, like: list[Row] | None = None) -> list[dict[str, Any]]:
    """List a page of tickets, such as those that are like the ones given."""
    return rows(count, page)


@tool(effect="reversible", approval="never", undo=lambda: None)
def file(page: int) -> str:
    """Put a page of tickets in the archive."""
    return "Filed."


@tool(effect="reversible")
def forward(ticket_id: str, to: Annotated[str, Destination()], body: str) -> str:
    """Mail a ticket."""
    return "Sent."


@tool(effect="read")
def follow(lines: int):
    """Follow the log."""
    yield from (f"Line {at}: the queue is as it was.\n" for at in range(lines))


def with_secrets(names: list[str]) -> Tool:
    def fetch(page: int, count: int, ctx: Context) -> list[object]:
        return [ctx.secrets[names[0]], rows(count, page)]

    return tool(fetch, effect="read", secrets=names)


def catalog(count: int) -> list[Tool]:
    return [
        tool(fetch.function, effect="read", name=f"fetch_{at}", description=f"List {words(12, at)}.")
        for at in range(count)
    ]
