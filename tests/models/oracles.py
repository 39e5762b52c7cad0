"""Checks a request body against the official SDKs' own types, and against the rules that types cannot hold."""

import functools
import re

import jsonschema_rs
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from benchmarks.schemas import violations

# Compatible servers need the first back, and Google documents the second, but neither SDK types them.
UNTYPED = {"ChatCompletionAssistantMessageParam": "reasoning_content", "FunctionCallStepParam": "signature"}


def check_request(wire, body):
    if wire.dialect == "bedrock":
        problems = list(shape_problems({"modelId": wire.model, **body}, _converse_shape(), "body"))
    else:
        problems = type_problems(body, wire.dialect)
    assert not problems, problems
    for tool in wire.tools(body):
        if tool.get("type", "function") == "function":
            assert not (broken := violations(wire.dialect, tool)), broken
    _check_pairs(list(wire.exchanges(body)))
    _HISTORY_RULES.get(wire.dialect, len)(body)


class _Closed(GenerateJsonSchema):
    """The JSON that an SDK's type takes: no unknown keys, and none of the SDK's own objects, which allow any."""

    def typed_dict_schema(self, schema):
        found = super().typed_dict_schema(schema)
        properties = found["properties"] = {name.removesuffix("_"): it for name, it in found["properties"].items()}
        if untyped := UNTYPED.get(schema["cls"].__name__):
            properties[untyped] = {}
        return found | {"additionalProperties": False}

    def model_schema(self, schema):
        return {"not": {}}

    is_instance_schema = model_schema


@functools.cache
def _validator(dialect):
    if dialect == "openai-chat":
        from openai.types.chat.completion_create_params import CompletionCreateParams as Request
    elif dialect == "openai":
        from openai.types.responses.response_create_params import ResponseCreateParams as Request
    elif dialect == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParams as Request
    else:
        from google.genai._gaos.types.interactions import CreateModelInteractionParam as Request
    adapter = TypeAdapter(list[Request], config={"arbitrary_types_allowed": True})  # A TypedDict takes no config.
    return jsonschema_rs.validator_for(adapter.json_schema(schema_generator=_Closed))


def type_problems(body, dialect):
    """The deepest come first, since the others are mostly about members of a union that were never meant."""
    validator = _validator(dialect)
    errors = [] if validator.is_valid([body]) else validator.evaluate([body]).errors()
    return sorted({(it["instanceLocation"], it["error"][:200]) for it in errors}, key=lambda it: -it[0].count("/"))


@functools.cache
def _converse_shape():
    import botocore.session

    return botocore.session.Session().get_service_model("bedrock-runtime").operation_model("ConverseStream").input_shape


def shape_problems(value, shape, path):
    """The same for botocore's service model, with the patterns and enums that its own validator skips."""
    rules = shape.metadata
    if rules.get("document"):
        return
    expected = {"structure": dict, "map": dict, "list": list, "boolean": bool, "string": str, "blob": str}
    if not isinstance(value, expected.get(shape.type_name, int | float)):
        yield f"{path}: not a {shape.type_name}"
        return
    size = value if isinstance(value, int | float) else len(value)
    if not rules.get("min", size) <= size <= rules.get("max", size) or (rules.get("union") and size != 1):
        yield f"{path}: wrong size"
    if value not in rules.get("enum", [value]) or ("pattern" in rules and not re.fullmatch(rules["pattern"], value)):
        yield f"{path}: {value!r} is not allowed"
    if shape.type_name == "list":
        for at, item in enumerate(value):
            yield from shape_problems(item, shape.member, f"{path}[{at}]")
    elif shape.type_name == "structure":
        yield from (f"{path}.{key}: missing" for key in shape.required_members if key not in value)
        yield from (f"{path}.{key}: unknown" for key in value.keys() - shape.members.keys())
        for key in value.keys() & shape.members.keys():
            yield from shape_problems(value[key], shape.members[key], f"{path}.{key}")


def _check_pairs(exchanges):
    calls = [call_id for kind, call_id, _ in exchanges if kind == "call"]
    assert calls == [call_id for kind, call_id, _ in exchanges if kind == "result"]
    assert len(set(calls)) == len(calls)
    assert all(0 < len(call_id) <= 64 for call_id in calls)
    assert all(isinstance(value, dict) if kind == "call" else value for kind, _, value in exchanges)


def _anthropic_rules(body):
    assert body["messages"][0]["role"] == "user"
    assert str(body).count("cache_control") <= 4
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert blocks[-1]["type"] != "thinking"
        for block in blocks:
            assert block.get("text", "words").strip()
            assert re.fullmatch(r"[A-Za-z0-9_-]+", block.get("id", "id") + block.get("name", ""))


def _gemini_rules(body):
    assert body["input"][0]["type"] == "user_input"
    assert body["input"][-1]["type"] in ("user_input", "function_result")
    names = {step["id"]: step["name"] for step in body["input"] if step["type"] == "function_call"}
    assert all(step["name"] == names[step["call_id"]] for step in body["input"] if step["type"] == "function_result")


def _bedrock_rules(body):
    roles = [message["role"] for message in body["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    assert str(body).count("cachePoint") <= 4
    for message in body["messages"]:
        assert message["content"]
        assert all(block.get("text", "words").strip() for block in message["content"])
        assert "toolConfig" in body or not any("toolUse" in block for block in message["content"])


_HISTORY_RULES = {"anthropic": _anthropic_rules, "gemini": _gemini_rules, "bedrock": _bedrock_rules}
