"""The dialects, and the providers that speak them."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING

from ferrule.text import require_known

if TYPE_CHECKING:
    from ferrule.models.codec import Codec

DIALECTS = {
    "openai-chat": ("chat", "ChatCodec"),
    "openai": ("responses", "ResponsesCodec"),
    "anthropic": ("anthropic", "AnthropicCodec"),
    "gemini": ("gemini", "GeminiCodec"),
    "bedrock": ("bedrock", "BedrockCodec"),
}
PROVIDERS = {name: name for name in DIALECTS} | {
    "azure": "openai",
    "azure-chat": "openai-chat",
    "ollama": "openai-chat",
}
"""The dialect that each prefix of a model's name stands for."""


@functools.cache
def codec_for(dialect: str) -> Codec:
    require_known("dialect", [dialect], DIALECTS)
    module, name = DIALECTS[dialect]
    codec: Codec = getattr(importlib.import_module(f"ferrule.models.dialects.{module}"), name)()
    return codec
