"""BFCL's files and rules. `benchmarks/bfcl_agreement.py` holds the rules against BFCL's own checker."""

import json

import pytest

from ferrule.errors import ModelError, UsageError
from ferrule.evals import bfcl
from ferrule.evals.bfcl.checker import check
from ferrule.models import HostedModel, Reply, ToolCall
from ferrule.names import wire_name
from ferrule.testing import ScriptedModel, call
from tests.evals.bfcl_files import FILES, WEATHER, answer, question, write
from tests.loopback import chat_reply

SIMPLE, ALIAS = "BFCL_v4_simple_python.json", wire_name("weather.get")
FLOATS, OBJECTS = {"type": "array", "items": {"type": "float"}}, {"type": "array", "items": {"type": "dict"}}


def one_parameter(member, options, name="x"):
    function = {"name": "f", "parameters": {"type": "dict", "properties": {name: member}, "required": []}}
    return bfcl.BfclCase(
        "a", "simple_python", [{"role": "user", "content": "Go."}], [function], [{"f": {name: options}}]
    )


@pytest.mark.parametrize(
    ("member", "options", "right", "wrong"),
    [
        ({"type": "string"}, ["New York, NY", "it's"], ["new_york ny.", 'IT"S'], ["New York", None, ["it's"]]),
        ({"type": "integer"}, [1], [1], [1.0, "1", True, 2]),
        ({"type": "float"}, [2.0], [2, 2.0], ["2.0", 2.001, 10**400]),
        ({"type": "boolean"}, [True], [True], [1, "true"]),
        ({"type": "any"}, ["a b"], ["AB"], [5]),
        (FLOATS, [[1.0, 2.5]], [[1.0, 2.5]], [[1, 2.5], [2.5, 1.0], []]),
        (FLOATS, [[1.0], ""], [[1], []], [[2.0]]),
        (FLOATS, ["data['x']"], ["data['x']"], ["DATA['x']", [1.0]]),
        ({"type": "dict"}, [{"a": ["X"], "b": ["", 1]}], [{"a": "x"}, {"a": "x", "b": 1}], [{}, {"a": "x", "c": 1}]),
        (OBJECTS, [[{"a": [1]}, {"a": [2]}]], [[{"a": 1}, {"a": 2}]], [[{"a": 2}, {"a": 1}], [{"a": 1}], [1, 2]]),
    ],
)
def test_the_rules_for_a_value(member, options, right, wrong):
    verdicts = [check(one_parameter(member, options), [("f", {"x": value})]).passed for value in (*right, *wrong)]
    assert verdicts == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize(
    ("made", "phase", "valid"),
    [
        ([call(ALIAS, city="lima"), call("weather.get", city="Oslo", days=1)], None, 1),
        ([call(ALIAS, city="Oslo")], "selection", 1),
        ([call(ALIAS, city="Oslo"), call("weather", city="Lima")], "selection", 0.5),
        ([call(ALIAS, city="Oslo"), call(ALIAS, city="Oslo")], "schema", 1),
        ([call(ALIAS, city="Oslo"), call(ALIAS, city="Lima", days="1")], "schema", 0.5),  # A run would repair it.
        ([call(ALIAS, city="Oslo"), call(ALIAS, city="Lima", days=None)], "schema", 0.5),
        ([call(ALIAS, city="Oslo"), ToolCall("c", ALIAS, '{"city": "Li')], "schema", 0.5),
    ],
)
def test_the_verdict_is_on_what_the_model_wrote(made, phase, valid, tmp_path):
    report = bfcl.evaluate_sync(ScriptedModel(made), bfcl.load(write(tmp_path), ["parallel"]))
    assert (report.results[0].phase, report.metrics["valid_call_rate"].value) == (phase, valid)


@pytest.mark.parametrize("is_strict", [True, False])
def test_null_means_left_out_only_where_the_schema_that_was_sent_demands_it(is_strict, server, tmp_path):
    server.script(chat_reply((ALIAS, {"city": "Oslo", "days": None})))
    model = HostedModel("openai-chat:m", profile={"strict_tools": is_strict})
    report = bfcl.evaluate_sync(model, bfcl.load(write(tmp_path), ["simple_python"]))
    [request] = server.requests
    assert report.accuracy == report.metrics["valid_call_rate"].value == is_strict
    assert [message["content"] for message in request.body["messages"]] == ["Be brief.", "What is the weather in Oslo?"]


@pytest.mark.parametrize("value", ["NaN", "[" * 600 + "]" * 600], ids=["nan", "deep"])
def test_whatever_the_model_writes_the_result_is_saved_as_json(value, tmp_path):
    model, out = ScriptedModel(ToolCall("c", "f", f'{{"x": {value}}}')), tmp_path / "out.json"
    report = bfcl.evaluate_sync(model, [one_parameter({"type": "any"}, ["a"])], out=out)
    assert json.loads(out.read_text(), parse_constant=pytest.fail)["accuracy"] == 0 and report.to_html()


def test_a_parameters_alias_is_undone():
    case = one_parameter({"type": "integer"}, [1], "año")
    assert bfcl.evaluate_sync(ScriptedModel(call("f", **{wire_name("año"): 1})), [case]).accuracy == 1


def test_an_enum_that_no_value_could_meet_is_mended():
    members = [{"type": "array", "items": {"type": "string"}, "enum": ["a"]}, {"type": "integer", "enum": ["1"]}]
    schemas = [one_parameter(member, []).tools[0].parameters["properties"]["x"] for member in members]
    assert schemas == [{"type": "array", "items": {"type": "string", "enum": ["a"]}}, {"type": "integer"}]


@pytest.mark.parametrize(
    ("turn", "accuracy"),
    [("Shakespeare.", 1), (call(ALIAS, city="Elsinore"), 0), (ModelError("down"), 0), (Reply([], "invalid"), 0)],
)
def test_irrelevance_is_passed_by_an_answer_and_not_by_a_failure(turn, accuracy, tmp_path):
    assert bfcl.evaluate_sync(ScriptedModel(turn), bfcl.load(write(tmp_path), ["irrelevance"])).accuracy == accuracy


def test_files_from_windows_and_files_of_other_kinds(tmp_path):
    others = {"BFCL_v4_multi_turn_base.json": ["{}"], "BFCL_v4_simple_java.json": ["{}"]}
    cases = bfcl.load(write(tmp_path, FILES | others, start="\ufeff\r\n", end="\r\n\r\n"))
    assert [(case.category, len(case.answers)) for case in cases] == [
        ("irrelevance", 0),
        ("parallel", 2),
        ("simple_python", 1),
    ]


def with_parameters(**changes):
    return question("simple_0", "Go.", WEATHER | {"parameters": WEATHER["parameters"] | changes})


@pytest.mark.parametrize(
    ("name", "record", "message"),
    [
        (SIMPLE, '{"id": "simple_0"', "not one JSON value"),
        (SIMPLE, "5", "it must be a mapping"),
        (SIMPLE, {"id": "simple_0", "function": []}, "question: it is missing"),
        (SIMPLE, {"id": "simple_0", "question": [["Go."]]}, "it must be a mapping"),
        (SIMPLE, question("simple_0", "Go.") | {"function": None}, "function: it must be a list"),
        (SIMPLE, question("simple_0", "Go.", {"name": "f"}), "parameters: it is missing"),
        (SIMPLE, with_parameters(properties={"city": {"type": "str"}}), "city.type: .*'string'"),
        (SIMPLE, with_parameters(properties=["city"]), "properties: it must be a mapping"),
        (SIMPLE, with_parameters(additionalProperties={"type": "str"}), "additionalProperties"),
        (SIMPLE, with_parameters(type="string"), '"object"'),
        (SIMPLE, question("simple_9", "Go.", WEATHER), "no answer to 'simple_9'"),
        (f"possible_answer/{SIMPLE}", answer("simple_0"), "ground_truth: .*at least 1"),
        (f"possible_answer/{SIMPLE}", {"id": "simple_0", "ground_truth": [{"weather.get": {"city": "x"}}]}, "a list"),
        (f"possible_answer/{SIMPLE}", {"id": "simple_0", "ground_truth": [{"other": {}}]}, "no function 'other'"),
    ],
)
def test_a_malformed_case_is_reported_by_file_and_line(name, record, message, tmp_path):
    with pytest.raises(UsageError, match=f"{name}:2: .*{message}"):
        bfcl.evaluate_sync(ScriptedModel(), write(tmp_path, FILES | {name: ["", record]}))


def test_a_wrong_folder_or_category(tmp_path):
    with pytest.raises(UsageError, match="not a folder of BFCL's"):
        bfcl.load(tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'parallel'"):
        bfcl.load(write(tmp_path), ["paralel"])
