import asyncio
import collections
import contextlib
import dataclasses
import datetime
import itertools
import json
import sqlite3
import threading
import time

import pytest
from pydantic import BaseModel

from ferrule import Context, File, Image, Limits, Runtime, ToolError, tool
from ferrule.events import CallProgress
from ferrule.frames import unframed
from ferrule.testing import call
from tests.helpers import giving, run_one

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


class Weather(BaseModel):
    day: datetime.date
    degrees: float


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ("Oslo – 3°", "Oslo – 3°"),  # noqa: RUF001
        ({"a": [1, None]}, '{"a":[1,null]}'),
        (Weather(day=datetime.date(2027, 1, 2), degrees=3), '{"day":"2027-01-02","degrees":3.0}'),
        ([Point(1)], '[{"x":1}]'),
        ([float("nan")], '["NaN"]'),
        ("lone \ud800", "lone ?"),
        ({"a": 1}.keys(), '["a"]'),
        ({"on": datetime.date(2027, 1, 2), "name": "caf\udce9"}, '{"on":"2027-01-02","name":"caf?"}'),
    ],
    ids=ascii,
)
def test_results_become_text(value, content):
    outcome = run_one(giving(value), {})
    assert (outcome.status, unframed(outcome.content, is_json=outcome.is_json)) == ("ok", content)
    assert outcome.value is value


def test_an_iterator_is_read_as_part_of_its_call_wherever_it_is():
    def rows():
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            yield {"rows": Point(database.execute("SELECT 1"))}

    assert run_one(rows, {}).value == [{"rows": Point([(1,)])}]
    assert run_one(giving(map(str.title, ["ana", "bo"])), {}).value == ["Ana", "Bo"]
    slow = giving({"rows": map(time.sleep, itertools.repeat(0.01))})
    assert run_one(slow, {}, timeout=0.05, retries=0).code == "timeout"

    async def in_place(wait: float):
        cursor = database.execute("SELECT 1")
        return {"rows": collections.deque([cursor]), "naps": map(time.sleep, itertools.repeat(wait)) if wait else None}

    async def on_the_loop():
        nonlocal database
        with contextlib.closing(database := sqlite3.connect(":memory:")):
            runtime = Runtime([tool(in_place, effect="read", timeout=0.05, retries=0)])
            return [(await runtime.execute([call("in_place", wait=wait)]))[0] for wait in (0, 0.01)]

    database = None
    quick, endless = asyncio.run(on_the_loop())
    assert quick.value["rows"] == [[(1,)]] and endless.code == "timeout"
    broken = tool(giving([(1 / x for x in (1, 0))]), effect="reversible")
    assert Runtime([broken]).execute_sync([call("give")])[0].status == "unknown"


def test_a_write_that_returns_something_odd_still_succeeded():
    loop = []
    loop.append(loop)
    for value in (threading.Lock(), loop, {"handle": object()}):
        runtime = Runtime([tool(giving(value), name="save", effect="reversible")], store="memory")
        [outcome] = runtime.execute_sync([call("save")])
        assert (outcome.status, "0x" in outcome.content) == ("ok", False)


def test_files_are_found_anywhere_and_never_sent_as_text():
    runtime = Runtime(
        [tool(lambda: {"plot": Image(PNG), "raw": File(b"abc", name="a.bin")}, name="draw", effect="read")]
    )
    outcomes = runtime.execute_sync([call("draw")])
    assert json.loads(outcomes[0].content)["result"] == {
        "plot": "[file: image/png, 28 bytes]",
        "raw": "[a.bin: application/octet-stream, 3 bytes]",
    }
    [block] = runtime.messages(outcomes, "anthropic")[0]["content"]
    assert [part["type"] for part in block["content"]] == ["text", "image"]


def test_a_file_too_large_for_providers_is_only_named():
    runtime = Runtime([tool(lambda: Image(PNG), name="draw", effect="read")], limits=Limits(file_bytes=10))
    [block] = runtime.messages(runtime.execute_sync([call("draw")]), "anthropic")[0]["content"]
    assert unframed(block["content"]) == "[file: image/png, 28 bytes]"


@pytest.mark.parametrize("letter", ["x", "語"])
def test_a_large_result_is_cut_and_stays_retrievable(letter):
    whole = f"start {letter * 5_000_000} end"
    runtime = Runtime([tool(lambda: whole, name="dump", effect="read")])
    [outcome] = runtime.execute_sync([call("dump")], run_id="r")
    assert 30_000 < len(outcome.content.encode()) <= 32_000
    shown = unframed(outcome.content)
    assert shown.startswith("start") and shown.endswith("end") and "Cut here" in shown
    assert outcome.value == runtime.events_sync("r")[-1].data["text"] == whole


def test_a_large_error_is_cut_and_stays_json():
    error = ToolError("x" * 1_000_000, code="too_much", suggestion="Ask for less.")
    report = json.loads(run_one(giving(error), {}).content)
    assert (report["error"], report["suggestion"]) == ("too_much", "Ask for less.")
    assert len(report["message"]) < 32_000


def test_an_unexpected_exception_goes_to_the_journal_and_the_log_only(caplog):
    runtime = Runtime([tool(giving(RuntimeError("password=hunter2")), name="query", effect="read")])
    [outcome] = runtime.execute_sync([call("query")], run_id="r")
    assert json.loads(outcome.content)["message"] == "query raised RuntimeError. Reference: r#0.0."
    assert "hunter2" in runtime.events_sync("r")[-1].data["traceback"]
    assert "r#0.0" in caplog.text and "hunter2" in caplog.text


def words():
    yield "a "
    yield "b"


async def rows():
    yield {"n": 1}
    yield {"n": 2}


def summary():
    yield "working"
    return {"done": True}


def nothing():
    yield from ()


@pytest.mark.parametrize(
    ("function", "value", "progress"),
    [
        (words, "a b", ["a ", "b"]),
        (rows, [{"n": 1}, {"n": 2}], ['{"n":1}\n', '{"n":2}\n']),
        (summary, {"done": True}, ["working"]),
        (nothing, [], []),
    ],
)
async def test_generators_stream_and_are_collected(function, value, progress):
    events = []
    [outcome] = await Runtime([tool(function, effect="read")]).execute(
        [call(function.__name__)], on_event=events.append
    )
    assert outcome.value == value
    assert [event.text for event in events if isinstance(event, CallProgress)] == progress


def test_partial_output_survives_a_timeout():
    async def slow():
        yield "first"
        await asyncio.Event().wait()

    def blocking(ctx: Context):
        yield "first"
        ctx.cancelled.wait(5)
        threading.Event().wait(0.05)

    for function in (slow, blocking):
        outcome = run_one(function, {}, timeout=0.1)
        assert outcome.code == "timeout"
        assert outcome.value == json.loads(outcome.content)["partial_output"] == "first"


async def endless_async():
    while True:
        yield "x"


@pytest.mark.parametrize("function", [endless_async, lambda: itertools.count()])
def test_a_generator_without_end_is_stopped(function):
    runtime = Runtime([tool(function, name="endless", effect="read")], limits=Limits(result_bytes=10_000))
    assert runtime.execute_sync([call("endless")])[0].code == "result_too_large"


def test_a_tool_that_ignores_its_cancel_does_not_hold_the_run():
    release = threading.Event()

    async def stubborn():
        while not release.is_set():
            try:  # noqa: SIM105
                await asyncio.sleep(0.01)
            except asyncio.CancelledError:
                pass

    assert run_one(stubborn, {}, timeout=0.02, retries=0).code == "timeout"
    release.set()


def test_a_tools_own_timeout_error_is_not_taken_for_ferrules():
    assert run_one(giving(TimeoutError()), {}, retries=0).code == "tool_failed"


def test_an_item_is_kept_as_it_was_yielded():
    def count():
        row = {}
        for row["n"] in range(2):
            yield row

    assert run_one(count, {}).value == [{"n": 0}, {"n": 1}]
