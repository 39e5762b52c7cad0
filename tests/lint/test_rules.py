import datetime
import runpy
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from ferrule import Runtime, Tool, tool
from ferrule.errors import UsageError
from ferrule.lint import abridge, lint
from ferrule.lint.findings import RULES
from ferrule.names import wire_name

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PATCH = {
    "description": "What to set.",
    "properties": {"note": {"type": ["string", "null"], "default": None}},
    "type": "object",
}
CLEAR = "The opening hours of a branch, for each weekday."


def defined(name="opening_hours", description=CLEAR, effect="read", **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": schema, "effect": effect}


def text(description):
    return STRING | {"description": description}


def rules(*tools, **options):
    return [finding.rule for finding in lint(tools, **options).findings]


START = defined("start_session", "Open a browser, and return the id of its session.", "reversible")
FAULTY = [
    ("invalid-schema", [defined(city={"type": "text"})], "properties.city"),
    ("invalid-schema", [defined(limit=INTEGER | {"minimum": 0, "exclusiveMinimum": True})], "limit.exclusiveMinimum"),
    ("invalid-schema", [defined(effect="write")], "'reversible'"),
    ("duplicate-name", [defined(), defined()], "2 tools"),
    ("not-sent", [defined(**{"$id": STRING, wire_name("$id"): text("Its key.")})], "alias"),
    ("wrong-effect", [defined("send_invoice", "Send an invoice to its customer by post.")], "'send_invoice'"),
    ("undeclared-effect", [defined(effect=None)], "readOnlyHint"),
    ("no-description", [defined(description=" \n")], "a description"),
    ("vague-description", [defined("get_weather", "Gets the weather.")], "no more than its name"),
    ("vague-description", [defined(description="A helper function to process the data.")], "A helper"),
    ("vague-description", [defined(description="TODO")], "TODO"),
    ("unclear-when", [START, defined("screenshot", "A picture of the page.", session_id=STRING)], "start_session"),
    ("unclear-result", [defined("get_order", "Get detailed information about an order.")], "main fields"),
    ("unclear-result", [defined("get_order", "Get order details by id.")], "'details'"),
    ("unclear-limits", [defined("shell", "Run a shell command on the host.", "irreversible")], "cannot do"),
    ("unclear-limits", [defined("delete_folder", "Delete a folder by its path.", "irreversible")], "undone"),
    ("undescribed-parameter", [defined(depth=INTEGER, scope=text("The scope"), url=STRING)], "'depth', 'scope'."),
    ("unclear-format", [defined(start_date=text("When the stay begins."))], "no stated form"),
    ("unclear-format", [defined("ping", "Whether a host answers.", timeout=INTEGER)], "no unit"),
    ("unclear-format", [defined(row_index=INTEGER)], "from 0 or from 1"),
    ("should-be-enum", [defined(unit=text("The unit (celsius or kelvin)"))], '["celsius", "kelvin"]'),
    ("should-be-enum", [defined(order=text("'asc' (oldest first) or 'desc'."))], '["asc", "desc"]'),
    ("should-be-enum", [defined(zone=text("One of: Asia/Tokyo, UTC, local."))], '["Asia/Tokyo", "UTC", "local"]'),
    ("should-be-enum", [defined(kind=text('可以是 "图片" 或 "文本"'))], '["图片", "文本"]'),
    ("should-be-enum", [defined(description=f"{CLEAR}\n\nArgs:\n    by: 'day' or 'week'", by=STRING)], '"week"]'),
    ("should-be-enum", [defined(operation=STRING)], "chooses what the tool does"),
    ("confusable", [defined(), defined("hours", "Opening hours for each weekday of a given branch")], "opening_hours"),
    ("confusable", [defined("get_user", "A user's plan and email."), defined("fetchUser", "A user's plan.")], "names"),
    ("confusable", [defined("a", "查询指定城市的天气。"), defined("b", "查询指定城市的天气。很快。")], "'a'"),
    ("not-strict", [defined(headers={"type": "object", "description": "Sent as they are."})], "'headers' is an object"),
    ("not-strict", [defined(rows={"type": "array", "description": "To append."})], "'rows' has no type"),
    ("not-strict", [defined(changes=PATCH) | {"effect": "reversible"}], "'note' may be null or left out"),
    ("costly", [defined(description=CLEAR + " Mind the holidays." * 200)], "mostly for its description"),
]


@pytest.mark.parametrize(("rule", "tools", "words"), FAULTY, ids=[case[0] for case in FAULTY])
def test_each_fault_is_found_once_with_its_fix(rule, tools, words):
    [finding] = lint(tools).findings
    assert (finding.rule, finding.tool) == (rule, tools[-1]["name"])
    assert words in str(finding) and finding.fix
    assert lint(tools).passed == (finding.level == "note")
    assert not rules(*tools, ignore=[rule])


def test_every_rule_is_tested_and_documented():
    assert {case[0] for case in FAULTY} | {"only-in-words"} == set(RULES)
    manual = (Path(__file__).parents[2] / "docs/schemas.md").read_text()
    assert all(f"| `{rule}` | {level} |" in manual for rule, level in RULES.items())


@pytest.mark.parametrize(
    "tools",
    [
        [defined(city=text("A city, such as 'Paris' or 'Rome'."), place=text("Where (city, state)."))],
        [
            defined(code=text("From `find_code` or `list_codes`.")),
            *(defined(n, f"{n} x y z") for n in ("find_code", "list_codes")),
        ],
        [defined(description=f"{CLEAR}\n\nArgs:\n    depth: Levels of sub-branches.", depth=INTEGER)],
        [
            defined(
                timeout_ms=INTEGER, timeout=INTEGER | {"description": "In seconds."}, date=STRING | {"format": "date"}
            )
        ],
        [defined(description="查询门店的营业时间。", date=text("哪一天"))],
        [defined("refund_policy", "The rules for refunds, as text.")],
        [defined("get_order", "Get information about an order. Returns its items and total.")],
        [defined("get_order", "Get information about an order.") | {"outputSchema": {"type": "object"}}],
        [
            defined("delete_file", "Delete a file. It cannot be undone.", None)
            | {"annotations": {"readOnlyHint": False}}
        ],
        [
            defined("bbc_news", "Today's top stories from the BBC."),
            defined("cnn_news", "Today's top stories from CNN."),
        ],
        [defined(), defined("old_hours", f"{CLEAR} For this year, use opening_hours.")],
        [START, defined("screenshot", "A picture of the page.", session_id=text("From start_session."))],
    ],
)
def test_what_only_looks_like_a_fault_passes(tools):
    assert not lint(tools).findings


class Line(BaseModel):
    sku: str = Field(description="The product's code.")
    count: int = Field(1, ge=1)


@tool(effect="read")
def find_orders(email: str, since: datetime.date, status: Literal["open", "sent"] = "open", limit: int = 20):
    """A customer's orders, newest first, each with its id and total. Not for returns."""


@tool(effect="irreversible")
def place_order(lines: list[Line], gift_wrap: bool = False, note: Annotated[str | None, "For the courier."] = None):
    """Order products, and charge the card on file. Returns the order's id."""


def test_well_written_tools_and_the_demo_come_out_clean():
    demo = runpy.run_path(Path(__file__).parents[2] / "examples/demo/tools.py").values()
    report = lint([find_orders, place_order, *(each for each in demo if isinstance(each, Tool))])
    assert (report.findings, report.passed, len(report.tokens)) == ([], True, 7)
    assert 50 < report.tokens["find_orders"] < report.tokens["place_order"] < 200


def test_a_function_is_told_its_fixes_in_python():
    def convert(to: Annotated[str, "Either pdf or html."], dpi: int): ...

    said = str(lint([convert]))
    assert all(fix in said for fix in ("@tool(effect=", "a docstring", 'Literal["pdf", "html"]', "under Args:"))


def test_a_set_with_no_effects_at_all_is_one_finding():
    [finding] = lint([defined(effect=None), defined("map", "A map of the branches.", None)]).findings
    assert (finding.rule, finding.tool) == ("undeclared-effect", "")


def test_a_named_dialect_is_checked_in_full():
    bounded = defined(limit=INTEGER | {"minimum": 1}, city=STRING | {"maxLength": 9})
    said = [each.message for each in lint([bounded], dialects=["openai", "anthropic"]).findings]
    assert said == [
        "For openai, 'maxLength' can only be said in a description.",
        "For anthropic, 'maxLength', 'minimum' can only be said in a description.",
    ]
    assert not rules(bounded)


def test_a_deprecated_tool_is_not_offered_and_so_costs_nothing():
    report = lint([find_orders, tool(find_orders, name="orders", deprecated="find_orders")])
    assert (report.findings, list(report.tokens)) == ([], ["find_orders"])


def test_a_rule_can_be_ignored_for_some_tools():
    tools = [defined("old_a", ""), defined("new_b", "")]
    assert [each.tool for each in lint(tools, ignore="no-description:old_*").findings] == ["new_b"]


@pytest.mark.parametrize(
    ("tools", "options", "words"),
    [
        ([], {"ignore": ["confusible"]}, "Did you mean 'confusable'"),
        ([], {"dialects": ["claude"]}, "anthropic"),
        ([{"description": "x"}], {}, "name"),
    ],
)
def test_bad_input_is_named(tools, options, words):
    with pytest.raises(UsageError, match=words):
        lint(tools, **options)


def test_a_pair_is_found_among_thousands_that_are_alike():
    many = [defined(f"report_{n}", f"The sales of region r{n % 50} in week w{n // 50}.") for n in range(2000)]
    [finding] = lint([*many, defined("figures", "Sales in week w0 of region r7.")]).findings
    assert finding.tool == "figures" and "'report_7'" in finding.message


async def test_abridged_tools_say_less_and_take_the_same_calls():
    @tool(effect="read")
    def size(path: Annotated[str, "A file, e.g. Notes.txt. Links are followed."], description: int = 1):
        """The size of a file in the U.S. Archive, in bytes. Not for folders."""
        return len(path)

    short, summed_up = abridge([size, tool(size, name="other", summary="A file's size.")])
    assert (short.description, summed_up.description) == (
        "The size of a file in the U.S. Archive, in bytes.",
        "A file's size.",
    )
    assert short.parameters["properties"]["path"]["description"] == "A file, e.g. Notes.txt."
    assert size.description.endswith("folders.") and "Links" in str(size.parameters)
    outcomes = await Runtime([short]).execute([{"name": "size", "arguments": {"path": path}} for path in ("ab", 1)])
    assert [outcome.value or outcome.code for outcome in outcomes] == [2, "invalid_arguments"]
