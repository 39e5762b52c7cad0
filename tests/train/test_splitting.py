import pytest

from ferrule import Agent
from ferrule.evals import evaluate_sync
from ferrule.evals.replays import as_reply
from ferrule.testing import ScriptedModel
from ferrule.train import Split, split
from tests.train.shop import LOOKUP, NO_CALL, TOOLS, draft, use, verified

TEA = use("price", item="tea")
OTHERS = [draft(words, "Yes.") for words in ("Hello.", "Are you there?", "Good night!", "Nice shop.", "Is it late?")]
OTHERS += [draft("Ale?", use("price", item="ale"), "103.")]


def asking(words, item, **keys):
    return draft(words, use("price", item=item), "I looked it up.", **keys)


def test_duplicates_differ_only_in_case_marks_or_the_answers_wording():
    [first], [second] = verified(LOOKUP), verified(asking("what does TEA cost", "tea", id="again"))
    parts = split([first, second], 0)
    assert parts.train == [first] and [each[:2] for each in parts.dropped] == [("again", "duplicate")]


@pytest.mark.parametrize(
    "related",
    [
        [asking("Tea, how dear?", "tea"), asking("Quote me some tea.", "tea")],
        [asking("How dear is tea?", "tea"), asking("How dear is oat milk?", "oat milk")],
        [asking("Tea?", "tea", group="g"), draft("Who grows it?", "Farmers.", group="g")],
        [draft(f"Please {verb} me where the best leaves are grown", "India.") for verb in ("tell", "show")],
        [asking("Tea, how dear?", "tea"), NO_CALL],
        [asking("请问绿茶多少钱", "绿茶"), asking("请问咖啡多少钱", "咖啡")],
        [
            asking("Tea, how dear?", "tea"),
            draft("Ale first.", use("price", item="stout"), "105.", {"user": "And tea?", "by": ""}, TEA, "103."),
        ],
    ],
    ids=[
        "same calls",
        "same sentence",
        "same group",
        "nearly the same words",
        "rejected call",
        "no spaces",
        "a later message",
    ],
)
def test_related_trajectories_stay_on_one_side(related):
    data = verified(*related, *OTHERS)
    sides = {sum(each in split(data, 0.5, seed=seed).held_out for each in data[:2]) for seed in range(12)}
    assert sides == {0, 2}


def test_a_split_depends_on_the_seed_and_not_on_the_order():
    data = verified(*OTHERS)
    held = [{each.id for each in split(given, 0.4).held_out} for given in (data, data[::-1])]
    assert held[0] == held[1] and len(held[0]) == 2


def test_no_tool_is_held_out_whole(data):
    assert {use.tool for each in split(data, 0.99).train for use in each.uses} == {"price", "contact", "send"}


def test_what_is_like_an_evaluations_case_is_dropped(data):
    parts = split(data, 0, against=[{"id": "mine", "prompt": "Tea costs what, does?"}])
    assert [each.reason for each in parts.dropped] == ["like a case"] and data[0] not in parts.train


def test_held_out_cases_pass_the_right_replies_and_fail_others(data):
    parts = Split([], data, [])
    scripts = {each.prompts[0]: [as_reply(it.says, it.calls) for it in each.turns[1:]] for each in data}
    right = evaluate_sync(Agent(ScriptedModel.by_prompt(scripts), TOOLS), parts.cases)
    idle = evaluate_sync(Agent(ScriptedModel.by_prompt(dict.fromkeys(scripts, "No.")), TOOLS), parts.cases)
    assert not right.failures and len(idle.failures) == sum(bool(each.uses) for each in parts.held_out) > 2
