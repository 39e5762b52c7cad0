import asyncio
import functools
import time

import pytest
from pydantic import BaseModel

from ferrule import Context, Runtime, tool
from ferrule.errors import ToolDefinitionError
from ferrule.testing import call
from tests.helpers import giving, hang, verdicts


class Weather(BaseModel):
    serial: int


class Station:
    def __init__(self):
        self.reads = 0

    @tool(effect="read", ttl=60)
    async def weather(self, city: str, units: str = "C") -> Weather:
        self.reads += 1
        serial = self.reads
        await asyncio.sleep(0.005)
        return Weather(serial=serial)


def serials(runtime, *arguments, **options):
    return [runtime.execute_sync([call("weather", **each)], **options)[0].value.serial for each in arguments]


PARIS = {"city": "Paris"}


def test_the_key_is_the_arguments_with_defaults_filled_in():
    runtime = Runtime([Station().weather])
    assert serials(runtime, PARIS, {"units": "C", "city": "Paris"}, {"city": "Paris", "units": "F"}) == [1, 1, 2]


def test_a_canonical_form_joins_spellings_but_not_other_arguments():
    runtime = Runtime([tool(Station().weather, canonical=lambda city: city.lower().split(",")[0])])
    assert serials(runtime, {"city": "paris"}, {"city": "Paris, France"}, {"city": "paris", "units": "F"}) == [1, 1, 2]


def test_entries_expire(monkeypatch):
    runtime, now = Runtime([Station().weather]), time.time()
    serials(runtime, PARIS)
    monkeypatch.setattr(time, "time", lambda: now + 61)
    assert serials(runtime, PARIS) == [2]


@pytest.mark.parametrize(("shared", "expected"), [(False, [1, 2, 3, 1]), (True, [1, 1, 1, 1])])
def test_entries_are_private_unless_shared(shared, expected):
    runtime = Runtime([tool(Station().weather, shared=shared)])
    assert [serials(runtime, PARIS, user=user)[0] for user in ("ana", "bo", None, "ana")] == expected


def test_a_new_version_starts_afresh():
    weather = Station().weather
    assert [serials(Runtime([tool(weather, version=version)]), PARIS)[0] for version in (1, 2)] == [1, 2]


def test_tools_bound_to_different_objects_or_deps_share_nothing():
    first, second = Station(), Station()
    second.reads = 10
    keep = [Runtime([first.weather]), Runtime([second.weather])]
    assert [serials(runtime, PARIS)[0] for runtime in keep] == [1, 11]

    @tool(effect="read", ttl=60)
    def tenant(ctx: Context):
        return ctx.deps

    runtime = Runtime([tenant])
    for user in (None, "ana"):
        assert [runtime.execute_sync([call("tenant")], user=user, deps=name)[0].value for name in "ab"] == ["a", "b"]


@pytest.mark.parametrize("failure", [{"error": "down"}, "Error: down", '{"error": "down"}', {"ok": False}, KeyError()])
def test_failures_are_never_cached(failure):
    runtime = Runtime([tool(giving(failure, "fine", "later"), name="status", effect="read", ttl=60)])
    assert [runtime.execute_sync([call("status")])[0].value for _ in range(3)][1:] == ["fine", "fine"]


def test_a_write_invalidates_what_it_says_for_every_user():
    weather = Station().weather
    runtime = Runtime(
        [weather, tool(lambda: None, name="seed", approval="never", effect="reversible", invalidates=[weather])]
    )
    serials(runtime, PARIS, user="bo")
    outcomes = runtime.execute_sync([call("weather", **PARIS), call("seed"), call("weather", **PARIS)], user="ana")
    assert (outcomes[0].value.serial, outcomes[2].value.serial, serials(runtime, PARIS, user="bo")) == (2, 3, [4])


async def test_a_read_that_began_before_a_write_is_not_kept():
    state, began, finish = ["old"], asyncio.Event(), asyncio.Event()

    @tool(effect="read", ttl=60)
    async def get():
        value = state[0]
        began.set()
        await finish.wait()
        return value

    runtime = Runtime([get, tool(lambda: state.insert(0, "new"), name="put", effect="reversible", invalidates="get")])
    slow = asyncio.create_task(runtime.execute([call("get")], run_id="a"))
    await began.wait()
    await runtime.execute([call("put")], run_id="b")
    finish.set()
    assert [(await work)[0].value for work in (slow, runtime.execute([call("get")], run_id="c"))] == ["old", "new"]


async def test_identical_calls_in_flight_run_once_and_survive_their_leaders_cancel():
    station = Station()
    runtime = Runtime([station.weather])
    tasks = [asyncio.create_task(runtime.execute([call("weather", **PARIS)] * 2, run_id=name)) for name in "abc"]
    while not station.reads:
        await asyncio.sleep(0)
    tasks[0].cancel()
    done = await asyncio.gather(*tasks, return_exceptions=True)
    assert ([verdicts(outcomes) for outcomes in done[1:]], station.reads <= 2) == ([["ok", "ok"]] * 2, True)


def test_a_misspelt_invalidation_is_refused():
    with pytest.raises(ToolDefinitionError, match="Did you mean 'weather'"):
        Runtime([Station().weather, tool(lambda: None, name="seed", effect="reversible", invalidates=["wether"])])


@tool(effect="read", ttl=60, secrets=["KEY"])
def revenue(ctx: Context):
    return len(ctx.secrets["KEY"])


def test_other_credentials_share_nothing():
    runtimes = [Runtime([revenue], secrets=secrets) for secrets in ({"KEY": "acme"}, {"KEY": "bolt ltd"}, {})]
    assert [runtime.execute_sync([call("revenue")])[0].value for runtime in runtimes] == [4, 8, None]


def test_wrappers_of_one_function_share_nothing():
    def for_tenant(name):
        return tool(functools.wraps(serials)(lambda **_: name), name="read", effect="read", ttl=60)

    def serials(): ...

    assert [Runtime([for_tenant(name)]).execute_sync([call("read")])[0].value for name in "ab"] == ["a", "b"]


def test_a_hidden_argument_is_waited_for_no_longer_than_the_timeout():
    def look(ctx: Context): ...

    read = tool(look, effect="read", ttl=60, timeout=0.05)
    read.hidden_arguments = hang
    assert Runtime([read]).execute_sync([call("look")])[0].code == "check_failed"
