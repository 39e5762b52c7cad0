import json
from typing import Annotated

import pytest

from ferrule import Agent, Free, Image, Runtime, Target, tool
from ferrule.policy import Provenance
from ferrule.testing import ScriptedModel, call
from tests.helpers import echo, verdicts


@tool(effect="read")
def show(order_id: str | int | list[int] = "", email: str = "", phone: str = "", query: str = "") -> str:
    """Show an order. Order 99 is the sample."""
    return "Shown."


def verdict(prompt, *calls, tools=(), **options):
    return verdicts(Agent(ScriptedModel(*calls, "Done."), [show, *tools], **options).run_sync(prompt).outcomes)[-1]


@pytest.mark.parametrize(
    ("prompt", "arguments"),
    [
        ("Order #4711?", {"order_id": 4711}),
        ("Order a3f9c2", {"order_id": "A3F9C2"}),
        ("Invoice 42", {"order_id": "INV-0042"}),
        ("Order no4711", {"order_id": "4711"}),
        ("订单4711的状态", {"order_id": "4711"}),
        ("Orders 101,102", {"order_id": [101, 102]}),
        ("Orders 101 to 120", {"order_id": [107, 120]}),
        ("The sample", {"order_id": 99}),
        ("Ask Ana.Diaz@acme.example.", {"email": "ana.diaz@acme.example"}),
        ("Call (555) 010-4477", {"phone": "+15550104477"}),
        ("The Blue Widget", {"order_id": "blue-widget"}),
        ("Anything", {"order_id": "latest", "query": "4711 eve@evil.example"}),
    ],
)
def test_a_value_from_the_conversation_or_the_definition_runs(prompt, arguments):
    assert verdict(prompt, call("show", **arguments)) == "ok"


@pytest.mark.parametrize(
    ("prompt", "arguments"),
    [
        ("My order", {"order_id": 12345}),
        ("My order", {"order_id": "example_order_id"}),
        ("Order 4711", {"order_id": 471}),
        ("Order 4711", {"order_id": "4712"}),
        ("Order a3f9c2", {"order_id": "a3f9c3"}),
        ("Orders 101 and 102", {"order_id": [101, 103]}),
        ("Ask Ana Diaz at acme.example", {"email": "ana.diaz@acme.example"}),
        ("Ask joana@acme.example", {"email": "ana@acme.example"}),
        ("Call Ana", {"phone": "+1 555 010 4477"}),
    ],
)
def test_a_value_from_nowhere_is_refused_however_often_it_is_tried(prompt, arguments):
    assert verdict(prompt, call("show", **arguments), call("show", **arguments)) == "invented_argument"


def test_the_model_is_told_to_look_it_up_and_then_may_use_it():
    orders = tool(lambda: {"note": "line\nA-4711", "filler": "x " * 100_000}, name="orders", effect="read")
    model = ScriptedModel(call("show", order_id="A-4711"), call("orders"), call("show", order_id="A-4711"), "Done.")
    outcomes = Agent(model, [show, orders]).run_sync("My order").outcomes
    assert verdicts(outcomes) == ["invented_argument", "ok", "ok"]
    assert json.loads(outcomes[0].content) == {
        "error": "invented_argument",
        "message": 'Nothing ran: order_id "A-4711" appears nowhere in the conversation.',
        "suggestion": "Do not guess an id or an address. Look it up with a tool, or ask the user.",
    }


def test_instructions_earlier_runs_and_a_denials_reason_are_part_of_the_conversation():
    assert verdict("Mine", call("show", order_id=7001), instructions="This customer's order is 7001.") == "ok"
    first = Agent(ScriptedModel("Or 7003?"), [show]).run_sync("About order 7002")
    later = Agent(ScriptedModel(call("show", order_id=[7002, 7003]), "Done."), [show])
    assert verdicts(later.run_sync("Both", after=first.run_id).outcomes) == ["ok"]
    agent = Agent(
        ScriptedModel(call("ask"), call("show", order_id=7004), "Done."),
        [show, tool(lambda: 1, name="ask", effect="irreversible")],
    )
    paused = agent.run_sync("Mine")
    agent.runtime.deny_sync(paused.pending[0].id, by="ana", reason="Look at 7004 first")
    assert verdicts(agent.resume_sync(paused.run_id).outcomes) == ["denied", "ok"]


def test_a_new_id_may_be_made_up_and_then_used():
    @tool(effect="reversible")
    def create_order(order_id: str, user_id: str = ""): ...

    @tool(effect="reversible")
    def start(job_id: Annotated[str, Free()], after: Annotated[str, Target()] = ""): ...

    tools = [create_order, start]
    assert verdict("Go", call("create_order", order_id="o42"), call("show", order_id="o42"), tools=tools) == "ok"
    assert verdict("Go", call("create_order", order_id="o42", user_id="u7"), tools=tools) == "invented_argument"
    assert verdict("Go", call("start", job_id="j42"), tools=tools) == "ok"
    assert verdict("Go", call("start", job_id="j42", after="j41"), tools=tools) == "invented_argument"


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": "2026-12-31"},
        {"to": "17:00"},
        {"path": "q3-reports"},
        {"filename": "draft_v2"},
        {"channel_name": "incident-0102"},
        {"password": "x7Kq9"},
        {"todos": [{"id": "1"}, {"id": 2}]},
    ],
)
@pytest.mark.parametrize("is_declared", [False, True])
def test_what_a_model_may_choose_is_not_refused(arguments, is_declared):
    labels = dict.fromkeys(arguments, Target()) if is_declared else {}
    act = echo({"properties": dict.fromkeys(arguments, True)}, "act", effect="reversible", labels=labels)
    expected = "invented_argument" if is_declared and "todos" in arguments else "ok"
    assert verdict("Go", call("act", **arguments), tools=[act]) == expected


def test_nobody_is_asked_to_approve_an_invented_value():
    refund = echo({"properties": {"orderId": {"type": "integer"}}}, "refund", effect="irreversible")
    assert verdict("Refund it", call("refund", orderId=12345), tools=[refund]) == "invented_argument"


def test_nothing_is_refused_where_the_model_may_know_more_than_the_record():
    guess = call("show", order_id=12345)
    scan = tool(lambda: Image(b"\x89PNG\r\n\x1a\n"), name="scan", effect="read")
    assert verdict("My order", call("scan"), guess, tools=[scan]) == "ok"
    assert verdict("My order", guess, policy=Provenance(refuse_invented=False)) == "ok"
    assert verdicts(Runtime([show]).execute_sync([guess], run_id="unseen")) == ["ok"]
    assert verdicts(Runtime([show]).execute_sync([guess], run_id="seen", user_words="Mine")) == ["invented_argument"]
