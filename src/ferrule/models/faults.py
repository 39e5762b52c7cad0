"""What a provider's error says, and whether trying again could help."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ferrule.errors import ModelError
from ferrule.models.windows import says_too_long
from ferrule.text import one_line

POLICY_BLOCKS = ("bio_policy", "cyber_policy", "misalignment_policy_violation", "content_filter")
_TRANSIENT_STATUSES = frozenset({408, 409, 424, 429})
_LASTING_STATUSES = frozenset({501, 505})
# A limit that no wait of a minute or two will lift. "billing" alone is no sign: Google names it for any rate limit.
_OUT_OF_QUOTA = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
    "quota_exceeded",
    "billing_not_active",
    "billing_hard_limit_reached",
    "spending cap",
    "spending limit",
    "insufficient balance",
    "request too large for",
    "perday",
    "tokens per day",
)
# An error inside a stream has no status of its own, only a name. One that is not listed may pass.
_STATUSES = {
    "validationException": 400,
    "invalid_request_error": 400,
    "invalid_request": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "data_residency_mismatch": 400,
    "parameter_unknown": 400,
    "failed_precondition": 400,
    "out_of_range": 400,
    "authentication_error": 401,
    "authentication": 401,
    "billing_error": 402,
    "payment_required": 402,
    "permission_error": 403,
    "permission_denied": 403,
    "accessDeniedException": 403,
    "not_found_error": 404,
    "not_found": 404,
    "model_not_found": 404,
    "request_too_large": 413,
}


class PromptBlocked(ModelError):
    """A provider's filter refused the prompt. No other model is asked in its place."""


def provider_error(body: Any, status: int | None = None) -> ModelError:
    """The error in a response. One inside a stream has no `status`."""
    if isinstance(body, list) and body:
        body = body[0]  # Google's gateway wraps its errors.
    error = (body.get("error") or body) if isinstance(body, dict) else body
    message = str(error)
    if isinstance(error, dict):
        message = str(error.get("message") or error.get("Message") or error)
        status = status or _status_of(error)
    texts = list(_texts("", error))
    said = "\n".join(text for key, text in texts if key != "failed_generation").lower()
    may_pass = status is None or (status >= 500 and status not in _LASTING_STATUSES) or status in _TRANSIENT_STATUSES
    # A model that wrote a bad call may well write a good one next time.
    transient = (may_pass or "tool_use_failed" in said) and not any(mark in said for mark in _OUT_OF_QUOTA)
    if status != 429 and says_too_long(said):
        transient = False
        if not says_too_long(one_line(message, 500)):  # Only its code says so, or a provider behind this one.
            message = f"The context length is exceeded: {message}"
    delays = (float(text[:-1]) for key, text in texts if key == "retryDelay" and re.fullmatch(r"\d+(\.\d+)?s", text))
    kind = PromptBlocked if any(key == "code" and text in POLICY_BLOCKS for key, text in texts) else ModelError
    return kind(one_line(message, 500), status=status, transient=transient, retry_after=next(delays, None))


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Every string in an error with its key, since each provider nests its codes in a way of its own."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from _texts(name, member)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)


def _status_of(error: dict[str, Any]) -> int | None:
    for key in ("status_code", "status", "code", "type"):
        if isinstance(value := error.get(key), int) and value >= 400:
            return value
        if isinstance(value, str) and (value in _STATUSES or "image" in value):
            return _STATUSES.get(value, 400)
    return None
