"""Handles on recorded results. One names a run and a call, and is looked for only in the runs of its conversation."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import NamedTuple

from ferrule.runtime.cutting import Advice, ask_for_less
from ferrule.runtime.journal import Journal
from ferrule.runtime.outcome import text_of
from ferrule.runtime.run import Run
from ferrule.text import Json


class Recorded(NamedTuple):
    handle: str
    arguments: str
    result: Json
    """A result event, whose text has been scrubbed and has passed the guardrails."""

    @property
    def text(self) -> str:
        return text_of(self.result)


def handle_of(journal: Journal, key: str) -> str:
    return f"{journal.tag}-{key}"


def advice_on(run: Run, handle: str) -> Advice:
    if (reader := run.reader) is None:
        return ask_for_less
    return lambda offset: f"See {reader}(handle='{handle}', {f'offset={offset}' if offset else 'query=...'})."


async def find_result(run: Run, handle: str) -> Recorded | None:
    tag, _, key = handle.strip().partition("-")
    journal = run.journal
    if key[: key.rfind("/") + 1] != journal.prefix:  # An agent reads neither its caller's nor its sub-agents'.
        return None
    if tag != journal.tag or key not in journal.results:  # In the caller's own loop, memory holds only the latest.
        if (run_id := _runs(run).get(tag)) is None:
            return None
        journal = await _load(run, tag, run_id)
    return Recorded(handle, "", journal.results[key]) if key in journal.results else None


async def all_results(run: Run) -> AsyncIterator[Recorded]:
    """Those of the whole conversation, oldest first."""
    for tag, run_id in _runs(run).items():
        journal = await _load(run, tag, run_id)
        for key, call in journal.calls():
            if result := journal.results.get(key):
                yield Recorded(f"{tag}-{key}", call.arguments, result)


def _runs(run: Run) -> dict[str, str]:
    return {**run.earlier_runs, run.journal.tag: run.journal.run_id}


async def _load(run: Run, tag: str, run_id: str) -> Journal:
    if run.journal.prefix:
        return run.journal
    journal = Journal(run.journal.store, run_id)
    await journal.refresh()
    # The id of a run that was pruned may since have been given to another.
    return journal if journal.tag == tag else Journal(journal.store, run_id)
