import json
import re

import pytest

from ferrule import Agent
from ferrule.errors import ModelError, UsageError
from ferrule.evals import evaluate
from ferrule.sandbox import python_tool
from ferrule.testing import ScriptedModel, call
from ferrule.train import Split, load_trajectories, synthesize
from ferrule.train.briefs import KINDS
from tests.train.shop import MANY, TOOLS, WRITES, card, price

TEA = call("price", item="tea")
BOUNDARIES = ["historical", "rough", "general", "sure", "ask", "unrelated"]


class Teacher(ScriptedModel):
    name = "teacher"

    def output_mode(self, output, tools):
        return "native"


def idea(**fields):
    return json.dumps({"is_possible": True} | fields)


async def taught(kind, *turns, tools=(price,), **options):
    return await synthesize(Agent(Teacher(*turns), list(tools)), 1, kinds=[kind], **options)


async def test_the_teacher_writes_from_the_schemas_and_then_solves_with_no_hint():
    teacher = Teacher(idea(request="Tea?", tools=["price"]), TEA, "103.")
    [kept] = (await synthesize(Agent(teacher, [price]), 1)).kept
    writing, solving, _ = teacher.requests
    assert json.dumps(price.parameters) in writing.messages[0].text and not writing.tools.specs
    assert [it.text for it in solving.messages] == ["Tea?"] and not solving.instructions
    assert (kept.source, kept.kind, kept.uses[0].returns) == ("synthetic", "single", 103)
    assert kept.turns[0].by == "model:teacher" and all(turn.by.startswith("model:") for turn in kept.turns)


async def test_parallel_calls_must_be_made_together():
    plan, cocoa = idea(request="Tea and cocoa?", tools=["price", "price"]), call("price", item="cocoa")
    assert len((await taught("parallel", plan, [TEA, cocoa], "103 and 105.")).kept[0].turns[1].calls) == 2
    assert (await taught("parallel", plan, TEA, cocoa, "103 and 105.")).reasons == {"wrong call": 1}


async def test_a_dependent_call_waits_and_the_teacher_plays_the_write():
    plan = idea(request="Greet Ana.", tools=["contact", "send"])
    find, mail = call("contact", name="Ana"), call("send", to="ana@example.com", body="Hi")
    [kept] = (await taught("dependent", plan, find, mail, '{"result": "Queued."}', "Done.", tools=TOOLS)).kept
    assert (kept.uses[1].returns, kept.uses[1].emulated, WRITES) == ("Queued.", True, [])
    assert not (await taught("dependent", plan, [find, mail], '{"result": "Queued."}', "Done.", tools=TOOLS)).kept


@pytest.mark.parametrize("seed", range(4))
async def test_recovery_shows_the_pipelines_own_error(seed):
    [kept] = (await taught("recovery", idea(request="Tea?", tools=["price"]), TEA, "103.", seed=seed)).kept
    slip, right = kept.turns[1:3]
    assert (slip.by, slip.learn, slip.calls[0].code) == ("ferrule", False, "invalid_arguments")
    assert "nothing ran" in slip.calls[0].shown and slip.better.content == right.content and right.is_learnt


async def test_a_failure_must_be_owned_up_to():
    plan = idea(request="Tea?", error="The till is closed.")
    [kept] = (await taught("failure", plan, TEA, "I could not look it up: the till is closed.")).kept
    assert (kept.uses[0].code, kept.uses[0].returns) == ("tool_error", "The till is closed.")
    assert (await taught("failure", plan, TEA, "It costs 250.")).reasons == {"unfaithful": 1}


@pytest.mark.parametrize("kind", BOUNDARIES)
async def test_a_boundary_gives_both_sides_or_neither(kind):
    plan = idea(with_tool="Tea today?", without_tool="Tea in 1800?")
    calling, plain = (await taught(kind, plan, TEA, "103.", "It was dear.")).kept
    assert calling.group == plain.group and not plain.uses and plain.tools == calling.tools
    assert calling.turns[1].worse[0].says == plain.turns[1].says == "It was dear."
    assert plain.turns[1].worse[0].content == calling.turns[1].content
    for turns in (["No idea."], [TEA, "103.", TEA, "103."]):  # It calls for neither, or for both.
        assert (await taught(kind, plan, *turns)).reasons == {"wrong call": 2}


@pytest.mark.parametrize(
    ("turns", "reason"),
    [
        (["Sure!"] * 3, "no request"),
        ([idea(request=" ", tools=[])], "no request"),
        ([idea(request="", tools=[], is_possible=False)], "not applicable"),
        ([idea(request="Tea?", tools=["price"]), "About 3."], "wrong call"),
        ([idea(request="Tea?", tools=["price"]), TEA, "It costs 250."], "unfaithful"),
    ],
)
async def test_a_poor_teachers_work_is_dropped(turns, reason):
    assert (await taught("single", *turns)).reasons == {reason: 1}


async def test_a_teacher_makes_up_what_is_secret_and_never_sees_the_real_thing():
    teacher = Teacher(idea(request="Ana's card?", tools=["card"]), call("card", name="Ana"), '{"result": "12"}', "12.")
    [kept] = (await synthesize(Agent(teacher, [card]), 1)).kept
    assert (kept.uses[0].returns, kept.uses[0].emulated) == ("12", True) and "4111" not in repr(teacher.requests)
    stubbed = await taught("single", *teacher_turns("card", name="Ana"), tools=[card], stubs={"card": "4111"})
    assert stubbed.reasons == {"secret": 1}


def teacher_turns(tool, /, *played, **arguments):
    return idea(request="Ana, or a@b.co?", tools=[tool]), call(tool, **arguments), *played, "I looked."


async def test_a_program_is_taught_and_tested_with_the_calls_that_it_makes_and_none_writes():
    tools, code = [python_tool(TOOLS)], "send(to='a@b.co', body=str(price(item='tea')))"
    plan, run, played, answer = teacher_turns("run_python", '{"result": "Queued."}', code=code)
    kept = (await taught("single", plan, run, played, answer, tools=tools)).kept
    report = await evaluate(Agent(ScriptedModel(run, answer), tools), Split([], kept, []).cases)
    assert len(kept) == 1 and not report.failures and WRITES == []


async def test_a_teacher_is_offered_the_selection_that_a_small_model_will_be():
    teacher = Teacher(TEA, "103.", window=10**6)
    [kept] = (await synthesize(Agent(teacher, MANY), cases=[{"prompt": "Price of tea?", "answer": 103}])).kept
    assert kept.tools[0].name == "search_tools" and len(kept.tools) < 10


async def test_but_a_model_that_learnt_all_of_many_tools_is_offered_all():
    (tuned := Teacher("Hello.")).tools_learnt = len(MANY)
    await Agent(tuned, MANY).run("Hello.")
    assert len(tuned.requests[0].tools.specs) == len(MANY)


async def test_every_kind_and_tool_has_its_turn():
    teacher = Teacher(*[lambda request: json.dumps(blank(request.output.parameters))] * 63)

    def blank(schema):
        return {
            key: {"string": "", "array": [], "boolean": False}[it["type"]] for key, it in schema["properties"].items()
        }

    harvest = await synthesize(Agent(teacher, TOOLS), 63)
    assert {each.id for each in harvest.dropped} == {f"{kind} for {tool.name}" for kind in KINDS for tool in TOOLS}
    assert harvest.total == len(harvest.dropped) == 63


async def test_an_outage_loses_nothing_and_the_next_run_avoids_what_is_written(tmp_path):
    out, first = tmp_path / "data.jsonl", (idea(request="Tea?", tools=["price"]), TEA, "103.")
    with pytest.raises(ModelError, match="down"):
        await synthesize(Agent(Teacher(*first, ModelError("down")), [price]), 2, out=out, concurrency=1)
    teacher = Teacher(*first)
    assert (await synthesize(Agent(teacher, [price]), 1, out=out)).reasons == {"duplicate": 1}
    assert re.search(r'Already written:\s\["Tea\?"\]', teacher.requests[0].messages[0].text)
    assert len(load_trajectories(out)) == 1


async def test_cases_are_solved_and_held_to_their_expected_answer():
    scripts = {"Tea?": [TEA, "103."], "Cocoa?": [TEA, "103."]}
    cases = [{"prompt": "Tea?", "answer": 103}, {"prompt": "Cocoa?", "answer": 105}]
    harvest = await synthesize(Agent(ScriptedModel.by_prompt(scripts), TOOLS), cases=cases)
    assert [each.id for each in harvest.kept] == ["Tea?"] and harvest.reasons == {"wrong answer": 1}


async def test_wrong_use_is_refused_before_the_teacher_is_asked(tmp_path):
    (tmp_path / "notes").write_text("Mine.")
    for options, message in [
        ({"kinds": ["singel"]}, "Did you mean 'single'"),
        ({"emulate": "prize"}, "no tool 'prize'"),
        ({"concurrency": 0}, "concurrency"),
        ({"out": tmp_path / "notes"}, "notes:1"),
    ]:
        with pytest.raises(UsageError, match=message):
            await synthesize(Agent(Teacher(), TOOLS), **options)
    with pytest.raises(UsageError, match="no tools"):
        await synthesize(Agent(Teacher()))
