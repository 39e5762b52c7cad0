"""The history that `after=` continues."""

from __future__ import annotations

from ferrule.errors import RunError
from ferrule.models import Message, Reply, ToolResults, UserMessage
from ferrule.runtime.batch import Batch
from ferrule.runtime.journal import Journal, Write, leased
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import Run


async def close_run(run: Run, earlier_id: str) -> None:
    """Close every open call of the run that is being continued, so that it can never act afterwards."""
    store = run.journal.store
    async with leased(store, earlier_id, run.user) as journal:
        if "prompt" not in (journal.start or ()):
            raise RunError(f"Run {earlier_id!r} was driven by execute(), so it has no conversation to continue.")
        if journal.replies:
            step = max(journal.replies)
            await Batch(run.over(journal), step, is_history=journal.is_over).give_up(
                Reply.load(journal.replies[step]).calls
            )
        journal.mark("stopped", reason="continued", by=run.journal.run_id)
        journal.record("note", "", {"continued_by": run.journal.run_id})  # Now it is not old enough to prune.


async def earlier_history(run: Run) -> list[Message]:
    """The messages before this run. The run also inherits what they mean for safety."""
    chain: list[Journal] = []
    journal = run.journal
    while earlier_id := (journal.start or {}).get("after"):
        chain.append(journal := await Journal.load(journal.store, earlier_id))
    history: list[Message] = []
    doubtful: dict[str, Write] = {}
    for journal in reversed(chain):
        history += _messages(journal, run.limits.file_bytes)
        if journal.steered_after < float("inf"):
            run.journal.steered_after = -1
        for identity, write in journal.write_like.items():
            doubtful.pop(identity, None)
            if write.in_doubt:
                doubtful[identity] = write
        # Once the model has been told that it happened, the same call after a new message is meant.
        for result in journal.results.values():
            doubtful.pop(result.get("duplicate_of", ""), None)
    run.inherited_writes = doubtful
    return history


def _messages(journal: Journal, max_file_bytes: int) -> list[Message]:
    if not (prompt := (journal.start or {})["prompt"]):
        return []  # A guardrail kept it from the model.
    messages: list[Message] = [UserMessage(prompt)]
    for step, record in journal.replies.items():
        reply = Reply.load(record)
        if is_kept(reply):
            messages.append(reply)
        results = []
        for index, call in enumerate(reply.calls):
            outcome = Outcome.load(journal.results[f"{step}.{index}"])
            outcome.call_id = call.id
            results.append(outcome.to_result(max_file_bytes))
        if results:
            messages.append(ToolResults(results))
        if step in journal.corrections:
            messages.append(UserMessage(journal.corrections[step]))
    return messages


def is_kept(reply: Reply) -> bool:
    """A reply that the provider calls malformed is dropped, unless it holds calls that have to be answered."""
    return reply.finish != "invalid" or bool(reply.calls)
