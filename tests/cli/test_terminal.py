import signal
import threading
import time

import pytest

from tests.cli.commands import RUN, at_terminal, ferrule
from tests.loopback import Response, chat_reply


def test_a_person_is_asked(server, project):
    server.script(
        chat_reply(("look", {"key": "a"}), ("pay", {"amount": 5}), ("pay", {"amount": 6})), chat_reply("Paid one.")
    )
    with at_terminal(*RUN) as terminal:
        for prompt, answer in ((b"[l]ater: ", b"y\n"), (b"[l]ater: ", b"n\n"), (b"(optional): ", b"No.\n")):
            terminal.until(prompt)
            terminal.type(answer)
        screen = terminal.finish()
    assert (terminal.process.returncode, (project / "paid").read_text()) == (0, "5 \n")
    assert screen.count("Paid one.\n") == 1 and "\x1b]0;" not in screen and "\x1b[2J" not in screen


def test_ctrl_d_at_an_approval_means_later_and_ends_the_line():
    with at_terminal("tools", "call", "tools.py", "pay", "amount=1") as terminal:
        terminal.until(b"[l]ater: ")
        terminal.type(b"\x04")
        assert "[l]ater: \nPaused." in terminal.finish()


def test_ctrl_c_in_a_chat_drops_the_line_or_stops_the_answer(server):
    asked, finish = threading.Event(), threading.Event()
    server.script(Response([asked.set, lambda: finish.wait(30)]), chat_reply("Back."))
    with at_terminal("chat", "tools.py", "-m", "openai-chat:m") as terminal:
        terminal.until(b"> ")
        terminal.type(b"Dropped")
        terminal.until(b"Dropped")
        time.sleep(0.3)  # Readline sees a signal only while it waits for a key.
        terminal.process.send_signal(signal.SIGINT)
        terminal.until(b"> ")
        terminal.type(b"First\n")
        asked.wait(30)
        terminal.until(b"Waiting")
        terminal.process.send_signal(signal.SIGINT)
        terminal.until(b"> ")
        finish.set()
        terminal.type(b"Second\n/exit\n")
        screen = terminal.finish()
    assert "Interrupted.\n" in screen and "Back." in screen and "ferrule resume" not in screen
    assert server.requests[1].body["messages"][0]["content"].startswith("First")


@pytest.mark.parametrize("columns", [30, 44, 60, 80])
def test_a_narrow_terminal_keeps_ids_and_words_whole(server, columns):
    server.script(chat_reply("Done."))
    run_id = "nightly-report-2030-01-31"
    ferrule("run", "tools.py", "Summarise yesterday's orders.", "-m", "openai-chat:m", "--run-id", run_id)
    with at_terminal("runs", "list", columns=columns) as terminal:
        assert {run_id, "Summarise", "yesterday's", "orders.", "done"} <= set(terminal.finish().split())
