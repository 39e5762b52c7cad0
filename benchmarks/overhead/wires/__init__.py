"""The wire protocols that the server speaks, one module each.

A module has `PATH`; `read(body)`, which gives a `Request`; and `whole(reply)` and `events(reply)`, which
encode a `Reply`. To add a protocol, write its module, list it in `server.WIRES`, and have each contender's
`model()` choose it.
"""

from typing import NamedTuple

from ..script import Call


class Request(NamedTuple):
    prompt: str
    tools: int  # How many were offered.
    results: dict[str, str]  # By call id.
    stream: bool


class Reply(NamedTuple):
    """Either calls or words."""

    calls: list[Call]
    words: list[str]
    gap: float
