"""Files of cases give the right value, or a message with the file and the line."""

import json
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferrule import Agent
from ferrule.errors import UsageError
from ferrule.evals import Case, evaluate_sync, load_cases
from ferrule.evals.files import add_case, dump_case
from ferrule.testing import ScriptedModel, call
from tests.evals.shop import Shop

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def load(tmp_path):
    def load(text, name="cases.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_cases(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(
            (text, text)
            for text in ("no", "NO", "on", "2024-01-01", "010", "0x1F", "12:30", "1_000", "+49", ".inf", "1e999")
        ),
        *(("true", True), ("False", False), ("-2", -2), ("1e3", 1000.0), ('"5"', "5"), ("!!str 5", "5")),
        ("C# # A comment.", "C#"),
        ("{1: a, no: [null]}", {"1": "a", "no": [None]}),
    ],
)
def test_yaml_means_what_it_says(load, text, value):
    [case] = load(f"- prompt: Go.\n  answer: {text}\n")
    assert case.answer == value and type(case.answer) is type(value)


@pytest.mark.parametrize(
    "text",
    [
        "- {prompt: a, calls: []}\n- {prompt: b, calls: []}",
        "\ufeffcases:\r\n\r\n  - prompt: a\r\n    calls: []\r\n  - {prompt: b, calls: []}\r\n",
        "prompt: a\ncalls: []\n---\n---\n- {prompt: b, calls: []}\n",
        "# Mine\n  - {prompt: a, calls: []}\n  - {prompt: b, calls: []}",
        "- &first {prompt: a, calls: []}\n- {<<: *first, prompt: b}",
    ],
)
def test_the_forms_of_a_yaml_file_and_adding_to_each(load, text, tmp_path):
    assert [(case.id, case.calls) for case in load(text)] == [("a", []), ("b", [])]
    add_case(tmp_path / "cases.yaml", Case(prompt="c", calls=[]))
    assert [case.id for case in load_cases(tmp_path / "cases.yaml")] == ["a", "b", "c"]


@pytest.mark.parametrize("form", ["[%s]", '{"cases": [%s]}'])
def test_a_json_list_is_read_with_its_lines_and_is_not_appended_to(load, form, tmp_path):
    cases = load(form % '\n{"prompt": "a"},\n\n{"prompt": "b"}', "cases.json")
    assert [case.place[-12:] for case in cases] == ["cases.json:2", "cases.json:4"]
    with pytest.raises(UsageError, match="one JSON value"):
        add_case(tmp_path / "cases.json", Case(prompt="c"))


def test_json_lines_from_windows(load):
    lines = [json.dumps({"id": number, "prompt": "a\u2028b", "calls": "till"}, ensure_ascii=False) for number in (1, 2)]
    cases = load("\ufeff" + "\r\n \r\n".join(lines) + "\r\n\r\n", "cases.jsonl")
    assert [(case.id, case.prompt, case.calls[0].tool) for case in cases] == [(id, ["a\u2028b"], "till") for id in "12"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- prompt: a\n  anwser: b", "2: anwser: there is no such key. Did you mean 'answer'"),
        ("- prompt: a\n  steps:\n  - till\n  - tool: x\n    argumnts: {}", "5: .*Did you mean 'arguments'"),
        ("- prompt: a\n  answer: b\n  prompt: c", "3: the key 'prompt' is given twice"),
        ("- prompt: a\n  calls:\n", "2: calls: it has no value.*write \\[\\]"),
        ("- prompt: a\n  calls:\n  - tool: x\n    fails: no", '4: .*must be true or false, not "no"'),
        ("- calls: []\n  prompt: 42", "2: prompt: it must be text"),
        ("- id: 1.10\n  prompt: a", "1: id: it must be text"),
        ("- prompt: a\n- answer: b", "2: prompt: it is missing"),
        ("- prompt: a\n  answer: {$contain: b}", r"2: answer: .*Did you mean '\$contains'"),
        ("- prompt: a\n  answer: {$regex: '('}", "2: answer: .*regular expression"),
        ("- prompt: a\n  answer: {$regex: 'a{99999999999}'}", "2: answer: .*regular expression"),
        ("- prompt: a\n  calls: {tool: x, arguments: {y: {$judge: z}}}", "2: .*only for a whole answer"),
        ("- prompt: a\n  calls: []\n  steps: []", "1: the case: .*not both"),
        ("- calls: []\n  prompt: Refund order #12", "2: YAML drops what follows"),
        ("- calls: []\n  prompt: Say: hello", "2: this is not YAML"),
        ("- calls: []\n  prompt: 'open\n\n", "2: this is not YAML"),
        ("- prompt: a\n  answer: \x07", "2: .*U\\+0007"),
        ("- prompt: !!python/object/apply:os.getcwd []", "1: the tag"),
        ("- prompt: &a [*a]", "1: .*no earlier anchor"),
        ("- Just words.", "1: the case: it must be a mapping"),
        ("[" * 100 + "]" * 100, "1: .*nested deeper"),
        ("[" * 100_000, "1: "),
        ("- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)), "\\d+: aliases repeat"),
        ("- prompt: a\n- prompt: caf\xe9".encode("latin-1"), "2: this is not UTF-8"),
        ("# Nothing.", "holds no cases"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_fault_in_yaml(load, text, message):
    with pytest.raises(UsageError, match=rf"cases\.yaml[: ]{message}"):
        load(text)


@pytest.mark.parametrize("line", ['{"prompt": "b",}', '{"prompt": "b", "prompt": "c"}', '{"promt": "b"}', "[1]", "{"])
def test_a_fault_in_json_lines(load, line):
    with pytest.raises(UsageError, match=r"cases\.jsonl:3: "):
        load(f'{{"prompt": "a"}}\n\n{line}\n', "cases.jsonl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {prompt: a, calls: []}\n- {prompt: a, calls: []}", r":2: the id 'a' is also that of .*:1"),
        ("\n- prompt: a\n  calls: {tool: total, arguments: {order: 1.10}}", ":2: no call to total could have"),
        ("- prompt: a\n  calls: {tool: total, arguments: {order: Paris, France}}", ":1: .*France: there is no such"),
    ],
)
def test_a_case_that_does_not_fit_the_others_or_the_tools(load, text, message):
    with pytest.raises(UsageError, match=message):
        evaluate_sync(Agent(ScriptedModel(), Shop().tools), load(text))


TEXTS = st.text() | st.sampled_from(["no", "1e3", "010", "nULL", "", "a #b", "<<", "2024-01-01", "- x", "x " * 99])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.booleans())
def test_a_case_that_is_written_reads_back_the_same(tmp_path_factory, value, as_yaml):
    case = Case(id="a", prompt="Go.", steps=[["a", "b"], "c"], answer={"$exact": value})
    path = tmp_path_factory.getbasetemp() / ("case.yml" if as_yaml else "case.jsonl")
    path.write_text(dump_case(case, as_yaml=as_yaml), encoding="utf-8")
    assert load_cases(path)[0].model_dump() == case.model_dump()


def test_a_model_that_does_as_the_example_cases_say_passes_them():
    def repeat_results(request):
        return " ".join(result.content for result in request.messages[-1].results)

    cases, scripts = load_cases(EXAMPLES / "cases.yaml"), {}
    for case in cases:
        steps = [[call(due.tool, **due.arguments) for due in stage] for stage in case.stages]
        if case.id == "prime-then-product":
            steps[1] = call("calculate", expression="3571 * 12")
        scripts[case.prompt[0]] = [*steps, repeat_results] if steps else ["Bonjour."]
    demo = runpy.run_path(str(EXAMPLES / "demo" / "tools.py"))
    tools = [demo[name] for name in ("weekday", "days_between", "nth_prime", "calculate", "count_words")]
    evaluate_sync(Agent(ScriptedModel.by_prompt(scripts), tools), cases).require()
