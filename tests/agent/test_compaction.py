import re
from functools import partial

import pytest

from ferrule import Agent, Limits, tool
from ferrule.errors import ModelError
from ferrule.events import Notice
from ferrule.frames import unframed
from ferrule.models import Opaque, Reply, ToolResults
from ferrule.select import ToolIndex
from ferrule.testing import ScriptedModel, call
from tests.agent.context import Counting, breaks, handle_in, last_result, offered, results_in, said_by_user

LONG = Limits(steps=600)
FILLER = "Nothing unusual was seen on this round of the yard. "


@tool(effect="read")
def look(at: int, lines: int = 6) -> str:
    return f"Round {at}. {'The vault code is 4711. ' * (at == 3)}{FILLER * lines}"


def rounds(count, **more):
    return [call("look", at=at, **more) for at in range(count)]


def everything(request):
    return "\n".join(result.content for result in results_in(request))


@pytest.mark.parametrize("bytes_per_token", [2, 3, 5])
async def test_500_steps_stay_inside_the_window_and_are_compacted_in_rare_batches(bytes_per_token):
    model = Counting(*rounds(500), "Done.", window=8192, bytes_per_token=bytes_per_token)
    agent = Agent(model, [look], limits=LONG, instructions="Be brief.")
    result = await agent.run("Walk the yard.")
    assert (result.output, model.refused, len(result.outcomes)) == ("Done.", 0, 500)
    assert 5500 < max(model.tokens) < 7000
    assert breaks(model.requests) <= 60 // bytes_per_token + 2
    assert all(said_by_user(request) == ["Walk the yard."] for request in model.requests)
    assert all(f"Round {at}." in last_result(request) for at, request in enumerate(model.requests[1:]))
    assert sum(event.kind == "result" for event in await agent.runtime.events(result.run_id)) == 500


async def test_the_step_that_bears_on_the_question_outlasts_newer_ones():
    model = Counting(*rounds(200), "4711", window=4096)
    await Agent(model, [look], limits=LONG).run("Go round the yard, and then tell me the vault code.")
    shown = everything(model.requests[-1])
    assert "4711" in shown and "Round 4." not in shown and "Round 198." in shown


async def test_a_large_step_that_matters_is_summarised():
    model = Counting(call("look", at=3, lines=100), *rounds(60)[4:], "4711", window=8192)
    await Agent(model, [look], limits=LONG).run("What is the vault code?")
    [summary] = [result.content for result in results_in(model.requests[-1]) if "4711" in result.content]
    assert len(summary) <= 800 and handle_in(summary)


async def test_every_write_is_accounted_for_and_no_result_leaks_into_the_note(bank):
    @tool(effect="reversible", approval="never")
    def file(number: int) -> str:
        if number == 7:
            raise ConnectionResetError
        return f"SECRET-RECEIPT {FILLER}"

    script = [call("pay", amount=5), *(call("file", number=number) for number in range(500)), "Done."]
    model = Counting(*script, window=8192)
    agent = Agent(model, [file, bank.pay], limits=LONG, approver=lambda request: False)
    assert (await agent.run("File them all.")).output == "Done."
    assert (model.refused, breaks(model.requests) < 25) == (0, True)
    [note] = [result.content for result in results_in(model.requests[-1]) if result.name == "read_result"]
    kept = [result for result in results_in(model.requests[-1]) if "RECEIPT" in result.content]
    assert f"Writes that happened. Do not repeat them: file x{499 - len(kept)}." in note
    is_kept = "ConnectionResetError" in everything(model.requests[-1])
    assert is_kept != ('may not have happened. Do not repeat them: file x1.\nfile({"number":7})' in note)
    assert 'not approved: pay x1.\npay({"amount":5})' in note
    assert "SECRET" not in note


async def test_the_note_stays_small_however_many_tools_have_written():
    names = [f"update_record_of_kind_{at}" for at in range(500)]
    tools = [tool(lambda: FILLER, name=name, effect="reversible", approval="never") for name in names]
    model = Counting(*map(call, names), "Done.", window=8192)
    await Agent(model, tools, limits=LONG, select=partial(ToolIndex, embedder=None)).run("Update them all.")
    assert max(model.tokens) < 7000 and breaks(model.requests) < 40
    shown = everything(model.requests[-1])
    assert shown.count(" x1") + int(re.search(r"(\d+) with other tools", shown)[1]) + shown.count(FILLER) == 500


async def test_a_removed_result_is_found_again_by_search_and_by_handle():
    model = Counting(
        *rounds(80),
        call("read_result", query="vault"),
        lambda request: call("read_result", handle=handle_in(last_result(request))),
        call("read_result"),
        "Done.",
        window=4096,
    )
    result = await Agent(model, [look], limits=LONG).run("Walk.")
    assert "4711" not in everything(model.requests[80]) and offered(model.requests[80]) == ["look", "read_result"]
    found, read, listed = (outcome.text for outcome in result.outcomes[-3:])
    assert '"at":3' in found and "4711" in found
    assert read.endswith(look(3)) and 'look({"at":0}) ok: Round 0.' in listed


async def test_parallel_results_share_the_budget():
    model = Counting(rounds(12, lines=100), "Done.", window=8192)
    await Agent(model, [look]).run("Walk.")
    contents = [unframed(result.content) for result in results_in(model.requests[-1])]
    assert model.refused == 0 and len(contents) == 12
    assert all(text.startswith(f"Round {at}.") and "read_result" in text for at, text in enumerate(contents))


async def test_a_write_with_arguments_larger_than_the_window_is_remembered(bank):
    model = Counting(call("note", text="word " * 9000), "Done.", window=8192)
    assert (await Agent(model, [bank.note]).run("Take a note.")).output == "Done."
    assert "Writes that happened. Do not repeat them: note x1." in last_result(model.requests[-1])


async def test_compaction_drops_reasoning_and_says_so():
    thoughtful = [Reply([Opaque({"thought": at}), each], provider="one") for at, each in enumerate(rounds(40))]
    model = Counting(*thoughtful, "Done.", window=4096)
    notices = [event.text async for event in Agent(model, [look]).stream("Walk.") if isinstance(event, Notice)]
    at = next(at for at in range(1, 41) if breaks(model.requests[at - 1 : at + 1]))
    before, after = ([it for it in model.requests[at + by].messages if isinstance(it, Reply)] for by in (-1, 0))
    assert all(isinstance(reply.parts[0], Opaque) for reply in before)
    assert all(reply.parts == reply.calls and not reply.provider for reply in after)
    assert len(notices) == breaks(model.requests) and notices[0].startswith("Compacted the history")


def alike(request):
    """Without the nonce of the run, which is in every handle and in the id of the note."""
    text = repr([(each.parts if isinstance(each, Reply) else each) for each in request.messages])
    return re.sub(r"[0-9a-f]{8}-(?=\d)|id='[0-9a-f]{9}'", "", text), offered(request)


@pytest.mark.parametrize("stop", [10, 25, 26, 27, 28, 59])
async def test_a_resumed_run_sends_what_it_would_have_sent(stop):
    script = [*rounds(60), "Done."]
    whole = Counting(*script, window=4096)
    await Agent(whole, [look], limits=LONG).run("Find the vault.")
    first = Counting(*script[:stop], ModelError("Down."), window=4096)
    second = Counting(*script[stop:], window=4096)
    with pytest.raises(ModelError, match="Down"):
        await Agent(first, [look], limits=LONG).run("Find the vault.", run_id="r")
    await Agent(second, [look], limits=LONG).resume("r")
    assert second.requests[0].messages == first.requests[-1].messages
    assert list(map(alike, second.requests)) == list(map(alike, whole.requests[stop:]))


async def test_a_pending_approval_survives_compaction(bank):
    model = Counting(*rounds(60), [call("look", at=99, lines=60), call("pay", amount=9)], "Paid.", window=4096)
    agent = Agent(model, [look, bank.pay], limits=LONG)
    paused = await agent.run("Walk, then pay.")
    await agent.runtime.approve(paused.pending[0].id, by="ana")
    assert (await agent.resume(paused.run_id)).output == "Paid."
    assert bank.log == [("pay", 9)] and unframed(last_result(model.requests[-1])) == "paid 9"


async def test_a_long_conversation_keeps_the_users_words_and_is_the_same_for_a_new_agent():
    script = [turn for at in range(150) for turn in (call("look", at=at), f"Round {at} was quiet. {FILLER}")]
    model = Counting(*script, "Bye.", window=8192)
    agent, last = Agent(model, [look]), None
    for at in range(150):
        last = (await agent.run(f"Check {at}.", after=last)).run_id
    assert said_by_user(model.requests[-1]) == [f"Check {at}." for at in range(150)]
    assert model.refused == 0 and breaks(model.requests) < 20
    cold = Counting("Bye.", window=8192)
    await agent.run("Thanks.", after=last)
    await Agent(cold, [look]).run("Thanks.", after=last)
    assert cold.requests[0].messages == model.requests[-1].messages
    assert offered(cold.requests[0]) == offered(model.requests[-1])


async def test_a_chat_with_no_tools_loses_old_answers_and_is_offered_no_tool():
    model = Counting(*(f"Answer {at}. {FILLER * 20}" for at in range(40)), window=4096)
    agent, last = Agent(model), None
    for at in range(40):
        last = (await agent.run(f"Question {at}?", after=last)).run_id
    request = model.requests[-1]
    answers = [message.text for message in request.messages if isinstance(message, Reply)]
    assert len(said_by_user(request)) == 40 and "removed to save room" in answers[0] and "Answer 38" in answers[-1]
    assert not offered(request) and not any(isinstance(message, ToolResults) for message in request.messages)


@pytest.mark.parametrize("refusal", ["prompt is too long", "This model's maximum context length is 4096 tokens."])
async def test_an_unknown_window_is_learnt_from_one_refusal(refusal):
    model = Counting(*rounds(150), "Done.", *rounds(50), "Again.", limit=4096, refusal=refusal)
    agent = Agent(model, [look], limits=LONG)
    result = await agent.run("Walk.")
    assert result.output == "Done." and "shorter history" in result.warnings[0]
    assert (await agent.run("Once more.", after=result.run_id)).output == "Again."
    assert model.refused == 1 and max(model.tokens[-50:]) > 2500


async def test_a_refusal_is_retried_only_once_and_the_run_can_be_resumed():
    too_long = ModelError("context_length_exceeded", status=400)
    model = ScriptedModel(*rounds(9), too_long, too_long, "Done.")
    agent = Agent(model, [look])
    with pytest.raises(ModelError, match=r"too large for scripted.*context_length_exceeded") as caught:
        await agent.run("Walk.")
    assert len(model.requests) == 11 and model.requests[-1].size < model.requests[-2].size
    assert (await agent.resume(caught.value.run_id)).output == "Done."


async def test_one_request_too_large_gets_a_clear_error_and_does_not_spoil_the_conversation():
    model = ScriptedModel("Hello.", "Still here.", window=8192)
    agent = Agent(model, [look])
    first = await agent.run("Hi.")
    with pytest.raises(ModelError, match=r"window is 8,192 tokens.* 12,5\d\d for the user's messages") as caught:
        await agent.run("word " * 10_000, after=first.run_id)
    await agent.run("Are you there?", after=caught.value.run_id)
    assert [message.text for message in model.requests[-1].messages] == ["Hi.", "Hello.", "Are you there?"]


async def test_when_the_users_words_fill_the_window_the_error_counts_tokens_as_the_provider_does():
    model = Counting(*["Noted."] * 99, window=4096, bytes_per_token=2)
    agent, last = Agent(model), None
    with pytest.raises(ModelError, match=r"too long\. In tokens it is about (3,[6-9]|4,).* for the user's.*new conv"):
        for _ in range(99):
            last = (await agent.run(FILLER * 5, after=last)).run_id


async def test_a_long_prompt_is_not_refused_on_a_guess():
    model = ScriptedModel(*rounds(2), "Done.")
    await Agent(model, [look]).run("word " * 200_000)
    assert len(results_in(model.requests[-1])) == 2


async def test_the_window_can_be_set():
    model = Counting(*rounds(45), "Done.", window=1_000_000)
    agent = Agent(model, [look], limits=Limits(window=3000))
    events = await agent.runtime.events((await agent.run("Walk.")).run_id)
    assert max(model.tokens) < 3000
    assert sum(event.kind == "compaction" for event in events) == breaks(model.requests) > 1
