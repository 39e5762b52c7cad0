"""OpenAI Responses."""

from __future__ import annotations

from collections.abc import Sequence

import jiter

from ferrule.media import File
from ferrule.models.arguments import replayable_text
from ferrule.models.body import array, encode_object
from ferrule.models.codec import PDF, VIEWABLE_IMAGES, Codec, Target, Turn, attachments
from ferrule.models.dialects.responses_stream import ResponsesReader
from ferrule.models.messages import Message, Opaque, Part, Reply, Text, ToolResult
from ferrule.models.model import Offer
from ferrule.models.profiles import Profile
from ferrule.models.schemas import CompiledTool
from ferrule.names import wire_name
from ferrule.text import Json


class ResponsesCodec(Codec):
    dialect = "openai"
    reader = ResponsesReader
    reserved = ("input",)

    def tool(self, tool: CompiledTool) -> Json:
        # Left unsaid, strictness is tried, and every optional parameter becomes required.
        return {"type": "function", **tool.definition("parameters"), "strict": tool.is_strict}

    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        parts = [part for part in reply.parts if not isinstance(part, Opaque) or _is_readable(part.data)]
        keeps_ids = len(parts) == len(reply.parts)  # An item with an id needs the reasoning that led to it.
        while parts and isinstance(last := parts[-1], Opaque) and last.data["type"] == "reasoning":
            parts.pop()  # And reasoning needs the item that it led to.
        return [_item(part, keeps_ids) for part in parts]

    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]:
        items = []
        for result in results:
            files = result.files and attachments(result, profile, _attachment)
            output = [{"type": "input_text", "text": result.content}, *files] if files else result.content
            items.append({"type": "function_call_output", "call_id": result.call_id, "output": output})
        return items

    def can_add(self, offer: Offer) -> bool:
        return True

    def add(self, tools: Sequence[CompiledTool], offer: Offer, after: Message, encoded: bytes) -> bytes:
        item = {"type": "additional_tools", "role": "developer", "tools": [self.tool(tool) for tool in tools]}
        return b"%b,%b" % (encoded, jiter.to_json(item))

    def body(self, turn: Turn, target: Target) -> bytes:
        instructions, history, toolkit, choice, _ = turn
        fields: Json = {"model": target.model, "stream": True, "store": False}
        demands: Json = {}
        if toolkit.encoded:
            fields["tools"] = toolkit.encoded
        if choice.mode != "auto":
            demands["tool_choice"] = {"type": "function", "name": choice.name} if choice.name else choice.mode
        if toolkit.output:
            demands["text"] = {"format": {"type": "json_schema", **toolkit.output.definition("schema")}}
        if instructions:
            # Some models never cache the top-level `instructions`.
            history.insert(0, jiter.to_json({"role": "system", "content": instructions}))
        fields["input"] = array(history)
        return encode_object(fields, target.options, demands)


def _is_readable(item: Json) -> bool:
    """Reasoning that is only an id points into storage, where the conversation usually is not."""
    return item["type"] != "reasoning" or bool(item.get("encrypted_content") or item.get("content"))


def _item(part: Part, keeps_ids: bool) -> Json:
    if isinstance(part, Opaque):
        return part.data
    extra = dict(part.extra or {})
    if not keeps_ids:
        extra.pop("id", None)
    if not isinstance(part, Text):
        call = {"call_id": part.id, "name": wire_name(part.name), "arguments": replayable_text(part.arguments)}
        return {"type": "function_call", **call, **extra}
    annotations = extra.pop("annotations", [])
    if "id" not in extra:
        return {"role": "assistant", "content": part.text, **extra}
    content = [{"type": "output_text", "text": part.text, "annotations": annotations}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content, **extra}


def _attachment(file: File) -> Json | None:
    if file.media_type in VIEWABLE_IMAGES:
        return {"type": "input_image", "image_url": file.data_url}
    if file.media_type == PDF:
        return {"type": "input_file", "filename": file.name or "result.pdf", "file_data": file.data_url}
    return None
