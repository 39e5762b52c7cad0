import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading

import pytest

from tests.loopback import Response, chat_reply

ESCAPES = "\x1b]0;title\x07\x1b[2J\r\x9b31m\u202e[bold]"
TOOLS = f'''
from pathlib import Path
from ferrule import tool

@tool(effect="read")
def look(key: str, count: int = 1) -> str:
    """Look something up."""
    print("chatter", {ESCAPES!a})
    if key == "boom":
        raise ValueError({ESCAPES!a})
    return key * count + {ESCAPES!a}

@tool(effect="irreversible", preview=lambda amount: f"Pay {{amount}}\\u200b" + {ESCAPES!a})
def pay(amount: int, memo: str = "") -> str:
    with Path("paid").open("a") as ledger:
        print(amount, memo, file=ledger)
    if memo == "reset":
        raise ConnectionResetError
    return "paid"

@tool(effect="reversible", undo=lambda name: Path(name).unlink())
def touch(name: str) -> None:
    Path(name).touch()
'''
RUN = ("run", "tools.py", "Go.", "--model", "openai-chat:m")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tools.py").write_text(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FERRULE_STORE")
    monkeypatch.delenv("FERRULE_MODEL", raising=False)
    return tmp_path


def ferrule(*arguments, code=0, input=""):
    command = [sys.executable, "-m", "ferrule", *arguments]
    done = subprocess.run(command, capture_output=True, input=input.encode(), timeout=60)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr)
    return done


def as_json(*arguments, code=0):
    return json.loads(ferrule(*arguments, "--json", code=code).stdout)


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
    assert ferrule("audit", "verify", "audit.jsonl").stdout == "The record is intact.\n"


def test_piped_input_is_never_consent(server, project):
    server.script(chat_reply(("pay", {"amount": 5})))
    assert "ferrule approvals approve" in ferrule(*RUN, code=3, input="y\n").stderr
    assert not (project / "paid").exists()


def test_a_person_at_a_terminal_is_asked(server, project):
    server.script(
        chat_reply(("look", {"key": "a"}), ("pay", {"amount": 5}), ("pay", {"amount": 6})), chat_reply("Paid one.")
    )
    ours, theirs = pty.openpty()
    command, environment = [sys.executable, "-m", "ferrule", *RUN], os.environ | {"TERM": "xterm"}
    screen = b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        for prompt, count, answer in (
            (b"[l]ater: ", 1, b"y\n"),
            (b"[l]ater: ", 2, b"n\n"),
            (b"(optional): ", 1, b"No.\n"),
            (b"tokens", 1, b""),
        ):
            while screen.count(prompt) < count:
                screen += os.read(ours, 65536)
            os.write(ours, answer)
    os.close(ours)
    assert (process.returncode, (project / "paid").read_text()) == (0, "5 \n")
    assert screen.count(b"Paid one.\r\n") == 1 and b"\x1b]0;" not in screen and b"\x1b[2J" not in screen


def test_an_interrupt_says_how_to_go_on(server):
    asked, finish = threading.Event(), threading.Event()
    server.script(Response([asked.set, lambda: finish.wait(30)]), chat_reply("Back."))
    with subprocess.Popen([sys.executable, "-m", "ferrule", *RUN], stderr=subprocess.PIPE, text=True) as process:
        asked.wait(30)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    finish.set()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert ferrule(*re.search("To go on: ferrule (.*)", said)[1].split()).stdout == "Back.\n"


def test_a_limit_has_its_own_exit_code(server):
    server.script(chat_reply(("look", {"key": "a"})))
    assert "--steps" in ferrule(*RUN, "--steps", "1", code=4).stderr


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
