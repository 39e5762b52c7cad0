"""Requests for a person's consent, and their answers."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from ferrule.store import Event
from ferrule.text import Json
from ferrule.tools import Tool
from ferrule.tools.destination import holds_url
from ferrule.tools.tool import Approval

Consent: TypeAlias = Literal["none", "person", "second_person"]
CONSENTS: tuple[Consent, ...] = get_args(Consent)
"""From the least to the most."""


@dataclass(frozen=True, slots=True)
class Request:
    """A call that waits for approval."""

    id: str
    tool: str
    arguments: Json
    preview: str
    """What the tool's preview function returned, or else the call written out."""
    reason: str
    """Why a person is asked."""
    run_id: str
    user: str | None
    """Who the run is for."""
    out_of_band: bool
    """Only someone other than `user` can approve it."""
    expires: float
    """The Unix time after which it cannot be approved."""
    call: str = field(repr=False)
    """The call's key in its run."""

    @classmethod
    def from_event(cls, event: Event) -> Request:
        data = event.data
        return cls(
            event.key,
            data["tool"],
            copy.deepcopy(data["arguments"]),
            data["preview"],
            data["reason"],
            event.run_id,
            data["user"],
            data["consent"] == "second_person",
            data["expires"],
            data["call"],
        )


@dataclass(frozen=True, slots=True)
class Decision:
    """What an approver can return when a bool does not say enough."""

    approved: bool
    by: str = "approver"
    reason: str | None = None
    """The model reads the reason for a denial."""
    arguments: Json | None = None
    """Arguments to change. The others stay as they were, and the whole call is checked again."""


Approver: TypeAlias = Callable[[Request], bool | Decision | Awaitable[bool | Decision | None] | None]
"""Answers on the spot. None leaves the request pending."""


def default_approval(tool: Tool[..., Any], arguments: Json) -> Approval:
    if tool.effect == "read":
        return "when_steered" if tool.has_destination or holds_url(arguments) else "never"
    # Code is free of approval only in a sandbox, and a sandbox's tool says so itself.
    return "when_steered" if tool.effect == "reversible" else "always"


def consent_for(tool: Tool[..., Any], mode: Approval, steered: bool) -> tuple[Consent, str]:
    """Whose consent a call needs, and why."""
    if mode == "out_of_band":
        return "second_person", f"{tool.name} needs the approval of a second person."
    if mode == "when_steered" and steered:
        return "person", f"Untrusted content was read earlier, and may have steered this call to {tool.name}."
    if mode != "always":
        return "none", ""
    if "approval" in tool.companions:
        return "person", f"{tool.name} needs approval for these arguments."
    if not tool.declares_effect:
        return "person", f"{tool.name} does not declare its effect, so it may be irreversible."
    if tool.effect == "irreversible":
        return "person", f"{tool.name} cannot be undone."
    return "person", f"{tool.name} always needs approval."
