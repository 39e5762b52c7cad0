"""What is fuzzed, from which seeds, and what must hold of any input. `chance` is seeded by the input."""

import contextlib
import datetime
import gzip
import itertools
import json
import math
import re
import tomllib
from concurrent.futures import Future
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unittest import mock

import jiter
import jsonschema_rs
from pydantic import BaseModel

import ferrule
from ferrule import Runtime, Tool, ToolError, tool
from ferrule.errors import Blocked, ModelError, StoreError, ToolDefinitionError, UsageError
from ferrule.evals.files import dump_case, load_cases
from ferrule.mcp import load_servers
from ferrule.mcp.serving.adjustments import Adjustments
from ferrule.mcp.serving.assembly import assemble
from ferrule.mcp.serving.forms import read_config
from ferrule.mcp.serving.rules import policy_of, tokens_of
from ferrule.models import Reply, ToolCall
from ferrule.models.answer import Answer
from ferrule.models.dialects.aws_frames import Frames
from ferrule.models.local.call_list import CALL_START, LIST_END, LIST_START, open_list, read_calls
from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Piece
from ferrule.models.markup import has_markup, split_markup
from ferrule.models.model import TextDelta, ThinkingDelta
from ferrule.models.profiles import Profile
from ferrule.models.providers import codec_for
from ferrule.store import Event
from ferrule.store.chain import entry_of
from ferrule.text import seconds
from ferrule.tools.arguments import parse_arguments
from ferrule.train.toolformer import calling, decoding
from tests.helpers import Bank
from tests.models.wires import BEDROCK, CHAT, WIRES, Call, Think, frame

SOURCE = Path(ferrule.__file__).parent
TOOLS = {"f", "g", "get", "get_time"}


class Target(NamedTuple):
    check: Any
    seeds: list
    sources: list
    """The files whose texts make its dictionary."""


def text_of(value):
    return value if isinstance(value, str) else json.dumps(value)


def bytes_of(value):
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", text_of(value)).encode(errors="surrogateescape")


def split(whole, chance):
    cuts = sorted(chance.randrange(len(whole) + 1) for _ in range(chance.choice([1, 5, 40])))
    return [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)]) if start < end]


def cut(whole, chance):
    return whole[: chance.randrange(len(whole) or 1)]


def attempt(function, *arguments, refusal):
    with contextlib.suppress(refusal):
        return function(*arguments)


def parsed(text):
    return parse_arguments(text, max_bytes=2**20, max_depth=64)


def runnable(calls):
    return [call for call in calls if isinstance(attempt(parsed, call.arguments, refusal=ToolError), dict)]


# Streams

WIRE_OF = {wire.dialect: wire for wire in WIRES}
HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


def received(wire, packets, head=HEAD):
    """The reply, or None if it is refused. These packets stand in for a connection."""
    deltas = []
    reader = codec_for(wire.dialect).reader(deltas.append)
    reader.tools, reader.streams_arguments = TOOLS, True
    answer = Answer(reader, 2**26, Future())
    for packet in [*filter(None, [head, *packets]), b""]:
        answer.receive(packet)
    assert all(type(delta.text) is str for delta in deltas if type(delta) in (TextDelta, ThinkingDelta))
    assert all(type(delta.name) is type(delta.id) is str for delta in deltas if type(delta) is ToolCall)
    return attempt(answer.result.result, 0, refusal=ModelError)


def encoded(wire, event):
    """Text stands for raw bytes."""
    if isinstance(event, str):
        return bytes_of(event)
    if wire is BEDROCK and isinstance(event, list) and len(event) == 3:
        with contextlib.suppress(Exception):
            return frame(*event)
    return b"data: %b\n\n" % bytes_of(event)


def decoded(wire, stream):
    if wire is BEDROCK:
        frames = [(next(iter(headers.items())), json.loads(body)) for headers, body in Frames().split(stream)]
        return [[kind, body, header] for (header, kind), body in frames]
    return [json.loads(data) for data in re.findall("data: ({.*)", stream.decode())]


def check_stream(kind, value, chance):
    if kind == "call":  # A provider that keeps to its format, and a model that writes anything.
        wire, text = chance.choice(WIRES), bytes_of(value).decode(errors="replace")
        stream = b"".join(wire.events(Call("f", text, piece=max(len(text) // 9, 2))))
        calls, short = received(wire, split(stream, chance)).calls, received(wire, [cut(stream, chance)])
        [call] = calls  # On Chat, a whole object may be a placeholder for what follows it.
        assert call.arguments == text or (wire is CHAT and text.endswith(call.arguments))
        assert short is None or short.calls == calls
        return
    if kind == "http":
        sent = b"\r\n".join(map(bytes_of, value if isinstance(value, list) else [value]))
        assert repr(received(CHAT, [sent], head=b"")) == repr(received(CHAT, split(sent, chance), head=b""))
        return
    wire = WIRE_OF[kind]
    stream = b"".join(encoded(wire, event) for event in value) if isinstance(value, list) else bytes_of(value)
    reply = received(wire, [stream])
    assert repr(reply) == repr(received(wire, split(stream, chance)))
    if reply and (entry := attempt(entry_of, Event("run", "reply", "0", 0.0, reply.dump()), 2**26, refusal=StoreError)):
        stored = jiter.from_json(entry[1].encode())
        assert all(0 <= count < 2**53 for count in stored["usage"].values())
        assert all(type(part.get(key, "")) is str for part in stored["parts"] for key in ("id", "name", "text"))
        for other in (wire, chance.choice(WIRES)):  # The conversation can go on, here or elsewhere.
            jiter.to_json(codec_for(other.dialect).items(Reply.load(stored), Profile(), is_own=other is wire))


def stream_seeds():
    items = (Think("Hm."), "Oh.", Call("get", '{"a":1}', "a", piece=5), Call("f", "{}", "b"))
    yield "call", {"table": "tmp}", "ids": [1, {}]}
    body = b"".join(CHAT.events("Oh."))
    for coding, sent in (("identity", body), ("gzip", gzip.compress(body, mtime=0))):
        framed = [f"{len(sent):x}", sent.decode(errors="surrogateescape"), "0", "", ""]
        yield "http", ["HTTP/1.1 200 OK", f"Content-Encoding: {coding}", "Transfer-Encoding: chunked", "", *framed]
    yield "http", ["HTTP/1.1 103 Hints", "", "HTTP/1.1 429 Wait", "Retry-After: 1", "Content-Length: 2", "", "{}"]
    for wire in WIRES:
        for events in (wire.events(*items), wire.events(items[2], stop=wire.length), [wire.error(permanent=True)]):
            yield wire.dialect, decoded(wire, b"".join(events))
        yield wire.dialect, b"".join(wire.events(items[3])).decode(errors="surrogateescape")
        yield wire.dialect, wire.whole(*items)
    details = [{"type": "reasoning.text", "text": "Hm", "index": 0}]
    content = [{"type": "text", "text": "Oh"}, {"type": "thinking", "thinking": [{"text": "Hm"}]}]
    rare = CHAT.chunk("stop", reasoning_details=details, content=content, function_call={"name": "f"})
    yield CHAT.dialect, ["\ufeff: ping\r\n\r\n", *decoded(CHAT, rare), 'data: {"choices":\ndata: []}\r\r']


# Argument repair


class Leaf(BaseModel):
    kind: Literal["leaf"]
    size: float | None = None


class Branch(BaseModel):
    kind: Literal["branch"]
    parts: list["Branch | Leaf"] = []


def plain(ids: list[int] | None = None, text: str | None = None, count: int = 7, dry: bool = False, more: Any = 0): ...


def typed(
    tree: Branch | Leaf, price: Decimal = 0, at: datetime.datetime | None = None, by: dict[int, set[str]] = 0
): ...


CHECKERS = {function.__name__: tool(function).checker for function in (plain, typed)}
SCHEMA = {
    "properties": {
        "top": {"type": "integer", "default": 5, "nullable": True},
        "pair": {"prefixItems": [{"$ref": "#/$defs/flag"}, {"enum": [1, "a"]}], "items": False, "uniqueItems": True},
        "more": {"oneOf": [{"$ref": "#"}, {"type": "string", "format": "date-time", "pattern": "^2"}]},
    },
    "allOf": [{"if": {"required": ["top"]}, "then": {"patternProperties": {"^x": {"const": 1}}}}],
    "$defs": {"flag": {"type": ["boolean", "null"]}},
}
ARGUMENT_SEEDS = [
    ("plain", {"ids": ["4", 5], "text": "[1]", "count": None, "dry": "true", "more": {"a": 1.5}}),
    ("plain", '"{\\"ids\\": \\"[4]\\", \\"count\\": 12345678901234567890.0}"'),
    ("typed", {"tree": {"kind": "branch", "parts": [{"kind": "leaf", "size": "1e3"}]}, "by": {"1": ["a", "b"]}}),
    ("typed", '{"tree": {"kind": "leaf"}, "price": 0.12345678901234567890, "at": "2024-01-31T12:00:00Z"}'),
    ("schema", [SCHEMA, {"top": "3", "pair": ["true", 1], "more": {"more": "2024-01-31T12:00:00Z"}}]),
    ("schema", [{"properties": {"a": {"type": "array", "items": {"type": "number"}}}}, {"a": "[1]"}]),
]


def check_arguments(kind, value, chance):
    if not (checker := CHECKERS.get(kind)):
        if not (isinstance(value, list) and len(value) == 2 and isinstance(value[0], dict)):
            return
        try:
            checker, value = Tool.from_schema(name="f", parameters=value[0], handler=str).checker, value[1]
        except ToolDefinitionError:
            return
    text = text_of(value)
    try:
        arguments = checker.validate(given := parsed(text), text)
    except ToolError as error:
        assert error.code in ("invalid_json", "cut_off", "invalid_arguments", "arguments_too_large")
        assert len(error.message.encode()) < 20_000
        return
    if text.strip():
        assert given == json.loads(text)
        assert not (start := cut(text.strip(), chance)) or attempt(parsed, start, refusal=ToolError) is None
    is_valid = jsonschema_rs.validator_for(checker.schema, offline=True, validate_formats=kind == "schema").is_valid
    if is_valid(given) and not checker._has_aliases and not re.search(r"[\d.]{16}|\d[eE]", text):
        assert (arguments.data, arguments.repairs) == (parsed(text), [])
    stored = jiter.to_json(arguments.data).decode()  # As after an approval.
    again = checker.validate(json.loads(stored), stored)
    assert is_valid(arguments.data) and again.values == arguments.values and not again.repairs
    assert checker.identity(again) == checker.identity(arguments)


# Call markup

CALL = '{"name": "f", "arguments": {"a": 1.5, "b": "<tool_call>"}}'
MARKUP_SEEDS = [
    *(
        ("text", text)
        for text in (CALL, f"```json\n[{CALL}]\n```", f"So <tool_call>{CALL}</tool_call><tool_call>{CALL}")
    ),
    ("text", 'So <function=f>{"a": 1}</function> [TOOL_CALLS] [{"type": "function", "name": "g", "parameters": "{}"}]'),
    ("list", [{"a": [1, {"b": "}"}], "c": 'x", "arguments": {}'}, {}]),
    *(("inline", text) for text in ('plain(text="a)\\"", ids=[1, (2)], count=-1) ->', "plain((1 + 2) * 3) ->")),
    (
        "fragments",
        [[[0, "a", "get", ""]], [[0, None, "_time", "{"]], [[None, "b", "f", "{}"], [1, None, None, '"a":1}']]],
    ),
    (
        "fragments",
        [[[0, "a", "f", '{"a":']], [[None, None, None, "1}"]], [[1, "a", "f", '{"a":1}']], [[0, "b", "g", ""]]],
    ),
]
INLINE_TOOL = tool(plain)


def check_markup(kind, value, chance):
    text = text_of(value)
    if kind == "text":
        words, calls = split_markup(text, TOOLS)
        assert text.startswith(words) and (has_markup(text, TOOLS) or (words, calls) == (text, []))
        early = runnable(split_markup(cut(text, chance), TOOLS)[1])
        assert early == runnable(calls)[: len(early)]
        assert stream_words(map(Piece, split(text, chance)), [].append) == stream_words([Piece(text)], [].append)
    elif kind == "list" and isinstance(value, list):  # The grammar allows only this form.
        calls = [ToolCall("", "f", json.dumps(each)) for each in value if isinstance(each, dict)]
        text = (open_list(calls) + LIST_END).removeprefix(LIST_START + CALL_START)
        whole, early = (
            [it.call for it in read_calls(map(Piece, split(each, chance)))] for each in (text, cut(text, chance))
        )
        assert whole == calls and early == calls[: len(early)]
    elif kind == "inline":
        name, inside, rest = decoding._parts(text)
        assert text == name + ("" if inside is None else f"({inside})") + rest
        assert decoding._parts(cut(text, chance))[1] in (None, inside)
        attempt(
            calling._arguments,
            INLINE_TOOL,
            inside or "",
            refusal=(SyntaxError, ValueError, TypeError, MemoryError, RecursionError),
        )
    elif kind == "fragments" and (arrays := attempt(chat_chunks, value, refusal=(TypeError, ValueError))):
        if reply := received(CHAT, [*arrays, b"data: [DONE]"]):  # Nothing says that these calls have ended.
            assert all(call.arguments.strip() for call in reply.calls)
        if reply := received(CHAT, [*arrays, CHAT.chunk("stop")]):
            assert len(reply.calls) <= 1 + sum(bool(name) for array in value for _, _, name, _ in array)
            assert sum(call.arguments.count("}") for call in reply.calls) <= text.count("}")


def chat_chunks(arrays):
    entries = [
        [{"index": at, "id": id, "function": {"name": name, "arguments": text}} for at, id, name, text in array]
        for array in arrays
    ]
    return [encoded(CHAT, {"choices": [{"delta": {"tool_calls": each}}]}) for each in entries]


# Configuration

BANK = Bank().tools
SERVER = {"command": "x", "args": ["${input:key}", 1], "env": {"KEY": "${TOKEN}"}, "envFile": "a.env", "cwd": "~/a"}
REMOTE = {"type": "http", "url": "http://127.0.0.1:1/${A:-b}", "headers": {"Key": "${env:TOKEN}"}}
OPTIONS = {"trust": "hints", "tools": {"*": {"effect": "read", "inject": {"a": "${user}"}}}, "rename": {"a": "b"}}
SERVERS = {"inputs": [{"id": "key", "default": 1}], "servers": {"a": SERVER, "b": REMOTE | {"ferrule": OPTIONS}}}
GATEWAY = """mcp_servers = "a.json"
allow = ["*@a.example", "https://a.example/*"]
servers.a = {refresh = "90s", exclude = "b"}
servers.c = {command = "x", args = ["serve", "a.toml"], env = {KEY = "${TOKEN}"}, include = "get_*"}
servers.d.url = "http://127.0.0.1:1/mcp"
users.ana = {token_env = "TOKEN", tools = "*"}
limits.result_tokens = 100
tools.balance = {effect = "read", ttl = "5m", secret = true, rate_limit = {calls = 2, per = "1h"}}
tools.pay = {labels.memo = "free", invalidates = "balance", restrict.amount = {min = 1, max = 9, one_of = [1]}}
tools."n*".restrict.text = {within = "~/notes", hosts = ["*.a.example", "a:80"]}
"""
CASE = {"id": 1, "prompt": "Go.", "answer": {"$regex": "a{2}"}, "stubs": {"tool": "f", "returns": [1.5, None]}}
STEPS = {"prompt": ["a", "b"], "steps": ["f", [{"tool": "g", "arguments": {"a": {"$number": 1, "$tolerance": 0}}}]]}
CONFIGURATION_SEEDS = [
    *(("a.toml", each) for each in (GATEWAY, tomllib.loads(GATEWAY), *map(tomllib.loads, GATEWAY.splitlines()))),
    *(("a.json", each) for each in (SERVERS, '// a\n{"mcp": {"servers": {"a": {"command": "x",}, /* b */}}}')),
    *((name, each) for name in ("a.yaml", "a.jsonl") for each in (CASE, STEPS)),
    ("a.yaml", "cases:\n- &a {prompt: 'a', calls: []} # b\n- <<: *a\n  answer: |\n    c\n---\nprompt: !!str 1e3\n"),
    *(("a.json", {"servers": {"a": each}}) for each in (SERVER, REMOTE | {"ferrule": OPTIONS})),
    ("a.env", "export A=\"a\\nb\" # c\nB='x'\nC=y #z\n"),
    ("duration", "1.5 h"),
]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(member)}" for key, member in value.items()) + "}"
    return (
        f"[{', '.join(map(as_toml, value))}]"
        if isinstance(value, list)
        else json.dumps(value).replace("Infinity", "inf")
    )


def load_gateway(path, chance):
    """As far as `ferrule serve` goes before it starts anything."""
    tokens_of(config := read_config(path), path)
    assemble(config, path, [Runtime(BANK)], str, 1)
    policy, probe = policy_of(config, path, []), chance.choice([5, "a", "../a", "https://b.a.example/", None])
    policy.provenance.allows(str(probe))
    for each in map(Adjustments(config, path).applied_to, BANK):
        for rule in policy.for_tool(each).restrictions:
            attempt(rule.apply, dict.fromkeys(rule.arguments, probe), {}, refusal=Blocked)


@mock.patch.dict("os.environ", TOKEN="a" * 16)
def check_configuration(kind, value, chance):
    if kind == "duration":
        assert 0 <= (attempt(seconds, value, refusal=ValueError) or 0) < math.inf
        return
    if kind == "a.toml" and isinstance(value, dict):
        value = "\n".join(as_toml({key: member})[1:-1] for key, member in value.items())
    for name, content in {"a.json": SERVERS, "a.env": "", kind: value}.items():
        Path(name).write_bytes(bytes_of(content))
    try:
        if kind == "a.toml":
            load_gateway(Path(kind), chance)
        elif kind in ("a.json", "a.env"):
            load_servers("a.json")
        else:
            case = chance.choice(load_cases(kind))
    except UsageError:
        return
    if kind in ("a.yaml", "a.jsonl"):
        Path(kind).write_text(dump_case(case, as_yaml=kind == "a.yaml"), encoding="utf-8")
        assert load_cases(kind)[0].model_dump() == case.model_dump()


TARGETS = {
    "streams": Target(check_stream, list(stream_seeds()), ["models/dialects/*_stream.py", "models/[afrsv]*.py"]),
    "arguments": Target(check_arguments, ARGUMENT_SEEDS, ["tools/[sv]*.py", "schema.py"]),
    "markup": Target(check_markup, MARKUP_SEEDS, ["models/markup.py", "models/dialects/chat_calls.py"]),
    "configuration": Target(
        check_configuration, CONFIGURATION_SEEDS, ["mcp/[fosv]*.py", "mcp/serving/forms.py", "evals/[cpy]*.py"]
    ),
}
