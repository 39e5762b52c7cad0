"""What a tool may know about the call that it serves."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

Deps = TypeVar("Deps", default=Any, covariant=True)


@dataclass(frozen=True, slots=True)
class Context(Generic[Deps]):
    """Give a parameter this type and Ferrule fills it in. The model never sees it.

    Every field has a default, so a test can pass `Context(user="ana")` to the tool itself.
    """

    user: str | None = None
    run_id: str = ""
    idempotency_key: str = ""
    """The same for every attempt at this call, in any process. Pass it to the service that you call."""
    deps: Deps = None  # type: ignore[assignment]
    """The caller's own objects, as given in `deps=`."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The credentials that the tool declares, for this user."""
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set on a timeout or a cancel. A thread cannot be stopped from outside, so a long sync tool should look."""
    progress: Callable[[str], None] = field(default=lambda message: None, repr=False)
    """Tells whoever watches the run how the call is going. The model is not told."""
