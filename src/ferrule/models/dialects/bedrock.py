"""Amazon Bedrock's Converse API."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence

import jiter

from ferrule.media import File
from ferrule.models.arguments import arguments_object
from ferrule.models.body import array, encode_object
from ferrule.models.codec import PDF, VIEWABLE_IMAGES, Codec, Target, Turn, attachment_label, attachments
from ferrule.models.dialects.bedrock_stream import BedrockReader
from ferrule.models.history import ACKNOWLEDGEMENT
from ferrule.models.messages import Opaque, Reply, Text, ToolResult, ToolResults
from ferrule.models.profiles import Profile
from ferrule.models.schemas import CompiledTool
from ferrule.names import short_id, wire_id, wire_name
from ferrule.text import Json

_CALL_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_CACHE_POINT = {"cachePoint": {"type": "default"}}
_ENCODED_CACHE_POINT = jiter.to_json(_CACHE_POINT)
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENT_FORMATS = {
    PDF: "pdf",
    "text/csv": "csv",
    "text/html": "html",
    "text/plain": "txt",
    "text/markdown": "md",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
}
# A history with tool blocks is refused unless the request has a tool.
_STAND_IN = jiter.to_json(
    [
        {
            "toolSpec": {
                "name": "no_tool",
                "description": "No tool is available. Never call this.",
                "inputSchema": {"json": {"type": "object", "properties": {}}},
            }
        }
    ]
)


class BedrockCodec(Codec):
    dialect = "bedrock"
    reader = BedrockReader
    reserved = ("messages",)

    def tool(self, tool: CompiledTool) -> Json:
        definition = tool.definition("inputSchema")
        return {"toolSpec": definition | {"inputSchema": {"json": tool.schema}}}

    def words(self, text: str, *, from_user: bool) -> Json:
        return {"role": "user" if from_user else "assistant", "content": [{"text": text}]}

    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        blocks: list[Json] = []
        for part in reply.parts:
            if isinstance(part, Opaque):
                blocks.append(part.data)
            elif not isinstance(part, Text):
                call = {"toolUseId": _id(part.id), "name": wire_name(part.name)}
                blocks.append({"toolUse": {**call, "input": arguments_object(part.arguments)}})
            elif part.text.strip():
                blocks.append({"text": part.text})
        while blocks and "reasoningContent" in blocks[-1]:
            blocks.pop()  # It was cut off, and a message may not end in it.
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]:
        blocks: list[Json] = []
        following: list[Json] = []
        for result in results:
            block: Json = {"toolUseId": _id(result.call_id), "content": [{"text": result.content}]}
            if result.is_error:
                if profile.error_status:
                    block["status"] = "error"
            elif result.files and (files := _files(result, profile)):
                if profile.files_in_results:
                    block["content"] += files
                else:
                    following += [*files, {"text": attachment_label(result)}]
            blocks.append({"toolResult": block})
        message = {"role": "user", "content": blocks}
        if not following:
            return [message]
        # These models want results alone in their turn.
        return [message, self.words(ACKNOWLEDGEMENT, from_user=False), {"role": "user", "content": following}]

    def message(self, message: ToolResults) -> list[Json]:
        """botocore takes the bytes of a file as they are, and encodes them itself."""
        messages = super().message(message)
        for block in messages[0]["content"]:
            for content in block["toolResult"]["content"][1:]:
                source = (content.get("image") or content["document"])["source"]
                source["bytes"] = base64.b64decode(source["bytes"])
        return messages

    def body(self, turn: Turn, target: Target) -> bytes:
        instructions, history, toolkit, choice, _ = turn
        profile, options = target.profile, target.options
        fields: Json = {"inferenceConfig": {"maxTokens": profile.max_tokens}} if profile.max_tokens else {}
        demands: Json = {}
        tools = toolkit.encoded
        if not tools or choice.mode == "none":
            # Converse has no way to forbid calls but to offer no tools, which such a history rules out.
            has_calls = any(b'{"toolUse":' in item for item in history)
            tools = (tools or _STAND_IN) if has_calls else b""
            if has_calls and profile.forbids_calls:
                demands["additionalModelRequestFields"] = {"tool_choice": {"type": "none"}}
        if tools and "tools" in profile.cache_points and not instructions:
            tools = array([tools[1:-1], _ENCODED_CACHE_POINT])
        options = dict(options)
        options.pop("stream", None)  # It has chosen the address.
        tool_options = options.pop("toolConfig") if isinstance(options.get("toolConfig"), dict) else {}
        if tools or "tools" in tool_options:
            fields["toolConfig"] = _tool_config(tools, turn, tool_options)
        if instructions:
            fields["system"] = [{"text": instructions}, *[_CACHE_POINT] * ("system" in profile.cache_points)]
        if history and "messages" in profile.cache_points:
            history[-1] = b"%b,%b]}" % (history[-1][:-2], _ENCODED_CACHE_POINT)
        fields["messages"] = array(history)
        if output := toolkit.output:
            schema = {"name": output.name, "schema": jiter.to_json(output.described_schema).decode()}
            demands["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}
        return encode_object(fields, options, demands)


def _tool_config(tools: bytes, turn: Turn, options: Json) -> bytes:
    if turn.choice.mode == "required":
        forced = {"tool": {"name": turn.choice.name}} if turn.choice.name else {"any": {}}
        options = options | {"toolChoice": forced}
    return encode_object({"tools": tools} if tools else {}, options)


def _id(call_id: str) -> str:
    return call_id if _CALL_ID.fullmatch(call_id) else wire_id(call_id)


def _files(result: ToolResult, profile: Profile) -> list[Json]:
    files = attachments(result, profile, _attachment)
    for position, file in enumerate(files):
        if "document" in file:
            # Names must differ, and a file's own name could carry instructions.
            file["document"]["name"] = f"file-{short_id(result.call_id)}-{position + 1}"
    return files


def _attachment(file: File) -> Json | None:
    if file.media_type in VIEWABLE_IMAGES:
        return {"image": {"format": file.media_type.removeprefix("image/"), "source": {"bytes": file.base64}}}
    if kind := _DOCUMENT_FORMATS.get(file.media_type):
        return {"document": {"format": kind, "source": {"bytes": file.base64}}}
    return None
