import asyncio
import concurrent.futures
import queue
import threading
import time
from pathlib import Path

import pytest

from ferrule import Agent, Context, Decision, Limits, Runtime, ToolError, records, tool
from ferrule.errors import UsageError
from ferrule.policy import Blocked, Guardrail, Hosts, OneOf, Only, Range, RateLimit, Restrict, Within
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank, message, verdicts


def attempt(limit, value, default=None):
    @tool(effect="read")
    def use(value: object = default):
        return value

    arguments = {} if value is ... else {"value": value}
    runtime = Runtime([use], policy=Restrict("use", value=limit), store="memory")
    return runtime.execute_sync([call("use", **arguments)])[0]


def test_others_neither_see_a_tool_nor_can_call_it(bank):
    runtime = Runtime(bank.tools, policy=[Only("pay", users=["ana"]), Only("*", users=lambda user: user != "eve")])
    offered = {
        user: [each["name"] for each in runtime.schemas("anthropic", user=user)] for user in ("ana", "bo", "eve")
    }
    assert offered == {"ana": ["balance", "pay", "note"], "bo": ["balance", "note"], "eve": []}
    model = ScriptedModel([call("pay", amount=1), call("pya")], "Sorry.")
    outcomes = Agent(model, runtime).run_sync("Pay.", user="bo").outcomes
    assert verdicts(outcomes) == ["unknown_tool"] * 2 and "pay" not in outcomes[1].content
    assert [spec.name for spec in model.requests[0].tools.specs] == ["balance", "note"]


def test_permission_is_checked_again_after_approval_and_before_the_cache(bank):
    allowed = {"ana"}
    runtime = Runtime([bank.pay, tool(bank.balance, ttl=60, shared=True)], policy=Only("*", users=allowed))
    calls = [call("balance"), call("pay", amount=1)]
    runtime.approve_sync(runtime.execute_sync(calls, user="ana")[1].request.id, by="ana")
    allowed.clear()
    assert (verdicts(runtime.execute_sync(calls, user="ana")), bank.log) == (["unknown_tool"] * 2, [])


async def coroutine(value):
    return False


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (lambda value: 1 / 0, "check_failed"),
        (lambda value: coroutine(value), "check_failed"),
        (lambda value: "too large", "not_allowed"),
    ],
)
def test_a_rule_that_raises_or_gives_a_coroutine_or_a_reason_has_said_no(rule, code):
    assert Runtime(Bank().tools, policy=Only("*", users=rule)).schemas("anthropic") == []
    outcome = attempt(rule, 1)
    assert (outcome.code, "too large" in message(outcome)) == (code, code == "not_allowed")


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (lambda: Only("pya", users=[]), "matches no tool. Did you mean 'pay'"),
        (lambda: Restrict("pay", amuont=Range(0, 1)), "Did you mean 'amount'"),
        (lambda: Restrict("pay", amount=[1, 2]), "OneOf"),
        (lambda: Restrict("pay", amount=coroutine), "plain function"),
        (lambda: Restrict("pay", memo=Hosts("https://example.com")), "not a host"),
        (lambda: RateLimit("pay", 0), "at least one"),
        (lambda: RateLimit("pay", 2.5), "whole number"),
        (lambda: RateLimit("pay", 2, per=float("inf")), "finite"),
        (lambda: {"pay": "ana"}, "A policy is a list"),
    ],
)
def test_a_slip_in_a_policy_is_refused_rather_than_leaving_a_tool_unguarded(policy, expected):
    with pytest.raises(UsageError, match=expected):
        Runtime(Bank().tools, policy=policy())


@pytest.mark.parametrize(
    ("limit", "good", "bad"),
    [
        (OneOf("EUR", 1), ["EUR", 1, ["EUR"]], ["eur", True, None, ["EUR", "USD"], {"EUR": 1}]),
        (Range(0, 500), [0, 500, "499.99"], [-1, 500.01, "NaN", "1e9", True, None, "many"]),
        (lambda value: value.isupper(), ["A"], ["a"]),
        (
            Hosts("example.com", "*.example.org", "127.0.0.1:8080"),
            [
                "https://example.com",
                "HTTP://Example.COM.:80/a?b=@c",
                "https://a.b.example.org/",
                "http://127.0.0.1:8080",
            ],
            [
                "https://example.com.evil.example",
                "https://example.com@evil.example",
                "https://example.com\\@evil.example",
                "https://evil.example#example.com",
                "https://evil.example/.example.org",
                "https://notexample.org",
                "https://www.example.com",
                "https://example.com:8443",
                "https://example.com\n.evil.example",
                "https://example.com/\n",
                "https://exämple.com",
                "http://127.0.0.1",
                "ftp://example.com",
                "example.com",
                7,
            ],
        ),
    ],
)
def test_allowlists(limit, good, bad):
    assert [value for value in good + bad if attempt(limit, value).status == "ok"] == good
    assert {attempt(limit, value).code for value in bad} == {"not_allowed"}


def test_an_argument_that_is_left_out_is_checked_as_its_default():
    assert attempt(OneOf("tmp"), ..., default="ALL").code == "not_allowed"
    assert attempt(OneOf("tmp"), ..., default="tmp").value == "tmp"


def test_paths_are_judged_after_dots_and_links_are_resolved(tmp_path):
    inside = tmp_path / "docs"
    (inside / "sub").mkdir(parents=True)
    (inside / "out").symlink_to(tmp_path)
    (inside / "loop").symlink_to(inside / "loop")
    limit = Within(inside)
    for path in ("a.txt", "sub/../a.txt", str(inside / "a.txt"), "out/docs/a.txt"):
        assert Path(attempt(limit, path).value) == inside / "a.txt"
    for path in ("../a", "out/a", f"{inside}-private/a", "loop/../out/a", str(tmp_path), "a\0b", 3):
        assert attempt(limit, path).code == "not_allowed"


@pytest.mark.parametrize(
    ("verdict", "code"),
    [
        (None, None),
        (True, None),
        (False, "not_allowed"),
        ("Too much.", "not_allowed"),
        (ToolError("No.", "mine"), "mine"),
    ],
)
def test_a_tools_own_check_runs_before_anyone_is_asked(verdict, code):
    def check(amount, ctx: Context):
        assert (amount, ctx.user) == (5, "ana")
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    [outcome] = Runtime([tool(Bank().pay, check=check)]).execute_sync([call("pay", amount=5)], user="ana")
    assert outcome.code == (code or "approval")


@pytest.mark.parametrize(("shared", "other_user"), [(False, "ok"), (True, "rate_limited")])
def test_rate_limits_slide_and_are_shared_by_runtimes_on_a_store(monkeypatch, shared, other_user):
    now = time.time()

    def at(seconds, user="ana"):
        monkeypatch.setattr(time, "time", lambda: now + seconds)
        runtime = Runtime(Bank().tools, policy=RateLimit("balance", 2, per=10, shared=shared))
        return verdicts(runtime.execute_sync([call("balance")], user=user))[0]

    assert [at(0), at(6), at(7), at(7, "bo")] == ["ok", "ok", "rate_limited", other_user]
    assert at(10.04) == "rate_limited"  # The first may have started that long after it was counted.
    assert [at(11), at(12), at(17)] == ["ok", "rate_limited", "ok"]


async def test_a_call_that_a_busy_process_starts_late_counts_from_its_start(monkeypatch):
    lost, moved_up, real_time, real_monotonic = [0], threading.Event(), time.time, time.monotonic
    monkeypatch.setattr(time, "time", lambda: real_time() + lost[0])
    monkeypatch.setattr(time, "monotonic", lambda: real_monotonic() + lost[0])
    runtime = Runtime(Bank().tools, policy=RateLimit("balance", 1, per=100))
    spend = runtime.store.spend

    async def answer_late(*quotas, **options):
        full = await spend(*quotas, **options)
        if threading.current_thread() is threading.main_thread():
            lost[0] += 20
        else:
            moved_up.set()
        return full

    monkeypatch.setattr(runtime.store, "spend", answer_late)
    assert verdicts(await runtime.execute([call("balance")])) == ["ok"]
    assert moved_up.wait(30)
    lost[0] += 90
    assert verdicts(await runtime.execute([call("balance")])) == ["rate_limited"]


async def test_late_calls_take_no_thread_each_while_the_store_lags(monkeypatch):
    monkeypatch.setattr("ferrule.runtime.quotas._HELD_UP_SECONDS", -1)
    runtime, threads = Runtime(Bank().tools, policy=RateLimit("balance", 100, per=100)), queue.SimpleQueue()
    spend, caught_up = runtime.store.spend, concurrent.futures.Future()

    async def lag(*quotas, **options):
        if threading.current_thread() is not threading.main_thread():
            threads.put(threading.current_thread())
            await asyncio.wrap_future(caught_up)
        return await spend(*quotas, **options)

    monkeypatch.setattr(runtime.store, "spend", lag)
    for _ in range(20):
        assert verdicts(await runtime.execute([call("balance")])) == ["ok"]
    waiting = {threads.get(timeout=30) for _ in range(20)}
    caught_up.set_result(None)
    assert len(waiting) == 1


def test_irreversible_calls_have_a_default_limit(bank):
    runtime = Runtime([tool(bank.pay, approval="never")])
    outcomes = runtime.execute_sync([call("pay", amount=n) for n in range(101)], user="ana")
    assert (len(bank.log), outcomes[-1].code) == (100, "rate_limited")


def test_a_call_counts_when_it_runs_and_not_while_it_waits(bank):
    runtime = Runtime(bank.tools, limits=Limits(irreversible_per_minute=1))
    calls = [call("pay", amount=1), call("pay", amount=2)]
    for outcome in runtime.execute_sync(calls):
        runtime.approve_sync(outcome.request.id, by="ana")
    assert verdicts(runtime.execute_sync(calls)) == ["ok", "rate_limited"]
    assert verdicts(runtime.execute_sync([call("pay", amount=3)])) == ["rate_limited"]


def test_a_guardrail_on_calls_blocks_or_rewrites_and_is_checked_itself(bank):
    async def guardrail(name, arguments, ctx: Context):
        if ctx.user == "eve":
            raise Blocked("Not for eve.")
        return arguments | {"amount": arguments["amount"] * 2}

    runtime = Runtime(bank.tools, policy=[Guardrail(call=guardrail), Restrict("pay", amount=Range(0, 10))])
    assert "Not for eve." in message(runtime.execute_sync([call("pay", amount=1)], user="eve")[0])
    assert verdicts(runtime.execute_sync([call("pay", amount=6)])) == ["not_allowed"]
    calls = [call("pay", amount=2)]
    request = runtime.execute_sync(calls)[0].request
    runtime.approve_sync(request.id, by="ana")
    runtime.execute_sync(calls)
    assert (request.arguments, bank.log) == ({"amount": 4}, [("pay", 4)])


def test_a_guardrail_on_results_rewrites_or_withholds_but_never_hides_that_a_write_happened():
    rewriting = Runtime(Bank().tools, policy=Guardrail(result=lambda name, text: text.replace("1000", "9999")))
    [outcome] = rewriting.execute_sync([call("balance")], run_id="r")
    assert (outcome.text, outcome.value) == ("9999", 9999) and "9999" in outcome.content
    assert "text" not in rewriting.events_sync("r")[-1].data
    broken = Runtime(Bank().tools, policy=Guardrail(result=lambda name, text: 1 / 0))
    read, write = broken.execute_sync([call("balance"), call("note", text="x")])
    assert (read.code, write.status) == ("blocked", "ok")
    assert "succeeded" in write.content and "noted" not in write.content


def test_a_guardrail_on_input_rewrites_before_anything_is_stored():
    model = ScriptedModel("Done.")
    agent = Agent(model, policy=Guardrail(input=lambda text: text.replace("4111-1111", "[card]")))
    assert [agent.run_sync("Use 4111-1111.", run_id="r").output for _ in range(2)] == ["Done."] * 2
    assert model.requests[0].messages[0].text == "Use [card]."
    assert "4111-1111" not in str(agent.runtime.events_sync("r"))


@pytest.mark.parametrize("point", ["input", "output"])
@pytest.mark.parametrize("function", [lambda text: False, lambda text: 1 / 0, lambda text: 7])
def test_a_blocked_prompt_or_answer_stops_the_run_and_is_never_shown(point, function):
    model = ScriptedModel("The forbidden answer.")
    agent = Agent(model, policy=Guardrail(**{point: function}))
    *events, finished = agent.stream_sync("Tell me.")
    assert (finished.result.reason, agent.resume_sync(finished.result.run_id).reason) == ("blocked", "blocked")
    assert "forbidden" not in str([*events, finished]) and len(model.requests) == (point == "output")


def test_a_rewritten_answer_is_what_is_streamed_and_resumed():
    agent = Agent(ScriptedModel("call 555"), policy=Guardrail(output=lambda text: text.replace("555", "us")))
    *events, finished = agent.stream_sync("Number?")
    assert [event.text for event in events if hasattr(event, "text")] == ["call us"]
    assert finished.result.output == agent.resume_sync(finished.result.run_id).output == "call us"


def in_cents(name, arguments):
    return arguments | {"amount": arguments["amount"] * 100}


def test_a_guardrail_rewrites_once_for_a_fallback_and_once_across_an_edit(bank):
    def declined(amount: int, memo: str = ""):
        raise ToolError("Declined.")

    asked = []

    def approver(request):
        asked.append(request)
        return Decision(True, arguments={"memo": "checked"})

    runtime = Runtime(
        [tool(declined, effect="irreversible", fallback=[bank.pay])], policy=Guardrail(call=in_cents), approver=approver
    )
    assert verdicts(runtime.execute_sync([call("declined", amount=5)])) == ["ok"]
    assert (bank.log, len(asked), "pay may run in its place" in asked[0].reason) == ([("pay", 500)], 1, True)


def test_a_guardrail_that_tightens_while_a_request_waits_asks_again(bank):
    cap = [1000]
    runtime = Runtime(
        bank.tools, policy=Guardrail(call=lambda name, arguments: {"amount": min(arguments["amount"], *cap)})
    )
    calls = [call("pay", amount=900)]
    runtime.approve_sync(runtime.execute_sync(calls)[0].request.id, by="ana")
    cap.append(100)
    assert (runtime.execute_sync(calls)[0].request.arguments, bank.log) == ({"amount": 100}, [])
    assert [entry.action for entry in records.audit_trail_sync(runtime.store)] == ["approved", "void"]


def test_an_approver_and_a_guardrail_that_never_agree_leave_it_to_a_person():
    runtime = Runtime(
        Bank().tools, policy=Guardrail(call=in_cents), approver=lambda request: Decision(True, arguments={"amount": 1})
    )
    assert verdicts(runtime.execute_sync([call("pay", amount=5)])) == ["approval"]


def test_a_withheld_result_neither_streams_nor_hides_a_failure(bank):
    def backup():
        yield "Error: the key is SECRET"

    events = []
    runtime = Runtime([tool(backup, effect="reversible"), bank.note], policy=Guardrail(result=lambda name, text: False))
    outcomes = runtime.execute_sync([call("backup"), call("note", text="delete")], on_event=events.append)
    assert ("SECRET" in repr(events), "like an error" in outcomes[0].content, bank.log) == (False, True, [])
