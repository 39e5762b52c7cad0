"""Variables and files that last for a conversation.

The journal holds the state, as a chain of transcripts: each call's code, and all that it was told. A live interpreter
is only a cache of one link in that chain. Wherever it is missing, the chain is run again, and no tool is called.
"""

from __future__ import annotations

import os
import re
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from typing import Any

from ferrule.errors import NotFoundError, ToolError
from ferrule.runtime.journal import Journal
from ferrule.runtime.run import Call
from ferrule.sandbox.execution import Clock, Execution
from ferrule.sandbox.plan import Plan
from ferrule.sandbox.protocol import Answer, Finished, HostCall, Interpreter, SandboxLimits
from ferrule.sandbox.script import Script
from ferrule.text import Json, digest

_KEPT_INTERPRETERS = 16


class LiveInterpreters:
    """By the last transcript that each has run. One is taken out for use, so two branches never share it."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[int, str], Interpreter] = OrderedDict()
        """Also by process, since a forked child must not use its parent's."""
        self._lock = threading.Lock()

    def take(self, transcript_id: str) -> Interpreter | None:
        with self._lock:
            return self._kept.pop((os.getpid(), transcript_id), None)

    def keep(self, transcript_id: str, interpreter: Interpreter) -> None:
        with self._lock:
            if twin := self._kept.pop((os.getpid(), transcript_id), None):
                twin.close()
            self._kept[os.getpid(), transcript_id] = interpreter
            if len(self._kept) > _KEPT_INTERPRETERS:
                self._kept.popitem(last=False)[1].close()

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()


class Transcripts:
    """Those of one tool in one conversation. A run belongs to one user, and continues only that user's runs."""

    def __init__(self, call: Call) -> None:
        self._journal, self._user, self._name = call.run.journal, call.run.user, f"state {digest(call.name.encode())}"
        self.own_id = digest(f"state {call.run.context(call.key).idempotency_key}".encode())

    async def latest(self) -> str | None:
        async for journal in self._journals():
            if transcript := journal.drawn.get(self._name):
                # This call's own is there already if its process died just before its result was recorded.
                return transcript["after" if transcript["id"] == self.own_id else "id"]  # type: ignore[no-any-return]
        return None

    async def up_to(self, last: str) -> list[Json]:
        """Oldest first. It raises `LookupError` if one is in a run that has been pruned."""
        await self._journal.store.commit()
        found: dict[str, Json] = {}
        async for journal in self._journals():
            for event in await journal.store.events(journal.run_id):
                if (event.kind, event.key) == ("drawn", journal.prefix + self._name):
                    found[event.data["value"]["id"]] = event.data["value"]
        chain = [found[last]]
        while chain[-1]["after"]:
            chain.append(found[chain[-1]["after"]])
        return chain[::-1]

    def add(self, after: str | None, seed: str, script: Script, plan: Plan, trace: str) -> None:
        transcript = {
            "id": self.own_id,
            "after": after,
            "seed": seed,
            "code": script.original,
            "clock": plan.clock.readings,
            "steps": [[_mark(calls), [list(answer) for answer in answers]] for calls, answers in plan.steps],
            "trace": trace,
        }
        self._journal.record("drawn", self._name, {"value": transcript})

    async def _journals(self) -> AsyncIterator[Journal]:
        yield (journal := self._journal)
        while "after" in (link := journal.start) and not journal.prefix:
            try:
                journal = await Journal.load(journal.store, link["after"], self._user)
            except NotFoundError:
                return
            if journal.start["nonce"] != link["after_nonce"]:
                return
            yield journal


def trace_of(output: str, finished: Finished) -> str:
    """What a replay must give again. Addresses, as in a default `repr`, differ in each process."""
    seen = re.sub(r" at 0x[0-9a-f]+", "", f"{output}\0{finished.error}\0{sorted(finished.files)}")
    return digest(seen.encode(errors="replace"))


async def replay(interpreter: Interpreter, script: Script, transcript: Json, limits: SandboxLimits) -> None:
    """It raises `ToolError` unless the code makes the same calls and prints the same."""
    execution = Execution(limits)
    finished = await execution.run(interpreter, script, record := _Record(transcript))
    if record.steps or trace_of(execution.output, finished) != transcript["trace"]:
        raise _differs()


class _Record:
    def __init__(self, transcript: Json) -> None:
        self.steps: list[Any] = transcript["steps"][::-1]
        self.clock = Clock()
        self.clock.repeat(transcript["clock"])

    async def answer(self, calls: Sequence[HostCall]) -> Sequence[Answer]:
        if not self.steps or self.steps[-1][0] != _mark(calls):
            raise _differs()
        return [Answer(*answer) for answer in self.steps.pop()[1]]


def _mark(calls: Sequence[HostCall]) -> str:
    return digest(ascii(list(calls)).encode())


def _differs() -> ToolError:
    return ToolError("Earlier code did something else when it was run again.", "replay_mismatch")
