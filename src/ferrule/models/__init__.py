"""Models, and the messages that they exchange."""

from __future__ import annotations

from ferrule.errors import UsageError
from ferrule.models.hosted import HostedModel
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
from ferrule.models.model import Emit, Model, ModelRequest, Offer, ToolChoice, ToolSpec

__all__ = [
    "Emit",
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
    "ToolResult",
    "ToolResults",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "resolve_model",
]


def resolve_model(model: str | Model) -> Model:
    """The model that a name stands for."""
    if not isinstance(model, str):
        if not callable(getattr(model, "reply", None)):
            raise UsageError(f'{type(model).__name__} is not a model. Pass "PROVIDER:MODEL", "local" or a Model.')
        return model
    prefix, _, source = model.partition(":")
    if prefix != "local":
        return HostedModel(model)
    from ferrule.models.local import LocalModel

    return LocalModel(source) if source else LocalModel()
