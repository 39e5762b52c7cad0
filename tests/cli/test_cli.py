import itertools
import json
import re
import signal
import threading

import pytest

from tests.cli.commands import ESCAPES, RUN, TOOLS, as_json, ferrule, running
from tests.loopback import Response, chat_reply


def test_the_answer_goes_to_stdout_and_the_rest_to_stderr(server, project):
    server.script(chat_reply(("look", {"key": "a"}), ("look", {"key": "boom"})), chat_reply(f"It is a.{ESCAPES}"))
    done = ferrule(*RUN)
    assert done.stdout.startswith("It is a.\\x1b]0;") and done.stdout.endswith("[bold]\n")
    assert re.search(r'✓ look\(key="a"\) → a.* \d+ ms', done.stderr) and "chatter" in done.stderr
    assert (project / ".ferrule" / "journal.db").exists()
    assert "done" in ferrule("runs", "list").stdout
    shown = ferrule("runs", "show").stdout
    assert "The first call that did not succeed is 0.1" in shown
    assert "ValueError" in ferrule("runs", "show", re.search(r"Reference: (\S+#0\.1)", shown)[1]).stdout
    assert {row["group"]: row["calls"] for row in as_json("costs")}["look"] == 2
    assert "unknown" in ferrule("costs", "--by", "model", "--since", "1h").stdout


def test_a_script_pauses_approves_with_an_edit_and_resumes(server, project):
    server.script(chat_reply(("pay", {"amount": 500})), chat_reply("Paid."))
    paused = as_json(*RUN, "--user", "ana", code=3)
    [request] = paused["pending"]
    assert as_json("approvals", "list") == [request] and "Pay 500\\u200b" in ferrule("approvals", "list").stdout
    assert "expected integer" in ferrule("approvals", "approve", request["id"], "--set", "amount=lots", code=1).stderr
    ferrule("approvals", "approve", request["id"], "--set", "amount=50", "--set", "memo=007", "--by", "bo")
    assert as_json("resume", "tools.py", paused["run_id"])["output"] == "Paid."
    assert (project / "paid").read_text() == "50 007\n"
    assert "already approved by bo" in ferrule("approvals", "deny", request["id"], code=1).stderr
    assert re.search(r"ana +call +pay\(amount=50, memo=\"007\"\) +ok +bo +Go\.", ferrule("audit", "list").stdout)
    (project / "audit.jsonl").write_text(ferrule("audit", "export").stdout.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert (
        ferrule("audit", "verify", "audit.jsonl").stdout
        == "The record is intact.\nChecked 1 run. The export holds 1 run.\n"
    )


def test_piped_input_is_never_consent(server, project):
    server.script(chat_reply(("pay", {"amount": 5})))
    assert "ferrule approvals approve" in ferrule(*RUN, code=3, input="y\n").stderr
    assert not (project / "paid").exists()


def test_an_interrupt_says_how_to_go_on(server):
    asked, finish = threading.Event(), threading.Event()
    server.script(Response([asked.set, lambda: finish.wait(30)]), chat_reply("Back."))
    with running(*RUN) as process:
        asked.wait(30)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1]
    finish.set()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert ferrule(*re.search("To go on: ferrule (.*)", said)[1].split()).stdout == "Back.\n"


@pytest.mark.parametrize(("limit", "value", "steps"), [("steps", 1, 1), ("tokens", 100, 1), ("repeats", 2, 3)])
def test_a_limit_has_its_own_exit_code_and_a_command_to_go_on(server, limit, value, steps):
    server.script(*[chat_reply(("look", {"key": "a"}))] * steps, chat_reply("Done."))
    said = ferrule(*RUN, f"--{limit}", str(value), code=4).stderr
    assert f"--{limit} {value * 2}" in said and "Limits(" not in said + ferrule("runs", "show").stdout
    assert ferrule(*re.search("much: ferrule (.*)", said)[1].split()).stdout == "Done.\n"


def test_an_answer_that_was_cut_off_is_still_printed(server):
    server.script(chat_reply("Once upon", finish="length"))
    done = ferrule(*RUN, code=4)
    assert done.stdout == "Once upon\n" and "result.text" not in done.stderr


@pytest.mark.parametrize("arguments", [("nope",), ("run",), ("runs", "list", "--nope"), ("costs", "--since", "x")])
def test_wrong_usage_is_json_too(arguments):
    said = as_json(*arguments, code=2)
    assert said["status"] == "error" and said["error"] in ferrule(*arguments, code=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        *("runs list", "runs show", "runs resolve", "runs prune --older-than 1d", "runs undo tools.py r"),
        *("approvals list", "approvals approve x", "approvals deny x", "resume tools.py r"),
        *("costs", "audit list", "audit export", "audit verify"),
    ],
)
def test_a_mistyped_store_is_an_error_and_is_not_created(project, command):
    assert "There is no store at" in ferrule(*command.split(), "--store", "typo.db", code=1).stderr
    assert not list(project.glob("typo*"))


def test_a_project_with_no_runs_has_empty_listings_and_nothing_to_verify(project):
    assert as_json("runs", "list") == as_json("approvals", "list") == as_json("costs") == []
    assert "no runs yet" in ferrule("runs", "show", code=1).stderr
    assert "There is no store at" in ferrule("audit", "verify", code=1).stderr
    assert not (project / ".ferrule").exists()


def test_a_call_by_hand_is_repeated_and_not_resumed():
    request = as_json("tools", "call", "tools.py", "pay", "amount=1", "--run-id", "r", code=3)["request"]
    advice = "repeat its `ferrule tools call` with --run-id r"
    assert advice in ferrule("approvals", "approve", request["id"]).stdout
    assert advice in ferrule("resume", "tools.py", "r", code=1).stderr
    assert "open: calls made by hand" in ferrule("runs", "list").stderr


def test_a_resolved_write_is_undone_with_the_result_that_was_given(project):
    (project / "tools.py").write_text(
        "from ferrule import tool\n"
        "@tool(effect='reversible', undo=lambda result: print('cancelled', result['id']))\n"
        "def book(): raise ConnectionResetError"
    )
    ferrule("tools", "call", "tools.py", "book", "--run-id", "r", code=1)
    ferrule("runs", "resolve", "r", "--happened", "--result", "{", code=2)
    ferrule("runs", "resolve", "r", "--happened", "--result", '{"id": 7}')
    assert "cancelled 7" in ferrule("runs", "undo", "tools.py", "r").stderr


def test_a_budget_holds_for_whoever_resumes_the_run(server):
    server.script(chat_reply(("look", {"key": "a"})))
    assert as_json(*RUN, "--run-id", "r", "--tokens", "100", code=4)["reason"] == "tokens"
    assert as_json("resume", "tools.py", "r", code=4)["reason"] == "tokens"


def test_an_undo_names_the_requests_that_it_withdraws():
    ferrule("tools", "call", "tools.py", "pay", "amount=1", "--run-id", "r", code=3)
    assert "Withdrew request" in ferrule("runs", "undo", "tools.py", "r").stdout


def test_a_call_that_is_cut_keeps_its_parenthesis():
    assert "a…) → " in ferrule("tools", "call", "tools.py", "look", f"key={'a' * 300}").stderr
    assert "a…)\n" in ferrule("runs", "show").stdout


def test_chat_keeps_the_conversation(server):
    server.script(chat_reply("One."), chat_reply("Two."))
    assert ferrule("chat", "tools.py", "-m", "openai-chat:m", input="First\n\nSecond\n").stdout == "One.\nTwo.\n"
    assert [message["content"] for message in server.requests[1].body["messages"]] == ["First", "One.", "Second"]


def test_tools_are_listed_described_and_called_by_hand():
    assert re.search(r"look +read +key, count\? +Look something up\.", ferrule("tools", "tools.py").stdout)
    assert [each["name"] for each in as_json("tools", "schemas", "tools.py", "--dialect", "anthropic")] == [
        "look",
        "pay",
        "touch",
    ]
    assert as_json("tools", "call", "tools.py", "look", "key=12", "count=2")["value"] == f"1212{ESCAPES}"
    assert "Did you mean 'key'" in ferrule("tools", "call", "tools.py", "look", '{"ky": "a"}', code=1).stdout


def test_an_unknown_write_is_resolved_and_a_run_undone_and_pruned(project):
    pay = ("tools", "call", "tools.py", "pay", "amount=1", "memo=reset", "--run-id", "r")
    ferrule("approvals", "approve", as_json(*pay, code=3)["request"]["id"])
    assert as_json(*pay, code=1)["status"] == "unknown"
    assert as_json("runs", "prune", "--older-than", "0s")["kept"] == {"r": "the outcome of a write is unknown"}
    assert "pay(amount=1" in ferrule("runs", "resolve").stdout
    ferrule("runs", "resolve", "r", "--happened")
    ferrule("tools", "call", "tools.py", "touch", "name=made", "--run-id", "r")
    assert [each["status"] for each in as_json("runs", "undo", "tools.py", "r", code=1)] == ["undone", "impossible"]
    assert not (project / "made").exists()
    assert ferrule("runs", "prune", "--older-than", "0s").stdout == "Deleted 1 run.\n"


def test_a_files_own_runtime_keeps_its_policy(project):
    policy = "from ferrule import Runtime, policy\nmine = Runtime([look], policy=policy.Only('look', users='ana'))"
    (project / "tools.py").write_text(TOOLS + policy)
    assert as_json("tools", "call", "tools.py", "look", "key=a", "--user", "bo", code=1)["code"] == "unknown_tool"


@pytest.mark.parametrize(
    ("source", "arguments", "expected"),
    [
        ("import not_installed", (), r"tools.py, line 1: ModuleNotFoundError.*Install it"),
        ("x = 1\ndef f(:", (), r"tools.py, line 2: SyntaxError"),
        ("import sys; sys.exit(0)", (), "__main__"),
        ("from ferrule import tool\n@tool\ndef f(*a): ...", (), r"line 2: Tool 'f': parameter 'a'"),
        ("x = 1", (), "defines no tools"),
        (None, (), "There is no file"),
        (TOOLS, ("--store", "tools.py/store.db"), "Cannot write the store.*store="),
        (TOOLS, ("--model", "anthropic:claude"), "ANTHROPIC_API_KEY"),
        (TOOLS, ("--model", "antropic:claude"), "Did you mean 'anthropic'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_problem_is_one_line_with_the_fix(project, source, arguments, expected, monkeypatch, closed_port):
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port)
    monkeypatch.setenv("HTTPS_PROXY", closed_port)
    (project / "tools.py").write_text(source) if source else (project / "tools.py").unlink()
    [said] = ferrule(*RUN, *arguments, code=1).stderr.splitlines()
    assert re.match(f"Error: .*{expected}", said)


def test_other_processes_rebuild_a_compacted_history_byte_for_byte(server, project):
    looks = [chat_reply(("look", {"key": f"word{at} ", "count": 150})) for at in range(17)]
    server.script(*looks, chat_reply("Done."), chat_reply("Still done."))
    window = ("--window", "3400")
    stopped = as_json(*RUN, *window, "--steps", "10", code=4)
    ferrule("resume", "tools.py", stopped["run_id"], *window)
    ferrule(*RUN, *window, "--after", stopped["run_id"])
    sent = [json.dumps(json.loads(request.raw)["messages"]) for request in server.requests]
    breaks = [at for at, pair in enumerate(itertools.pairwise(sent), 1) if not pair[1].startswith(pair[0][:-1])]
    shown = ferrule("runs", "show", stopped["run_id"]).stdout
    assert 0 < breaks[0] < 10 and not {10, 18} & set(breaks)
    assert shown.count("Compacted: ") == len(breaks)
    assert "Also offered: read_result" in shown


def test_a_sub_agent_is_approved_from_the_shell_and_drawn_as_a_tree(server, project):
    tools = project / "tools.py"
    tools.write_text(
        f"{tools.read_text()}\nfrom ferrule import Agent\n"
        "agent = Agent('openai-chat:m', [Agent('openai-chat:small', [pay], name='clerk')])"
    )
    turns = ("clerk", {"task": "Pay 5."}), ("pay", {"amount": 5}), "Paid.", "Done."
    server.script(*map(chat_reply, turns))
    paused = as_json(*RUN, code=3)
    ferrule("approvals", "approve", paused["pending"][0]["id"], "--by", "ana")
    assert ferrule("resume", "tools.py", paused["run_id"]).stdout == "Done.\n"
    shown = ferrule("runs", "show", paused["run_id"]).stdout
    tree = [
        '  0.0 clerk(task="Pay 5.")',
        "      ┃ clerk, openai-chat:small",
        "      ┃   0.0/0.0 pay(amount=5)",
        "      ┃       approved by ana",
        "      ┃   │ Paid.",
        "      ✓ [Within it, pay happened.] Paid.",
        "Step 1",
    ]
    assert re.search(".*\n".join(map(re.escape, tree)), shown, re.DOTALL), shown
