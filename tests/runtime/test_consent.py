import contextlib
import datetime
import json
import time
from typing import Annotated

import pytest
from pydantic import AfterValidator

from ferrule import Context, Decision, Runtime, ToolError, tool
from ferrule.errors import NotFoundError, RunError, UsageError
from ferrule.policy import Range, Restrict
from ferrule.testing import call
from tests.helpers import giving, message, told, verdicts


def decide(runtime, calls, *answers, run_id="r"):
    requests = [each.request for each in runtime.execute_sync(calls, run_id=run_id) if each.request]
    for request, answer in zip(requests, answers, strict=True):
        (runtime.approve_sync if answer else runtime.deny_sync)(request.id, by="ana")
    return runtime.execute_sync(calls, run_id=run_id)


@pytest.mark.parametrize("answers", [(True, False), (False, True)])
def test_requests_surface_together_and_only_the_approved_runs(bank, answers):
    decide(Runtime(bank.tools), [call("note", text="sms"), call("pay", amount=1), call("pay", amount=2)], *answers)
    assert bank.log == [("note", "sms"), ("pay", answers.index(True) + 1)]


def test_after_a_denial_a_write_runs_only_if_a_person_approved_it_too(bank):
    outcomes = decide(Runtime(bank.tools), [call("pay", amount=1), call("note", text="paid"), call("balance")], False)
    assert (verdicts(outcomes), bank.log) == (["denied", "skipped", "ok"], [])


def test_an_approved_write_waits_for_an_earlier_one_that_is_pending(bank):
    runtime, calls = Runtime(bank.tools), [call("pay", amount=1), call("pay", amount=2)]
    runtime.approve_sync(runtime.execute_sync(calls)[1].request.id, by="ana")
    assert (verdicts(runtime.execute_sync(calls)), bank.log) == (["approval", "waiting"], [])


def test_the_model_reads_the_reason_for_a_denial(bank):
    runtime, calls = Runtime(bank.tools), [call("pay", amount=1)]
    runtime.deny_sync(runtime.execute_sync(calls)[0].request.id, by="ana", reason="Wrong account.")
    assert "Wrong account." in message(runtime.execute_sync(calls)[0])


def test_an_approval_is_bound_to_its_arguments(bank):
    runtime = Runtime(bank.tools)
    [asked] = runtime.execute_sync([{"id": "c", "name": "pay", "arguments": {"amount": 5}}], run_id="r")
    asked.request.arguments["amount"] = 500
    runtime.approve_sync(asked.request.id, by="ana")
    [bigger] = runtime.execute_sync([{"id": "c", "name": "pay", "arguments": {"amount": 500}}], run_id="r")
    runtime.execute_sync([{"id": "c", "name": "pay", "arguments": {"amount": 5}}], run_id="r")
    assert (bigger.status, bank.log) == ("pending", [("pay", 5)])


def test_a_request_is_answered_once(bank):
    runtime = Runtime(bank.tools)
    [asked] = runtime.execute_sync([call("pay", amount=5)])
    runtime.deny_sync(asked.request.id, by="bo")
    with pytest.raises(RunError, match="already denied by bo"):
        runtime.approve_sync(asked.request.id, by="ana")
    with pytest.raises(NotFoundError):
        runtime.approve_sync("nonsense", by="ana")


def test_the_approver_sees_what_the_preview_returns(bank):
    def preview(amount, memo, ctx: Context):
        return {"from": ctx.user, "leaves": 1000 - amount, "memo": memo}

    [asked] = Runtime([tool(bank.pay, preview=preview)]).execute_sync([call("pay", amount=5)], user="ana")
    assert (asked.request.preview, asked.request.reason) == (
        '{"from":"ana","leaves":995,"memo":""}',
        "pay cannot be undone.",
    )
    assert Runtime(bank.tools).execute_sync([call("pay", amount=5)])[0].request.preview == "pay(amount=5)"


@pytest.mark.parametrize(
    ("error", "code"), [(ToolError("No such account."), "tool_error"), (KeyError(), "check_failed")]
)
def test_a_failed_preview_asks_nobody_and_runs_nothing(bank, error, code):
    runtime = Runtime([tool(bank.pay, preview=giving(error))], approver=lambda request: True)
    assert (verdicts(runtime.execute_sync([call("pay", amount=5)])), bank.log) == ([code], [])


def test_edited_arguments_run_and_the_model_is_told(bank):
    runtime, calls = Runtime(bank.tools), [call("pay", amount=500, memo="rent")]
    request = runtime.execute_sync(calls)[0].request
    for elsewhere in (runtime, Runtime()):
        with pytest.raises(UsageError, match=r"amount.*still open"):
            elsewhere.approve_sync(request.id, by="ana", arguments={"amount": "five"})
    runtime.approve_sync(request.id, by="ana", arguments={"amount": "5"})
    [outcome] = runtime.execute_sync(calls)
    assert bank.log == [("pay", 5)]
    assert told(outcome) == ("paid 5", 'The approver changed the arguments to {"amount": 5, "memo": "rent"}.')


@pytest.mark.parametrize(("amount", "verdict"), [(5000, "not_allowed"), ("many", "approval"), (500, "approval")])
def test_an_edit_is_checked_again(bank, amount, verdict):
    pay = tool(bank.pay, approval=lambda amount: "out_of_band" if amount > 100 else "always")
    runtime = Runtime(
        [pay],
        policy=Restrict("pay", amount=Range(1, 1000)),
        approver=lambda request: Decision(True, by="ana", arguments={"amount": amount}),
    )
    assert (verdicts(runtime.execute_sync([call("pay", amount=5)], user="ana")), bank.log) == ([verdict], [])


@pytest.mark.parametrize("slip", ["tomorrow", "2030-02-31T10:00"])
def test_a_slip_in_an_edit_made_without_the_tool_is_not_the_last_word(slip):
    @tool(effect="irreversible")
    def book(at: datetime.datetime):
        return at.hour

    runtime, calls = Runtime([book]), [call("book", at="2030-01-31T09:00")]
    with contextlib.suppress(UsageError):
        Runtime().approve_sync(runtime.execute_sync(calls)[0].request.id, by="ana", arguments={"at": slip})
    request = runtime.execute_sync(calls)[0].request
    assert ("edit could not be used" in request.reason) == (slip != "tomorrow")
    Runtime().approve_sync(request.id, by="ana", arguments={"at": "2030-01-31T10:00"})
    assert runtime.execute_sync(calls)[0].value == 10


def test_an_edit_that_breaks_a_validator_does_not_end_the_run():
    @tool(effect="irreversible")
    def pay(parts: Annotated[int, AfterValidator(lambda parts: 100 // parts)]): ...

    runtime = Runtime([pay], approver=lambda request: Decision(True, arguments={"parts": 0}))
    assert "ZeroDivisionError" in runtime.execute_sync([call("pay", parts=2)])[0].request.reason


def test_the_approver_also_answers_for_a_call_that_waits_behind_another(bank):
    runtime = Runtime(bank.tools, approver=lambda request: {1: None, 2: False, 3: True}[request.arguments["amount"]])
    outcomes = runtime.execute_sync([call("pay", amount=amount) for amount in (1, 2, 3)])
    assert (verdicts(outcomes), bank.log) == (["approval", "denied", "waiting"], [])


def test_requests_expire(bank, monkeypatch):
    runtime, calls = Runtime([tool(bank.pay, expires=60)]), [call("pay", amount=5)]
    request = runtime.execute_sync(calls)[0].request
    monkeypatch.setattr(time, "time", lambda: request.expires + 1)
    assert runtime.pending_sync() == []
    with pytest.raises(RunError, match="expired"):
        runtime.approve_sync(request.id, by="ana")
    assert (verdicts(runtime.execute_sync(calls)), bank.log) == (["expired"], [])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda amount: amount > 100, ["ok", "approval"]),
        (lambda amount: 1 / 0, ["check_failed"] * 2),
        (lambda amount: None, ["check_failed"] * 2),
        ("out_of_band", ["check_failed"] * 2),  # With no user, nobody is a second person.
    ],
)
def test_conditional_approval(bank, rule, expected):
    runtime = Runtime([tool(bank.pay, approval=rule)])
    assert [verdicts(runtime.execute_sync([call("pay", amount=amount)]))[0] for amount in (100, 101)] == expected


def test_out_of_band_needs_a_second_person_on_another_channel(bank):
    told = []
    runtime = Runtime([tool(bank.pay, approval="out_of_band")], approver=lambda request: True, notify=told.append)
    calls = [call("pay", amount=5)]
    for _ in range(2):
        [asked] = runtime.execute_sync(calls, user="ana")
    assert told == [asked.request] and asked.request.out_of_band
    with pytest.raises(RunError, match="second person"):
        runtime.approve_sync(asked.request.id, by="Ana ")
    runtime.approve_sync(asked.request.id, by="bo")
    assert verdicts(runtime.execute_sync(calls, user="ana")) == ["ok"]


def test_a_notification_that_fails_is_sent_again(bank):
    attempts = []

    def notify(request):
        attempts.append(request.id)
        if len(attempts) == 1:
            raise ConnectionError

    runtime, calls = Runtime(bank.tools, notify=notify), [call("pay", amount=5)]
    assert [verdicts(runtime.execute_sync(calls)) for _ in range(3)] == [["approval"]] * 3
    assert len(attempts) == 2


async def says_yes(request):
    return True


@pytest.mark.parametrize(
    ("approver", "verdict"),
    [
        (says_yes, "ok"),
        (lambda request: Decision(True, by="ana"), "ok"),
        (lambda request: False, "denied"),
        (lambda request: None, "approval"),
        (lambda request: 1 / 0, "denied"),
        (lambda request: "no", "denied"),
    ],
)
def test_an_approver_answers_on_the_spot_and_fails_closed(bank, approver, verdict):
    assert verdicts(Runtime(bank.tools, approver=approver).execute_sync([call("pay", amount=5)])) == [verdict]
    assert len(bank.log) == (verdict == "ok")


@pytest.mark.parametrize("is_async", [True, False])
def test_a_model_can_never_approve(bank, is_async):
    def approve(id: str):
        runtime.approve_sync(id, by="ana")

    async def approve_async(id: str):
        await runtime.approve(id, by="ana")

    runtime = Runtime([bank.pay, tool(approve_async if is_async else approve, name="approve", effect="read")])
    request = runtime.execute_sync([call("pay", amount=5)])[0].request
    assert verdicts(runtime.execute_sync([call("approve", id=request.id)])) == ["tool_failed"]
    assert runtime.pending_sync() == [request]


def test_a_deploy_voids_only_the_approval_of_a_tool_that_changed(bank):
    calls = [call("pay", amount=5)]
    for run_id in ("same", "changed"):
        Runtime().approve_sync(Runtime(bank.tools).execute_sync(calls, run_id=run_id)[0].request.id, by="ana")
    assert verdicts(Runtime([bank.pay, tool(bank.note, version=2)]).execute_sync(calls, run_id="same")) == ["ok"]
    deployed = Runtime([tool(bank.pay, description="The amount is now in euros.")])
    [again] = deployed.execute_sync(calls, run_id="changed")
    assert "pay has changed" in again.request.reason and len(bank.log) == 1
    deployed.approve_sync(again.request.id, by="ana")
    assert verdicts(deployed.execute_sync(calls, run_id="changed")) == ["ok"]


def test_a_denial_holds_though_the_tool_no_longer_needs_approval(bank):
    calls = [call("pay", amount=5)]
    Runtime().deny_sync(Runtime(bank.tools).execute_sync(calls, run_id="r")[0].request.id, by="ana")
    assert verdicts(Runtime([tool(bank.pay, approval="never")]).execute_sync(calls, run_id="r")) == ["denied"]


def test_a_removed_tool_closes_its_request(bank):
    calls = [call("pay", amount=5)]
    Runtime(bank.tools).execute_sync(calls, run_id="r")
    assert verdicts(Runtime([bank.note]).execute_sync(calls, run_id="r")) == ["unknown_tool"]
    assert Runtime().pending_sync() == []


def test_an_approved_read_is_used_once():
    seen = []
    runtime = Runtime([tool(lambda: seen.append(1), name="peek", effect="read", approval="always")])
    calls = [call("peek")]
    decide(runtime, calls, True)
    assert (json.loads(runtime.execute_sync(calls, run_id="r")[0].text), seen) == (None, [1])


def test_a_request_can_be_checked_to_be_the_users_own(bank):
    runtime = Runtime(bank.tools)
    request = runtime.execute_sync([call("pay", amount=5)], user="ana")[0].request
    with pytest.raises(NotFoundError):
        runtime.approve_sync(request.id, by="bo", user="bo")
    assert runtime.deny_sync(request.id, by="ana", user="ana") == request


def test_a_tools_own_error_code_is_not_taken_for_a_denial(bank):
    charge = tool(giving(ToolError("The card has expired.", code="expired")), name="charge", effect="irreversible")
    runtime = Runtime([charge, bank.pay], approver=lambda request: True)
    assert verdicts(runtime.execute_sync([call("charge"), call("pay", amount=1)])) == ["expired", "skipped"]


@pytest.mark.parametrize(
    "slip",
    [
        lambda runtime, request: runtime.approve_sync(request, by="ana"),
        lambda runtime, request: runtime.approve_sync(request.id, by=None),
        lambda runtime, request: runtime.approve_sync(request.id, by="ana", arguments='{"amount": 1}'),
        lambda runtime, request: runtime.approve_sync(request.id, by="ana", arguments={"amount": object()}),
        lambda runtime, request: runtime.events_sync(request),
        lambda runtime, request: runtime.undo_sync(None, by="ana"),
        lambda runtime, request: runtime.resolve_sync(request, "0.0", happened=True, by="ana"),
        lambda runtime, request: runtime.execute_sync({"type": "message", "content": [{"type": "tool_use"}]}),
        lambda runtime, request: Runtime(limits={"steps": 3}),
    ],
)
def test_a_slip_is_called_one(bank, slip):
    runtime = Runtime(bank.tools)
    with pytest.raises(UsageError):
        slip(runtime, runtime.execute_sync([call("pay", amount=5)])[0].request)
