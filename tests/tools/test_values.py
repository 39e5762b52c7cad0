"""What the function receives is what the model wrote, at a cost in proportion to its size."""

import dataclasses
import enum
import json
import re
import sys
import tracemalloc
from collections.abc import Generator, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, AnyStr, Literal

import pytest
from pydantic import AliasPath, BaseModel, Field, field_validator
from typing_extensions import Doc, TypeAliasType

from ferrule import Context, Runtime, tool
from ferrule.errors import ToolDefinitionError
from tests.helpers import echo, message, raw, run_one

LONG = "1.000000000000000001"


def taking(kind):
    def function(x):
        return x

    function.__annotations__ = {"x": kind}
    return function


def given(kind, text):
    return run_one(taking(kind), f'{{"x": {text}}}')


@pytest.mark.parametrize("amount", [LONG, "12345678901234567.89", "1e-400"])
@pytest.mark.parametrize("rest", ["[%s]", '"[%s]"', '[%s], "note": null'])
def test_a_long_amount_survives_repair_and_approval(amount, rest):
    @tool(effect="irreversible")
    def pay(amount: Decimal, parts: list[Decimal], note: str = ""):
        return [amount, *parts]

    runtime, calls = Runtime([pay]), [raw("pay", f'{{"amount": {amount}, "parts": {rest % amount}}}')]
    [waiting] = runtime.execute_sync(calls, run_id="r")
    assert str(Decimal(amount)) in waiting.request.preview
    runtime.approve_sync(waiting.request.id, by="ana")
    assert runtime.execute_sync(calls, run_id="r")[0].value == [Decimal(amount)] * 2


@dataclasses.dataclass
class Line:
    price: Decimal


def test_only_a_decimal_takes_its_digits_as_text():
    def mix(a: Decimal | None, b: str | float, c: Any, d: int, e: Line):
        return [a, b, c, d, e.price]

    outcome = run_one(
        mix, f'{{"a": {LONG}, "b": {LONG}, "c": {LONG}, "d": 9007199254740993.0, "e": {{"price": {LONG}}}}}'
    )
    assert outcome.value == [Decimal(LONG), 1.0, 1.0, 9007199254740993, Decimal(LONG)]
    assert given(float, "0.1234567890123456789").value == 0.1234567890123456789
    assert "would round" in message(given(Decimal | str, LONG))


def test_a_huge_integer_does_not_become_infinity():
    assert given(float, 10**400).code == "invalid_arguments"


class Strict(BaseModel, strict=True):
    days: dict[int, tuple[date, datetime]]


@pytest.mark.parametrize("text", ['"20240101"', '"2024"', '"86400"', '"0.0"'])
def test_digits_are_not_taken_for_a_timestamp(text):
    assert given(date, text).code == given(datetime, text).code == "invalid_arguments"
    assert "x.days.1[1]: Input should be in ISO" in message(
        given(Strict, f'{{"days": {{"1": ["2024-01-01", {text}]}}}}')
    )
    assert given(date | str, text).value == json.loads(text)


def test_a_strict_model_still_reads_json():
    outcome = given(Strict, '{"days": {"1": ["2024-01-01", "2024-01-01T12:00:00"]}}')
    assert outcome.value.days == {1: (date(2024, 1, 1), datetime(2024, 1, 1, 12))}


def test_keys_that_mean_the_same_are_refused():
    assert "x: Two of its keys mean the same" in message(given(dict[int, str], '{"1": "a", "01": "b"}'))
    assert given(dict[int, str], '{"1": "a", "2": "b"}').value == {1: "a", 2: "b"}


READINGS = []


class And(BaseModel):
    args: list["And | Or | str"]
    op: Literal["and"]


class Or(BaseModel):
    args: list["And | Or | str"]
    op: Literal["or"] = "or"

    @field_validator("op")
    @classmethod
    def count(cls, op):
        READINGS.append(op)
        return op


def nested(leaf, depth, **tag):
    for _ in range(depth):
        leaf = {"args": [leaf], **tag}
    return json.dumps(leaf)


def test_a_tagged_recursive_union_is_read_once():
    READINGS.clear()
    assert given(And | Or, nested("a", 30, op="or")).status == "ok"
    assert len(READINGS) == 30
    assert f"x{'.args[0]' * 30}: got 5, expected object or string." in message(given(And | Or, nested(5, 30, op="or")))


def test_an_untagged_recursive_union_stops_at_a_limit():
    assert given(And | Or, nested("a", 8)).status == "ok"
    assert "limit of 100 readings" in message(given(And | Or, nested("a", 30)))


def test_only_the_problems_that_are_reported_are_gathered():
    checker, data = tool(taking(list[int] | None)).checker, {"x": [1] * 50 + [True] * 20_000}
    with pytest.raises(Exception, match=r"x\[50\]: got true, expected integer"):
        checker.validate(data, json.dumps(data))
    tracemalloc.start()
    try:
        with pytest.raises(Exception, match="There are more"):
            checker.validate(data, json.dumps(data))
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_a_large_value_is_told_of_its_own_faults():
    assert "more than 30 items" in message(given(Annotated[list[int], Field(max_length=30)], [1] * 31))
    assert '"op" is a required property' in message(given(And, json.dumps({"args": ["a"] * 50})))


@dataclasses.dataclass
class Counted:
    name: str
    count: int = dataclasses.field(init=False, default=3)


def test_a_field_that_init_does_not_take_is_not_offered():
    assert given(Counted, '{"name": "a"}').value == Counted("a")
    assert "x.count: there is no such parameter" in message(given(Counted, '{"name": "a", "count": 5}'))


def test_an_iterable_is_checked_before_the_tool_runs():
    assert given(Iterable[date], '["2024-01-01"]').value == [date(2024, 1, 1)]
    assert given(Iterable[date], '["x"]').code == "invalid_arguments"


def test_text_stays_text():
    assert given(AnyStr, '"a"').value == "a"


class Pathed(BaseModel):
    n: int = Field(validation_alias=AliasPath("a", 0))


class Mine(Context): ...


@pytest.mark.parametrize(
    ("kind", "fix"),
    [
        (type[int], "Literal of names"),
        (Pathed, "plain alias"),
        (enum.Enum("Point", {"ORIGIN": (0, 0)}), "strings or numbers"),
        (Literal[b"a"], "strings or numbers"),
        (dict[tuple[int, int], str], "list of pairs"),
        (Generator[int, None, None], "Take a list"),
        (Mine, "deps="),
        (Annotated[str, Field(pattern="^(?!a)")], "re.compile"),
    ],
)
def test_a_type_that_no_call_could_satisfy_is_refused(kind, fix):
    with pytest.raises(ToolDefinitionError, match=f"'x'.*{fix}"):
        tool(taking(kind))


def test_a_compiled_pattern_may_look_ahead():
    kind = Annotated[str, Field(pattern=re.compile("^(?!a)"))]
    assert [given(kind, text).status for text in ('"a"', '"b"')] == ["error", "ok"]


def test_two_defaults_are_refused():
    def page(size: Annotated[int, Field(default=7)] = 3): ...

    with pytest.raises(ToolDefinitionError, match="'size' has two defaults"):
        tool(page)


def test_a_method_may_call_its_instance_anything():
    class Shop:
        @tool(effect="read")
        def price(this, n: int):
            return [type(this), n]

        @staticmethod
        @tool(effect="read")
        def echo(n):
            return n

    assert run_one(Shop().price, {"n": 2}).value == [Shop, 2]
    assert run_one(Shop().echo, {"n": 2}).value == 2


def test_an_alias_of_context_is_injected():
    assert tool(taking(TypeAliasType("Ctx", Annotated[Context, "hidden"]))).parameters["properties"] == {}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_statements_and_parameters():
    names = {"tool": tool}
    exec(
        """
type Bad = Missing
class Box[T]:
    def put(self, x: "T"): ...
    @tool(effect="read")
    def get(self, x: "T"): ...
""",
        names,
    )
    assert tool(names["Box"]().put).parameters == names["Box"]().get.parameters
    bad = names["Bad"]
    for kind in (bad, list[bad]):
        with pytest.raises(ToolDefinitionError, match=r"'x'.*Missing"):
            tool(taking(kind))


@pytest.mark.parametrize("kind", [Annotated[int, "How many."], Annotated[int, Doc("How many.")] | None])
def test_an_annotation_may_hold_the_description(kind):
    assert tool(taking(kind)).parameters["properties"]["x"]["description"] == "How many."


@pytest.mark.parametrize("rules", [{"type": "string"}, {"type": "string", "enum": ["a"]}, {"allOf": [{"const": "a"}]}])
def test_a_raw_schema_may_say_nullable(rules):
    nullable = echo({"properties": {"x": rules | {"nullable": True}}, "required": ["x"]})
    assert [run_one(nullable, {"x": x}).value for x in (None, "a", 1)] == [{"x": None}, {"x": "a"}, None]
