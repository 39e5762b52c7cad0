"""The inbox: requests to answer, and writes whose outcome is unknown. Each also has a page of its own."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ferrule import policy
from ferrule.console import pages
from ferrule.console.edits import Field, edits_in, fields_of, parsed
from ferrule.console.formats import url
from ferrule.console.guard import read_form
from ferrule.console.pages import frame_for, render, store_of
from ferrule.console.recorded import Recorded
from ferrule.errors import NotFoundError, RunError, UsageError
from ferrule.invisible import exposed
from ferrule.policy.approval import Decision
from ferrule.runtime import desk
from ferrule.runtime.journal import ANYONE, require_text
from ferrule.store import Event
from ferrule.text import Json, call_text

_PAGE = 20
_LARGEST_IN_LIST = 20_000
"""Characters of arguments. Nothing is approved unseen, so a larger one is answered on its own page."""

Form = Mapping[str, str]


@dataclass
class Card:
    """A question to a person: a request, or a write's intent."""

    event: Event
    href: str
    is_alone: bool = False
    answer: Json | None = None
    problem: str = ""
    """Why an answer was refused."""

    @cached_property
    def called(self) -> str:
        return call_text(self.event.data["tool"], self.event.data["arguments"])

    @property
    def is_whole(self) -> bool:
        return self.is_alone or len(self.called) + len(self.event.data.get("preview", "")) <= _LARGEST_IN_LIST


class RequestCard(Card):
    def __init__(self, event: Event, viewer: str) -> None:
        super().__init__(event, f"/requests/{event.key}")
        self.request = request = policy.Request.from_event(event)
        self.needs_another = desk.needs_another(request, viewer)
        self.reason, self.suspects = request.reason, []
        for suspect in request.suspects:  # Each is taken out of the reason, to stand out under the arguments.
            wordings = (exposed(suspect.described(is_blind=is_blind)) for is_blind in (True, False))
            said = next((each for each in wordings if each in request.reason), str(suspect))
            self.reason = self.reason.replace(f" {said}", "")
            self.suspects.append((said, suspect.source))
        if request.expires <= time.time():
            self.answer = {"verdict": "expired"}

    @cached_property
    def fields(self) -> list[Field]:
        return fields_of(self.event.data)

    @property
    def preview(self) -> str:
        """Unless it only repeats the call."""
        return "" if self.is_whole and self.request.preview == exposed(self.called) else self.request.preview

    @property
    def has_invisible(self) -> bool:
        return self.is_whole and exposed(self.called) != self.called


def _write_card(intent: Event) -> Card:
    return Card(intent, url("/write", run=intent.run_id, key=intent.key))


async def approvals(request: Request) -> Response:
    frame, viewer = await frame_for(request), request.state.session.name
    page, last = pages.paging(request, frame.approvals, _PAGE)
    _, events = await store_of(request).waiting("request", until=time.time(), skip=(page - 1) * _PAGE, limit=_PAGE)
    cards = [RequestCard(event, viewer) for event in events]
    return render(request, "inbox", frame=frame, path="/", cards=cards, page=page, last=last)


async def unknown_outcomes(request: Request) -> Response:
    frame, until = await frame_for(request), time.time() - pages.IN_FLIGHT_SECONDS
    page, last = pages.paging(request, frame.unknown, _PAGE)
    _, events = await store_of(request).waiting("intent", until=until, skip=(page - 1) * _PAGE, limit=_PAGE)
    cards = list(map(_write_card, events))
    return render(request, "inbox", frame=frame, path="/unknown", cards=cards, page=page, last=last)


async def one_request(request: Request) -> Response:
    store, request_id, name = store_of(request), request.path_params["id"], request.state.session.name
    require_text(id=request_id)
    if (event := await store.request(request_id)) is None:
        raise NotFoundError(f"There is no request {request_id!r}.")

    async def decide(form: Form) -> None:
        is_approved = _verdict(form, "approve", "deny")
        edits = edits_in(form, event.data) if is_approved else None
        await desk.decide(store, request_id, Decision(is_approved, name, _reason(form), edits), ANYONE)

    return await _ask_or_take(request, RequestCard(event, name), decide)


async def one_write(request: Request) -> Response:
    run: Recorded = await request.app.state.recorded.get(pages.text(request, "run"))
    if (intent := run.claims.get(("intent", key := pages.text(request, "key")))) is None:
        raise NotFoundError(f"Run {run.run_id!r} has no write {key!r}.")

    async def settle(form: Form) -> None:
        happened, name = _verdict(form, "happened", "not-happened"), request.state.session.name
        result: Any = parsed(form["result"], "the result") if happened and form.get("result", "").strip() else None
        store, note = store_of(request), _reason(form)
        await desk.resolve(store, run.run_id, key, happened=happened, by=name, note=note, result=result)

    return await _ask_or_take(request, _write_card(intent), settle)


async def _ask_or_take(request: Request, card: Card, take: Callable[[Form], Awaitable[None]]) -> Response:
    """Show a question with its answer so far, or take one."""
    status, event = 200, card.event
    if request.method == "POST":
        try:
            await take(await read_form(request))
            return RedirectResponse(card.href, 303)
        except (RunError, UsageError) as error:
            status, card.problem = pages.status_of(error), str(error)
    frame = await frame_for(request)
    run: Recorded = await request.app.state.recorded.get(event.run_id)
    answer = run.claims.get(("decision" if event.kind == "request" else "settled", event.key))
    card.is_alone, card.answer = True, answer.data if answer else card.answer
    return render(request, "question", status, frame, card=card, run=run)


def _verdict(form: Form, yes: str, no: str) -> bool:
    if form.get("verdict") not in (yes, no):
        raise UsageError(f"The verdict must be {yes} or {no}.")
    return form["verdict"] == yes


def _reason(form: Form) -> str | None:
    return form.get("reason", "").strip() or None
