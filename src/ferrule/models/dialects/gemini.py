"""Gemini's Interactions API."""

from __future__ import annotations

from collections.abc import Sequence

from ferrule.media import File
from ferrule.models.arguments import arguments_object
from ferrule.models.body import array, encode_object
from ferrule.models.codec import PDF, Codec, Target, Turn, attachments
from ferrule.models.dialects.gemini_stream import GeminiReader
from ferrule.models.messages import Opaque, Reply, Text, ToolResult
from ferrule.models.profiles import Profile
from ferrule.models.schemas import CompiledTool
from ferrule.names import wire_name
from ferrule.text import Json

# "skip_thought_signature_validator" in base64, which Google documents for calls that Gemini did not make.
_FOREIGN_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
# What Gemini is known to take in a result. Any other file is left as its placeholder.
_KINDS = {"image/png": "image", "image/jpeg": "image", "image/webp": "image", PDF: "document", "text/csv": "document"}


class GeminiCodec(Codec):
    dialect = "gemini"
    reader = GeminiReader
    reserved = ("input", "continuation_token")

    def tool(self, tool: CompiledTool) -> Json:
        # Strictness is asked for once, for the whole request.
        return {"type": "function", **tool._replace(is_strict=False).definition("parameters")}

    def words(self, text: str, *, from_user: bool) -> Json:
        return {"type": "user_input" if from_user else "model_output", "content": [{"type": "text", "text": text}]}

    def reply(self, reply: Reply, profile: Profile) -> list[Json]:
        steps: list[Json] = []
        signature = {} if reply.provider else {"signature": _FOREIGN_SIGNATURE}
        for part in reply.parts:
            if isinstance(part, Opaque):
                # A thought that was cut off has no signature.
                if part.data["type"] != "thought" or part.data.get("signature"):
                    steps.append(part.data)
            elif not isinstance(part, Text):
                call = {"id": part.id, "name": wire_name(part.name), "arguments": arguments_object(part.arguments)}
                steps.append({"type": "function_call", **call, **(part.extra or {}), **signature})
                signature = {}
            elif part.text:
                steps.append(self.words(part.text, from_user=False) | (part.extra or {}))
        return steps if any(step["type"] != "thought" for step in steps) else []

    def results(self, results: Sequence[ToolResult], profile: Profile) -> list[Json]:
        steps = []
        for result in results:
            files = result.files and attachments(result, profile, _attachment)
            step: Json = {
                "type": "function_result",
                "call_id": result.call_id,
                "name": wire_name(result.name),
                "result": [{"type": "text", "text": result.content}, *files] if files else result.content,
            }
            steps.append(step | {"is_error": True} if result.is_error else step)
        return steps

    def body(self, turn: Turn, target: Target) -> bytes:
        instructions, history, toolkit, choice, streams_arguments = turn
        options = target.options
        fields: Json = {"model": target.model, "stream": True, "store": False}
        demands: Json = {}
        if instructions and isinstance(more := options.get("system_instruction"), str):
            demands["system_instruction"] = f"{instructions}\n\n{more}"
        elif instructions:
            fields["system_instruction"] = instructions
        if toolkit.encoded:
            fields["tools"] = toolkit.encoded
            config: Json = {"tool_choice": "validated"} if toolkit.strict == len(toolkit.names) else {}
            if streams_arguments and target.profile.streams_arguments and options.get("stream", True):
                config["stream_function_call_arguments"] = True
            if config:
                fields["generation_config"] = config
        if choice.name:
            demands["generation_config"] = {"tool_choice": {"allowed_tools": {"mode": "any", "tools": [choice.name]}}}
        elif choice.mode != "auto":
            demands["generation_config"] = {"tool_choice": "any" if choice.mode == "required" else "none"}
        if toolkit.output:
            schema = toolkit.output.described_schema
            demands["response_format"] = {"type": "text", "mime_type": "application/json", "schema": schema}
        fields["input"] = array(history)
        return encode_object(fields, options, demands)


def _attachment(file: File) -> Json | None:
    kind = _KINDS.get(file.media_type)
    return {"type": kind, "mime_type": file.media_type, "data": file.base64} if kind else None
