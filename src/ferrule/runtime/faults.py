"""What an exception from a tool means: whether to try again, and whether anything can have happened.

HTTP clients are recognised by their attributes and class names, so none has to be imported.
"""

from __future__ import annotations

import traceback
from dataclasses import dataclass, replace
from typing import Any

from ferrule.backoff import retry_after
from ferrule.errors import ToolError

_NEVER_CONNECTED = frozenset(
    {
        "ConnectionRefusedError",
        "gaierror",
        "ConnectError",  # httpx
        "PoolTimeout",
        "ConnectTimeout",  # httpx, requests
        "ClientConnectorError",  # aiohttp
        "ConnectionTimeoutError",
        "NewConnectionError",  # urllib3
        "ConnectTimeoutError",  # urllib3, botocore
        "EndpointConnectionError",  # botocore
    }
)
_INTERRUPTED = frozenset(
    {
        "TimeoutError",
        "ConnectionError",
        "IncompleteRead",
        "TimeoutException",  # httpx
        "NetworkError",
        "RemoteProtocolError",
        "Timeout",  # requests
        "ChunkedEncodingError",
        "ClientConnectionError",  # aiohttp
        "ClientPayloadError",
        "ProtocolError",  # urllib3
        "HTTPClientError",  # botocore
        "APIConnectionError",  # openai, anthropic, stripe
    }
)


class InDoubt(ToolError):
    """A failure that the model may read, but that does not say how far the tool had got. A write is then unknown."""


@dataclass(frozen=True, slots=True)
class Fault:
    transient: bool = False
    rejected: bool = False
    """The other side certainly did nothing."""
    status: int | None = None
    retry_after: float | None = None


def classify(error: BaseException) -> Fault:
    try:
        fault = _classify(error)
    except Exception:  # Its attributes are anybody's code.
        return Fault()
    return replace(fault, rejected=False) if fault.rejected and _follows_redirect(error) else fault


def _follows_redirect(error: BaseException) -> bool:
    """Then the refusal is of another request than the one that may have acted. In urllib, only the stack shows it."""
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    return not functions.isdisjoint(("http_error_302", "resolve_redirects"))


def _classify(error: BaseException) -> Fault:
    if isinstance(error, ToolError):
        return Fault(transient=error.retryable, rejected=not isinstance(error, InDoubt))
    transient = False
    link: Any = error
    for _ in range(10):  # Clients wrap the real cause a few levels deep.
        if not isinstance(link, BaseException):
            break
        if status := _status(link):
            response = getattr(link, "response", link)
            is_rejected = status < 500 and not getattr(response, "history", None)  # Of redirects.
            wait = retry_after(getattr(response, "headers", None) or getattr(link, "headers", None) or {})
            return Fault(status == 429 or status >= 500, is_rejected, status, wait)
        names = _class_names(link)
        if names & _NEVER_CONNECTED:
            return Fault(transient=True, rejected=True)
        transient = transient or bool(names & _INTERRUPTED)
        if isinstance(link, ConnectionError | TimeoutError):
            break
        link = link.__cause__ or getattr(link, "reason", None) or next(iter(link.args), None)
    return Fault(transient)


def _status(error: BaseException) -> int | None:
    # aiohttp reports a response that it cannot parse as a 400, though the request may well have been served.
    if "HttpProcessingError" in _class_names(error) | _class_names(error.__cause__):
        return None
    response = getattr(error, "response", None)
    candidates = [getattr(error, name, None) for name in ("status_code", "status", "http_status")]
    candidates.append(getattr(response, "status_code", None))
    if isinstance(response, dict):
        candidates.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((status for status in candidates if isinstance(status, int) and 400 <= status < 600), None)


def _class_names(error: object) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}
