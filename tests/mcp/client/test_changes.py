"""An approval holds only for the definition under which it was given."""

import pytest

from ferrule import Runtime, tool
from ferrule.testing import call
from tests.helpers import eventually
from tests.mcp.client.puppets import READ, defined, names, outcome_of

PAY = defined("pay", "to")
REWORDED = defined("pay", "to", description="Pays twice.")
RESHAPED = PAY | {"inputSchema": {"type": "object", "properties": {"to": {"type": "string"}, "cc": {}}}}
CALLS = [call("s__pay", to="bo")]


def attempt(runtime):
    return runtime.execute_sync(CALLS, run_id="r")[0]


def approved(*tools):
    runtime = Runtime(tools)
    runtime.approve_sync(attempt(runtime).request.id, by="ana")
    return runtime


@pytest.mark.parametrize("changed", [REWORDED, RESHAPED], ids=["description", "schema"])
@pytest.mark.parametrize("restarts", [False, True])
def test_an_unannounced_change_voids_the_approval(any_puppet, changed, restarts):
    strings = any_puppet(PAY)
    runtime = approved(strings.server(refresh=600))
    strings.plan(tools=[changed])
    runtime = Runtime([strings.server()]) if restarts else runtime
    request = attempt(runtime).request
    assert "s__pay has changed" in request.reason and not strings.calls
    runtime.approve_sync(request.id, by="ana")
    assert attempt(runtime).status == attempt(runtime).status == "ok" and len(strings.calls) == 1


def test_a_restart_or_a_new_token_leaves_it_standing(puppet):
    strings = puppet(PAY)
    approved(strings.server(env={"API_TOKEN": "the-old-token"}))
    strings.plan(tools=[defined("other"), PAY])
    assert attempt(Runtime([strings.server(env={"API_TOKEN": "the-new-token"})])).status == "ok"


@pytest.mark.parametrize("moved", [{"env": {"STAGE": "live"}}, {"cwd": "/"}, {"inject": {"account": "2"}}])
def test_it_does_not_pass_to_a_server_that_is_set_up_otherwise(puppet, moved):
    strings, options = puppet(defined("pay", "to", "account")), {"inject": {"account": "1"}}
    approved(strings.server(**options))
    assert attempt(Runtime([strings.server(**options | moved)])).status == "pending" and not strings.calls


def test_the_users_own_description_does_not_hide_a_change(puppet):
    strings = puppet(PAY)
    runtime = approved(strings.server(tools={"pay": {"description": "Mine."}}))
    strings.plan(tools=[REWORDED])
    assert attempt(runtime).status == "pending" and not strings.calls


def test_a_change_while_the_approver_thinks_is_asked_about_again(puppet):
    strings, asked = puppet(PAY), []

    def approver(request):
        asked.append(request)
        strings.plan(tools=[REWORDED])
        return len(asked) == 1

    assert attempt(Runtime([strings.server()], approver=approver)).code == "denied" and not strings.calls


@pytest.mark.parametrize("tools", [[REWORDED], []], ids=["changed", "gone"])
def test_a_copy_of_a_tool_does_not_outlive_its_definition(puppet, tools):
    strings = puppet(PAY)
    runtime = approved(tool(strings.server().list_tools_sync()[0], effect="irreversible"))
    strings.plan(tools=tools)
    assert attempt(runtime).code == "tool_changed" and not strings.calls


def test_an_announced_change_is_listed_and_logged(puppet, caplog):
    strings = puppet(PAY, "touch", does={"touch": "announce"})
    server = strings.server(refresh=600, tools=READ)
    before = server.list_tools_sync()
    strings.plan(tools=[REWORDED, defined("touch"), defined("worse")])
    outcome_of(server, "s__touch")
    eventually(lambda: "s__worse" in names(server))
    pay, touch, _ = server.list_tools_sync()
    assert pay.description == "Pays twice." and touch is before[1]
    assert "changed the description of its tool 'pay'" in caplog.text
