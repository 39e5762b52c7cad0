"""The commands on PostgreSQL. Those that serve have tests of their own."""

import re
import signal

import pytest

from tests.cli.commands import RUN, TOOLS, as_json, running
from tests.loopback import Response, chat_reply

pytestmark = pytest.mark.cluster


@pytest.fixture
def project(tmp_path, monkeypatch, postgres_url):
    (tmp_path / "tools.py").write_text(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FERRULE_STORE", postgres_url)
    yield tmp_path
    assert not (tmp_path / ".ferrule").exists()


def test_a_run_is_made_decided_read_and_put_right(server, project, shown):
    calls = [("touch", {"name": "made"}), ("pay", {"amount": 5, "memo": "reset"}), ("pay", {"amount": 6})]
    server.script(*map(chat_reply, [*calls, "Done.", "Hello."]))
    assert "--store" not in shown(*RUN, "--run-id", "run", code=3)
    for verb, code in (("approve", 3), ("deny", 0)):
        [request] = as_json("approvals", "list")
        shown("approvals", verb, request["id"])
        shown("resume", "tools.py", "run", code=code)
    assert (project / "paid").read_text() == "5 reset\n"
    shown("runs", "resolve", "run", "1.0", "--not-happened")
    shown("runs", "undo", "tools.py", "run")
    assert not (project / "made").exists()
    assert "Hello." in shown("chat", "--model", "openai-chat:m", input="Hi.\n")
    assert [run["run_id"] for run in as_json("runs", "list", "GO.")] == ["run"]
    assert {row["group"]: row["calls"] for row in as_json("costs")}["pay"] == 2
    assert re.search(r"pay\(amount=6\) +denied", shown("audit", "list"))
    assert "touch" in shown("eval", "case", "run")
    (project / "audit.jsonl").write_text(shown("audit", "export"))
    assert "intact" in shown("audit", "verify", "audit.jsonl")


def test_a_command_says_that_it_waits_for_the_store_and_can_be_interrupted(server, project, postgres):
    server.script(Response([postgres.stop, *chat_reply(("touch", {"name": "made"})).chunks]))
    with running(*RUN) as command:
        assert any("Waiting for the store" in line for line in command.stderr)
        command.send_signal(signal.SIGINT)
        said = command.communicate(timeout=30)[1]
    assert (command.returncode, "Traceback" in said, (project / "made").exists()) == (130, False, False), said
