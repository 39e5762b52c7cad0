"""One run of one case, in isolation."""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ferrule.agent import Agent, Result
from ferrule.errors import UsageError
from ferrule.evals.cases import Case
from ferrule.evals.emulation import Emulation
from ferrule.evals.matching import Pair, covers, is_among, pair_up
from ferrule.evals.patterns import plain
from ferrule.evals.trace import MadeCall, ToolsByName, Trace
from ferrule.policy import Decision, Request
from ferrule.runtime import Outcome
from ferrule.runtime.composite import Composite
from ferrule.runtime.results import render
from ferrule.runtime.run import new_run_id
from ferrule.store import Event
from ferrule.text import Json, shorten

_APPROVER = "the evaluation"


@dataclass
class Trial:
    """What a check or a metric is given."""

    case: Case
    agent: Agent[Any]
    """The one that was given, or that was made for this case. Its runtime holds the real tools."""
    tools: ToolsByName
    trace: Trace = field(default_factory=lambda: Trace((), {}))
    result: Result[Any] | None = None
    """Of the last message. None if the run raised."""
    raised: Exception | None = None
    seconds: float = 0

    @property
    def is_done(self) -> bool:
        return self.result is not None and self.result.status == "done"

    @property
    def last_step(self) -> int:
        return max(len(self.trace.replies) - 1, 0)

    @property
    def output(self) -> Any:
        return self.result.output if self.result and self.is_done else None

    @property
    def answer(self) -> str:
        """The output as text."""
        return self.output if isinstance(self.output, str) else render(self.output, 2**26).text if self.is_done else ""

    @property
    def deps(self) -> Any:
        return self.agent.runtime.setup.deps

    @property
    def outcomes(self) -> list[Outcome]:
        return [call.outcome for call in self.trace.calls if call.outcome]

    @functools.cached_property
    def calls(self) -> list[MadeCall]:
        """Without the valid calls to Ferrule's own tools, such as the one that takes a typed answer."""
        return [
            call for call in self.trace.calls if call.tool or (call.outcome and call.outcome.code == "unknown_tool")
        ]

    @functools.cached_property
    def pairs(self) -> list[Pair]:
        return pair_up(self.case.stages or (), self.calls)

    @functools.cached_property
    def spare(self) -> list[MadeCall]:
        """The calls that answer no due call. A sub-agent or a program is judged by the calls that it makes."""
        paired = {pair.made for pair in self.pairs}
        return [call for call in self.calls if call not in paired and not isinstance(call.tool, Composite)]

    @functools.cached_property
    def unwanted(self) -> list[MadeCall]:
        """The spare calls that fail the case: not those that it allows, nor failed attempts at a call still due."""
        if self.case.stages is None:
            return []

        def is_attempt(call: MadeCall) -> bool:
            if call.outcome is None or call.outcome.status != "error":
                return False
            still_due = (pair.due.tool for pair in self.pairs if not pair.had_succeeded_by(call.step))
            return any(call.tool is None or name == call.name for name in still_due)

        return [call for call in self.spare if not is_attempt(call) and not is_among(call, self.case.allow)]

    def record(self) -> Json:
        """For another model to read."""
        calls = [
            {"tool": call.name, "arguments": call.arguments, "result": shorten(call.outcome.text, 4000)}
            for call in self.trace.calls
            if call.outcome
        ]
        record = {"request": self.case.prompt, "situation": self.case.situation, "calls": calls}
        return {key: value for key, value in (record | {"answer": plain(self.output)}).items() if value is not None}


class Player:
    """Takes an isolated agent through a case. It plays the user, and a person who approves all that is not denied."""

    def __init__(self, trial: Trial, agent: Agent[Any], emulation: Emulation, user: str | None) -> None:
        self.trial, self.agent, self.emulation, self.user = trial, agent, emulation, user
        self._run_ids: list[str] = []

    async def play(self) -> None:
        trial, began = self.trial, time.perf_counter()
        try:
            for prompt in trial.case.prompt:
                trial.result = None
                trial.result = await self._turn(prompt)
                if not trial.is_done:
                    break
        except UsageError:
            raise
        except Exception as error:
            trial.raised = error
        trial.seconds = time.perf_counter() - began
        await self.read_journal()

    async def runs(self) -> list[Sequence[Event]]:
        return [await self.agent.runtime.store.events(run_id) for run_id in self._run_ids]

    async def read_journal(self) -> None:
        self.trial.trace = Trace(await self.runs(), self.trial.tools)

    async def decide(self, request: Request) -> Decision | None:
        """None leaves the run paused."""
        tool = self.trial.tools.get(request.tool)
        return Decision(not any(covers(call, request.tool, request.arguments, tool) for call in self.trial.case.deny))

    async def _turn(self, prompt: str) -> Result[Any]:
        after = self._run_ids[-1] if self._run_ids else None
        self._run_ids.append(run_id := f"evaluation-{new_run_id()}")  # A tool may keep its state by run.
        result = await self.agent.run(prompt, run_id=run_id, user=self.user, after=after)
        # One request at a time, since its answer may change those after it.
        while result.pending and (decision := await self.decide(request := result.pending[0])):
            if decision.approved:
                self.emulation.approve(request.tool, self.trial.tools.get(request.tool))
                await self.agent.runtime.approve(request.id, _APPROVER, arguments=decision.arguments)
            else:
                await self.agent.runtime.deny(request.id, _APPROVER)
            result = await self.agent.resume(run_id)
        return result
