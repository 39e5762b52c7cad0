"""The history that `after=` continues."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ferrule.agent.history import History
from ferrule.errors import RunError
from ferrule.frames import untrusted
from ferrule.models import Reply, UserMessage
from ferrule.policy.secrets import Scrubber
from ferrule.policy.trail import Trail
from ferrule.runtime.batch import Batch
from ferrule.runtime.handles import handle_of
from ferrule.runtime.journal import NEWS, Journal
from ferrule.runtime.leases import leased, look_at
from ferrule.runtime.ledger import Write
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import Run
from ferrule.text import Json, one_line, written

_KEPT_CONVERSATIONS = 32


async def close(run: Run, reason: str, explanation: str, **more: str) -> None:
    """Close a run's open calls and withdraw their requests, so that it can never act afterwards."""
    journal = run.journal
    if journal.replies:
        step = max(journal.replies)
        await Batch(run, step, is_history=journal.is_over).give_up(Reply.load(journal.replies[step]).calls)
    journal.mark("stopped", reason=reason, explanation=explanation, **more)


async def continue_from(run: Run, earlier_id: str) -> Json:
    """Close the run that is being continued. It returns the link to that run, for the new one's start."""
    store = run.journal.store
    async with leased(store, earlier_id, run.user) as journal:
        if "prompt" not in journal.start:
            raise RunError(f"Run {earlier_id!r} was driven by execute(), so it has no conversation to continue.")
        by = run.journal.run_id
        await close(run.over(journal), "continued", f"Run {by!r} has continued it.", by=by)
        siblings = list(journal.continuations)
        journal.record("note", "", {"continued_by": by})
        return {"after": earlier_id, "after_nonce": journal.start["nonce"], "siblings": siblings}


@dataclass(slots=True)
class _Past:
    """A conversation up to the end of one run."""

    history: History = field(default_factory=History)
    trail: Trail = field(default_factory=Trail)
    doubtful: dict[str, Write] = field(default_factory=dict)

    def add(self, journal: Journal, max_file_bytes: int) -> None:
        _replay(self.history, journal, max_file_bytes)
        if journal.replies:  # The user has read it, and may now say "yes, that one".
            journal.trail.seen.add(Reply.load(journal.replies[max(journal.replies)]).text)
        self.trail.inherit(journal.trail)
        for identity, write in journal.writes.like.items():
            self.doubtful.pop(identity, None)
            if write.is_news:
                self.doubtful[identity] = write
        # Once the model has been told that it happened, the same call after a new message is meant.
        for result in journal.results.values():
            self.doubtful.pop(result.get("repeats", ""), None)


class Conversations:
    """Keeps the latest few, so that a new message reads and encodes only the run before it."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, _Past] = OrderedDict()
        """By the nonce of the last run, since its id may be used again once it is pruned."""

    async def history_before(self, run: Run) -> History:
        """The history before this run, which also inherits what it means for safety."""
        chain: list[Journal] = []
        start = link = run.journal.start
        past = None
        while "after" in link and (past := self._recent.pop(link["after_nonce"], None)) is None:
            chain.append(await Journal.load(run.journal.store, link["after"]))
            link = chain[-1].start
        past = past or _Past()
        for journal in reversed(chain):
            inherited = await _writes_of_siblings(journal, journal.start.get("siblings", ()))
            past.doubtful |= {identity: write for identity, write in inherited.items() if write.happened is None}
            past.add(journal, run.limits.file_bytes)
        if run.catalog.has_identifiers:
            past.trail.seen.catch_up()
        run.journal.trail.inherit(past.trail)
        # Looked up afresh, since a run that is resumed may have gained siblings.
        parent = chain[0] if chain else await Journal.load(run.journal.store, start["after"])
        untold = past.doubtful | await _writes_of_siblings(run.journal, parent.continuations)

        async def find(identity: str) -> Write | None:
            return untold.get(identity)

        run.write_elsewhere = find
        if not past.doubtful:  # Those change as they are settled, so they are read afresh.
            self._recent[start["after_nonce"]] = past
            if len(self._recent) > _KEPT_CONVERSATIONS:
                self._recent.popitem(last=False)
        if past.doubtful and run.journal.start["prompt"]:
            _tell_of_settled(run, past.history, past.doubtful.values())
        return past.history.copy()


def _tell_of_settled(run: Run, history: History, writes: Iterable[Write]) -> None:
    """Or the model would go on believing, and saying, that their outcome is unknown."""
    journal = run.journal
    if journal.replies or journal.corrections or journal.is_over:
        return
    told = "\n".join(entry.text for entry in history.entries if isinstance(entry, UserMessage))
    lines = dict.fromkeys(_news_of(write, run.scrubber) for write in writes if write.settled)
    if news := "\n".join(line for line in lines if line not in told):
        journal.record("correction", str(NEWS), {"text": news})


def _news_of(write: Write, scrub: Scrubber) -> str:
    intent = write.intent.data
    # The model knows a call by its arguments. It never saw those of one inside a sub-agent or a program.
    given = "" if "within" in intent else f" with {untrusted(one_line(scrub(written(intent['arguments'])), 300))}"
    fate = "took effect, and was undone" if write.undone else "took effect" if write.happened else "did not take effect"
    handle = handle_of(write.journal, write.intent.key)
    return f"[It is now known that call {handle} to {intent['tool']}{given} {fate}.]"


async def _writes_of_siblings(journal: Journal, run_ids: Iterable[str]) -> dict[str, Write]:
    """Those of other runs that continued the same one, such as a failed attempt at this very message."""
    writes: dict[str, Write] = {}
    start = journal.start
    for run_id in run_ids:
        if run_id == journal.run_id:
            continue
        sibling = await look_at(journal.store, run_id)
        if sibling.start.get("after_nonce") == start["after_nonce"]:
            for write in sibling.writes.like.values():
                write.is_news = sibling.start["prompt"] == start["prompt"]
            writes |= sibling.writes.like
    return writes


def _replay(history: History, journal: Journal, max_file_bytes: int) -> None:
    """Add a run that is over, just as the loop built it."""
    if not journal.start["prompt"]:
        return  # A guardrail kept it from the model.
    if journal.was_too_large and not journal.replies:
        return  # The model never saw it, and with it no later message would fit either.
    history.runs[journal.tag] = journal.run_id
    history.say(journal.opening)
    for step in range(len(journal.replies) + 1):
        for change in journal.changes.get(step, ()):
            history.apply(change)
        if step in journal.replies:
            reply = Reply.load(journal.replies[step])
            outcomes = [Outcome.load(journal.results[f"{step}.{index}"]) for index in range(len(reply.calls))]
            for call, outcome in zip(reply.calls, outcomes, strict=True):
                outcome.call_id = call.id
            history.add(journal, step, reply, outcomes, max_file_bytes)
        if step in journal.corrections:
            history.say(journal.corrections[step])
