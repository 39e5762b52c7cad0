"""Where each provider is, how it is spoken to, and which variables configure it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ferrule.errors import UsageError
from ferrule.models import anthropic
from ferrule.models.chat import ChatCodec
from ferrule.models.codec import Codec
from ferrule.text import did_you_mean

CODECS: Mapping[str, Codec] = {codec.dialect: codec for codec in (ChatCodec(), anthropic.AnthropicCodec())}


def codec_for(dialect: str) -> Codec:
    if dialect not in CODECS:
        raise UsageError(
            f"Unknown dialect {dialect!r}.{did_you_mean(dialect, CODECS)} The dialects are {', '.join(CODECS)}."
        )
    return CODECS[dialect]


@dataclass(frozen=True, slots=True)
class Provider:
    dialect: str
    default_url: str
    url_variable: str
    path: str
    key_variables: tuple[str, ...] = ()
    """A key is required only at the default address: a server of one's own often has none."""
    headers: Mapping[str, str] = field(default_factory=dict)
    tidy_url: Callable[[str], str] = str


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is often a bare host, with or without its port."""
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return host.removesuffix("/v1")


PROVIDERS: Mapping[str, Provider] = {
    "openai-chat": Provider(
        "openai-chat",
        "https://api.openai.com/v1",
        "OPENAI_BASE_URL",
        "/chat/completions",
        ("OPENAI_API_KEY",),
    ),
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "/v1/messages",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        {"anthropic-version": anthropic.VERSION},
    ),
    "ollama": Provider(
        "openai-chat", "http://127.0.0.1:11434", "OLLAMA_HOST", "/v1/chat/completions", tidy_url=_ollama_url
    ),
}
