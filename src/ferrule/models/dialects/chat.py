"""OpenAI Chat Completions, which Ollama, vLLM, llama.cpp and many hosts also speak."""

from __future__ import annotations

from collections.abc import Sequence

import jiter

from ferrule.media import File
from ferrule.models.arguments import replayable_text
from ferrule.models.body import array, encode_object
from ferrule.models.codec import PDF, VIEWABLE_IMAGES, Codec, Target, Turn, attachment_label, attachments
from ferrule.models.dialects.chat_stream import ChatReader
from ferrule.models.history import ACKNOWLEDGEMENT
from ferrule.models.messages import Opaque, Reply, ToolResult
from ferrule.models.profiles import Profile
from ferrule.models.schemas import CompiledTool
from ferrule.names import wire_name
from ferrule.text import Json


class ChatCodec(Codec):
    dialect = "openai-chat"
    reader = ChatReader
    reserved = ("messages",)

    def tool(self, tool: CompiledTool) -> Json:
        return {"type": "function", "function": tool.definition("parameters")}

    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        text, calls = reply.text, reply.calls
        if not text and not calls:
            return []
        item: Json = {"role": "assistant", "content": text or None}
        if calls:
            item["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": wire_name(call.name), "arguments": replayable_text(call.arguments)},
                    **(call.extra or {}),
                }
                for call in calls
            ]
        if profile.needs_reasoning:
            item["reasoning_content"] = ""
        if isinstance(state := reply.parts[0], Opaque):
            item |= state.data
            if text and "content" in state.data:
                item["content"] = [*item["content"], {"type": "text", "text": text}]
        return [item]

    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]:
        items: list[Json] = []
        files: list[Json] = []
        for result in results:
            items.append({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
            if result.files and (parts := attachments(result, profile, _attachment)):
                files += [{"type": "text", "text": attachment_label(result)}, *parts]
        # A tool message holds only text, so files follow in a message of their own.
        if files and profile.alternates:
            items.append(self.words(ACKNOWLEDGEMENT, from_user=False))
        return [*items, {"role": "user", "content": files}] if files else items

    def body(self, turn: Turn, target: Target) -> bytes:
        instructions, history, toolkit, choice, _ = turn
        fields: Json = {"model": target.model, "stream": True}
        demands: Json = {}
        if target.options.get("stream", True):
            fields["stream_options"] = {"include_usage": True}
        if toolkit.encoded:
            fields["tools"] = toolkit.encoded
        if choice.name:
            demands["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
        elif choice.mode != "auto":
            demands["tool_choice"] = choice.mode
        if toolkit.output:
            demands["response_format"] = {"type": "json_schema", "json_schema": toolkit.output.definition("schema")}
        if instructions:
            history.insert(0, jiter.to_json({"role": "system", "content": instructions}))
        fields["messages"] = array(history)
        return encode_object(fields, target.options, demands)


def _attachment(file: File) -> Json | None:
    if file.media_type in VIEWABLE_IMAGES:
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    if file.media_type == PDF:
        return {"type": "file", "file": {"filename": file.name or "result.pdf", "file_data": file.data_url}}
    return None
