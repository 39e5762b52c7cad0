"""Anthropic Messages."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jiter

from ferrule.media import File
from ferrule.models.arguments import arguments_object
from ferrule.models.body import array, encode_object, merge
from ferrule.models.codec import PDF, VIEWABLE_IMAGES, Codec, Target, Turn, attachments
from ferrule.models.dialects.anthropic_stream import AnthropicReader
from ferrule.models.messages import Message, Opaque, Reply, Text, ToolResult, ToolResults
from ferrule.models.model import Offer, ToolChoice
from ferrule.models.profiles import Profile
from ferrule.models.schemas import CompiledTool
from ferrule.names import short_id, wire_id, wire_name
from ferrule.text import Json

_CACHING = {"cache_control": {"type": "ephemeral"}}
# The first deferred tool adds a preamble to the prompt, so one that is never loaded is there from the start.
_FIRST_DEFERRED = CompiledTool("ferrule_reserved", "Never call this.", {"type": "object", "properties": {}}, False)


class AnthropicCodec(Codec):
    dialect = "anthropic"
    reader = AnthropicReader
    reserved = ("messages",)

    def tool(self, tool: CompiledTool) -> Json:
        return tool.definition("input_schema")

    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        blocks: list[Json] = []
        for part in reply.parts:
            if isinstance(part, Opaque):
                # Thinking that was cut off has no signature.
                if part.data["type"] != "thinking" or part.data.get("signature"):
                    blocks.append(part.data)
            elif not isinstance(part, Text):
                call = {"id": wire_id(part.id), "name": wire_name(part.name), "input": arguments_object(part.arguments)}
                blocks.append({"type": "tool_use", **call, **(part.extra or {})})
            elif part.text.strip():
                blocks.append({"type": "text", "text": part.text, **(part.extra or {})})
        while blocks and blocks[-1]["type"].endswith("thinking"):
            blocks.pop()  # A message may not end in thinking.
        # An empty message is refused, whereas two user messages in a row are read as one.
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def abandoned(self, reply: Reply) -> Reply | None:
        """A server tool's call gets its result in the next reply, and is refused without one."""
        blocks = [part.data for part in reply.parts if isinstance(part, Opaque)]
        answered = {block.get("tool_use_id") for block in blocks}
        waiting = [Opaque(it) for it in blocks if it["type"].endswith("_tool_use") and it.get("id") not in answered]
        parts = [part for part in reply.parts if part not in waiting]
        return dataclasses.replace(reply, parts=parts) if waiting else None

    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]:
        return [{"role": "user", "content": [_result(each, wire_id(each.call_id), profile) for each in results]}]

    def message(self, message: ToolResults) -> list[Json]:
        return [{"role": "user", "content": [_result(each, each.call_id, Profile()) for each in message.results]}]

    def can_add(self, offer: Offer) -> bool:
        return offer.finder is not None

    def add(self, tools: Sequence[CompiledTool], offer: Offer, after: Message, encoded: bytes) -> bytes:
        """A deferred tool is loaded by a search's result that holds nothing but references."""
        references = [{"type": "tool_reference", "tool_name": tool.name} for tool in tools]
        for at, result in enumerate(after.results if isinstance(after, ToolResults) else ()):
            if result.name == offer.finder and not result.is_error:
                message = jiter.from_json(encoded)
                message["content"][at]["content"] = references
                return jiter.to_json(message)
        # The model did not search for these, so a search is written for it.
        query = " ".join(tool.name for tool in tools)
        call = {"type": "tool_use", "id": short_id(query), "name": offer.finder, "input": {"query": query}}
        found = {"type": "tool_result", "tool_use_id": call["id"], "content": references}
        search = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [found]}]
        return b"%b,%b" % (encoded, jiter.to_json(search)[1:-1])

    def body(self, turn: Turn, target: Target) -> bytes:
        instructions, history, toolkit, choice, _ = turn
        options = target.options
        if isinstance(more := options.get("system"), str):  # As a block, it is added to the instructions.
            options = {key: value for key, value in options.items() if key != "system"}
            options |= {"system": [{"type": "text", "text": more}]} if more.strip() else {}
        caching = _CACHING if target.profile.cache_points else {}
        if "cache_control" in options:
            caching = merge(caching, {"cache_control": options["cache_control"]})
        # The top-level mark follows the conversation. The other lets new conversations share its fixed start.
        fields: Json = {"model": target.model, "max_tokens": target.profile.max_tokens, "stream": True, **caching}
        if tools := toolkit.encoded:
            marks_tools = caching and not instructions
            fields["tools"] = b"%b,%b]" % (tools[:-2], jiter.to_json(caching)[1:]) if marks_tools else tools
        if toolkit.arrivals is not None:
            later = [_FIRST_DEFERRED, *(tool for tools in toolkit.arrivals.values() for tool in tools)]
            deferred = (jiter.to_json(self.tool(tool) | {"defer_loading": True}) for tool in later)
            fields["tools"] = array([fields["tools"][1:-1], *deferred])
        if "tool_choice" in options:
            fields["tool_choice"] = {"type": "auto"}  # So that an option can hold just `disable_parallel_tool_use`.
        if instructions:
            fields["system"] = [{"type": "text", "text": instructions, **caching}]
        fields["messages"] = array(history)
        demands: Json = {} if choice.mode == "auto" else {"tool_choice": _choice(choice, options.get("tool_choice"))}
        if toolkit.output:
            demands["output_config"] = {"format": {"type": "json_schema", "schema": toolkit.output.described_schema}}
        return encode_object(fields, options, demands)


def _choice(choice: ToolChoice, option: Json | None) -> Json:
    if choice.name:
        return {"type": "tool", "name": choice.name}
    if choice.mode == "required":
        return {"type": "any"}
    return dict.fromkeys(option or ()) | {"type": "none"}  # It takes no other field.


def _result(result: ToolResult, call_id: str, profile: Profile) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": call_id, "content": result.content}
    if result.is_error:
        block["is_error"] = True  # Such a result may hold only text.
    elif result.files and (files := attachments(result, profile, _attachment)):
        block["content"] = [{"type": "text", "text": result.content}, *files]
    return block


def _attachment(file: File) -> Json | None:
    if file.media_type not in VIEWABLE_IMAGES and file.media_type != PDF:
        return None
    return {
        "type": "document" if file.media_type == PDF else "image",
        "source": {"type": "base64", "media_type": file.media_type, "data": file.base64},
    }
