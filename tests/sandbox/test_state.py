import pytest

from ferrule import Agent
from ferrule.errors import NotFoundError
from ferrule.sandbox import python_tool
from ferrule.testing import ScriptedModel
from tests.helpers import Bank
from tests.sandbox.support import error_of, program, run, runtime_for


def test_it_lasts_for_a_run_and_never_crosses_users(sandbox):
    runtime = runtime_for(sandbox, state=True)
    made = run(runtime, "x = 1\ntime = 'noon'\nopen('a.txt', 'w').write('a')", run_id="r", user="ana")
    later = run(runtime, "x, time.upper(), open('a.txt').read()", run_id="r", user="ana")
    assert (len(made.files), later.content, later.files) == (1, "(1, 'NOON', 'a')", ())
    run(runtime, "x = 2", user="ana")
    for others in ({"run_id": "s", "user": "ana"}, {"user": "eve"}, {}):
        assert "NameError" in run(runtime, "x", **others).content
    with pytest.raises(NotFoundError):
        run(runtime, "x", run_id="r", user="eve")


def test_it_follows_a_conversation_and_each_branch_has_its_own(sandbox):
    python = python_tool(sandbox=sandbox, state=True)

    def turn(code, after):
        model = ScriptedModel(*[program(code)] * bool(code), "Done.")
        return Agent(model, [python]).run_sync(f"Run {code}", after=after, user="ana").run_id, model

    first, _ = turn("items = [0]", None)
    chat, _ = turn("", first)
    for number in (1, 2):
        assert f"[0, {number}]" in turn(f"items.append({number})\nitems", chat)[1].results[-1].content


def test_it_is_rebuilt_elsewhere_without_calling_a_tool(bank, sandbox, tmp_path):
    here, there = (runtime_for(sandbox, bank.tools, state=True, store=tmp_path / "runs.db") for _ in range(2))
    run(here, "x = [random.random(), time.time(), note('a')]\nopen('a.txt', 'w').write('a')\n1 / 0", run_id="r")
    shown = run(here, "x, open('a.txt').read()", run_id="r").text
    assert run(there, "x, open('a.txt').read()", run_id="r").text == shown and len(bank.log) == 1
    run(there, "x = 'changed there'", run_id="r")
    assert run(here, "x", run_id="r").text == "changed there"


def test_a_call_that_is_stopped_changes_nothing(sandbox):
    runtime = runtime_for(sandbox, state=True, output_bytes=100)
    run(runtime, "x = 1")
    assert "were not kept" in run(runtime, "x = 2\nprint('y' * 200)").content
    assert run(runtime, "x").text == "1"


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_paused_call_is_applied_once_or_says_that_it_was_overtaken(sandbox, is_overtaken):
    runtime, calls = runtime_for(sandbox, Bank().tools, state=True), [program("x += 1\npay(x)")]
    run(runtime, "x = 1")
    runtime.approve_sync(runtime.execute_sync(calls)[0].request.id, by="ana")
    if is_overtaken:
        run(runtime, "x = 10")
    [outcome] = runtime.execute_sync(calls)
    assert (outcome.value, "were not kept" in outcome.content) == ("paid 2\n", is_overtaken)
    assert run(runtime, "x").text == ("10" if is_overtaken else "2")


def test_state_that_cannot_be_rebuilt_is_said_to_be_gone(cpython, tmp_path):
    here, there = (runtime_for(cpython, state=True, store=tmp_path / "runs.db") for _ in range(2))
    run(here, "x = time.process_time_ns()\nx", run_id="r")
    content = run(there, "x", run_id="r").content
    assert "could not be restored" in content and "NameError" in content
    run(there, "y = 1", run_id="r")
    assert run(here, "y", run_id="r").text == "1"


def test_neither_a_syntax_error_nor_a_hidden_builtin_spoils_later_calls(sandbox):
    runtime = runtime_for(sandbox, Bank().tools, state=True)
    assert run(runtime, "x = (").code == "python_error"
    run(runtime, "zip = str = 'hidden'")
    assert run(runtime, "[zip, note(str)]").text == "['hidden', 'noted']"
    assert error_of(run(runtime, "\n1\n1 / 0"))["line"] == 2
