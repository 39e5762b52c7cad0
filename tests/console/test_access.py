"""Who gets in, and what a page of another site can do."""

import time

import pytest

from ferrule import Runtime
from ferrule.console.access import SESSION_SECONDS, Access
from ferrule.console.app import create_app
from ferrule.console.guard import SESSION_HEADER
from ferrule.errors import UsageError
from tests.console.support import TOKENS, Payment, serving


def test_nothing_is_shown_or_done_without_a_token(console, bank):
    payment, stranger = Payment(bank.tools, amount=5, memo="private"), console.visitor()
    routes = create_app(Runtime().store, console.access).routes
    for path in {route.path.format(id=payment.request.id) for route in routes} - {"/login", "/static"}:
        for page in stranger.get(path, id=payment.request.run_id), stranger.post(path, verdict="approve"):
            assert page.status == 401 and "private" not in page.response.text
            assert repr(Runtime().store) not in page.response.text
    assert "not valid" in stranger.post("/login", token=TOKENS["ana"][:-1]).response.text
    assert stranger.get("/", token=TOKENS["ana"]).status == 401 and payment.decisions == []


def test_a_session_ends_by_signing_out_or_with_time(console, monkeypatch):
    ana, bo = console.visitor("ana"), console.visitor("bo")
    assert (ana.get("/").one(".name"), bo.get("/").one(".name")) == ("ana", "bo")
    ana.post("/logout")
    assert (ana.get("/").status, bo.get("/").status) == (401, 200)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + SESSION_SECONDS)
    assert bo.get("/").status == 401


def test_a_form_from_elsewhere_decides_nothing(console, bo, bank):
    payment = Payment(bank.tools, amount=5)
    assert bo.post(payment.href, {SESSION_HEADER: None}, verdict="approve").status == 401 and not bo.http.cookies
    for origin in ("https://a.invalid", "http://127.0.0.1:1", "null"):
        assert bo.post(payment.href, {"Origin": origin}, verdict="approve").status == 403
    assert bo.get(payment.href, verdict="approve").status == 200
    assert payment.decisions == []


def test_only_its_own_names_are_answered():
    with serving(public_url="https://Console.example:443/") as console:
        visitor = console.visitor()
        hosts = {"console.example": 200, "localhost:9": 200, "a.invalid": 400, "a@localhost": 400, "[": 400}
        assert {host: visitor.get("/static/mark.svg", {"Host": host}).status for host in hosts} == hosts
        assert visitor.post("/login", {"Origin": "https://console.example"}, token=TOKENS["bo"]).status == 200


def test_every_answer_forbids_outside_sources_and_framing(console, bo):
    for page in bo.get("/"), bo.get("/nowhere"), bo.get("/static/console.js"), console.visitor().get("/"):
        policy = dict(part.split(None, 1) for part in page.response.headers["Content-Security-Policy"].split(";"))
        assert set(policy.values()) == {"'none'", "'self'"}
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert bo.get("/").response.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("tokens", "url", "complaint"),
    [
        ({"ana": "short"}, "http://localhost", "needs 20"),
        ({"ana": TOKENS["ana"], "bo": TOKENS["ana"]}, "http://localhost", "same token"),
        (TOKENS, "https://a.example/console", "no path"),
        (TOKENS, "a.example", "must be like"),
    ],
)
def test_unsafe_settings_are_refused(tokens, url, complaint):
    with pytest.raises(UsageError, match=complaint):
        Access(tokens, url)
