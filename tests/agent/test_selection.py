import asyncio
import functools
import threading

import pytest

from ferrule import Agent, Limits, Runtime, policy, tool
from ferrule.errors import ModelError, UsageError
from ferrule.select import ToolIndex
from ferrule.testing import ScriptedModel, call
from tests.agent.context import ACTIONS, THINGS, Counting, breaks, last_result, many_tools, offered

TOOLS = many_tools()


async def first_offer(tools, prompt="Translate this recipe.", window=None, **options):
    model = ScriptedModel("Done.", window=window)
    await Agent(model, tools, **options).run(prompt)
    return offered(model.requests[0])


@pytest.mark.parametrize(
    ("count", "window", "select", "selects"),
    [
        (20, None, None, False),
        (21, None, None, True),
        (20, 2000, None, False),
        (100, 8192, None, True),
        (100, 128_000, None, False),
        (100, None, False, False),
        (10, 128_000, True, True),
    ],
)
async def test_all_are_offered_while_they_are_small(count, window, select, selects):
    names = await first_offer(TOOLS[:count], window=window, select=select)
    if selects:
        assert names[0] == "search_tools" and 3 <= len(names[1:]) <= 7
    else:
        assert names == [each.name for each in TOOLS[:count]]


async def test_the_best_and_the_pinned_are_offered():
    clock = tool(lambda: "noon", name="clock", effect="read", pinned=True)
    assert (await first_offer([*TOOLS, clock]))[:3] == ["clock", "search_tools", "translate_recipe"]


async def test_the_list_only_grows_by_search_and_by_use():
    model = ScriptedModel(
        call("search_tools", query="rate a hotel"), call("rate_hotel"), call("print_parcel"), call("made_up"), "Done."
    )
    result = await Agent(model, TOOLS).run("Translate this recipe.")
    lists = [offered(request) for request in model.requests]
    assert "rate_hotel" not in lists[0] and lists[1][: len(lists[0])] == lists[0] and "rate_hotel" in lists[1]
    assert lists[2] == lists[1] and lists[4] == lists[3] == [*lists[2], "print_parcel"]
    assert [outcome.value for outcome in result.outcomes[1:3]] == ["rate_hotel ran", "print_parcel ran"]
    assert "search_tools" in last_result(model.requests[-1]) and breaks(model.requests) == 0


async def test_a_request_and_a_search_that_match_nothing():
    model = ScriptedModel(call("search_tools", query="zzz"), "Done.")
    [outcome] = (await Agent(model, TOOLS).run("Hello.")).outcomes
    assert outcome.code == "no_match" and [len(offered(request)) for request in model.requests] == [4, 4]
    all_pinned = many_tools(pinned=True)[:2]
    assert await first_offer(all_pinned, select=True) == ["find_invoice", "find_ticket", "search_tools"]


async def test_a_tool_that_the_user_may_not_have_is_never_offered_found_or_run():
    runtime = Runtime(TOOLS, policy=policy.Only("translate_recipe", users=["chef"]))
    script = (call("search_tools", query="translate recipe"), call("translate_recipe"), "Done.")
    guest, chef = ScriptedModel(*script), ScriptedModel(*script)
    refused = await Agent(guest, runtime).run("Translate this recipe.", user="guest")
    allowed = await Agent(chef, runtime).run("Translate this recipe.", user="chef")
    assert (refused.outcomes[1].code, allowed.outcomes[1].status) == ("unknown_tool", "ok")
    assert "translate_recipe" not in refused.outcomes[0].content + str(list(map(offered, guest.requests)))


async def test_a_later_message_adds_its_own_tools_and_a_new_agent_knows_them():
    model, cold = ScriptedModel("One.", "Two."), ScriptedModel("Three.")
    agent = Agent(model, TOOLS)
    second = await agent.run("Archive the ticket.", after=(await agent.run("Translate this recipe.")).run_id)
    await Agent(cold, TOOLS).run("Archive the ticket.", after=second.run_id)
    before, after = map(offered, model.requests)
    assert after[: len(before)] == before and "archive_ticket" in after[len(before) :]
    assert offered(cold.requests[0]) == after


async def test_a_resumed_run_keeps_its_selection_whatever_the_index_says_now():
    first = ScriptedModel(call("search_tools", query="rate a hotel"), ModelError("Down."))
    with pytest.raises(ModelError):
        await Agent(first, TOOLS).run("Translate this recipe.", run_id="r")
    second = ScriptedModel("Done.")
    await Agent(second, TOOLS, select=lambda tools: pytest.fail("The index was built.")).resume("r")
    assert second.requests[0].tools == first.requests[-1].tools


async def test_a_conversation_can_go_on_with_selection_turned_on_or_off():
    last = None
    for select, selects in [(False, False), (True, True), (False, False)]:
        model = ScriptedModel("Done.")
        last = (await Agent(model, TOOLS, select=select).run("Rate a hotel.", after=last)).run_id
        assert ("search_tools" in offered(model.requests[0]), len(offered(model.requests[0])) < 100) == (selects,) * 2


async def test_a_long_search_stays_inside_the_window_and_keeps_what_was_just_found():
    wanted = [(action, thing) for action in ACTIONS for thing in THINGS]
    script = [turn for a, t in wanted for turn in (call("search_tools", query=f"{a} {t}"), call(f"{a}_{t}"))]
    model = Counting(*script, "Done.", window=4096)
    await Agent(model, TOOLS, limits=Limits(steps=300)).run("Translate this recipe.")
    assert model.refused == 0
    assert all(f"{a}_{t}" in offered(request) for (a, t), request in zip(wanted, model.requests[1::2], strict=True))
    assert all("translate_recipe" in offered(request) for request in model.requests)


async def test_where_little_fits_each_of_several_searches_keeps_its_best():
    wordy = [tool(each, description=each.description + " Details follow." * 100) for each in TOOLS]
    names = ["rate_hotel", "print_parcel", "find_flight"]
    model = Counting([call("search_tools", query=name) for name in names], "Done.", window=4096)
    await Agent(model, wordy).run("Translate this recipe.")
    assert set(names) <= set(offered(model.requests[-1]))


@pytest.mark.parametrize("is_follow_up", [False, True])
async def test_a_forced_tool_is_offered(is_follow_up):
    model = ScriptedModel("One.", "Two.")
    agent = Agent(model, TOOLS)
    after = (await agent.run("Rate a hotel.")).run_id if is_follow_up else None
    await agent.run("Translate this recipe.", tool_choice="print_parcel", after=after)
    request = model.requests[-1]
    assert request.tool_choice.name in offered(request) and not request.tools.arrivals


async def test_typed_output_and_a_tool_with_the_search_tools_name_both_work():
    own = tool(lambda: "mine", name="search_tools", effect="read")
    model = ScriptedModel(
        [call("search_tools"), call("ferrule_search_tools", query="hotel")], call("final_answer", value=3)
    )
    result = await Agent(model, [*TOOLS, own], output=int).run("Translate this recipe.")
    assert (result.output, result.outcomes[0].value) == (3, "mine") and "hotel" in result.outcomes[1].content
    assert offered(model.requests[0])[:2] == ["final_answer", "ferrule_search_tools"]


async def test_the_users_own_index_is_used():
    def ranker(query, tools):
        return [each.name == "rate_recipe" for each in tools]

    for select in (ToolIndex(TOOLS, ranker=ranker), functools.partial(ToolIndex, ranker=ranker)):
        assert (await first_offer(TOOLS, window=10**6, select=select))[1] == "rate_recipe"
    with pytest.raises(UsageError, match="lacks 'archive_flight'"):
        await first_offer(TOOLS, select=ToolIndex(TOOLS[:5]))
    with pytest.raises(UsageError, match="select must be"):
        Agent(ScriptedModel(), TOOLS, select=5)


async def test_an_index_of_other_tools_never_offers_them():
    others = [*TOOLS[:30], *TOOLS[40:50]]
    names = await first_offer(TOOLS[:30], select=ToolIndex(others))
    assert len(names) > 3 and set(names[1:]) <= {each.name for each in TOOLS[:30]}


async def test_the_index_is_built_once_and_off_the_event_loop():
    loop_ran, built = threading.Event(), []

    def slow_index(tools):
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).add_done_callback(lambda _: loop_ran.set())
        built.append(loop_ran.wait(20))
        return ToolIndex(tools)

    loop, agent = asyncio.get_running_loop(), Agent(ScriptedModel(*["Done."] * 5), TOOLS, select=slow_index)
    await asyncio.gather(*(agent.run("Rate a hotel.") for _ in range(5)))
    assert built == [True]
