"""What a reply cost, by the list prices that ship with genai-prices."""

from __future__ import annotations

from datetime import UTC, datetime

from ferrule.models.messages import Reply

_VENDORS = {
    "openai-chat": "openai",
    "openai": "openai",
    "azure": "azure",
    "azure-chat": "azure",
    "anthropic": "anthropic",
    "gemini": "google",
    "bedrock": "aws",
}


def cost_of(reply: Reply, at: float | None = None) -> float | None:
    """US dollars, or None if the price or the usage is not known."""
    prefix, _, model = reply.model.partition(":")
    if reply.cost is not None or prefix == "local":
        return reply.cost or 0.0
    if prefix not in _VENDORS or not reply.usage.total_tokens:
        return None
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    try:
        vendor = get_snapshot().find_provider(None, None, f"https://{reply.provider.partition('@')[2]}").id
    except LookupError:
        vendor = _VENDORS[prefix]  # Most likely a gateway in front of the vendor whose dialect it speaks.
    usage = genai_prices.Usage(**reply.usage.dump())
    when = None if at is None else datetime.fromtimestamp(at, UTC)
    try:
        return float(
            genai_prices.calc_price(usage, model, provider_id=vendor, genai_request_timestamp=when).total_price
        )
    except (LookupError, ValueError):
        return None
