"""The stages that keep the trail of where values came from, and that refuse a value from nowhere."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import jiter

from ferrule.errors import ToolError
from ferrule.policy.invention import invented
from ferrule.policy.steering import Steering
from ferrule.policy.vouching import vouched_by
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import Call, Run
from ferrule.text import shorten
from ferrule.tools import Tool
from ferrule.tools.labels import Path

_LONGEST_LOOK_UP = 2**16


def steering_of(call: Call) -> Steering | None:
    """None if the model had seen nothing untrusted when it wrote the call."""
    trail = call.run.journal.trail
    if trail.steered_after >= call.step:
        return None
    return Steering(call.tool, call.proposed, call.step, trail, call.run.setup.policy.provenance)


def note_definitions(run: Run) -> None:
    """A description can tell the model what to do with other tools, though its own is never called."""
    journal = run.journal
    if (tool := run.catalog.foreign) and not (journal.trail.foreign_tool or journal.is_over):
        journal.record("foreign", "", {"tool": tool.name})


def checks_invention(run: Run) -> bool:
    """Only where all that the model has been told is on record."""
    trail = run.journal.trail
    return bool(trail.messages) and not trail.is_partial and run.setup.policy.provenance.refuse_invented


def index_seen(run: Run) -> None:
    """As results come in, so that no check has to wait for it."""
    if run.catalog.has_identifiers and checks_invention(run):
        run.journal.trail.seen.catch_up()


def refuse_invented(call: Call) -> None:
    journal = call.run.journal
    if (
        call.is_builtin
        or call.key in journal.asks
        or not (found := invented(call.tool, call.proposed, journal.trail.seen))
    ):
        return
    values = ", ".join(f'{value.parameter} "{shorten(value.text, 100)}"' for value in found)
    raise ToolError(
        f"Nothing ran: {values} appears nowhere in the conversation.",
        "invented_argument",
        "Do not guess an id or an address. Look it up with a tool, or ask the user.",
    )


def label_source(outcome: Outcome, tool: Tool[..., Any]) -> None:
    """Say whose words an outcome holds, and whether they are secret."""
    labels = tool.result_labels
    outcome.source = "trusted" if () in labels.trusted else "untrusted"
    label_secret(outcome, labels.secret)


def label_secret(outcome: Outcome, secret: frozenset[Path]) -> None:
    """A secret field counts only if it has a value, as far as that can be told."""
    if secret:
        fields = "|".join(re.escape(jiter.to_json(name).decode()) for path in secret for name in path)
        outcome.is_secret |= (
            () in secret or not outcome.is_json or bool(re.search(f"(?:{fields}):(?!null)", outcome.text))
        )


def note_vouches(call: Call, outcome: Outcome) -> None:
    """Put on record the values of a trusted result that may now be a destination or a target."""
    entry = call.entry if outcome.tool == call.name else call.run.catalog.find(outcome.tool)  # It may be a fallback's.
    if entry is None or entry.is_builtin or not (trusted := entry.tool.result_labels.trusted):
        return
    if outcome.status != "ok" or outcome.looks_failed or len(outcome.text) > _LONGEST_LOOK_UP:
        return
    if (steering := steering_of(call)) and steering.may_have_chosen_result:
        return
    with contextlib.suppress(ValueError):  # A guardrail has broken its JSON.
        result = jiter.from_json(outcome.text.encode()) if outcome.is_json else outcome.text
        if vouches := vouched_by(call.tool, call.proposed, result, trusted):
            outcome.details["vouches"] = vouches
