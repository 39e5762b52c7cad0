from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import inspect
import socket
from collections.abc import Callable
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field, PositiveInt

from ferrule import Context, Runtime, tool
from ferrule.errors import ToolDefinitionError, UndeclaredEffectWarning
from ferrule.testing import call
from tests.helpers import echo, message, run_one


class Address(BaseModel):
    city: str
    title: str = "none"


class Folder(BaseModel):
    kids: list[Folder]


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Line:
    price: Decimal
    quantity: int = 1


def test_postponed_hints_resolve_where_the_function_was_defined():
    class Parcel(BaseModel):
        grams: int

    def ship(to: Address, parcel: Parcel, speed: Literal["air", "sea"]):
        return [to, parcel, speed]

    outcome = run_one(ship, {"to": {"city": "Oslo"}, "parcel": {"grams": 5}, "speed": "sea"})
    assert outcome.value == [Address(city="Oslo"), Parcel(grams=5), "sea"]


def test_names_that_are_schema_keywords_survive():
    def add_book(title: str, type: str, to: Address, properties: dict = {"title": 1}, default: bool = False):  # noqa: B006
        return [title, type, default]

    schema = tool(add_book).parameters
    assert list(schema["properties"]) == ["title", "type", "to", "properties", "default"]
    assert schema["properties"]["properties"]["default"] == {"title": 1}
    assert "title" in schema["$defs"]["Address"]["properties"]
    outcome = run_one(add_book, {"title": "a", "type": "b", "to": {"city": "c"}, "default": True})
    assert outcome.value == ["a", "b", True]


def test_names_that_pydantic_reserves_work():
    def odd(_private: int, model_config: int, schema: int, self: int, copy: int = 5):
        return _private + model_config + schema + self + copy

    assert run_one(odd, {"_private": 1, "model_config": 2, "schema": 3, "self": 4}).value == 15


def test_injection_goes_by_type_and_never_by_name():
    @tool(effect="read")
    def deploy(config: str, ctx: str, world: Context[dict], maybe: Context | None = None):
        return [config, ctx, world.user, world.run_id, world.deps, maybe is world]

    assert list(deploy.parameters["properties"]) == ["config", "ctx"]
    runtime = Runtime([deploy])
    [outcome] = runtime.execute_sync([call("deploy", config="a", ctx="b")], run_id="r", user="ana", deps={"db": 1})
    assert outcome.value == ["a", "b", "ana", "r", {"db": 1}, True]
    [forged] = runtime.execute_sync([call("deploy", config="a", ctx="b", world={"user": "root"})])
    assert forged.code == "invalid_arguments"


def test_recursive_models_keep_their_cycle():
    def depth(folder: Folder) -> int:
        return 1 + max(map(depth, folder.kids), default=0)

    assert run_one(depth, {"folder": {"kids": [{"kids": [{"kids": []}]}]}}).value == 3
    assert run_one(depth, {"folder": {"kids": [{"kids": [{"kids": [], "x": 1}]}]}}).code == "invalid_arguments"


def test_a_local_pointer_in_a_raw_schema_resolves():
    folder = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/definitions/Folder"}}}}
    walk = echo({"properties": {"root": {"$ref": "#/definitions/Folder"}}, "definitions": {"Folder": folder}})
    assert run_one(walk, {"root": {"kids": [{"kids": []}]}}).value == {"root": {"kids": [{"kids": []}]}}
    assert "root.kids[0].kids" in message(run_one(walk, {"root": {"kids": [{"kids": 3}]}}))


def test_remote_and_file_references_are_refused_unfetched(server, tmp_path):
    (tmp_path / "s.json").write_text("{}")
    for reference in (f"{server.url}/s.json", (tmp_path / "s.json").as_uri(), "#/$defs/missing"):
        with pytest.raises(ToolDefinitionError, match=r"'fetch'.*\$defs"):
            echo({"properties": {"a": {"$ref": reference}}}, "fetch")
    assert server.requests == []


def test_draft_4_bounds_are_understood():
    read = echo({"properties": {"page": {"type": "integer", "minimum": 0, "exclusiveMinimum": True}}})
    assert [run_one(read, {"page": page}).status for page in (0, 1)] == ["error", "ok"]


def test_the_function_receives_its_annotated_types():
    def order(size: Literal["auto"] | int, colour: Colour, day: datetime.date, lines: list[Line], at: tuple[int, int]):
        return size, colour, day, lines, at

    arguments = {"size": 3, "colour": "red", "day": "2027-01-02", "lines": [{"price": "1.10"}], "at": [1, 2]}
    expected = 3, Colour.RED, datetime.date(2027, 1, 2), [Line(Decimal("1.10"))], (1, 2)
    assert run_one(order, arguments).value == expected


def test_a_none_default_makes_a_parameter_optional():
    def search(query: str, location: str = None):  # noqa: RUF013
        return [query, location]

    assert tool(search).parameters["required"] == ["query"]
    assert (
        run_one(search, {"query": "q"}).value == run_one(search, {"query": "q", "location": None}).value == ["q", None]
    )


def test_the_function_gets_its_own_default_object():
    missing = object()

    def look(key: str = missing):
        return key is missing

    assert run_one(look, {}).value is True


def test_field_defaults_and_constraints_hold():
    def page(size: int = Field(10, le=50, description="Rows."), number: PositiveInt = 1):
        return size, number

    assert tool(page).parameters["properties"]["size"] == {
        "default": 10,
        "description": "Rows.",
        "maximum": 50,
        "type": "integer",
    }
    assert run_one(page, {}).value == (10, 1)
    assert run_one(page, {"size": 51}).code == run_one(page, {"number": 0}).code == "invalid_arguments"


def test_positional_only_and_keyword_only_parameters():
    def mix(a: int, b: int = 2, /, c: int = 3, *, d: int):
        return [a, b, c, d]

    assert run_one(mix, {"a": 1, "d": 4}).value == [1, 2, 3, 4]


def test_bound_arguments_are_hidden():
    def query(database: str, table: str, key: str):
        """Query a table."""
        return [database, table, key]

    def count(database: str):
        return database

    class Shop:
        def price(self, item: str):
            return item

        async def __call__(self, item: str):
            """Buy it."""
            return f"bought {item}"

    functions = [functools.partial(query, "main", key="secret"), functools.partial(count, "x"), Shop().price, Shop()]
    tools = [tool(function, effect="read") for function in functions]
    assert {each.name: list(each.parameters["properties"]) for each in tools} == {
        "query": ["table"],
        "count": [],
        "price": ["item"],
        "shop": ["item"],
    }
    assert [each.description for each in tools] == ["Query a table.", "", "", "Buy it."]
    calls = [call("query", table="t"), call("query", table="t", key="mine"), call("shop", item="tea")]
    assert [each.value for each in Runtime(tools).execute_sync(calls)] == [["main", "t", "secret"], None, "bought tea"]


def test_decorated_methods_bind_to_each_instance():
    class Counter:
        def __init__(self, start):
            self.start = start

        @tool(effect="read")
        def add(self, n: int) -> int:
            return self.start + n

    assert Counter(1).add(2) == 3
    assert run_one(Counter(10).add, {"n": 2}).value == 12
    with pytest.raises(ToolDefinitionError, match="instance"):
        Runtime([Counter.add])


def test_a_plain_wrapper_around_an_async_function_is_awaited():
    async def inner(n: int):
        return n * 2

    @functools.wraps(inner)
    def wrapper(*args, **kwargs):
        return inner(*args, **kwargs)

    assert run_one(wrapper, {"n": 2}).value == 4


def test_a_tool_is_still_its_function():
    @tool(effect="read")
    def double(n: int) -> int:
        """Twice."""
        return n * 2

    assert (double(2), double.__name__, double.__doc__) == (4, "double", "Twice.")
    assert list(inspect.signature(double).parameters) == ["n"]


def test_two_tools_of_one_name_are_refused():
    with pytest.raises(ToolDefinitionError, match="Two tools are named 'same'"):
        Runtime([tool(lambda: 1, name="same", effect="read"), tool(lambda: 2, name="same", effect="read")])


def varargs(*values: int): ...
def keywords(**options: int): ...
def connection(query: str, link: socket.socket): ...
def callback(then: Callable[[], None]): ...
def unresolved(thing: Missing): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (varargs, "'values'.*Name each"),
        (keywords, "'options'.*Name each"),
        (connection, "'link'.*Context.deps"),
        (callback, "'then'.*Context.deps"),
        (unresolved, "'thing'.*Missing.*import"),
        (lambda: 1, "name="),
        ("read", "effect="),
    ],
)
def test_what_cannot_work_is_refused_with_the_name_and_the_fix(function, expected):
    with pytest.raises(ToolDefinitionError, match=expected):
        tool(function)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"effect": "write"}, "effect must be one of"),
        ({"aproval": "never"}, "Did you mean 'approval'"),
        ({"approval": "sometimes"}, "approval must be one of"),
        ({"timeout": 0}, "timeout must be"),
        ({"ttl": 5}, "ttl is only for effect='read'"),
        ({"effect": "irreversible", "undo": lambda: None}, "undo is only for"),
        ({"preview": lambda amuont: None}, "preview function takes 'amuont'"),
    ],
)
def test_bad_options_are_refused(options, expected):
    def pay(amount: int): ...

    with pytest.raises(ToolDefinitionError, match=expected):
        tool(pay, **options)


def test_undeclared_effects_are_named_in_one_warning_and_need_approval():
    def first(): ...
    def second(): ...

    with pytest.warns(UndeclaredEffectWarning, match="first, second.*effect=") as caught:
        runtime = Runtime([first, tool(second), tool(lambda: 1, name="third", effect="read")])
    assert [warning.filename for warning in caught] == [__file__]
    assert runtime.execute_sync([call("first")])[0].status == "pending"
