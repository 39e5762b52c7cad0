"""From a template's name to a response. Templates escape every value, and nothing from a store is marked safe."""

from __future__ import annotations

import importlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ferrule.console import formats
from ferrule.errors import NotFoundError, RunError, UsageError
from ferrule.store import Store

IN_FLIGHT_SECONDS = 5
"""A write that began less long ago is most likely just running, and stays out of the inbox."""
_LARGEST_NUMBER = 2**53
_STATUSES = ((NotFoundError, 404), (RunError, 409), (UsageError, 400))

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("ferrule.console"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters |= formats.FILTERS
_templates.globals["url"] = formats.url


@dataclass(frozen=True, slots=True)
class Frame:
    """What surrounds every page."""

    version: str
    approvals: int
    unknown: int


def warm_up() -> None:
    """Load now what would otherwise make the first pages slow."""
    for name in _templates.list_templates():
        _templates.get_template(name)
    importlib.import_module("genai_prices.data_snapshot").get_snapshot()


def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def frame_for(request: Request) -> Frame:
    """Get it before the page's own data, so that a change between the two shows as a new version."""
    store, now = store_of(request), time.time()
    return Frame(
        await store.version(),
        (await store.waiting("request", until=now, limit=0)).total,
        (await store.waiting("intent", until=now - IN_FLIGHT_SECONDS, limit=0)).total,
    )


def render(request: Request, name: str, status: int = 200, frame: Frame | None = None, **values: Any) -> Response:
    state = request.app.state
    shared = {"session": request.state.session, "store": repr(state.store), "backlog": state.counting.progress}
    return HTMLResponse(_templates.get_template(f"{name}.html").render(shared, frame=frame, **values), status)


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def number(request: Request, name: str) -> int | None:
    if not (text := request.query_params.get(name)):
        return None
    if not (text.isdecimal() and len(text) < 20 and 0 < int(text) < _LARGEST_NUMBER):
        raise UsageError(f"{name} must be a whole number from 1.")
    return int(text)


def paging(request: Request, total: int, size: int, usual: int = 1) -> tuple[int, int]:
    """The page to show of `total` items, and the last one."""
    last = math.ceil(total / size) or 1
    return min(number(request, "page") or usual, last), last


def choice(request: Request, name: str, allowed: Sequence[str]) -> str | None:
    if (text := request.query_params.get(name)) and text not in allowed:
        raise UsageError(f"{name} must be one of {', '.join(allowed)}.")
    return text or None


def text(request: Request, name: str) -> str:
    """An id or a name. No store holds one that is not printable, and some could not even be asked for it."""
    if not (value := request.query_params.get(name, "")).isprintable():
        raise UsageError(f"{name} must be printable text.")
    return value
