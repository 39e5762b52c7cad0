import asyncio
import concurrent.futures
import subprocess
import sys

import pytest

from ferrule import Runtime, tool
from ferrule.errors import NotFoundError, UnfinishedError, UsageError
from ferrule.testing import call
from tests.helpers import Bank, raw, verdicts
from tests.loopback import chat_reply


def test_the_same_batch_runs_what_was_approved_repeats_no_write_and_reads_afresh(bank):
    runtime = Runtime(bank.tools)
    calls = [call("balance"), call("note", text="hi"), call("pay", amount=5), call("balance")]
    first = runtime.execute_sync(calls, run_id="r")
    assert verdicts(first) == ["ok", "ok", "approval", "waiting"]
    with pytest.raises(UnfinishedError, match=first[2].request.id):
        runtime.messages(first, "openai-chat")
    assert runtime.execute_sync(calls, run_id="r")[2].request == first[2].request

    Runtime().approve_sync(first[2].request.id, by="ana")
    assert [each.value for each in runtime.execute_sync(calls, run_id="r")] == [1000, "noted", "paid 5", 995]
    assert [each.value for each in Runtime(bank.tools).execute_sync(calls, run_id="r")] == [995, "noted", "paid 5", 995]
    assert bank.log == [("note", "hi"), ("pay", 5)]


def test_a_batch_is_recognised_after_the_caller_stored_and_loaded_it(bank):
    runtime = Runtime(bank.tools)
    [first] = runtime.execute_sync([raw("pay", '{"amount": 5, "memo": "é"}')], run_id="r")
    runtime.approve_sync(first.request.id, by="ana")
    assert runtime.execute_sync([raw("pay", '{"memo":"\\u00e9","amount":5}')], run_id="r")[0].status == "ok"


def test_without_a_run_id_a_users_calls_are_one_run(bank):
    runtime, calls = Runtime(bank.tools), [call("pay", amount=5)]
    runtime.approve_sync(runtime.execute_sync(calls, user="ana")[0].request.id, by="ana")
    assert verdicts(runtime.execute_sync(calls, user="bo")) == ["approval"]
    assert verdicts(runtime.execute_sync(calls, user="ana")) == ["ok"]
    assert verdicts(runtime.execute_sync([call("pay", amount=5)], user="ana")) == ["duplicate"]


def test_an_unfinished_batch_can_be_given_again_after_later_ones():
    runtime, calls = Runtime(Bank().tools), [call("pay", amount=5)]
    [first] = runtime.execute_sync(calls, run_id="r")
    runtime.execute_sync([call("balance")], run_id="r")
    runtime.approve_sync(first.request.id, by="ana")
    assert verdicts(runtime.execute_sync(calls, run_id="r")) == ["ok"]


def test_messages_keep_the_providers_ids():
    runtime = Runtime(Bank().tools)
    outcomes = runtime.execute_sync([raw("balance", "", id="functions.balance:0"), raw("nope", "{}", id="t:1")])
    ids = [each["tool_call_id"] for each in runtime.messages(outcomes, "openai-chat")]
    assert ids == ["functions.balance:0", "t:1"]


def test_no_calls_give_no_outcomes_and_no_messages():
    runtime = Runtime()
    assert runtime.execute_sync(None) == runtime.execute_sync([]) == runtime.messages([], "anthropic") == []


@pytest.mark.parametrize("calls", ["balance", [{"role": "assistant", "content": None}], [3]])
def test_what_is_not_a_call_is_refused(calls):
    with pytest.raises(UsageError, match="not a tool call"):
        Runtime(Bank().tools).execute_sync(calls)


def test_one_user_cannot_use_or_read_anothers_run():
    runtime = Runtime(Bank().tools)
    runtime.execute_sync([call("pay", amount=1)], run_id="r", user="ana")
    for user in ("bo", None):
        with pytest.raises(NotFoundError):
            runtime.execute_sync([call("balance")], run_id="r", user=user)
        with pytest.raises(NotFoundError):
            runtime.events_sync("r", user=user)
        assert runtime.pending_sync(user=user) == []
    assert len(runtime.pending_sync(user="ana")) == len(runtime.pending_sync()) == 1


def test_a_toolset_that_reorders_its_tools_does_not_change_the_schemas():
    class Server:
        async def list_tools(self):
            tools.reverse()
            return tools

    tools = Bank().tools
    runtime = Runtime([Server()])
    assert runtime.schemas("openai-chat") == runtime.schemas("openai-chat")
    assert runtime.execute_sync([call("balance")])[0].value == 1000


async def test_the_sync_api_works_inside_a_running_loop_and_inside_a_tool():
    inner = Runtime(Bank().tools)

    @tool(effect="read")
    async def nested():
        return inner.execute_sync([call("balance")])[0].value

    assert Runtime([nested]).execute_sync([call("nested")])[0].value == 1000


def test_one_runtime_serves_many_threads_and_loops(bank):
    runtime = Runtime(bank.tools)

    def work(n):
        calls = [call("note", text=str(n))]
        return (runtime.execute_sync(calls) if n % 2 else asyncio.run(runtime.execute(calls)))[0].status

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(60))) == {"ok"}
    assert len(bank.log) == 60


def test_a_program_exits_quietly_even_with_a_hung_tool(server):
    server.script(*[chat_reply("hi")] * 101)
    program = """
import asyncio, threading
from ferrule import Agent, Runtime, tool
hang = tool(lambda: threading.Event().wait(), name="hang", effect="read", timeout=0.01, retries=0)
print(Runtime([hang]).execute_sync([{"name": "hang"}])[0].code)
agent = Agent("openai-chat:m")
print({agent.run_sync("x").output for _ in range(100)}, asyncio.run(agent.run("x")).output)
"""
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-W", "error", "-c", program], capture_output=True, text=True, timeout=60
    )
    assert (done.stdout, done.stderr) == ("timeout\n{'hi'} hi\n", "")
