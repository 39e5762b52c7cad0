"""Playing a recording again with no model: the same replies must lead to the same calls, decisions and results."""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

from ferrule.agent import Agent
from ferrule.agent.output import ANSWER_TOOL
from ferrule.bridge import sync
from ferrule.errors import FerruleError, OutputError, UsageError
from ferrule.evals.cases import Case, RecordedCall, Recording, WrittenCall
from ferrule.evals.evaluation import Cases, Evaluation, Options, Subject, Tools, read_cases
from ferrule.evals.patterns import literally, matches
from ferrule.evals.recordings import recording_of
from ferrule.evals.report import Report
from ferrule.evals.results import CaseResult, Failure, Phase
from ferrule.evals.trace import HELPERS, MALFORMED
from ferrule.evals.trial import Player
from ferrule.evals.wording import brief, brief_call
from ferrule.models import Offer, Reply, Text, ToolCall, ToolSpec
from ferrule.models.arguments import arguments_text
from ferrule.models.messages import Finish
from ferrule.models.model import OutputMode
from ferrule.policy import Decision, Request
from ferrule.runtime import Runtime
from ferrule.runtime.composite import Composite
from ferrule.testing import ScriptedModel


async def replay(agent: Subject | Runtime, cases: Cases, **options: Unpack[Options]) -> Report:
    """Give today's tools and policy the replies that were recorded. A case passes if all goes as it did then.

    Reads really run, up to the first write. Writes are answered from the recording, unless `writes` names them.
    Cases with no recording are passed over.
    """
    if not (recorded := [case for case in read_cases(cases) if case.recording]):
        raise UsageError("No case has a recording. Make one with `ferrule eval case RUN_ID` or case_from_run().")
    return await _Replay(agent if callable(agent) else replaying_agent(agent), options).run(recorded, "the recording")


replay_sync = sync(replay)


def replaying_agent(given: Agent[Any] | Runtime) -> Agent[Any]:
    """With only a runtime, the limits that the run had are not known, so it goes as far as its recording does."""
    if not isinstance(given, Runtime):
        return given
    limits = dataclasses.replace(given.limits, steps=sys.maxsize, repeats=sys.maxsize)
    return Agent(ScriptedModel(), given, limits=limits)


class ScriptIsOver(FerruleError):
    pass


class Script(ScriptedModel):
    """Gives these replies in turn. A run that asks for more ends in `ScriptIsOver`."""

    def __init__(self, replies: Iterable[Reply], mode: OutputMode = "native", window: int | None = None) -> None:
        super().__init__(*replies, ScriptIsOver("The run asked for a reply after the last one."), window=window)
        self._mode = mode

    def output_mode(self, output: ToolSpec, tools: Offer) -> OutputMode:
        return self._mode


def as_reply(says: str, calls: Iterable[WrittenCall], finish: Finish = "stop") -> Reply:
    made = [ToolCall("", call.tool, arguments_text(call.arguments)) for call in calls]
    return Reply([*[Text(says)] * bool(says), *made], finish, cost=0)


class _Replayer(Player):
    """The model and the person do as they did."""

    async def play(self) -> None:
        assert self.trial.case.recording is not None
        self._recorded = self.trial.case.recording.replies
        replies = [as_reply(each.says, each.calls, each.finish) for each in self._recorded]
        answers_by_tool = any(call.name == ANSWER_TOOL for reply in replies for call in reply.calls)
        self.agent.model = Script(replies, "tool" if answers_by_tool else "prompt", self.agent.model.window)
        self.agent.summarizer = None  # It may be a model, and only a model would read what it wrote.
        await super().play()

    async def decide(self, request: Request) -> Decision | None:
        await self.read_journal()
        made = next(call for call in self.trial.trace.calls if call.request == request.id)
        recorded = self._recorded[made.step].calls[made.index]
        if recorded.approval == "pending":
            return None
        return Decision(recorded.approval != "denied", arguments=recorded.edits)


class _Replay(Evaluation):
    _player = _Replayer

    async def _prepare(self, cases: Sequence[Case]) -> tuple[Agent[Any], Tools]:
        """A tool that has gone, or has changed, is a finding here and not a mistake in the case."""
        return await super()._prepare([])

    def _answered_whole(self, tools: Tools) -> list[str]:
        """A sub-agent would need its model."""
        return [each.name for each in tools if isinstance(each, Composite)]

    async def _assess(self, player: Player, result: CaseResult) -> None:
        trial = player.trial
        if trial.raised and not isinstance(trial.raised, OutputError | ScriptIsOver):
            raise trial.raised
        assert trial.case.recording is not None
        if not trial.trace.replies:
            result.failures = [Failure("response", 0, "The run ended before the model's first reply.")]
            return
        result.failures = list(_differences(trial.case.recording, recording_of(trial.trace)))
        result.failures += await self._examiner.check_failures(trial)


def _differences(then: Recording, now: Recording) -> Iterator[Failure]:
    for step, (old, new) in enumerate(itertools.zip_longest(then.replies, now.replies)):
        if new is None:
            yield Failure("response", step - 1, f"The run ended here, but had gone on to step {len(then.replies) - 1}.")
            return
        for old_call, new_call in zip(old.calls, new.calls, strict=True):
            if found := _difference(old_call, new_call):
                yield Failure(found[0], step, f"{brief_call(old_call.tool, old_call.arguments)} {found[1]}.")
    if then.answer is not None and then.answer != now.answer:
        gave = "does not finish" if now.answer is None else f"answers {brief(now.answer)}"
        yield Failure("response", len(now.replies) - 1, f"It now {gave}, but had answered {brief(then.answer)}.")


def _difference(then: RecordedCall, now: RecordedCall) -> tuple[Phase, str] | None:
    if then.tool in HELPERS:
        return None  # What they give depends on the model's window.
    if then.code == "unfinished" and then.approval != "pending":
        return None  # The run was cut short here.
    if now.code in MALFORMED and not now.ran and now.code != then.code:
        return "selection" if now.code == "unknown_tool" else "schema", f"is now refused ({now.code})"
    if bool(then.approval) != bool(now.approval) and now.ran == then.ran:
        return "execution", "now needs approval" if now.approval else "no longer needs approval"
    if (then.ran, then.code) != (now.ran, now.code):
        return "execution", f"{_fate(now)} this time, but {_fate(then)} when recorded"
    if then.ran_with != now.ran_with:
        return (
            "execution",
            f"now runs with {brief(now.ran_with or now.arguments)}, not {brief(then.ran_with or then.arguments)}",
        )
    if then.code is None and not matches(literally(then.returns), now.returns):
        return "execution", f"now returns {brief(now.returns)}, not {brief(then.returns)}"
    return None


def _fate(call: RecordedCall) -> str:
    if call.code is None:
        return "succeeded"
    return f"failed ({call.code})" if call.ran else f"was stopped ({call.code})"
