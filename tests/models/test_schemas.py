"""What a model may send under a compiled schema must reach the tool, and the other way round."""

import copy
import json
from datetime import date
from typing import Annotated, Any, Literal

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, PositiveInt

from benchmarks.schemas import unpack, violations
from ferrule import Runtime, tool
from ferrule.models import ToolLeftOutWarning, ToolSpec
from ferrule.models.providers import DIALECTS
from ferrule.models.schemas import CLAUDE, CLAUDE_RAISED, GEMINI, OPENAI, compile_tools
from ferrule.names import wire_name
from ferrule.schema import resolve, types_of
from tests.helpers import echo

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str]


class Folder(BaseModel):
    kids: list["Folder"]


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def sent(subject, dialect):
    """The schema that a provider is sent, and whether it is strict."""
    subject = tool(subject, effect="read")
    before = copy.deepcopy(subject.parameters)
    [definition] = Runtime([subject]).schemas(dialect)
    assert not violations(dialect, definition)
    assert subject.parameters == before
    return unpack(dialect, definition)[1:]


def received(subject, arguments):
    return tool(subject, effect="read").checker.validate(arguments, json.dumps(arguments)).values


def takes(schema, value):
    return jsonschema_rs.is_valid(schema, value)


def tagged(tags: dict[str, str]): ...
def anything(value: Any, rows: list): ...
def adopt(
    pet: Annotated[Cat | Dog, Field(discriminator="kind")], rival: Annotated[Dog, Field(description="Next door")]
): ...
def list_jobs(owner: str | None = None, limit: int = 20): ...
def retry(times: int | None = 5): ...
def book(seats: PositiveInt, deck: Literal[1, 2], extras: list): ...
def add_book(title: str, type: str, default: bool = False, const: int = 1, anyOf: str = ""): ...
def tree(root: Folder): ...
def locate(point: tuple[float, float], label: tuple[str, int], day: date): ...
def code(value: Annotated[str, Field(pattern=r"^\w+$", min_length=2)], mode: Literal['a"b', "c"] = "c"): ...


ODD = {
    "dict": (tagged, "--"),
    "untyped": (anything, "--"),
    "discriminated union": (adopt, "OA"),
    "defaults": (list_jobs, "OA"),
    "null is not the default": (retry, "-A"),
    "bounds": (book, "--"),
    "names like keywords": (add_book, "OA"),
    "recursion": (tree, "O-"),
    "tuples": (locate, "OA"),
    "an enum that needs escaping": (code, "--"),
    "no parameters": (echo({}), "OA"),
    "any parameters": (echo({"type": "object"}), "--"),
    "a free-form member": (echo(obj(["a"], a={"type": "object"})), "--"),
    "nullable, with no default": (echo(obj(a={"type": ["string", "null"]})), "-A"),
    "a pointer to a property": (echo(obj(["a"], a=obj(["x"], x=STRING), b={"$ref": "#/properties/a"})), "OA"),
    "an anchor": (echo(obj(["a"], a={"$ref": "#it"}) | {"$defs": {"A b": STRING | {"$anchor": "it"}}}), "OA"),
    "a root reference": (echo({"$ref": "#/definitions/A", "definitions": {"A": obj(["a"], a=STRING)}}), "OA"),
    "a reference to the root": (echo(obj(next={"$ref": "#"})), "O-"),
    "a root allOf": (echo({"allOf": [obj(["a"], a=STRING), obj(b=INTEGER)]}), "OA"),
    "a root choice": (echo(obj(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}), "--"),
    "keys under a condition": (echo(obj(a=STRING) | {"if": {"required": ["a"]}, "then": obj(b=STRING)}), "--"),
    "keys by pattern": (echo(obj(a=STRING) | {"patternProperties": {"^x": STRING}}), "--"),
    "required but not described": (echo(obj(["a", "b"], a=STRING)), "--"),
    "boolean schemas": (echo(obj(a=True, b=False, c={"type": "array", "items": True})), "--"),
    "lookaround": (echo(obj(["a"], a=STRING | {"pattern": "^(?!x)", "format": "uri-reference"})), "OA"),
    "null means two things in a union": (
        echo(obj(["u"], u={"anyOf": [obj(["a"], a=STRING, x=INTEGER), obj(["b", "x"], b=STRING, x={"type": "null"})]})),
        "-A",
    ),
    "draft 4": (
        echo(
            obj(
                ["n", "t"],
                n=INTEGER | {"minimum": 0, "exclusiveMinimum": True},
                t={"type": "array", "items": [STRING, INTEGER], "additionalItems": False},
            )
            | {"$schema": "http://json-schema.org/draft-04/schema#"}
        ),
        "OA",
    ),
}


@pytest.mark.parametrize("case", ODD)
def test_each_dialect_takes_it_and_is_strict_where_that_loses_nothing(case):
    subject, expected = ODD[case]
    strict = {dialect: sent(subject, dialect)[1] for dialect in DIALECTS}
    assert (strict["openai"], strict["anthropic"]) == ("O" in expected, "A" in expected)
    assert strict["openai-chat"] == strict["openai"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dict_keeps_its_keys(dialect):
    assert takes(sent(tagged, dialect)[0], {"tags": {"any": "thing"}})


def test_a_union_keeps_its_tags_and_a_reference_its_description():
    schema, _ = sent(adopt, "openai")
    arguments = {"pet": {"kind": "cat", "lives": None}, "rival": {"kind": "dog", "tricks": []}}
    assert takes(schema, arguments)
    assert not takes(schema, arguments | {"pet": {"kind": None, "lives": None}})
    assert received(adopt, arguments)["pet"] == Cat()
    assert schema["properties"]["rival"] == {"description": "Next door", "anyOf": [{"$ref": "#/$defs/Dog"}]}


def test_null_is_the_default_only_where_the_type_takes_no_none():
    schema, _ = sent(list_jobs, "openai")
    assert takes(schema, {"owner": None, "limit": None})
    assert received(list_jobs, {"owner": None, "limit": None}) == {"owner": None}
    assert "default: 20" in schema["properties"]["limit"]["description"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_names_like_keywords_survive(dialect):
    assert list(sent(add_book, dialect)[0]["properties"]) == ["title", "type", "default", "const", "anyOf"]


def test_a_choice_at_the_root_is_flattened_and_described():
    by_id, by_mail = obj(["by", "id"], by={"const": "id"}, id=INTEGER), obj(["by"], by={"const": "mail"}, mail=STRING)
    schema, _ = sent(echo({"anyOf": [by_id, by_mail]}), "anthropic")
    assert (list(schema["properties"]), schema["required"]) == (["by", "id", "mail"], ["by"])
    assert '(by = "id", id) or (by = "mail", optional mail)' in schema["description"]
    assert takes(schema, {"by": "id", "id": 1})
    assert takes(schema, {"by": "mail"})


def strictness(specs, subset, **settings):
    return [each.is_strict for each in compile_tools(specs, subset, **settings).tools]


def test_anthropics_limits_are_spent_in_order():
    optional = [ToolSpec(f"t{n}", "", obj(a=STRING, b=STRING, c=STRING)) for n in range(9)]
    plain = ToolSpec("plain", "", obj(["a"], a=STRING))
    union = ToolSpec("union", "", obj(["a"], a={"type": ["string", "null"]}))
    assert strictness([*optional, plain], CLAUDE) == [True] * 8 + [False, True]
    assert strictness([plain] * 21, CLAUDE) == [True] * 20 + [False]
    assert strictness([union] * 17, CLAUDE) == [True] * 16 + [False]
    assert strictness(optional, CLAUDE, output=optional[0]) == [True] * 7 + [False] * 2
    assert all(strictness(optional * 3, CLAUDE_RAISED))


def test_gemini_gets_what_it_accepts():
    schema, _ = sent(book, "gemini")
    assert schema["properties"]["seats"] == {"type": "integer", "minimum": 1}
    assert schema["properties"]["deck"] == {
        "type": "integer",
        "minimum": 1,
        "maximum": 2,
        "description": "(enum: [1,2])",
    }
    assert takes(schema, {"seats": 1, "deck": 2, "extras": ["a", 1, None, {"b": [[]]}, [True]]})


def nested(depth):
    return obj(["a"], a=nested(depth - 1)) if depth else STRING


def test_what_is_too_large_for_strict_mode_is_sent_without_it():
    schemas = [nested(10), nested(11), obj(["a"], a={"enum": list(range(1001))})]
    assert strictness([ToolSpec("f", "", schema) for schema in schemas], OPENAI) == [True, False, False]


@pytest.mark.parametrize(
    "schema", [nested(300), {"type": "array"}, obj(a={"$ref": "elsewhere.json"}), {"properties": []}], ids=range(4)
)
def test_a_schema_that_cannot_be_sent_is_refused_alone(schema):
    compiled = compile_tools([ToolSpec("odd", "", schema), ToolSpec("fine", "", obj())], GEMINI)
    assert ([each.name for each in compiled.tools], list(compiled.refused)) == (["fine"], ["odd"])


def test_a_loop_of_ones_own_is_told_of_a_refusal():
    odd = echo(obj(**{"$a": STRING, wire_name("$a"): STRING}), "odd")
    with pytest.warns(ToolLeftOutWarning, match="not offered odd"):
        assert len(Runtime([odd, echo({})]).schemas("openai")) == 1


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_aliases_are_stable_distinct_and_undone(dialect):
    names = ["todo.add", "todo_add", "3d/render", "x" * 70, "x" * 71]
    schema = obj(["$top"], **{"$top": INTEGER, "_top": INTEGER, "filter": obj(**{"sort[by]": STRING})})
    runtime = Runtime([echo(schema, name) for name in names])
    definitions = runtime.schemas(dialect)
    assert not any(violations(dialect, definition) for definition in definitions)
    assert definitions[2:3] == Runtime([echo(schema, names[2])]).schemas(dialect)
    arguments = {wire_name("$top"): 1, "_top": 2, "filter": {wire_name("sort[by]"): "age"}}
    assert takes(unpack(dialect, definitions[0])[1], arguments)
    outcomes = await runtime.execute(
        [{"name": unpack(dialect, each)[0], "arguments": arguments} for each in definitions]
    )
    assert [outcome.tool for outcome in outcomes] == names
    assert all(outcome.value == {"$top": 1, "_top": 2, "filter": {"sort[by]": "age"}} for outcome in outcomes)


def objects(members):
    names = st.sampled_from(["a", "b", "type", "$top"])
    defaults = st.sampled_from([{}, {}, {"default": None}, {"description": "It"}])
    listed = st.dictionaries(
        names, st.builds(lambda member, more: member | more, members, defaults), min_size=1, max_size=3
    )
    return st.builds(
        lambda properties, required: obj(sorted(required & properties.keys()), **properties), listed, st.sets(names)
    )


LEAVES = [STRING, INTEGER, {"type": "null"}, {"type": ["integer", "null"]}, {"enum": ["x", "y"]}, {"const": "x"}]
schemas = objects(
    st.recursive(
        st.sampled_from([*LEAVES, {"$ref": "#/$defs/leaf"}]),
        lambda members: (
            objects(members)
            | members.map(lambda member: {"type": "array", "items": member})
            | members.map(lambda member: {"allOf": [member]})
            | st.lists(members, min_size=2, max_size=3).map(lambda options: {"anyOf": options})
        ),
        max_leaves=6,
    )
).map(lambda schema: schema | {"$defs": {"leaf": obj(b=INTEGER)}})


def example(root, node, random):
    if "$ref" in node:
        return example(root, resolve(root, node["$ref"]), random)
    if members := node.get("anyOf") or node.get("allOf"):
        return example(root, random.choice(members), random)
    if "enum" in node or "const" in node:
        return random.choice(node.get("enum") or [node["const"]])
    kind = random.choice(types_of(node))
    if kind == "object":
        chosen = [name for name in node["properties"] if name in node["required"] or random.random() < 0.5]
        return {name: example(root, node["properties"][name], random) for name in chosen}
    return [example(root, node["items"], random)] if kind == "array" else {"string": "s", "integer": 1}.get(kind)


@pytest.mark.parametrize("subset", [OPENAI, CLAUDE, GEMINI], ids=["openai", "claude", "gemini"])
@settings(max_examples=150)
@given(schema=schemas, random=st.randoms(use_true_random=False))
def test_whatever_a_strict_schema_allows_the_tool_takes(subset, schema, random):
    subject = echo(schema)
    [compiled] = compile_tools([ToolSpec("f", "", subject.parameters)], subset).tools
    if compiled.is_strict:
        arguments = example(compiled.schema, compiled.schema, random)
        assert takes(compiled.schema, arguments)
        assert wire_name("$top") not in json.dumps(received(subject, arguments))
    if not (compiled.is_strict and subset.requires_all):
        original = json.dumps(example(schema, schema, random)).replace("$top", wire_name("$top"))
        assert takes(compiled.schema, json.loads(original))


def test_an_alias_is_used_wherever_its_property_is_named():
    alias = wire_name("$top")
    rules = {"default": {"$top": 1}, "dependentRequired": {"$top": ["$top"]}, "propertyNames": {"pattern": "^[$]"}}
    spec = ToolSpec("f", "", obj(page=obj(**{"$top": INTEGER}) | rules))
    page = compile_tools([spec], OPENAI, strict=False).tools[0].schema["properties"]["page"]
    assert (page["default"], page["dependentRequired"]) == ({alias: 1}, {alias: [alias]})
    assert takes(page, page["default"])
    assert '"$top"' in page["properties"][alias]["description"]
