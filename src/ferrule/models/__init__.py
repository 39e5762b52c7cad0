"""Models, and the messages that they exchange."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ferrule.errors import UsageError
from ferrule.models.messages import (
    Message,
    Opaque,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    Usage,
    UserMessage,
)
from ferrule.models.model import Emit, Model, ModelRequest, Offer, ToolChoice, ToolLeftOutWarning, ToolSpec

if TYPE_CHECKING:
    from ferrule.models.fallback import FallbackModel
    from ferrule.models.hosted import HostedModel

__all__ = [
    "Emit",
    "FallbackModel",
    "HostedModel",
    "Message",
    "Model",
    "ModelRequest",
    "Offer",
    "Opaque",
    "Reply",
    "Text",
    "ToolCall",
    "ToolChoice",
    "ToolLeftOutWarning",
    "ToolResult",
    "ToolResults",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "resolve_model",
]

# Loaded on first use: the HTTP client alone takes a tenth of a second to import.
_MODULES = {"FallbackModel": "fallback", "HostedModel": "hosted"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def resolve_model(model: str | Model | Sequence[str | Model]) -> Model:
    """The model that a name stands for. A list is a chain that falls back."""
    if isinstance(model, str):
        prefix, _, source = model.partition(":")
        if prefix == "local":
            from ferrule.models.local import LocalModel

            return LocalModel(source) if source else LocalModel()
        from ferrule.models.hosted import HostedModel

        return HostedModel(model)
    if isinstance(model, Sequence):
        from ferrule.models.fallback import FallbackModel

        return FallbackModel(*model)
    if not callable(getattr(model, "reply", None)):
        raise UsageError(f'{type(model).__name__} is not a model. Pass "PROVIDER:MODEL", "local" or a Model.')
    return model
