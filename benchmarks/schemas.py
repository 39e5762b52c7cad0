"""Compiles real tools for every dialect, and checks each result against that provider's rules.

    python -m benchmarks.schemas DATA_FOLDER
    python -m benchmarks.schemas DATA_FOLDER --tokens    what compression saves; needs the `local` or `search` extra

Every `tools.jsonl` under the folder is read. Each line is `{"name", "description", "parameters"}`. The rules are
written out here, apart from the compiler, so that a slip in its tables cannot hide itself.
"""

import itertools
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any

import jsonschema_rs
import pydantic

from benchmarks.common import command, row, table
from ferrule.lint import abridge
from ferrule.models import Offer, ToolLeftOutWarning, ToolSpec
from ferrule.models.codec import Target
from ferrule.models.profiles import profile_for
from ferrule.models.providers import codec_for
from ferrule.models.schemas import for_prompt, tidy
from ferrule.models.turns import toolkit_for
from ferrule.names import wire_name
from ferrule.schema import resolve, types_of, walk
from ferrule.tools.definitions import Definition, load_definitions

MODELS = {
    "openai-chat": "gpt-5",
    "openai": "gpt-5",
    "anthropic": "claude-sonnet-5",
    "gemini": "gemini-3.5-flash",
    "bedrock": "us.anthropic.claude-sonnet-5",
}
COMMON = {"type", "description", "enum", "anyOf", "$ref", "$defs", "format"}
COMMON |= {"properties", "required", "additionalProperties", "items"}
BOUNDS = {"minimum", "maximum", "minItems", "maxItems"}
OPENAI = COMMON | BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"}
KEYWORDS = {"openai-chat": OPENAI, "openai": OPENAI, "anthropic": COMMON, "bedrock": COMMON, "gemini": COMMON | BOUNDS}
TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


Sets = dict[str, list[Definition]]


def unpack(dialect: str, definition: dict[str, Any]) -> tuple[str, dict[str, Any], bool]:
    """A definition's name, schema and strictness."""
    fields = definition.get("function") or definition.get("toolSpec") or definition
    schema = (
        fields["inputSchema"]["json"] if dialect == "bedrock" else fields.get("parameters", fields.get("input_schema"))
    )
    return fields["name"], schema, fields["strict"] if dialect == "openai" else fields.get("strict", False)


def violations(dialect: str, definition: dict[str, Any]) -> list[str]:
    name, schema, is_strict = unpack(dialect, definition)
    rules = {
        "a legal name": re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name),
        "valid JSON Schema": jsonschema_rs.meta.is_valid(schema),
        "an object at the root": schema.get("type") == "object" and "properties" in schema,
        "a plain root": schema.keys().isdisjoint({"anyOf", "oneOf", "allOf", "not", "enum", "$ref"}),
    }
    broken = [rule for rule, holds in rules.items() if not holds]
    for node in walk(schema):
        broken += [rule for rule, holds in _node_rules(dialect, schema, node, is_strict) if not holds]
    return broken


def _node_rules(dialect: str, root: dict[str, Any], node: dict[str, Any], is_strict: bool) -> Iterator[tuple[str, Any]]:
    properties, kinds = node.get("properties", {}), types_of(node)
    yield "legal property names", all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in properties)
    yield "arrays with items", "array" not in kinds or isinstance(node.get("items"), dict)
    if reference := node.get("$ref"):
        yield "references to definitions", re.fullmatch(r"#(/\$defs/[\w-]+)?", reference)
        yield "references that resolve", isinstance(resolve(root, reference), dict)
    if is_strict or dialect == "gemini":
        yield f"no {sorted(node.keys() - KEYWORDS[dialect])}", node.keys() <= KEYWORDS[dialect]
        yield "required properties that exist", properties.keys() >= set(node.get("required", ())) or not properties
        yield "typed items", not node.get("items", {"type": ""}).keys().isdisjoint({"type", "anyOf", "$ref"})
        yield "a bare $ref", not reference or len(node) == 1 or dialect in ("anthropic", "bedrock")
    if dialect == "gemini":
        yield "enums of strings", all(isinstance(value, str) for value in node.get("enum", ()))
    if not is_strict:
        return
    yield "typed nodes", not node.keys().isdisjoint({"type", "anyOf", "$ref"})
    yield "closed objects", "object" not in kinds or node.get("additionalProperties") is False
    if dialect.startswith("openai"):
        yield "every property required", set(node.get("required", ())) == properties.keys()
        yield "known formats", node.get("format", "date") in FORMATS
        yield "no lookaround", not re.search(r"\(\?<?[=!]", node.get("pattern", ""))
    else:
        yield "known formats", node.get("format", "date") in FORMATS | {"uri"}
        yield "no reference to the root", reference != "#"


def python_type(name: str, node: dict[str, Any]) -> Any:
    """The type that someone would write for this schema."""
    title = "".join(part.capitalize() for part in re.findall(r"[A-Za-z0-9]+", name))
    if node.get("enum") and node.get("type") == "string":
        return StrEnum(title, {f"value{at}": str(value) for at, value in enumerate(node["enum"])})
    if node.get("type") == "array":
        return list[python_type(name, node.get("items", {}))]
    if node.get("type") != "object":
        return date if node.get("format") == "date" else TYPES.get(node.get("type"), Any)
    fields = {}
    for at, (key, member) in enumerate(node.get("properties", {}).items()):
        kind, default = python_type(key, member), ... if key in node.get("required", ()) else member.get("default")
        field = pydantic.Field(default, alias=key, description=member.get("description"))
        fields[f"field{at}"] = (kind | None if default is None else kind, field)
    return pydantic.create_model(title, **fields) if "properties" in node else dict


def report_tokens(sets: Sets) -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))

    def count(tools: Iterator[tuple[str, str, Any]]) -> int:
        definitions = (dict(zip(("name", "description", "parameters"), tool, strict=True)) for tool in tools)
        texts = [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in definitions]
        return sum(map(len, tokenizer.encode_batch_fast(texts)))

    if "bfcl" in sets:
        sets["bfcl, as pydantic models"] = [
            replace(each, parameters=python_type(each.name, each.parameters).model_json_schema())
            for each in sets["bfcl"]
        ]
    table("Set", "Tools", "Tokens as written", "Compressed", "Abridged too")
    for name, records in sets.items():
        written = count((each.name, each.description, each.parameters) for each in records)
        tools = [each.tool() for each in records]
        sent = [
            count((tool.name, tidy(tool.description), for_prompt(tool.parameters)) for tool in form)
            for form in (tools, abridge(tools))
        ]
        row(name, len(records), written, *(f"{tokens:,} ({tokens / written - 1:.1%})" for tokens in sent))


def report_dialects(sets: Sets) -> bool:
    tools = [each.tool() for each in itertools.chain(*sets.values())]
    specs = [ToolSpec(wire_name(tool.name), tool.description, tool.parameters) for tool in tools]
    table(f"{len(specs):,} tools", "Compiled", "Strict", "Refused", "Break a rule")
    problems, failed = [], False
    for dialect, model in MODELS.items():
        target = Target(codec_for(dialect), model, "", profile_for(dialect, model=model), {})
        with warnings.catch_warnings(record=True) as refusals:
            warnings.simplefilter("always", ToolLeftOutWarning)
            # One to a request, so that no tool loses its strictness to a request's budget.
            toolkits = [toolkit_for(Offer([spec]), None, target) for spec in specs]
        definitions = [json.loads(toolkit.encoded)[0] for toolkit in toolkits if toolkit.encoded]
        broken = [(unpack(dialect, each)[0], rules) for each in definitions if (rules := violations(dialect, each))]
        strict = sum(toolkit.strict for toolkit in toolkits)
        row(dialect, len(definitions), strict, len(refusals), len(broken))
        problems += [str(refusal.message) for refusal in refusals]
        problems += [f"{dialect}: {name} needs {', '.join(rules)}" for name, rules in broken]
        failed |= bool(broken)
    print("", *problems, sep="\n")
    return failed


@command
def main(folder: Path, tokens: bool = False) -> object:
    if not (sets := {path.parent.name: load_definitions(path) for path in sorted(folder.rglob("tools.jsonl"))}):
        return f"There is no tools.jsonl under {folder}."
    return report_tokens(sets) if tokens else report_dialects(sets)
