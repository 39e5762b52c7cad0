import asyncio
import contextvars
import threading

import pytest

from ferrule import Limits, Runtime, ToolError, tool
from ferrule.testing import call
from tests.helpers import Bank, giving, raw, verdicts


async def test_sync_reads_overlap_and_the_loop_stays_live():
    barrier = threading.Barrier(4, timeout=5)

    @tool(effect="read")
    def meet(n: int):
        barrier.wait()
        return n

    running = asyncio.create_task(Runtime([meet]).execute([call("meet", n=n) for n in range(3)]))
    while barrier.n_waiting < 3:
        await asyncio.sleep(0.001)
    barrier.wait()
    assert [outcome.value for outcome in await running] == [0, 1, 2]


async def test_reads_overlap_up_to_the_cap():
    active, seen = set(), []

    @tool(effect="read")
    async def look(n: int):
        active.add(n)
        await asyncio.sleep(0.002)
        seen.append(len(active))
        active.remove(n)

    await Runtime([look], limits=Limits(concurrency=3)).execute([call("look", n=n) for n in range(10)])
    assert (len(seen), max(seen)) == (10, 3)


async def test_writes_keep_their_order_and_reads_do_not_pass_them():
    log = []

    async def step(n: int):
        log.append(f"+{n}")
        await asyncio.sleep(0.01 / n)
        log.append(f"-{n}")

    runtime = Runtime(
        [tool(step, name="read", effect="read"), tool(step, name="write", approval="never", effect="reversible")]
    )
    await runtime.execute([call(name, n=n) for n, name in enumerate(["read", "write", "write", "read"], 1)])
    assert log == ["+1", "-1", "+2", "-2", "+3", "-3", "+4", "-4"]


async def test_independent_writes_overlap_and_outlive_a_failure():
    barrier = asyncio.Barrier(2)

    @tool(effect="reversible", approval="never", independent=True, timeout=5)
    async def ping(n: int):
        await barrier.wait()

    calls = [call("missing"), call("ping", n=1), call("ping", n=2)]
    assert verdicts(await Runtime([ping]).execute(calls)) == ["unknown_tool", "ok", "ok"]


async def test_twin_independent_writes_run_once(bank):
    runtime = Runtime([tool(bank.note, independent=True)])
    assert verdicts(await runtime.execute([call("note", text="a"), call("note", text="a")])) == ["ok", "duplicate"]
    assert bank.log == [("note", "a")]


@pytest.mark.parametrize(
    ("result", "arguments", "first"),
    [
        (ToolError("The disk is full."), "{}", "tool_error"),
        (ConnectionResetError(), "{}", "unknown"),
        ({"error": "disk full"}, "{}", "ok"),
        ("saved", '{"x', "cut_off"),
    ],
)
async def test_delete_never_follows_a_failed_backup(bank, result, arguments, first):
    runtime = Runtime([tool(giving(result), name="backup", effect="reversible"), *bank.tools])
    outcomes = await runtime.execute([raw("backup", arguments), call("note", text="delete"), call("balance")])
    assert verdicts(outcomes) == [first, "skipped", "ok"]
    assert "backup" in outcomes[1].content
    assert bank.log == []


@pytest.mark.parametrize(
    "error", [ValueError("private"), asyncio.CancelledError(), SystemExit(1), StopIteration(), KeyboardInterrupt()]
)
@pytest.mark.parametrize("is_async", [True, False])
async def test_siblings_keep_their_results(error, is_async):
    async def bad_async():
        raise error

    async def slow():
        await asyncio.sleep(0.01)
        return "slow"

    tools = [tool(lambda: "quick", name="quick"), slow, tool(bad_async if is_async else giving(error), name="bad")]
    runtime = Runtime([tool(each, effect="read") for each in tools])
    outcomes = await runtime.execute([call("quick"), call("slow"), call("bad")])
    assert [outcome.value for outcome in outcomes] == ["quick", "slow", None]
    assert (outcomes[2].code, "private" in outcomes[2].content) == ("tool_failed", False)


def test_a_tool_sees_its_callers_context_variables():
    tenant = contextvars.ContextVar("tenant")

    def blocking():
        return tenant.get()

    async def waiting():
        return tenant.get()

    runtime = Runtime([tool(blocking, effect="read"), tool(waiting, effect="read")])
    for name in ("one", "two"):
        tenant.set(name)
        assert [each.value for each in runtime.execute_sync([call("blocking"), call("waiting")])] == [name, name]


async def test_cancelling_leaves_no_task_behind():
    started, cleaned = asyncio.Event(), []

    @tool(effect="read")
    async def hang(n: int):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.append(n)

    before = asyncio.all_tasks()
    running = asyncio.create_task(Runtime([hang]).execute([call("hang", n=1), call("hang", n=2)]))
    await started.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (sorted(cleaned), asyncio.all_tasks()) == ([1, 2], before)


async def test_a_reply_with_too_many_calls_runs_only_the_first():
    runtime = Runtime(Bank().tools, limits=Limits(calls_per_step=2))
    assert verdicts(await runtime.execute([call("balance")] * 3)) == ["ok", "ok", "too_many_calls"]


async def test_batches_of_one_run_may_overlap():
    barrier = asyncio.Barrier(3)

    @tool(effect="read", timeout=5)
    async def meet(n: int):
        await barrier.wait()
        return n

    runtime = Runtime([meet])
    batches = await asyncio.gather(*(runtime.execute([call("meet", n=n)], run_id="r") for n in range(3)))
    assert [outcome.value for [outcome] in batches] == [0, 1, 2]
