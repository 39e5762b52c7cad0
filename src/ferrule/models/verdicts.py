"""What a provider says at the end of a reply: why it stopped, and how many tokens it used."""

from __future__ import annotations

from typing import Any

from ferrule.models.faults import provider_error
from ferrule.models.messages import Finish

# One table serves all dialects, since gateways pass on the words of whichever provider is behind them.
_REASONS: dict[Finish, str] = {
    "stop": "stop end end_turn eos eos_token stop_sequence complete completed tool_calls tool_call tool_use "
    "function_call",
    "length": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered guardrail_intervened safety recitation prohibited_content "
    "blocklist spii sensitive",
    "invalid": "schema_enforcement_failed malformed_model_output malformed_tool_use malformed_function_call",
    "pause": "pause_turn compaction",
}
_FINISHES = {reason: finish for finish, reasons in _REASONS.items() for reason in reasons.split()}


def finish_of(reason: str) -> Finish:
    """A reason that is not known to mean a whole reply may mean a broken one, so it is a failure."""
    if finish := _FINISHES.get(reason.lower()):
        return finish
    raise provider_error(f"the server gave up on the reply ({reason})")


def count(tokens: Any) -> int:
    """Some servers send a count as text. One that cannot be read is not worth failing a reply for."""
    try:
        number = int(tokens or 0)
    except (TypeError, ValueError, OverflowError):
        return 0
    return number if 0 <= number < 2**40 else 0
