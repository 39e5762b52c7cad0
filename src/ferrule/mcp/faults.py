"""The ways in which a request to a server gets no answer. What matters is whether it can have been acted on."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ferrule.policy.rules import matches
from ferrule.text import Json

REFUSED = "ferrule/refused"
"""In the `_meta` of an error from Ferrule's own server: nothing was changed."""

_AFTER_THE_START = re.compile(r"Output validation error|Invalid structured content|Invalid tools/call result")
_REFUSAL = re.compile(
    r"^(MCP error -3260[12]|Input validation error|Unknown tool)"  # The SDKs' checks of a call.
    r"|^(Error executing tool \S+: )?\d+ validation errors? for (\w+Arguments|call\[)"
    r"|(HTTP|HTTP error|status code|Client error) '?4\d\d\b"
    r"|^(Error: )?(Access denied|Permission denied|EACCES|ENOENT)"  # What a 403 or a 404 says, of a file.
)
_DELIBERATE = re.compile(r"(Error executing tool [^\s:]+: )++(?!Error executing tool )")
"""From version 2, the Python SDK says more than this only of a `ToolError`. Before, it did so of a crash too."""


class NotDelivered(Exception):
    """The server certainly did not act. The message says why, in words that hold no secret."""


class SessionOver(NotDelivered):
    """The server has ended or restarted, so a new connection may deliver it."""


class ConnectionLost(ConnectionError):
    """It was sent, and no answer came."""


class ServerFault(Exception):
    """The server failed in a way that does not say how far it had got."""


def has_run(error: str) -> bool:
    """Whether it is an SDK's check of the tool's result that failed."""
    return _AFTER_THE_START.search(error, 0, 200) is not None


def is_refusal(result: Json, error: str, refusals: Sequence[str]) -> bool:
    """The protocol has one form for a refusal and for a crash, so it takes a sign that nothing was done."""
    if isinstance(meta := result.get("_meta"), dict) and meta.get(REFUSED) is True:
        return True
    is_stateless = "resultType" in result
    is_by_hand = result.get("structuredContent") is not None  # The SDKs report a crash in text alone.
    is_known = is_by_hand or _REFUSAL.search(error, 0, 200) or (is_stateless and _DELIBERATE.match(error))
    return not has_run(error) and (bool(is_known) or any(matches(error, pattern) for pattern in refusals))
