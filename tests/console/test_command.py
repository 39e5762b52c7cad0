"""`ferrule console` as a command, on a project's store and on PostgreSQL, and beside `ferrule serve`."""

import asyncio
import contextlib
import signal

import pytest

from ferrule import Runtime
from ferrule.testing import call
from tests.cli.commands import ferrule, running
from tests.console.support import TOKENS, Payment, Visitor
from tests.mcp.serving.served import code, connected, served


@contextlib.contextmanager
def started(*options):
    """A visitor who has followed the first link that the command printed."""
    with running("console", "--port", "0", *options) as process:
        *_, name, link = process.stdout.readline().split()
        url, _, token = link.partition("/login#")
        with (visitor := Visitor(url)).http:
            assert visitor.sign_in(token) == name.rstrip(":")
            yield visitor
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]


def test_it_opens_before_the_first_run_with_printed_and_lasting_tokens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FERRULE_STORE")
    monkeypatch.setenv("FERRULE_CONSOLE_TOKENS", f" ana = {TOKENS['ana']} ,")
    with started("--user", "bo") as visitor:
        assert visitor.url.startswith("http://127.0.0.1:") and visitor.get("/runs").all(".empty")
        assert visitor.sign_in(TOKENS["ana"]) == "ana"
        monkeypatch.delenv("FERRULE_CONSOLE_TOKENS")
        assert "is in use" in ferrule("console", "--port", visitor.url.rpartition(":")[2], code=1).stderr


def test_mistakes_are_explained_without_showing_a_token(tmp_path, monkeypatch):
    assert "no store" in ferrule("console", "--store", str(tmp_path / "mistyped.db"), code=1).stderr
    monkeypatch.setenv("FERRULE_CONSOLE_TOKENS", TOKENS["ana"])
    said = ferrule("console", "--store", "memory", code=1).stderr
    assert "NAME=TOKEN" in said and TOKENS["ana"] not in said


async def test_a_call_from_an_mcp_client_is_approved_and_then_runs_once(bo, bank):
    async with served(bank.tools) as url, connected(url) as client:
        assert code(await client.call_tool("pay", {"amount": 5})) == "approval_pending"
        inbox = await asyncio.to_thread(bo.get, "/")
        assert "is not from the user" not in inbox.one(".card")  # A server never sees the user's words.
        page = await asyncio.to_thread(bo.answer, *inbox.values(".card", "data-href"), "approve")
        assert "caller repeats the call" in page.one(".verdict")
        assert code(await client.call_tool("pay", {"amount": 5})) == "ok" and bank.log == [("pay", 5)]
    assert "approved by bo" in bo.get(*page.values(".card header p a", "href")).all(".row .badge")


@pytest.mark.cluster
def test_on_postgresql(postgres_url, monkeypatch, bank):
    monkeypatch.setenv("FERRULE_STORE", postgres_url)
    payment = Payment(bank.tools, amount=5, memo="Zoë-17")
    with started("--user", "bo") as bo:
        version = bo.get("/version").response.text
        assert bo.get("/").values(".card", "data-href") == [payment.href]
        assert bo.answer(payment.href, "approve", **{"argument-0": "4"}).status == 200
        assert bo.answer(payment.href, "deny").status == 409
        assert payment.resume().status == "done" and bank.log == [("pay", 4)]
        assert bo.get("/version").response.text != version
        Runtime(bank.tools).execute_sync([call("balance")])
        assert bo.counted("/runs", q="ZOË-17").all(".lead > a") == ["Go."]
        assert "edited by bo" in bo.get("/run", id=payment.request.run_id).all(".badge")
        assert bo.get("/tools").all("#tool-pay td")[:4] == ["pay", "irreversible", "1", "0%"]
        assert bo.get("/runs", q="\0%_'").status == 200 and bo.get("/run", id="\0").status == 400
