import json
from typing import Any, Literal

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator

from ferrule import Agent, Limits, Runtime, Tool, tool
from ferrule.models import ToolCall
from ferrule.testing import ScriptedModel
from tests.helpers import echo, message, raw, run_one


def typed(ids: list[int] | None = None, text: str | None = None, count: int = 7, dry_run: bool = False):
    return {"ids": ids, "text": text, "count": count, "dry_run": dry_run}


DEFAULTS = typed()
UNTYPED = Tool.from_schema(
    name="typed",
    parameters={key: value for key, value in tool(typed).parameters.items() if key != "additionalProperties"},
    handler=lambda arguments: DEFAULTS | arguments,
    effect="read",
)
both_kinds = pytest.mark.parametrize("function", [typed, UNTYPED], ids=["function", "schema"])


@both_kinds
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"ids": "[4,5]"}', {"ids": [4, 5]}),
        ('{"ids": ["4", 5], "text": "[1]"}', {"ids": [4, 5], "text": "[1]"}),
        ('{"count": "12", "dry_run": "true"}', {"count": 12, "dry_run": True}),
        ('{"count": null, "text": null}', {}),
        ('"{\\"count\\": 1}"', {"count": 1}),
    ],
)
def test_a_slip_with_one_reading_is_repaired_and_recorded(function, arguments, expected):
    outcome = run_one(function, arguments)
    assert outcome.value == DEFAULTS | expected
    assert outcome.details["repairs"]


@both_kinds
@pytest.mark.parametrize("text", ["[1]", "null", "false", "\t\n", "5", '{"a": 1}'])
def test_input_that_validates_is_never_changed(function, text):
    outcome = run_one(function, {"text": text})
    assert (outcome.value["text"], "repairs" in outcome.details) == (text, False)


@both_kinds
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ('{"text":"X"}{"text":"Y"}', "invalid_json"),
        ('{"count": 1, "count": 2}', "invalid_json"),
        ('{"text": "tmp",, oops', "invalid_json"),
        ('{"count": NaN}', "invalid_json"),
        ('{"count": 1e999}', "invalid_json"),
        ('{"text": "\\ud800"}', "invalid_json"),
        ('{"text": "\ud800"}', "invalid_json"),
        ('{"count": 12', "cut_off"),
        ('{"text": "tmp_imp', "cut_off"),
        ('{"ids": [1, 2', "cut_off"),
        ('{"ids": "[1, 2"}', "invalid_arguments"),
        ('{"count": true}', "invalid_arguments"),
        ('{"count": 1.5}', "invalid_arguments"),
        ('{"count": "007"}', "invalid_arguments"),
        ('{"dry_run": 1}', "invalid_arguments"),
        ('{"dry_run": "no"}', "invalid_arguments"),
        ('{"text": 5}', "invalid_arguments"),
        ('{"other": null}', "invalid_arguments"),
        ("[]", "invalid_arguments"),
        ("null", "invalid_arguments"),
        (json.dumps({"text": "x" * 2**20}), "arguments_too_large"),
        ('{"ids":' + "[" * 70 + "]" * 70 + "}", "arguments_too_large"),
        ('{"ids":' + "[" * 100_000, "arguments_too_large"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_nothing_runs_on_bad_arguments(function, arguments, code):
    outcome = run_one(function, arguments)
    assert (outcome.status, outcome.code, outcome.value) == ("error", code, None)
    assert json.loads(outcome.content).keys() == {"error", "message", "suggestion"}


@both_kinds
def test_an_unknown_key_is_refused_with_the_nearest_name(function):
    assert "dryRun: there is no such parameter. Did you mean 'dry_run'?" in message(run_one(function, {"dryRun": True}))


@both_kinds
def test_errors_say_where_and_what(function):
    said = message(run_one(function, {"ids": [1, "x"], "count": []}))
    assert 'ids[1]: got "x", expected integer.' in said
    assert "count: got [], expected integer." in said


@both_kinds
def test_a_flood_of_errors_gives_a_short_message(function):
    assert len(run_one(function, {"ids": ["x" * 50] * 10_000}).content) < 2000


def test_a_lone_surrogate_from_a_model_of_ones_own_is_refused():
    model = ScriptedModel(ToolCall("", "typed", '{"text": "\ud800"}'), "Done.")
    assert Agent(model, [UNTYPED]).run_sync("Go.").outcomes[0].code == "invalid_json"


def test_errors_list_the_choices():
    def units(name: Literal["celsius", "fahrenheit"] | None): ...

    assert 'expected "celsius" or "fahrenheit" or null' in message(run_one(units, {"name": "kelvin"}))
    assert '"name" is a required property' in message(run_one(units, {}))


@pytest.mark.parametrize(
    ("schema", "arguments", "status"),
    [
        ({"properties": {}}, {"a": 1}, "error"),
        ({}, {"a": 1}, "error"),
        ({"type": "object"}, {"a": 1}, "ok"),
        ({"properties": {"a": {}}, "additionalProperties": True}, {"b": 1}, "ok"),
        ({"properties": {"a": {"type": "object"}}}, {"a": {"any": 1}}, "ok"),
        ({"properties": {"a": {"type": "object", "properties": {"x": {}}}}}, {"a": {"y": 1}}, "error"),
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, {"a": 1, "b": 2}, "ok"),
        ({"allOf": [{"properties": {"a": {}}}, {"type": "object"}]}, {"a": 1, "c": 2}, "error"),
        ({"properties": {"day": {"type": "string", "format": "date"}}}, {"day": "tomorrow"}, "error"),
    ],
)
def test_a_raw_schema_takes_only_the_keys_it_lists_unless_it_says_otherwise(schema, arguments, status):
    assert run_one(echo(schema), arguments).status == status


def test_a_bad_reference_that_validation_never_reaches_does_not_fail_the_check():
    schema = {"properties": {"a": {"type": "string"}}, "then": {"$ref": "elsewhere.json"}}
    assert run_one(echo(schema), {"a": [[[1]]]}).code == "invalid_arguments"


def test_an_alias_is_restored_even_in_an_open_object():
    query = echo({"properties": {"$top": {"type": "integer"}}, "additionalProperties": True})
    [alias] = Runtime([query]).schemas("anthropic")[0]["input_schema"]["properties"]
    assert run_one(query, {alias: 3}).value == {"$top": 3}


def test_a_models_own_validators_run():
    class Account(BaseModel):
        iban: str

        @field_validator("iban")
        @classmethod
        def check(cls, iban):
            if iban == "boom":
                raise KeyError("internal detail")
            if not iban.startswith("NO"):
                raise ValueError("must be Norwegian")
            return iban

    def open_account(account: Account): ...

    assert "account.iban: must be Norwegian" in message(run_one(open_account, {"account": {"iban": "DE"}}))
    broken = run_one(open_account, {"account": {"iban": "boom"}})
    assert (broken.code, "internal detail" in broken.content) == ("check_failed", False)


@pytest.mark.parametrize("name", ["get_wether", ""])
def test_an_unknown_tool_lists_close_matches(name):
    [outcome] = Runtime([tool(typed, name="get_weather", effect="read")]).execute_sync([raw(name, "{}")])
    assert outcome.code == "unknown_tool"
    assert "get_weather" in json.loads(outcome.content)["suggestion"]


def test_limits_can_be_raised():
    runtime = Runtime([tool(typed, effect="read")], limits=Limits(argument_bytes=2**22))
    assert runtime.execute_sync([raw("typed", json.dumps({"text": "x" * 2**21}))])[0].status == "ok"


def plain(
    a: int = 0, b: float | str = 0, c: list[bool] | None = None, d: Literal["x"] = "x", e: dict[str, int] | Any = 0
):
    return "ran"


PLAIN = Runtime([tool(plain, effect="read")], store="memory")
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e15, 1e15)
VALUES = st.recursive(
    SCALARS | st.sampled_from(["x", "1", "NaN", "true"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from("abcdef"), VALUES, max_size=2))
def test_the_schema_and_the_validator_accept_the_same_values(arguments):
    [outcome] = PLAIN.execute_sync([raw("plain", json.dumps(arguments))])
    runs_as_given = outcome.status == "ok" and "repairs" not in outcome.details
    assert runs_as_given == jsonschema_rs.is_valid(PLAIN.tools[0].parameters, arguments)


@pytest.mark.parametrize("value", ["1", "[[[[1]]]]"])
def test_a_part_of_a_schema_that_many_references_reach_is_explained_once(value):
    levels = {str(at): {"allOf": [{"$ref": f"#/$defs/{at + 1}"}] * 2} for at in range(40)}
    schema = {"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": levels | {"40": {"type": "string"}}}
    [outcome] = Runtime([echo(schema)]).execute_sync([raw("f", f'{{"a": {value}}}')])
    assert outcome.code == "invalid_arguments" and "expected string" in outcome.message
