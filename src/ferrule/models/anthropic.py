"""Anthropic Messages."""

from __future__ import annotations

from collections.abc import Sequence

from ferrule.media import File
from ferrule.models.anthropic_stream import AnthropicReader
from ferrule.models.codec import (
    VIEWABLE_IMAGES,
    Target,
    arguments_object,
    arguments_text,
    encode_body,
    encode_history,
    encode_tools,
)
from ferrule.models.messages import (
    Message,
    Opaque,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from ferrule.models.model import ModelRequest, ToolSpec
from ferrule.names import wire_id, wire_name
from ferrule.text import Json

VERSION = "2026-10-21"
_MAX_TOKENS = 16_384


class AnthropicCodec:
    dialect = "anthropic"
    reader = AnthropicReader

    def tools(self, specs: Sequence[ToolSpec]) -> list[Json]:
        return [{"name": spec.name, "description": spec.description, "input_schema": spec.parameters} for spec in specs]

    def read_call(self, item: Json) -> ToolCall | None:
        if item.get("type") != "tool_use":
            return None
        return ToolCall(item.get("id") or "", item.get("name") or "", arguments_text(item.get("input")))

    def message(self, message: Message, target: Target | None) -> list[Json]:
        if isinstance(message, UserMessage):
            return [{"role": "user", "content": message.text}]
        if isinstance(message, ToolResults):
            return [{"role": "user", "content": [_result(result, target) for result in message.results]}]
        # An empty message is refused, whereas two user messages in a row are read as one.
        blocks = _blocks(message, target)
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def body(self, request: ModelRequest, target: Target) -> bytes:
        fields: Json = {
            "model": target.model,
            "max_tokens": _MAX_TOKENS,
            "stream": True,
            "cache_control": {"type": "ephemeral"},
        }
        if request.instructions:
            fields["system"] = request.instructions
        encoded = []
        if request.tools.specs:
            encoded.append((b"tools", encode_tools(self, request)))
            choice = request.tool_choice
            if choice.name:
                fields["tool_choice"] = {"type": "tool", "name": choice.name}
            elif choice.mode != "auto":
                fields["tool_choice"] = {"type": "any" if choice.mode == "required" else "none"}
        encoded.append((b"messages", encode_history(self, request, target)))
        return encode_body(encoded, fields, target.options)


def _blocks(reply: Reply, target: Target | None) -> list[Json]:
    is_own = target is None or reply.provider == target.provider
    blocks: list[Json] = []
    for part in reply.parts:
        if isinstance(part, Opaque):
            # Thinking that was cut off has no signature, and would be refused.
            if is_own and (part.data["type"] != "thinking" or part.data.get("signature")):
                blocks.append(part.data)
            continue
        extra = (is_own and part.extra) or {}
        if not isinstance(part, Text):
            call = {"id": wire_id(part.id), "name": wire_name(part.name), "input": arguments_object(part)}
            blocks.append({"type": "tool_use", **call, **extra})
        elif part.text.strip():
            blocks.append({"type": "text", "text": part.text, **extra})
    return blocks


def _result(result: ToolResult, target: Target | None) -> Json:
    block: Json = {
        "type": "tool_result",
        "tool_use_id": wire_id(result.call_id) if target else result.call_id,
        "content": result.content,
    }
    if result.is_error:
        block["is_error"] = True
    elif attachments := [attachment for file in result.files if (attachment := _attachment(file))]:
        block["content"] = [{"type": "text", "text": result.content}, *attachments]
    return block


def _attachment(file: File) -> Json | None:
    if file.media_type not in VIEWABLE_IMAGES and file.media_type != "application/pdf":
        return None
    return {
        "type": "image" if file.media_type in VIEWABLE_IMAGES else "document",
        "source": {"type": "base64", "media_type": file.media_type, "data": file.base64},
    }
