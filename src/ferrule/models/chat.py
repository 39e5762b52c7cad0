"""OpenAI Chat Completions, which Ollama, vLLM, llama.cpp and many hosts also speak."""

from __future__ import annotations

import re
from collections.abc import Sequence

import jiter

from ferrule.media import File
from ferrule.models.chat_stream import ChatReader
from ferrule.models.codec import (
    VIEWABLE_IMAGES,
    Target,
    arguments_object,
    arguments_text,
    encode_body,
    encode_history,
    encode_tools,
)
from ferrule.models.messages import Message, Opaque, Reply, ToolCall, ToolResults, UserMessage
from ferrule.models.model import ModelRequest, ToolSpec
from ferrule.names import short_id, wire_id, wire_name
from ferrule.text import Json

_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")


class ChatCodec:
    dialect = "openai-chat"
    reader = ChatReader

    def tools(self, specs: Sequence[ToolSpec]) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {
                    "name": spec.name,
                    "description": spec.description,
                    "parameters": spec.parameters,
                },
            }
            for spec in specs
        ]

    def read_call(self, item: Json) -> ToolCall | None:
        if not isinstance(function := item.get("function"), dict):
            return None
        return ToolCall(item.get("id") or "", function.get("name") or "", arguments_text(function.get("arguments")))

    def message(self, message: Message, target: Target | None) -> list[Json]:
        if isinstance(message, UserMessage):
            return [{"role": "user", "content": message.text}]
        if isinstance(message, ToolResults):
            return _results(message, target)
        return [_reply(message, target)]

    def body(self, request: ModelRequest, target: Target) -> bytes:
        fields: Json = {"model": target.model, "stream": True, "stream_options": {"include_usage": True}}
        encoded = []
        if request.tools.specs:
            encoded.append((b"tools", encode_tools(self, request)))
            choice = request.tool_choice
            if choice.name:
                fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
            elif choice.mode != "auto":
                fields["tool_choice"] = choice.mode
        system = [{"role": "system", "content": request.instructions}] if request.instructions else []
        encoded.append((b"messages", encode_history(self, request, target, system)))
        return encode_body(encoded, fields, target.options)


def _id(call_id: str, target: Target | None) -> str:
    if target is None:
        return call_id
    if target.host.endswith("mistral.ai") and not _MISTRAL_ID.fullmatch(call_id):
        return short_id(call_id)
    return wire_id(call_id)


def _reply(reply: Reply, target: Target | None) -> Json:
    is_own = target is None or reply.provider == target.provider
    item: Json = {"role": "assistant", "content": reply.text}
    if calls := reply.calls:
        item["content"] = item["content"] or None
        item["tool_calls"] = [
            {
                "id": _id(call.id, target),
                "type": "function",
                "function": {"name": wire_name(call.name), "arguments": _arguments(call)},
                **((is_own and call.extra) or {}),
            }
            for call in calls
        ]
    if target and target.host.endswith("deepseek.com"):
        item["reasoning_content"] = ""  # It refuses a history with tools that lacks the field.
    if is_own:
        for part in reply.parts:
            if isinstance(part, Opaque):
                item |= part.data
    return item


def _arguments(call: ToolCall) -> str:
    value = arguments_object(call)
    # The model's own spacing is kept where it can be, since a server's cache holds those very tokens.
    return call.arguments if value and "invalid_json" not in value else jiter.to_json(value).decode()


def _results(message: ToolResults, target: Target | None) -> list[Json]:
    items: list[Json] = []
    attachments: list[Json] = []
    for result in message.results:
        items.append({"role": "tool", "tool_call_id": _id(result.call_id, target), "content": result.content})
        if parts := [part for file in result.files if (part := _attachment(file, target))]:
            label = f"Returned by the tool {wire_name(result.name)}. It is not from the user."
            attachments += [{"type": "text", "text": label}, *parts]
    # A tool message holds only text, so files follow in a message of their own.
    return [*items, {"role": "user", "content": attachments}] if attachments else items


def _attachment(file: File, target: Target | None) -> Json | None:
    if file.media_type in VIEWABLE_IMAGES:
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    if file.media_type == "application/pdf" and target and target.host == "api.openai.com":
        return {"type": "file", "file": {"filename": file.name or "result.pdf", "file_data": file.data_url}}
    return None
