import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ferrule import Agent, Limits, Runtime, tool
from ferrule.errors import ModelError, NotFoundError, RunError, UnfinishedError, UsageError
from ferrule.frames import unframed
from ferrule.models import Reply, Text, ToolCall, Usage
from ferrule.testing import ScriptedModel, call
from tests.helpers import Bank, hang, verdicts


def test_the_model_answers_from_its_results():
    model = ScriptedModel(
        call("balance"), lambda request: f"You have {unframed(request.messages[-1].results[0].content)}."
    )
    result = Agent(model, Bank().tools, instructions="Be brief.").run_sync("How much?")
    assert (result.status, result.output, model.requests[0].instructions) == ("done", "You have 1000.", "Be brief.")
    assert result.usage.total_tokens > 0


def test_a_run_pauses_and_the_stored_call_runs_whatever_the_model_would_now_say(bank):
    paused = Agent(ScriptedModel(call("pay", amount=5)), bank.tools).run_sync("Pay.")
    [request] = paused.pending
    assert (paused.status, request.tool, request.arguments) == ("paused", "pay", {"amount": 5})
    with pytest.raises(UnfinishedError, match=f"{request.id}.*approve.*resume"):
        _ = paused.output
    agent = Agent(ScriptedModel("Paid."), bank.tools)
    assert agent.resume_sync(paused.run_id).pending == [request]
    agent.runtime.approve_sync(request.id, by="ana")
    assert [agent.resume_sync(paused.run_id).output for _ in range(2)] == ["Paid."] * 2
    assert bank.log == [("pay", 5)]


def test_approve_one_deny_one_and_resume_in_a_new_process(tmp_path):
    program = f"""
import sys
from ferrule import Agent, tool
from ferrule.testing import ScriptedModel, call
def act(what: str):
    with open({str(tmp_path / "log")!r}, "a") as log:
        print(what, file=log)
tools = [tool(act, name="sms", effect="reversible"), tool(act, name="refund", effect="irreversible")]
first = [call("sms", what="sms"), call("refund", what="1"), call("refund", what="2")]
print(Agent(ScriptedModel(first if sys.argv[1] == "1" else "Done."), tools).run_sync("Go.", run_id="r").status)
"""

    def run(turn):
        return subprocess.run([sys.executable, "-c", program, turn], capture_output=True, text=True, check=True).stdout

    assert run("1") == "paused\n"
    first, second = Runtime().pending_sync()
    Runtime().deny_sync(first.id, by="ana")
    Runtime().approve_sync(second.id, by="ana")
    assert (run("2"), (tmp_path / "log").read_text()) == ("done\n", "sms\n2\n")


def test_an_existing_run_id_with_another_prompt_points_to_after():
    agent = Agent(ScriptedModel("One."))
    agent.run_sync("First.", run_id="r")
    with pytest.raises(RunError, match="after='r'"):
        agent.run_sync("Second.", run_id="r")
    with pytest.raises(NotFoundError):
        agent.resume_sync("nope")


def test_one_user_cannot_resume_or_continue_anothers_run():
    agent = Agent(ScriptedModel("Private."))
    agent.run_sync("Mine.", run_id="r", user="ana")
    for user in ("bo", None):
        for attempt in (
            lambda user: agent.resume_sync("r", user=user),
            lambda user: agent.run_sync("Mine.", run_id="r", user=user),
            lambda user: agent.run_sync("Go on.", after="r", user=user),
            lambda user: list(agent.stream_sync(run_id="r", user=user)),
        ):
            with pytest.raises(NotFoundError):
                attempt(user)
    assert agent.resume_sync("r", user="ana").output == agent.resume_sync("r").output == "Private."


def test_a_model_error_can_be_resumed_without_repeating_a_write(bank):
    agent = Agent(ScriptedModel(call("note", text="x"), ModelError("down"), "Done."), bank.tools)
    with pytest.raises(ModelError) as raised:
        agent.run_sync("Go.")
    assert (agent.resume_sync(raised.value.run_id).output, bank.log) == ("Done.", [("note", "x")])


def test_a_repeated_write_is_refused_until_the_user_speaks_again(bank):
    notes = [call("note", text="a"), call("note", text="b")]
    agent = Agent(ScriptedModel(notes, notes, "Done.", notes, "Again."), bank.tools)
    first = agent.run_sync("Go.")
    assert verdicts(first.outcomes) == ["ok", "ok", "duplicate", "duplicate"]
    assert verdicts(agent.run_sync("Once more.", after=first.run_id).outcomes) == ["ok", "ok"]


def test_every_call_gets_its_own_id():
    model = ScriptedModel(
        [ToolCall("t:1", "balance", ""), ToolCall("t:1", "balance", ""), ToolCall("", "balance", "")],
        ToolCall("t:1", "balance", "{}"),
        "Done.",
    )
    Agent(model, Bank().tools).run_sync("Go.")
    ids = [result.call_id for result in model.results]
    assert ids[0] == "t:1" and len(set(filter(None, ids))) == 4
    assert ids == [each.id for message in model.requests[-1].messages for each in getattr(message, "calls", ())]


@pytest.mark.parametrize(
    ("choice", "first", "second"),
    [
        ("required", ("required", None), ("auto", None)),
        ("balance", ("required", "balance"), ("auto", None)),
        ("none", ("none", None), ("none", None)),
    ],
)
def test_a_forced_choice_applies_to_the_first_step_only(choice, first, second):
    model = ScriptedModel(call("balance"), "Done.")
    result = Agent(model, Bank().tools).run_sync("Go.", tool_choice=choice)
    assert [(each.tool_choice.mode, each.tool_choice.name) for each in model.requests] == [first, second]
    assert verdicts(result.outcomes) == ["not_allowed" if choice == "none" else "ok"]


def test_a_tool_may_end_the_run():
    agent = Agent(ScriptedModel(call("balance", x=1), call("balance")), [tool(Bank().balance, ends_run=True)])
    assert agent.run_sync("Go.", run_id="r").output == agent.resume_sync("r").output == 1000


@pytest.mark.parametrize("turns", [[call("balance")], [call("balance"), call("nope")], [call("broken")]])
def test_a_model_that_repeats_itself_is_stopped(turns):
    model = ScriptedModel(*turns * 50)
    result = Agent(model, [Bank().balance, tool(lambda: 1 / 0, name="broken", effect="read")]).run_sync("Go.")
    assert (result.status, result.reason, len(result.outcomes)) == ("stopped", "repeats", len(turns) + 4)
    with pytest.raises(UnfinishedError, match=r"Limits\(repeats=\)"):
        _ = result.output


def test_polling_is_legal_up_to_the_step_limit_which_can_be_raised():
    polls = iter(range(100))
    tools = [tool(lambda: next(polls), name="poll", effect="read")]
    model = ScriptedModel(*[call("poll")] * 60, "Done.")
    stopped = Agent(model, tools).run_sync("Go.")
    assert (stopped.reason, len(stopped.outcomes)) == ("steps", 50)
    done = Agent(model, tools, limits=Limits(steps=100)).resume_sync(stopped.run_id)
    assert (done.output, [outcome.value for outcome in done.outcomes]) == ("Done.", list(range(60)))


def priced(n, cost):
    return Reply([call("note", text=str(n))], usage=Usage(900, 100), cost=cost)


@pytest.mark.parametrize(
    ("limits", "cost", "price", "reason", "notes"),
    [
        (Limits(tokens=2500), 0, 0, "tokens", 3),
        (Limits(cost=1), 0.4, 0, "cost", 3),
        (Limits(cost=1), 0, 0.4, "cost", 2),
        (Limits(cost=1), None, 0, "cost", 1),
    ],
)
def test_budgets_stop_a_run(bank, limits, cost, price, reason, notes):
    agent = Agent(ScriptedModel(*(priced(n, cost) for n in range(9))), [tool(bank.note, price=price)], limits=limits)
    assert agent.run_sync("Go.", run_id="r").reason == agent.resume_sync("r").reason == reason
    assert len(bank.log) == notes


def test_parallel_calls_cannot_overspend_together():
    look = tool(lambda n: n, name="look", effect="read", price=0.4)
    result = Agent(ScriptedModel([call("look", n=n) for n in range(4)]), [look], limits=Limits(cost=1)).run_sync("Go.")
    assert (verdicts(result.outcomes), result.reason) == (["ok", "ok", "over_budget", "over_budget"], "cost")


def test_a_time_limit_stops_a_run():
    agent = Agent(ScriptedModel(call("hang")), [tool(hang, effect="read")], limits=Limits(seconds=0.05))
    assert agent.run_sync("Go.").reason == "seconds"


@pytest.mark.parametrize("independent", [False, True])
def test_a_time_limit_lets_a_write_finish_and_starts_no_other(independent):
    done = []

    @tool(effect="irreversible", approval="never", independent=independent)
    async def move(amount: int):
        await asyncio.sleep(1)
        done.append(amount)

    model = ScriptedModel([call("move", amount=1), call("move", amount=2)])
    agent = Agent(model, [move], limits=Limits(seconds=1, concurrency=1))
    assert (agent.run_sync("Go.").reason, done, agent.runtime.unsettled_sync()) == ("seconds", [1], [])


@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_a_cut_off_or_a_refusal_is_not_an_answer(finish):
    result = Agent(ScriptedModel(Reply([Text("The total is 1")], finish))).run_sync("Go.")
    assert (result.status, result.reason, result.text) == ("stopped", finish, "The total is 1")


@pytest.mark.parametrize(
    ("finish", "expected"), [("length", ["ok", "cut_off", "cut_off"]), ("invalid", ["withdrawn"] * 3)]
)
def test_no_write_runs_from_an_unfinished_reply(bank, finish, expected):
    reply = Reply([call("balance"), ToolCall("c", "balance", ""), call("note", text="x")], finish)
    outcomes = Agent(ScriptedModel(reply, "Done."), bank.tools).run_sync("Go.").outcomes
    assert (verdicts(outcomes), bank.log) == (expected, [])


@pytest.mark.parametrize("opted_in", [False, True])
def test_call_markup_in_text_is_reported_and_run_only_by_opt_in(bank, opted_in):
    markup = f"<tool_call>{json.dumps({'name': 'note', 'arguments': {'text': 'x'}})}</tool_call>"
    result = Agent(ScriptedModel(markup, "Done."), bank.tools, text_calls=opted_in).run_sync("Go.")
    assert (len(bank.log), len(result.warnings)) == (opted_in, not opted_in)


def test_a_result_gets_a_fifth_of_a_small_window():
    model = ScriptedModel(call("dump"), "Done.", window=2000)
    Agent(model, [tool(lambda: "x" * 10_000, name="dump", effect="read")]).run_sync("Go.")
    assert 1400 < len(model.results[0].content) <= 1600


def test_two_threads_that_resume_one_run_act_once(bank):
    agent = Agent(ScriptedModel(call("pay", amount=5), "Paid."), bank.tools)
    agent.runtime.approve_sync(agent.run_sync("Pay.", run_id="r").pending[0].id, by="ana")
    with ThreadPoolExecutor(4) as pool:
        outputs = [result.output for result in pool.map(agent.resume_sync, ["r"] * 4)]
    assert (outputs, bank.log) == (["Paid."] * 4, [("pay", 5)])


@pytest.mark.parametrize(
    ("attempt", "expected"),
    [
        (lambda agent: agent.run_sync(" "), "not empty"),
        (lambda agent: agent.run_sync("x", runid="r"), "Did you mean 'run_id'"),
        (lambda agent: agent.run_sync("x", user=7), "user must be"),
        (lambda agent: agent.run_sync("x", tool_choice="balanse"), "Did you mean 'balance'"),
        (lambda agent: Agent(agent.model, agent.runtime, store="memory"), "to the Runtime"),
        (lambda agent: Agent("gpt-4o"), "PROVIDER:MODEL"),
        (lambda agent: Agent(agent.model, Bank().pay), r"must be a list, as in \[pay\]"),
        (lambda agent: Limits(steps=0), "above zero"),
    ],
)
def test_misuse_gets_the_cause_and_the_fix(attempt, expected):
    with pytest.raises(UsageError, match=expected):
        attempt(Agent(ScriptedModel(), Bank().tools))


def test_a_call_that_the_budget_did_not_cover_runs_once_it_is_raised(bank):
    tools, model = [tool(bank.note, price=2)], ScriptedModel(call("note", text="x"), "Done.")
    assert Agent(model, tools, limits=Limits(cost=1)).run_sync("Go.", run_id="r").reason == "cost"
    assert (Agent(model, tools, limits=Limits(cost=5)).resume_sync("r").output, len(bank.log)) == ("Done.", 1)


def test_an_answer_is_whole_across_a_pause_and_leaves_out_commentary():
    aside = Text("Let me see. ", {"phase": "commentary"})
    model = ScriptedModel(Reply([aside]), Reply([aside, Text("First half. ")], "pause"), "Second half.")
    assert Agent(model).run_sync("Go.").output == "First half. Second half."


def test_replies_that_the_provider_disowns_do_not_go_on_for_ever():
    assert Agent(ScriptedModel(*[Reply([Text("x")], "invalid")] * 4)).run_sync("Go.").reason == "repeats"
