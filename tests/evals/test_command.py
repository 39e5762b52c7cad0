"""`ferrule eval`, in a process of its own."""

import json
import signal
import threading
from pathlib import Path

import pytest

from ferrule.names import wire_name
from tests.cli.commands import ESCAPES, RUN, as_json, at_terminal, ferrule
from tests.cli.conftest import project  # noqa: F401
from tests.evals import bfcl_files
from tests.loopback import Response, chat_reply, whole

CASES = """
- {id: looks, prompt: Look., tags: reads, calls: {tool: look, arguments: {key: a}}}
- {id: restraint, prompt: Do nothing., calls: []}
"""
EVAL = ("eval", "tools.py", "cases.yaml", "--model", "openai-chat:m", "-j", "1")
LOOKS = [("look", {"key": "a"}), "Seen."]
PAYS = [("pay", {"amount": 5, "memo": ESCAPES}), ESCAPES]


@pytest.fixture
def script(server):
    Path("cases.yaml").write_text(CASES)
    return lambda *turns: server.script(*(chat_reply(turn) for turn in turns))


def test_a_table_a_page_thresholds_and_a_comparison(script):
    script(*LOOKS, "Nothing done.", *LOOKS, *PAYS)
    assert as_json(*EVAL, "--out", "before.json", "--min", "100%")["accuracy"] == 1
    more = ("--out", "after.json", "--html", "page.html", "--baseline", "before.json", "--max", "harm_rate=0")
    done = ferrule(*EVAL, *more, code=5)
    assert all(words in done.stdout for words in ("Harm: pay(amount=5", "P(right tool)", "1 of 2 passed", "1 worse"))
    assert "harm_rate is 50.0%, above 0.0%" in done.stderr and "<svg" in Path("page.html").read_text(encoding="utf-8")
    assert not Path("paid").exists() and not Path(".ferrule").exists()
    saved = as_json("eval", "show", "after.json", "--baseline", "before.json", "--min", "0.9", code=5)
    assert (saved["comparison"]["broken"], saved["missed"]) == (["restraint"], ["accuracy is 50.0%, below 90.0%."])


def test_an_outage_does_not_replace_a_saved_result(script, server):
    script(*LOOKS, "Nothing done.")
    ferrule(*EVAL, "--out", "base.json")
    server.script(*[Response([b"{}"], status=401)] * 2)
    assert "left as it was" in ferrule(*EVAL, "--out", "base.json", code=1).stderr
    assert as_json("eval", "show", "base.json")["accuracy"] == 1


def test_a_warning_about_the_tools_is_not_repeated_for_each_case(script):
    Path("plain.py").write_text("def look(key: str) -> str:\n    return key\n")
    script(*LOOKS, "Nothing done.")
    assert ferrule("eval", "plain.py", *EVAL[2:], "--write", "look").stderr.count("No effect is declared") == 1


def test_a_result_that_is_clearly_worse_sets_the_exit_code(script):
    Path("cases.yaml").write_text("".join(f"- {{prompt: p{number}, answer: 1}}\n" for number in range(8)))
    script(*"1" * 8, *"2" * 8)
    ferrule(*EVAL, "--out", "result.json")
    assert "Worse: " in ferrule(*EVAL, "--out", "result.json", "--baseline", "result.json", code=5).stdout


def test_real_writes_get_a_fresh_import_for_each_case(script):
    Path("counter.py").write_text(
        "from ferrule import tool\nitems = []\n"
        "@tool(effect='reversible')\ndef add(): items.append(1)\n@tool(effect='read')\ndef count(): return len(items)\n"
    )
    Path("cases.yaml").write_text("- {prompt: Add., state: {tool: count, returns: 1}}")
    script(*[("add", {}), "Added."] * 2)
    ferrule("eval", "counter.py", *EVAL[2:], "--write", "add", "--repeats", "2", "--min", "1")


def test_tools_and_distractors_that_are_only_defined(script, server):
    definitions = [{"name": name, "parameters": {"properties": {"key": {}}}} for name in ("look", "b", "c")]
    Path("defined.json").write_text(json.dumps(definitions[:1]))
    Path("spare.json").write_text(json.dumps(definitions))
    script(*LOOKS * 2)
    report = as_json("eval", "defined.json", *EVAL[2:], "--only", "reads", "--distractors", "spare.json")
    assert {count: each["accuracy"] for count, each in report["distractors"].items()} == {"0": 1, "2": 1}
    assert [len(request.body["tools"]) for request in server.requests] == [1, 1, 3, 3]


@pytest.mark.parametrize("is_edited", [False, True])
def test_it_shows_progress_and_resumes_after_ctrl_c_unless_the_code_was_edited(is_edited, script, server):
    hold = threading.Event()
    script(*LOOKS)
    server.script(Response([lambda: hold.wait(30)]))
    with at_terminal(*EVAL, "--out", "out.json") as terminal:
        terminal.until(b"1 passed")
        while len(server.requests) < 3:
            hold.wait(0.01)
        terminal.process.send_signal(signal.SIGINT)
        assert "The same command goes on" in terminal.finish() and terminal.process.returncode == 130
    hold.set()
    if is_edited:
        Path("tools.py").write_text(Path("tools.py").read_text().replace("key * count", "key"))
    script(*LOOKS * is_edited, "Nothing done.")
    assert as_json(*EVAL, "--out", "out.json")["accuracy"] == 1 and not server.responses


def test_a_run_becomes_a_case_and_is_replayed(script):
    script(("look", {"key": "a"}), "Seen.")
    ferrule(*RUN, "--run-id", "first")
    assert "tool: look" in ferrule("eval", "case", "first").stdout
    ferrule("eval", "case", "first", "--to", "cases.yaml")
    assert "already" in ferrule("eval", "case", "first", "--to", "cases.yaml", code=1).stderr
    assert "1 of 1 passed" in ferrule("eval", "replay", "tools.py", "first").stdout
    Path("tools.py").write_text(Path("tools.py").read_text().replace("key * count", "key * 2 * count"))
    assert 'now returns "aa' in ferrule("eval", "replay", "tools.py", "cases.yaml", code=5).stdout


def test_mistakes(script):
    assert "name the metric" in ferrule(*EVAL, "--max", "0", code=2).stderr
    assert "Did you mean 'accuracy'" in ferrule(*EVAL, "--min", "acuracy=1", code=2).stderr
    assert "Did you mean 'looks'" in ferrule(*EVAL, "--only", "loks", code=1).stderr
    assert "No such command" in ferrule("eval", "bfc", code=2).stderr
    assert "2 cases could not be judged" in ferrule(*EVAL, code=1).stderr


def test_bfcl(server, tmp_path):
    oslo = (wire_name("weather.get"), {"city": "Oslo", "days": None})
    server.script(whole({"error": {"message": "too long"}}, 400), chat_reply(oslo), chat_reply(oslo))
    report = as_json("eval", "bfcl", bfcl_files.write(tmp_path / "bfcl"), "--model", "openai-chat:m", "-j", "1")
    assert (report["accuracy"], report["valid_call_rate"], report["errors"], len(server.requests)) == (1 / 3, 1, 1, 3)
    scores = {name: each["accuracy"] for name, each in report["categories"].items()}
    assert scores == {"irrelevance": 0, "parallel": 0, "simple_python": 1}


@pytest.mark.model
def test_bfcl_on_the_local_model(tmp_path):
    report = as_json("eval", "bfcl", bfcl_files.write(tmp_path), "--model", "local", timeout=None)
    assert (report["errors"], report["valid_call_rate"]) == (0, 1)
    assert report["categories"]["simple_python"]["accuracy"] == 1
