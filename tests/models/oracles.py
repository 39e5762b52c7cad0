"""Checks a request body against the official SDKs' own types, and against the rules that types cannot hold."""

import collections.abc
import functools
import re
import types
import typing

import typing_extensions

from benchmarks.schemas import violations

# Compatible servers need the first back, and Google documents the second, but neither SDK types them.
UNTYPED = {("ChatCompletionAssistantMessageParam", "reasoning_content"), ("FunctionCallStepParam", "signature")}
ALIASES = {"schema_": "schema", "async_": "async"}
WRAPPERS = (typing.Annotated, typing.Required, typing.NotRequired, typing_extensions.ReadOnly)


def check_request(wire, body):
    if wire.dialect == "bedrock":
        problems = list(shape_problems({"modelId": wire.model, **body}, _converse_shape(), "body"))
    else:
        problems = type_problems(body, _request_type(wire.dialect), "body")
    assert not problems, problems
    for tool in wire.tools(body):
        if tool.get("type", "function") == "function":
            assert not (broken := violations(wire.dialect, tool)), broken
    _check_pairs(list(wire.exchanges(body)))
    _HISTORY_RULES.get(wire.dialect, len)(body)


@functools.cache
def _request_type(dialect):
    if dialect == "openai-chat":
        from openai.types.chat.completion_create_params import CompletionCreateParams as Request
    elif dialect == "openai":
        from openai.types.responses.response_create_params import ResponseCreateParams as Request
    elif dialect == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParams as Request
    else:
        from google.genai._gaos.types.interactions import CreateModelInteractionParam as Request
    return Request


@functools.cache
def _converse_shape():
    import botocore.session

    return botocore.session.Session().get_service_model("bedrock-runtime").operation_model("ConverseStream").input_shape


@functools.cache
def _fields(kind):
    """Each field's type, and whether it is required."""
    fields = {}
    for name, hint in typing_extensions.get_type_hints(kind, include_extras=True).items():
        marked = typing.get_origin(hint.__origin__ if typing.get_origin(hint) is typing.Annotated else hint)
        is_required = marked is typing.Required or (marked is not typing.NotRequired and name in kind.__required_keys__)
        fields[ALIASES.get(name, name)] = (hint, is_required)
    return fields


def type_problems(value, kind, path):
    """Where `value` departs from a type. Unknown keys count, which pydantic would let through."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (typing.Any, object):
        return []
    if origin in WRAPPERS:
        return type_problems(value, arguments[0], path)
    if hasattr(kind, "__value__"):
        return type_problems(value, kind.__value__, path)
    if origin in (typing.Union, types.UnionType):
        return min((type_problems(value, member, path) for member in arguments), key=_distance)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{path}: {value!r} is not among {arguments[:5]}"]
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = _fields(kind)
        problems = [f"{path}.{key}: missing" for key, (_, needed) in fields.items() if needed and key not in value]
        for key, member in value.items():
            if key in fields:
                problems += type_problems(member, fields[key][0], f"{path}.{key}")
            elif (kind.__name__, key) not in UNTYPED:
                problems.append(f"{path}.{key}: unknown to {kind.__name__}")
        return problems
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return [found for key in value for found in type_problems(value[key], arguments[1], f"{path}.{key}")]
    if origin not in (None, dict) and isinstance(value, list):
        return [found for at, item in enumerate(value) for found in type_problems(item, arguments[0], f"{path}[{at}]")]
    fits = type(value) is (str if isinstance(kind, type) and issubclass(kind, str) else kind) or (
        kind is float and type(value) is int
    )
    return [] if fits else [f"{path}: {value!r:.60} is not {kind!r:.60}"]


def _distance(problems):
    return bool(problems), any(": {" in problem or ": [" in problem for problem in problems), len(problems)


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
