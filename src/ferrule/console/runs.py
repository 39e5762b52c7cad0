"""The list of runs, and one run's page."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from ferrule.console import pages
from ferrule.console.axis import Axis
from ferrule.console.pages import frame_for, render, store_of
from ferrule.console.recorded import Recorded
from ferrule.console.rows import outline, row_at, rows_of
from ferrule.errors import NotFoundError
from ferrule.models import Reply
from ferrule.store import RunFilter
from ferrule.store.events import LONGEST_SEARCH, STATUSES

_RUNS_A_PAGE = 50
_ROWS_A_PAGE = 100


async def listing(request: Request) -> Response:
    query, before = request.query_params, pages.number(request, "before")
    status, user = pages.choice(request, "status", STATUSES), pages.text(request, "user") or None
    only = RunFilter(query.get("q", ""), status, pages.text(request, "tool") or None, bool(query.get("errors")))
    if not only.search:  # A search would wait behind the counting. The next update shows what that adds.
        await request.app.state.counting.settle()
    frame = await frame_for(request)
    found = await store_of(request).runs(user=user, before=before, limit=_RUNS_A_PAGE + 1, only=only)
    return render(
        request,
        "runs",
        frame=frame,
        runs=found[:_RUNS_A_PAGE],
        asked={"q": only.search, "status": status, "tool": only.tool, "errors": int(only.failing), "user": user},
        before=before,
        older=found[-2].number if len(found) > _RUNS_A_PAGE else None,
        statuses=STATUSES,
        longest_search=LONGEST_SEARCH,
    )


async def one_run(request: Request) -> Response:
    frame = await frame_for(request)
    run: Recorded = await request.app.state.recorded.get(pages.text(request, "id"))
    places, opened = list(outline(run.tree)), pages.text(request, "at")
    wanted = next((number for number, place in enumerate(places if opened else ()) if place.key == opened), 0)
    page, last = pages.paging(request, len(places), _ROWS_A_PAGE, wanted // _ROWS_A_PAGE + 1)
    rows = rows_of(run, places[(page - 1) * _ROWS_A_PAGE : page * _ROWS_A_PAGE])
    return render(
        request,
        "run",
        frame=frame,
        run=run,
        answer=_answer(run),
        is_priced=run.price_more(),
        calls=sum(place.call is not None for place in places),
        rows=rows,
        axis=Axis([bar for row in rows for bar in row.bars], run.start.at),
        opened=opened,
        page=page,
        last=last,
    )


async def whole_text(request: Request) -> Response:
    """What a run's page cuts short."""
    run: Recorded = await request.app.state.recorded.get(pages.text(request, "id"))
    key, part = pages.text(request, "at"), pages.text(request, "part")
    if key:
        texts = row.texts if (row := row_at(run, key)) else {}
    else:
        start = run.start.data
        texts = {
            "Request": start.get("prompt", ""),
            "Instructions": start.get("instructions", ""),
            "Answer": _answer(run),
        }
    if not texts.get(part):
        raise NotFoundError(f"Run {run.run_id!r} has no such text.")
    return render(request, "text", run_id=run.run_id, key=key, part=part, text=texts[part])


def _answer(run: Recorded) -> str:
    """As the user got it, which is after any guardrail."""
    if "answer" in run.tree.status or run.status != "done":
        return str(run.tree.status.get("answer", ""))
    replies = (event for event in reversed(run.tree.steps()) if event.kind == "reply")
    return next((Reply.load(event.data).answer for event in replies), "")
