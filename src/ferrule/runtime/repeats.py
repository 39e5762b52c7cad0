"""The stage that refuses a write which is the same as one that happened, or may have."""

from __future__ import annotations

import time

from ferrule.errors import ToolError
from ferrule.runtime.execute import UNKNOWN_ADVICE
from ferrule.runtime.ledger import Write
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import Call
from ferrule.runtime.writes import recover

_DUPLICATE = ToolError(
    "Not run: it is a duplicate of a call that has already run.",
    "duplicate",
    "Use the earlier result. If it really is to be done twice, the user has to ask again.",
)
_OVERTAKEN = ToolError(
    f"{_DUPLICATE.message} Other writes have run since, and may have changed what it did.",
    "duplicate",
    "Do not count on its effect without checking. If it really is to be done twice, the user has to ask again.",
)


async def refuse_repeat(call: Call) -> Outcome | None:
    run, ledger = call.run, call.run.journal.writes
    write = ledger.deliveries.get(call.delivery)
    is_redelivered = call.delivery in ledger.deliveries and (write is None or write.happened is not False)
    if not is_redelivered:
        write = ledger.like.get(call.identity) or await run.write_elsewhere(call.identity)
    if write is None:
        return _duplicate(call, None, []) if is_redelivered else None
    earlier = await recover(call, write)
    if write.happened is None:
        message = f"Not run: the same call was made earlier ({write.intent.key}), and may or may not have taken effect."
        return Outcome.failure(ToolError(message, "unknown", UNKNOWN_ADVICE), "unknown")
    if not write.happened or not (is_redelivered or _is_unmeant(call, write)):
        return None
    write.is_news = False  # The write may be in an earlier run, whose journal will not see this result.
    following = None if call.tool.independent else write.journal.writes.first_after(write) or ledger.first_after(write)
    return _duplicate(call, earlier, following.intent.data.get("identities", []) if following else None)


def _is_unmeant(call: Call, write: Write) -> bool:
    if write.undone:
        return False
    if write.is_news:
        return True  # Even where repeats are meant.
    if call.tool.repeatable or write.returned_at < call.run.journal.root.spoken_at:
        return False
    return time.time() - (write.settled or write.intent).at < call.run.repeat_seconds


def _duplicate(call: Call, earlier: Outcome | None, overtaken_by: list[str] | None) -> Outcome:
    """`overtaken_by` has the identities of the write that came next, and is empty if those are not known."""
    refusal = _DUPLICATE if overtaken_by is None else _OVERTAKEN
    if earlier is None:
        outcome = Outcome.failure(refusal)
    else:
        outcome = Outcome.failure(refusal, earlier_result=earlier.text)
        outcome.source, outcome.is_secret = earlier.source, earlier.is_secret
        outcome.looks_failed = earlier.looks_failed
    outcome.repeats = call.identity
    if overtaken_by is not None:
        outcome.details["overtaken_by"] = overtaken_by
    return outcome
