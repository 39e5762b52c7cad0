"""Runs that the caller's own loop drives. They stay in memory between batches, and batches may overlap."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from ferrule.errors import RunError, UsageError
from ferrule.models import ToolCall
from ferrule.runtime.attempt import inside_tool
from ferrule.runtime.journal import Journal, start_record
from ferrule.runtime.leases import take_lease
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import may_be_reused
from ferrule.store import Store
from ferrule.store.events import Release
from ferrule.text import Json, canonical_json, encodable

REPEAT_SECONDS = 60
_KEPT_RUNS, _KEPT_BYTES = 256, 64 * 2**20


@dataclass(slots=True)
class _Session:
    journal: Journal
    entering: asyncio.Lock = field(default_factory=asyncio.Lock)
    release: Release | None = None
    users: int = 0


class Sessions:
    def __init__(self, kind: type[Journal] = Journal, kept: int | None = None) -> None:
        self._kind, self._kept = kind, kept or _KEPT_RUNS
        self._active: dict[tuple[object, Store, str], _Session] = {}
        self._idle: OrderedDict[tuple[Store, str], tuple[Journal, int]] = OrderedDict()
        self._idle_bytes = 0

    @contextlib.asynccontextmanager
    async def open(
        self, store: Store, run_id: str, user: str | None, tags: Sequence[str], deps: object = None
    ) -> AsyncIterator[Journal]:
        key = (asyncio.get_running_loop(), store, run_id)
        if (session := self._active.get(key)) is None:
            session = self._active[key] = _Session(self._take(key[1:]) or self._kind(store, run_id))
        session.users += 1
        try:
            async with session.entering:
                session.release = session.release or await take_lease(store, run_id)
                session.journal = journal = await session.journal.refreshed()
                if not journal.start:
                    journal.record("start", "", start_record(user, tags, deps))
                journal.require_owner(user)
                if "prompt" in journal.start:
                    raise RunError(f"Run {run_id!r} belongs to an Agent. Resume it there, or use another run_id.")
            yield journal
        finally:
            session.users -= 1
            if session.users:
                await store.commit()
            else:
                del self._active[key]
                if session.release is not None:
                    await session.release()
                    # Not reached if the store failed, since then memory holds more than the store does.
                    self._keep(session.journal)

    def _take(self, key: tuple[Store, str]) -> Journal | None:
        journal, size = self._idle.pop(key, (None, 0))
        self._idle_bytes -= size
        return journal

    def _keep(self, journal: Journal) -> None:
        """The latest stays, however large it is."""
        self._take(key := (journal.store, journal.run_id))
        self._idle[key] = journal, (size := _size_of(journal))
        self._idle_bytes += size
        while len(self._idle) > (1 if self._idle_bytes > _KEPT_BYTES else self._kept):
            self._take(next(iter(self._idle)))


def _size_of(journal: Journal) -> int:
    size = sum(len(arguments) for batch in journal.batches.values() for _, _, arguments in batch["calls"])
    for result in journal.results.values():
        size += len(result.get("text") or result["content"])
        if "files" in result:
            size += sum(len(file["data"]) for file in result["files"])
    return size


def step_for(journal: Journal, calls: Sequence[ToolCall]) -> int:
    """The step of this batch if it is the latest or is unfinished, or else a new one."""
    latest, first_id = next(reversed(journal.batches), -1), calls[0].id

    def keys_of(step: int) -> list[str]:
        return [f"{step}.{index}" for index in range(len(journal.batches[step]["calls"]))]

    def is_over(step: int) -> bool:
        has_ended = all(key in journal.results for key in keys_of(step))
        return step != latest and has_ended and not journal.is_busy(f"step {step}")

    journal.writes.forget(time.time() - REPEAT_SECONDS)
    for step, batch in reversed(journal.batches.items()):
        if batch["calls"][0][0] == first_id and is_same_batch(batch, calls) and not is_over(step):
            if journal.spoken_at and may_be_reused(first_id):
                _refuse_if_ambiguous(journal, keys_of(step))
            return step
    if len(journal.batches) > 2 * journal.kept_batches:  # Not each time, since any number may wait for approval.
        for step in list(filter(is_over, journal.batches)):
            journal.forget_batch(step)
        journal.kept_batches = len(journal.batches)
    journal.record("batch", str(latest + 1), {"calls": [[call.id, call.name, call.arguments] for call in calls]})
    return latest + 1


def _refuse_if_ambiguous(journal: Journal, keys: Sequence[str]) -> None:
    """To answer from the record might drop a write that the user has just asked for, and to run might repeat one."""
    writes, has_ended = journal.writes_of(keys), all(key in journal.results for key in keys)
    if has_ended and writes and all(write.happened and write.returned_at < journal.spoken_at for write in writes):
        raise UsageError(
            "These calls are the same as the run's last, which ended before the user's latest message. "
            "Their ids do not show whether they are new, so nothing ran. Give each call a random id, such as a UUID."
        )


def note_returned(journal: Journal, outcomes: Sequence[Outcome]) -> None:
    """Only from now on can the user's next message be an answer to them, and not to a silence."""
    for write in journal.writes_of(outcome.key for outcome in outcomes if outcome.status == "ok"):
        write.returned_at = min(write.returned_at, time.time())


def record_words(journal: Journal, messages: Sequence[str]) -> None:
    """Each once, so the caller may give all of the user's messages every time."""
    step = next(reversed(journal.batches), -1) + 1
    for message in messages:
        if (text := encodable(message)) not in journal.words:
            journal.record("words", str(step), {"text": text, "is_untrusted": inside_tool.get()})


def is_same_batch(batch: Json, calls: Sequence[ToolCall]) -> bool:
    """The caller may have stored the calls and loaded them again, so key order and spacing do not count."""
    return len(batch["calls"]) == len(calls) and all(
        (call_id, name) == (call.id, call.name)
        and (text == call.arguments or canonical_json(text) == canonical_json(call.arguments))
        for (call_id, name, text), call in zip(batch["calls"], calls, strict=True)
    )
