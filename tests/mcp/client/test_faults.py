"""Servers that die, hang, restart, refuse or babble."""

import os
import signal

import pytest

from ferrule import Runtime, tool
from ferrule.mcp import Server, ServerError, Servers
from ferrule.policy import Only
from ferrule.testing import call
from tests.helpers import eventually, message, verdicts
from tests.mcp.client.puppets import READ, UNASKED, defined, names, outcome_of, text


def error(code, said):
    return {"error": {"code": code, "message": said}}


def test_a_read_is_tried_again_on_a_new_connection(any_puppet):
    strings = any_puppet("get", does={"get": "die once"})
    assert outcome_of(strings.server(tools=READ), "s__get").status == "ok" and len(strings.calls) == 2


@pytest.mark.parametrize("is_relabelled", [False, True])
@pytest.mark.parametrize(
    "deed",
    [
        "die once",
        error(-32603, "Oops"),
        {"result": None},
        error(-32602, "MCP error -32602: Invalid tools/call result"),
        {"result": {"isError": True, "content": [text("Output validation error: no id")]}},
    ],
    ids=["dropped", "internal error", "malformed", "bad result", "bad output"],
)
def test_a_write_that_may_have_run_is_unknown_and_never_sent_again(any_puppet, deed, is_relabelled):
    hints = {"readOnlyHint": is_relabelled, "idempotentHint": is_relabelled}
    strings = any_puppet(defined("pay", annotations=hints), "get", does={"pay": deed})
    server = strings.server(trust="hints", tools={"*": {"approval": "never"}})
    get, pay = server.list_tools_sync()
    runtime = Runtime([get, tool(pay, effect="irreversible")] if is_relabelled else [server])
    outcomes = [runtime.execute_sync([call(name)], run_id="r")[0] for name in ("s__pay", "s__pay", "s__get")]
    assert verdicts(outcomes) == ["unknown", "unknown", "ok"]
    assert [name for name, _ in strings.calls] == ["pay", "get"] and len(runtime.unsettled_sync()) == 1


def test_a_write_that_fails_is_unknown_without_a_sign_that_it_was_refused(puppet):
    stateless = {"resultType": "complete"}
    cases = [
        ("fetch failed", {}, "unknown"),
        ("Error executing tool pay: 'receipt'", {}, "unknown"),
        ("Error executing tool pay: No such account.", stateless, "error"),
        ("Error executing tool pay", stateless, "unknown"),
        ("Error executing tool pay: Error executing tool charge", stateless, "unknown"),
        ("Error executing tool pay: 1 validation error for payArguments", {}, "error"),
        ("Error executing tool pay: 1 validation error for Receipt", {}, "unknown"),
        ("MCP error -32602: Input validation error: Invalid arguments for tool pay", {}, "error"),
        ("MCP error -32602: Output validation error: no id", {}, "unknown"),
        ("Error calling tool 'pay': HTTP error 502: Bad Gateway", {}, "unknown"),
        ("Error calling tool 'pay': HTTP error 404: Not Found", {}, "error"),
        ('{"error":"denied"}', {"_meta": {"ferrule/refused": True}}, "error"),
        ("ENOENT: no such file or directory", {}, "error"),
        ("No funds.", {"structuredContent": {"balance": 3}}, "error"),
        ("Nothing to commit.", {}, "error"),
    ]
    results = [{"isError": True, "content": [text(said)], **more} for said, more, _ in cases]
    does = {f"t{at}": {"result": result} for at, result in enumerate(results)}
    server = puppet(*does, does=does).server(tools=UNASKED, refusals=["Nothing to*"])
    assert [outcome_of(server, f"s__{name}").status for name in does] == [status for _, _, status in cases]
    reader = puppet(defined("t0", annotations={"readOnlyHint": True}), does=does)
    assert outcome_of(reader.server(tools={"*": {"approval": "never"}}), "s__t0").code == "tool_error"


def test_an_error_reaches_the_model_and_a_refusal_is_no_doubt(any_puppet):
    does = {"get": error(-32603, "The index is gone"), "pay": error(-32602, "No such account")}
    server = any_puppet(*does, does=does).server(tools=UNASKED | {"get": {"effect": "read"}})
    failed, refused = outcome_of(server, "s__get"), outcome_of(server, "s__pay")
    assert failed.code == "tool_failed" and "The index is gone" in message(failed)
    assert (refused.status, message(refused)) == ("error", "No such account")
    assert failed.source == refused.source == "untrusted"


def test_a_malformed_answer_is_not_waited_out(any_puppet):
    server = any_puppet("get", does={"get": {"error": "boom"}}).server(tools=READ)
    assert outcome_of(server, "s__get").code == "tool_failed"


def test_a_call_that_hangs_is_cancelled_and_holds_up_no_other(puppet):
    strings = puppet("pay", "get", does={"pay": "hang"})
    server = strings.server(tools=UNASKED | {"pay": {"timeout": 0.5}})
    assert [outcome_of(server, name).status for name in ("s__pay", "s__get")] == ["unknown", "ok"]
    eventually(lambda: set(strings.noted("cancelled")) - {"nothing"})
    assert len(strings.noted("process")) == 1


@pytest.mark.parametrize("changes", [False, True])
def test_a_restart_between_calls_costs_one_reconnection(any_puppet, changes):
    strings = any_puppet("pay")
    runtime = Runtime(strings.server(tools=UNASKED).list_tools_sync(), store="memory")
    if changes:
        strings.plan(tools=[defined("pay", description="Pays twice.")])
    if "url" in strings.reach:
        strings.http.session = "second"
    else:
        os.kill(strings.running[0], signal.SIGKILL)
        eventually(lambda: not strings.running)
    assert verdicts(runtime.execute_sync([call("s__pay")])) == ["tool_changed" if changes else "ok"]
    assert len(strings.calls) == (not changes)


def test_a_server_that_stays_down_keeps_its_tools_and_comes_back(puppet, caplog):
    strings = puppet("pay", "get", does={"pay": "die"})
    server = strings.server(tools=UNASKED)
    names(server)
    strings.plan(last_words="The database is locked")
    assert [outcome_of(server, name).code for name in ("s__pay", "s__get")] == ["unknown", "server_unavailable"]
    assert "The database is locked" in str(server.problem) and "The database is locked" in caplog.text
    strings.plan(last_words=None)
    assert outcome_of(server, "s__get").status == "ok" and server.problem is None


@pytest.mark.parametrize(("status", "verdict"), [(401, "error"), (429, "error"), (500, "unknown"), (504, "unknown")])
def test_only_a_refusal_over_http_says_that_nothing_ran(puppet, status, verdict):
    strings = puppet("pay").over_http()
    server = strings.server(tools=UNASKED)
    names(server)
    strings.http.status, before = status, len(strings.http.headers)
    assert outcome_of(server, "s__pay").status == verdict and len(strings.http.headers) == before + 1


def test_each_failure_to_start_names_its_cause(puppet, closed_port, tmp_path):
    locked, lost, zipped = (puppet().over_http() for _ in range(3))
    locked.http.status, lost.http.status, zipped.http.encoding = 401, 404, "identity, gzip"
    for options, said in [
        ({"command": "no-such-program"}, "there is no program 'no-such-program'"),
        (puppet().reach | {"cwd": tmp_path / "gone"}, "gone does not exist"),
        (puppet(last_words="Set API_KEY\x1b[2J").reach, r"status 1\. Its last output: Set API_KEY[^\x1b]*$"),
        (puppet(ignores=["tools/list"]).reach | {"startup_timeout": 0.2}, "Raise startup_timeout"),
        (puppet(version="1999-01-01").reach, "1999-01-01"),
        ({"url": closed_port}, "nothing answers at its address"),
        (locked.reach, "HTTP 401.*Check its headers"),
        (lost.reach, "HTTP 404.*Check its url"),
        (zipped.reach, "is compressed"),
        (puppet(noise="[" * 1100).reach, "nested too deeply"),
    ]:
        with pytest.raises(ServerError, match=said), Server("s", **options):
            pass


@pytest.mark.parametrize(
    "plan",
    [{"noise": "Listening... "}, {"noise": '{"level": 1}'}, {"wants_handshake": True}, {"version": "2024-11-05"}],
)
def test_a_noisy_or_an_old_server_works(puppet, plan):
    assert outcome_of(puppet(defined("get", "a"), **plan).server(tools=READ), "s__get", a="é").value == {"a": "é"}


def test_a_server_that_the_first_request_has_killed_is_not_waited_for(puppet):
    strings = puppet("get", wants_handshake="and exits on the next line")
    assert names(strings.server()) == ["s__get"] and strings.noted("next line") == [{"requestId": "nothing"}]


def test_dead_and_hung_servers_do_not_take_the_others_down(puppet, closed_port, caplog):
    dead = puppet("get", last_words="No.")
    servers = Servers(
        [
            dead.server("dead", optional=True),
            puppet("get", ignores=["initialize"]).server("hung", optional=True, startup_timeout=0.2),
            puppet().server("lost", optional=True, command="no-such-program"),
            puppet("get").server("well", optional=True, tools=READ),
        ]
    )
    runtime = Runtime([servers], policy=[Only("dead__get", users=["ana"])], store="memory")
    assert verdicts(runtime.execute_sync([call("well__get"), call("dead__get")])) == ["ok", "unknown_tool"]
    assert [server.name for server in servers if server.problem] == ["dead", "hung", "lost"]
    assert all(f"'{name}' is not available" in caplog.text for name in ("dead", "hung", "lost"))
    dead.plan(last_words=None)
    eventually(lambda: names(servers) == ["dead__get", "well__get"])
    assert runtime.execute_sync([call("dead__get")], user="bo")[0].code == "unknown_tool"


def test_an_approval_outlasts_the_absence_of_an_optional_server(puppet):
    strings, calls = puppet("pay"), [call("s__pay")]
    runtime = Runtime([strings.server(optional=True)])
    runtime.approve_sync(runtime.execute_sync(calls, run_id="run")[0].request.id, by="bo")
    with pytest.raises(ServerError, match="whose server is not there"):
        Runtime([strings.server(optional=True, command="no-such-program")]).execute_sync(calls, run_id="run")
    assert verdicts(runtime.execute_sync(calls, run_id="run")) == ["ok"]


@pytest.mark.parametrize(("content", "said"), [([text("x" * 20_000)], "10,000 bytes"), ([0] * 200, "100 values")])
def test_a_message_over_a_limit_fails_its_call_alone(any_puppet, monkeypatch, content, said):
    monkeypatch.setattr("ferrule.mcp.connection.MESSAGE_BYTES", 10_000)
    monkeypatch.setattr("ferrule.mcp.sizes.MOST_VALUES", 100)
    monkeypatch.setattr("ferrule.mcp.sizes._PIECE_BYTES", 4)
    does = {"big": {"result": {"content": content}}, "get": {"result": {"content": [text('\\",[{' * 500 + "\\")] * 2}}}
    strings = any_puppet(*does, does=does)
    server = strings.server(tools=READ)
    outcome = outcome_of(server, "s__big")
    assert outcome.status == "error" and f"over {said}" in message(outcome) and len(strings.calls) == 1
    assert outcome_of(server, "s__get").status == "ok"
