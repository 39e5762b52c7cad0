"""The console as an ASGI application, and its server."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ferrule.console import guard, inbox, runs, tools
from ferrule.console.access import Access
from ferrule.console.counting import Counting, PagesFirst
from ferrule.console.pages import render, status_of, warm_up
from ferrule.console.recorded import RecordedRuns
from ferrule.errors import FerruleError
from ferrule.store import Store

_PROBLEMS = {404: "There is no page at this address.", 413: f"A form may have at most {guard.LARGEST_FORM:,} bytes."}


def create_app(store: Store, access: Access) -> Starlette:
    counting = Counting(store)
    app = Starlette(
        routes=[
            Route("/", inbox.approvals),
            Route("/requests/{id}", inbox.one_request, methods=["GET", "POST"]),
            Route("/unknown", inbox.unknown_outcomes),
            Route("/write", inbox.one_write, methods=["GET", "POST"]),
            Route("/runs", runs.listing),
            Route("/run", runs.one_run),
            Route("/run/text", runs.whole_text),
            Route("/tools", tools.figures),
            Route("/version", _version),
            Route("/login", guard.login, methods=["POST"], max_body_size=16_384),
            Route("/logout", guard.logout, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(PagesFirst, counting), Middleware(guard.Guard, access)],
        exception_handlers={FerruleError: _explain, HTTPException: _explain},
        lifespan=_lifespan,
        max_body_size=guard.LARGEST_FORM,
    )
    app.state.store, app.state.access = store, access
    app.state.counting, app.state.recorded = counting, RecordedRuns(store)
    return app


def server_for(store: Store, access: Access) -> uvicorn.Server:
    """Give its `run` a socket. Requests are not logged, since searches and run ids may be private."""
    app = create_app(store, access)
    quiet = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=2)
    quiet.load()
    warm_up()
    return uvicorn.Server(quiet)


@contextlib.asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    counting = asyncio.create_task(app.state.counting.keep_up())
    yield
    counting.cancel()
    await asyncio.wait([counting])


async def _version(request: Request) -> Response:
    """Open pages ask for this, and load themselves again when it has changed."""
    request.app.state.counting.nudge()
    return PlainTextResponse(await request.app.state.store.version())


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return render(request, "problem", error.status_code, message=_PROBLEMS.get(error.status_code, error.detail))
    return render(request, "problem", status_of(error), message=str(error))
