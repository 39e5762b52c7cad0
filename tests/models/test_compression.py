"""Compression takes words out of a schema, and never changes what the schema takes."""

import copy
import json
import random
from enum import StrEnum

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

from benchmarks.schemas import unpack, violations
from ferrule import Runtime, ToolError
from ferrule.models import ToolSpec
from ferrule.models.providers import DIALECTS
from ferrule.models.schemas import OPENAI, compile_tools, for_prompt, tidy
from tests.helpers import echo

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def obj(**properties):
    return {"type": "object", "properties": properties}


def member(schema):
    return for_prompt(obj(page_size=schema))["properties"]["page_size"]


class Speed(StrEnum):
    slow = "slow"
    fast = "fast"


class Address(BaseModel):
    """Where a parcel goes."""

    street: str
    zip_code: str | None = Field(None, pattern=r"^\d+$")


class Shipment(BaseModel):
    title: str
    to: Address = Field(description="The buyer's.")
    speed: Speed = Speed.slow
    weight: float | None = Field(None, title="In kilograms")


def test_what_pydantic_adds_is_taken_out():
    assert for_prompt(Shipment.model_json_schema()) == {
        "type": "object",
        "properties": {
            "title": STRING,
            "to": obj(street=STRING, zip_code={"type": ["string", "null"], "pattern": r"^\d+$"})
            | {"required": ["street"], "description": "The buyer's.\nWhere a parcel goes."},
            "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
            "weight": {"type": ["number", "null"], "description": "In kilograms"},
        },
        "required": ["title", "to"],
    }


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_sent_the_compressed_form(dialect, strict):
    schema = Shipment.model_json_schema() | {"additionalProperties": not strict}
    [definition] = Runtime([echo(schema, description="\n    Ship it.  \n\n\n\n    Soon.\n    ")]).schemas(dialect)
    text = json.dumps(definition)
    assert not violations(dialect, definition)
    assert not any(idle in text for idle in ("Zip Code", "Shipment", "$defs", '"default": null'))
    assert '"Ship it.\\n\\nSoon."' in text and "In kilograms" in text
    assert "title" in unpack(dialect, definition)[1]["properties"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (INTEGER | {"title": "Page Size", "description": "page size."}, INTEGER),
        (STRING | {"minLength": 0, "description": " ", "deprecated": False, "$comment": "x"}, STRING),
        ({"anyOf": [{"const": "a"}, STRING | {"enum": ["b", "a"]}]}, STRING | {"enum": ["a", "b"]}),
        ({"anyOf": [{"not": {}}, STRING]}, STRING),
        ({"allOf": [STRING], "description": "It."}, STRING | {"description": "It."}),
        ({"anyOf": [STRING, INTEGER, NULL], "default": None}, {"type": ["string", "integer", "null"]}),
    ],
)
def test_what_is_taken_out(before, after):
    assert member(before) == after


@pytest.mark.parametrize(
    "schema",
    [
        {"default": {"title": "Page Size", "default": None, "required": []}, "examples": [{"description": ""}]},
        STRING | {"default": "", "deprecated": True, "x-unit": "rows", "title": "Rows", "description": "At most."},
        obj(a=STRING) | {"additionalProperties": True},
        {"anyOf": [{"const": "a", "description": "All."}, {"const": "b"}]},
        {"anyOf": [STRING | {"enum": ["a"]}, NULL]},
        {"oneOf": [INTEGER, {"type": "number"}]},
    ],
)
def test_what_means_something_stays(schema):
    assert member(schema) == schema


def test_a_definition_keeps_its_name_among_choices():
    choices = {"anyOf": [{"$ref": "#/$defs/Metres"}, {"$ref": "#/$defs/Floors"}]}
    schema = obj(height=choices) | {"$defs": {"Metres": {"type": "number"}, "Floors": INTEGER}}
    assert for_prompt(schema) == schema


def test_a_long_chain_of_definitions_stays_strict():
    chain = {f"d{n}": obj(next={"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)} | {"d40": STRING}
    [compiled] = compile_tools([ToolSpec("f", "", obj(a={"$ref": "#/$defs/d0"}) | {"$defs": chain})], OPENAI).tools
    assert compiled.is_strict


def test_a_description_keeps_its_own_indentation():
    assert tidy("\n    Run code:\n\n        if x:\n            y()\n    ") == "Run code:\n\n    if x:\n        y()"


def test_a_change_to_one_copy_reaches_no_other():
    for_prompt(obj(a=STRING))["properties"].clear()
    assert for_prompt(obj(a=STRING)) == obj(a=STRING)


NAMES = ["title", "default", "anyOf", "required", "description", "type", "a"]
LOOKALIKES = [{"title": "Title"}, {"default": None}, {"required": []}, {"anyOf": [STRING]}, {"$ref": "#/$defs/A"}]
VALUES = [None, True, False, 0, 1, 1.5, -2, "", "a", "title", "2024-01-31", [], {}, *LOOKALIKES]
RULES = [
    *({"type": kind} for kind in ("string", "integer", "number", "boolean", "null", ["string", "null"])),
    *(STRING | rule for rule in ({"minLength": 0}, {"minLength": 1}, {"format": "date"}, {"minimum": 1})),
    *(INTEGER | rule for rule in ({"minimum": 0}, {"exclusiveMaximum": 1}, {"const": "a"}, {"maxLength": 0})),
    *({"const": value} for value in ("a", "title", 0, False)),
    *(NULL, NULL, {}, {"not": {}}, {"enum": ["a", ""]}, {"const": "a", "enum": ["title"]}, {"enum": LOOKALIKES}),
    *({"$ref": f"#/$defs/{name}"} for name in "AB"),
]
EXTRAS = [{}] * 8 + [{"title": "Title"}, {"description": " a "}, {"default": None}, {"required": []}, STRING]
EXTRAS += [{"minItems": 0}, {"uniqueItems": False}, {"unevaluatedProperties": False}, {"default": LOOKALIKES[0]}]


def any_object(dice, depth):
    names = dice.sample(NAMES, dice.randint(1, 2))
    rest = dice.choice([{}, {}, {"required": names[:1]}, {"additionalProperties": dice.choice([True, False, STRING])}])
    return obj(**{name: any_schema(dice, depth - 1) for name in names}) | rest


def any_schema(dice, depth):
    kind = dice.choice(["rule", "rule", "object", "array", "anyOf", "anyOf", "oneOf", "allOf"]) if depth else "rule"
    if kind == "rule":
        schema = dice.choice(RULES)
    elif kind == "object":
        schema = any_object(dice, depth)
    elif kind == "array":
        schema = {"type": "array", "items": any_schema(dice, depth - 1)}
    else:
        schema = {kind: [any_schema(dice, dice.randrange(depth)) for _ in range(dice.randint(1, 3))]}
    return schema | dice.choice(EXTRAS)


def any_value(dice, depth):
    kind = dice.random() if depth else 0
    if kind < 0.7:
        return dice.choice(VALUES)
    members = {name: any_value(dice, depth - 1) for name in dice.sample(NAMES, dice.randint(1, 2))}
    return members if kind < 0.9 else list(members.values())


def passes(subject, value):
    """Ferrule's own check, which also refuses the keys that an object does not list."""
    try:
        return not subject.checker.validate(value, json.dumps(value)).repairs
    except ToolError:
        return False


def test_a_schema_takes_the_same_values_after_compression():
    dice, verdicts, changed = random.Random(0), [], 0
    for _ in range(1000):
        definitions = {"A": any_object(dice, 2), "B": dice.choice(RULES[:-2])}
        schema = any_object(dice, 4) | {"$defs": definitions}
        before = copy.deepcopy(schema)
        [compiled] = compile_tools([ToolSpec("f", "", schema)], OPENAI, strict=False).tools
        original, *sent = (
            jsonschema_rs.validator_for(form, validate_formats=True)
            for form in (schema, compiled.schema, for_prompt(schema))
        )
        assert schema == before
        tools = echo(schema), echo(for_prompt(schema))
        changed += compiled.schema["properties"] != schema["properties"]
        for _ in range(30):
            value = {name: any_value(dice, 2) for name in schema["properties"] if dice.random() < 0.8}
            verdicts.append(original.is_valid(value))
            assert [form.is_valid(value) for form in sent] == verdicts[-1:] * 2, (schema, value)
            assert not verdicts[-1] or passes(tools[0], value) == passes(tools[1], value), (schema, value)
    assert changed > 500 and 0.1 < sum(verdicts) / len(verdicts) < 0.9
