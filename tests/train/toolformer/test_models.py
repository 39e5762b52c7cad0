"""Sampling, scoring and decoding on tiny networks, and every stage on SmolLM2."""

import dataclasses
import datetime
import json
import sys
from collections import Counter
from pathlib import Path

import pytest
import transformers

from benchmarks.toolformer.speed import one_at_a_time
from ferrule import Context, Runtime, tool
from ferrule.cli.toolformer import teach
from ferrule.errors import ModelError, UsageError
from ferrule.train.settings import Settings
from ferrule.train.toolformer import Call, Decoding, InlineModel, Skill, Toolformer, calculator, calendar
from ferrule.train.toolformer.network import Network
from ferrule.train.toolformer.sampling import Sampler
from ferrule.train.toolformer.scoring import score
from tests.cli.commands import as_json
from tests.train.toolformer import tiny

pytestmark = pytest.mark.train


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    return Network(tiny.save(tmp_path_factory.mktemp("untrained"), initializer_range=0.2), cpu=True)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    texts = [
        "A is [calculator(2 + 3) -> 5] 5, and [calculator(5 * 2) -> 10] 10.",
        "B is [calculator(1 / 0) -> 0] 0.",
        "B is unknown.",
        "C is [calculator(6]",
        "C is six.",
        "D is [calendar() -> Today is Friday, February 9, 2024.] Friday.",
        "A is five.",
        "E is [calculator(4 * 2) -> 8] 8.",
        *["E is even."] * 3,
        "F is:[calculator(1 + 1) -> 3] 3.",
        "A is [calculator(2 + 3) -> 5] 5, and [calculator(5 * 2) -> 10] 10.",
    ]
    return tiny.save(tmp_path_factory.mktemp("taught"), texts)


@pytest.fixture(scope="module")
def inline(taught):
    return InlineModel(taught, [calculator(), calendar()], cpu=True)


@pytest.mark.parametrize("batch_tokens", [16, 512])
@pytest.mark.parametrize("min_gain", [-100, 0.05])
def test_scoring_agrees_with_the_papers_formula_one_call_at_a_time(untrained, batch_tokens, min_gain, monkeypatch):
    monkeypatch.setattr(untrained, "batch_tokens", batch_tokens)
    text = "Zoë had 12 😀 and ate 5, so 7."
    calls = [Call("f", each, at, each[:1]) for at in untrained.tokens.text(text).places for each in ("1+2", "1+3", "9")]
    expected = [dataclasses.replace(call, gain=one_at_a_time(untrained, text, call)) for call in calls]
    assert any(call.passes(0.05) for call in expected) and not all(call.passes(0.05) for call in expected)
    for found, call in zip(score(untrained, text, calls, min_gain), expected, strict=True):
        assert found.passes(min_gain) == call.passes(min_gain) and found.gain > call.gain - 1e-4
        assert not call.passes(min_gain) or found.gain == pytest.approx(call.gain, abs=1e-4)


def test_half_precision_keeps_the_same_calls_even_at_the_threshold(untrained):
    rough = Network(untrained.source.name, cpu=True)
    rough.weights = rough.source.network().bfloat16()
    text = "She had 12 and ate 5, so 7."
    calls = [Call("f", each, at, each) for at in rough.tokens.text(text).places for each in "1234"]
    gains = [one_at_a_time(untrained, text, call) for call in calls]
    for min_gain in [gain + hair for gain in sorted(gains)[-4:] for hair in (-1e-4, 1e-4)]:
        assert [call.passes(min_gain) for call in score(rough, text, calls, min_gain)] == [
            gain >= min_gain for gain in gains
        ]


def test_a_call_changes_no_token_around_it_and_spells_no_control_token(untrained):
    tokens, text = untrained.tokens, "é😀 <|end|> is $5"
    for offset, index in tokens.text(text).places.items():
        call = Call("f", "x", offset, "<|end|>")
        ids, plain = tokens.with_calls(text, [call]), tokens.text(text).ids
        assert ids[:index] == plain[:index] and ids[index - len(plain) :] == plain[index:] and ids[index] == tokens.open
        assert tokens.written(ids) == f"{text[:offset]}{call}{text[offset:]}" and not tokens.controls & set(ids)


def test_decoding_pauses_for_the_tool_once(inline):
    completion = inline.complete("A is", Decoding(until=lambda text: "and" in text and len(text) > 12))
    assert str(completion).startswith(" [calculator(2 + 3) -> 5] 5, and") and str(completion).count(" [") == 1
    assert completion.text.startswith(" 5, and") and completion.calls == [Call("calculator", "2 + 3", 0, "5")]
    assert str(inline.complete("A is ", Decoding(max_calls=2, top_k=1))).endswith("and [calculator(5 * 2) -> 10] 10.")
    assert str(inline.complete("A is", Decoding(max_calls=0))) == " five."
    assert inline.complete("A is", Decoding(max_tokens=2)).is_cut_off


def test_a_call_is_opened_when_it_is_among_the_likeliest_tokens(inline):
    assert str(inline.complete("E is", Decoding(top_k=1))) == " even."
    assert str(inline.complete("E is")) == " [calculator(4 * 2) -> 8] 8."


def test_the_model_cannot_make_up_a_call(inline):
    assert "[" not in inline.complete("F is:", Decoding(max_calls=0)).text


def test_the_policy_sees_the_calls_of_one_completion_as_one_run(taught):
    runs = []

    @tool(effect="read", name="calculator")
    def note(expression: str, ctx: Context) -> int:
        runs.append(ctx.run_id)
        return {"2 + 3": 5, "5 * 2": 10}[expression]

    inline = InlineModel(taught, [note], runtime=Runtime([note]), cpu=True)
    list(inline.complete_all(["A is", "A is"], Decoding(max_calls=2, top_k=1)))
    assert list(Counter(runs).values()) == [2, 2]


def test_the_result_is_the_tools_and_not_the_models(inline):
    [call] = inline.complete("D is", Decoding(date=datetime.date(2001, 1, 1))).calls
    assert call.result == "Today is Monday, January 1, 2001."


def test_after_a_failed_call_the_model_writes_on_without_it(inline):
    prompts = ["B is", "C is", "A is", "B is"]
    completions = list(inline.complete_all(prompts, Decoding(max_tokens=12)))
    ends = [(str(each), each.calls[0].error) for each in completions[:2]]
    assert ends == [(" unknown.", "undefined"), (" six.", "malformed")]
    assert completions == [inline.complete(prompt, Decoding(max_tokens=12)) for prompt in prompts]


@pytest.mark.parametrize(("prompt", "message"), [(" ", "Prompt 2 is empty"), ("a" * 590, "Prompt 2 has 590 tokens")])
def test_a_faulty_prompt(inline, prompt, message):
    with pytest.raises(UsageError, match=message):
        next(inline.complete_all(["A is", prompt]))


def test_models_that_cannot_work_are_refused(tmp_path):
    with pytest.raises(ModelError, match="is one token"):
        InlineModel(tiny.save(tmp_path / "split", merges=()), [calculator()])
    with pytest.raises(ModelError, match="ordinary attention"):
        InlineModel(tiny.save(tmp_path / "bloom", family=transformers.BloomConfig), [calculator()]).complete("A")


class TestStages:
    TEXTS = ("a is 1.", "b is 2.", "c is 3.")

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, tmp_path_factory):
        """It knows where the calls go, and that a result says what comes."""
        skill = Skill(tool(lambda key: "", name="f", effect="read"), ["z [f(z)] 0"])
        copies = [
            skill.prompt + skill.question(text) + text.replace(" is", f" is [f({text[0]})]") for text in cls.TEXTS
        ]
        forms = (" [f({0}) -> {1}]{0} is {1}.", " [f({0}) ->]{0} is {1}.", "{0} is {1}.")
        helped = [form.format(key, value) for form in forms for key in "abc" for value in "123"]
        return tiny.save(tmp_path_factory.mktemp("stages"), copies, helped, initializer_range=0.1)

    @pytest.fixture
    def make(self, model, tmp_path):
        (corpus := tmp_path / "corpus.txt").write_text("\n".join(self.TEXTS))
        self.values, self.progress = {"a": 1, "b": 2, "c": 1}, []

        def make(out="out", limit=None, **changes):
            look_up = tool(lambda key: self.values[key], name="f", effect="read")
            skill = dataclasses.replace(Skill(look_up, ["z [f(z)] 0"], min_gain=0.2), **changes)
            options = {"settings": Settings(steps=2, cpu=True), "on_progress": self.progress.append}
            return Toolformer(model, [skill], corpus, tmp_path / out, limit=limit, **options)

        return make

    def test_only_calls_whose_results_help_are_kept(self, make):
        former = make()
        folder = former.run()
        annotated = [json.loads(line)["text"] for line in (former.out / "annotated.jsonl").read_text().splitlines()]
        assert annotated == ["a is [f(a) -> 1] 1.", "b is [f(b) -> 2] 2."]
        assert json.loads((folder / "training.json").read_text())["examples"] == 2
        assert list(dict.fromkeys(each.stage for each in self.progress)) == ["sample", "execute", "filter", "tune"]

    def test_calls_are_sampled_at_the_likeliest_positions_above_the_threshold(self, model):
        def positions(**settings):
            skill = Skill(tool(lambda key: "", name="f", effect="read"), ["z [f(z)] 0"], samples=20, **settings)
            return [call.offset for call in Sampler(Network(model, cpu=True), skill).sample("a is 1.", 0)]

        assert set(positions()) == set(positions(min_chance=0, positions=1)) == {4}
        assert len(set(positions(min_chance=0, positions=2))) == 2
        assert positions(min_chance=0.999999) == []

    def test_an_interrupted_stage_goes_on_to_the_same_end(self, make):
        wide = {"min_chance": 0, "positions": 3, "samples": 30}
        make("whole", **wide).annotate()
        (former := make(limit=2, **wide)).annotate()
        sampled = former.out / "sampled.jsonl"
        sampled.write_bytes(sampled.read_bytes()[:-9])
        self.progress.clear()
        make(**wide).annotate()
        assert [each.step for each in self.progress if each.stage == "sample"] == [1, 2, 3]
        first, _torn, *rest = sampled.read_text().splitlines()
        assert [first, *rest] == (former.out.parent / "whole" / "sampled.jsonl").read_text().splitlines()

    @pytest.mark.parametrize(("change", "reused"), [({"min_gain": 3}, [3, 3, 0]), ({"samples": 2}, [0])])
    def test_after_a_change_only_what_depends_on_it_is_done_again(self, make, change, reused):
        make().annotate()
        self.progress.clear()
        make(**change).annotate()
        assert [each.step for each in self.progress[: len(reused)]] == reused

    def test_a_tool_that_was_down_is_asked_again(self, make):
        former, working = make(), self.values
        self.values = {}
        with pytest.raises(UsageError, match="No call was kept"):
            former.run()
        assert list(former.tallies()[0].errors) == ["tool_failed"]
        self.values = working
        assert len(former.annotate()) == 2

    def test_the_command_takes_a_tool_of_your_own_and_shows_its_fault_once(
        self, model, tmp_path, monkeypatch, capfd, caplog
    ):
        monkeypatch.setattr(sys, "path", sys.path.copy())
        monkeypatch.chdir(tmp_path)
        Path("corpus.txt").write_text("\n".join(self.TEXTS))
        Path("examples.txt").write_text("z [f(z)] 0")
        Path("tools.py").write_text(
            "from ferrule import tool\nf = tool(lambda key: {'a': 1}[key], name='f', effect='read')"
        )
        options = "-o out -f tools.py -t f --examples examples.txt --min-gain 0.2 --steps 1"
        teach(["corpus.txt", "-m", model, *options.split()], standalone_mode=False)
        printed = capfd.readouterr().out
        assert caplog.text.count("Traceback") == 1 and "2 tool_failed" in printed
        assert printed.endswith("ferrule toolformer complete out/model PROMPT --file tools.py\n")

    def test_texts_longer_than_the_window_are_named_before_any_work(self, make, tmp_path):
        (tmp_path / "corpus.txt").write_text(f"a\n{'b' * 300}\nc\n{'d' * 400}")
        with pytest.raises(UsageError, match=r"corpus.txt:2: .* holds 600. Split it.\n.*corpus.txt:4: "):
            make()
        (tmp_path / "corpus.txt").write_text("b" * 10**6)
        with pytest.raises(UsageError, match=r"corpus.txt:1: this text has 1,000,000 characters, .* holds 600 tokens"):
            make()
        assert not (tmp_path / "out").exists()


def test_every_stage_on_smollm2(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sums = [(412, 236), (1730, 155), (864, 1029)]
    texts = [{"text": f"We sold {a} pens and {b} pencils, and {a} + {b} = {a + b} in all."} for a, b in sums]
    texts.append({"text": "The news of today, 9 February 2024: tin melts at 232 degrees.", "date": "2024-02-09"})
    Path("corpus.jsonl").write_text("\n".join(map(json.dumps, texts)))
    Path("facts.txt").write_text("Tin melts at 232 degrees.\nLead melts at 327 degrees.")
    tools = "corpus.jsonl -m HuggingFaceTB/SmolLM2-135M-Instruct -o out -t calculator -t calendar -t search"
    sizes = "--documents facts.txt --grounded --min-chance 0 --positions 2 --samples 4 --min-gain 0.3"
    done = as_json("toolformer", "teach", *f"{tools} {sizes} --steps 12 --learning-rate 2e-3".split(), timeout=600)
    sums, dates, facts = done["tools"]
    assert 0 < sums["kept"] < sums["answered"] and dates["texts"] == 1 and dates["answered"] and facts["answered"]
    prompt = "We sold 318 pens and 547 pencils, and 318 + 547 ="
    [completion] = as_json(
        "toolformer", "complete", done["model"], prompt, "--documents", "facts.txt", "--max-tokens=4"
    )
    assert completion["with_calls"] == " [calculator(318 + 547) -> 865] 865"
