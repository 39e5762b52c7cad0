"""Verifying by execution: a conversation is played as an evaluation's case is, so no write ever runs."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, cast

from ferrule.agent import Agent
from ferrule.bridge import sync
from ferrule.errors import ModelError, OutputError, UsageError
from ferrule.evals.cases import Call, Case, Stub
from ferrule.evals.emulation import Emulation
from ferrule.evals.evaluation import Evaluation, Names, Tools
from ferrule.evals.patterns import literally, matches
from ferrule.evals.recordings import as_patterns
from ferrule.evals.replays import Script, ScriptIsOver, as_reply
from ferrule.evals.results import CaseResult
from ferrule.evals.runner import describe
from ferrule.evals.trace import MALFORMED, ToolsByName, by_name
from ferrule.evals.trial import Player
from ferrule.evals.wording import brief, brief_call
from ferrule.models import Model
from ferrule.runtime.catalog import Builtin
from ferrule.text import require_known
from ferrule.tools import Tool
from ferrule.train.harvest import Harvest, Harvester, HarvestOptions
from ferrule.train.reading import require_valid, trajectory_of
from ferrule.train.trajectories import Data, Trajectory, Turn, Unfit, Use, read_data


class Checking(TypedDict, total=False):
    """As for an evaluation, but nothing lets a write run."""

    user: str | None
    emulate: Names
    stubs: Mapping[str, Any]
    emulator: str | Model | None


class Options(Checking, HarvestOptions):
    pass


async def verify(agent: Agent[Any], drafts: Data, **options: Unpack[Options]) -> Harvest:
    """Run the drafts' calls, and keep those that hold up. No write runs, and the agent's model is not asked."""
    require_known("option", options, Options.__annotations__)
    listed, verifier = read_data(drafts, verified=False), Verifier(agent, options)
    await verifier.prepare()
    harvester = Harvester(agent.runtime, options, len(listed))

    async def make(draft: Trajectory) -> list[Trajectory]:
        return [await verifier.verify(draft)]

    for number, draft in enumerate(listed, 1):
        draft = draft if draft.id else draft.model_copy(update={"id": str(number)})
        user = draft.user or options.get("user")
        await harvester.consider(functools.partial(make, draft), draft.id, user, words=draft.dump())
    return harvester.harvest


verify_sync = sync(verify)


class Verifier(Evaluation):
    """`play` and `verify` raise `Unfit` for what is not to be kept, and `ModelError` if a model is out of reach."""

    def __init__(self, agent: Agent[Any], options: Mapping[str, Any], *, is_inventing: bool = False) -> None:
        """While it `is_inventing`, all that stands in for a tool was written by a model."""
        if not isinstance(agent, Agent):
            raise UsageError("Give an Agent, as in Agent(MODEL, tools).")
        names = (*Checking.__annotations__, "judge")
        super().__init__(agent, cast("Any", {name: options[name] for name in names if name in options}))
        self._original, self._is_inventing = agent, is_inventing

    async def prepare(self, cases: Sequence[Case] = ()) -> Tools:
        """Refuse options and cases that the tools could not take, and return the tools."""
        _, tools = await self._prepare(cases)
        if not (own := [tool for tool in tools if not isinstance(tool, Builtin)]):
            raise UsageError("The agent has no tools, so there is nothing to teach.")
        return own

    async def attempt(self, case: Case, model: Model) -> Player:
        player = await self._set_up(case)
        player.agent.model, selector = model, player.agent.selector
        # A teacher has room for any number of tools, but the small model will be offered a selection.
        offer = player.agent.runtime.listing.latest.offer(player.user)
        if selector.select is None and selector.is_needed(offer, None, None):
            selector.select = True
        await player.play()
        for fault in (player.trial.raised, player.emulation.fault):
            if isinstance(fault, ModelError):
                raise fault
        return player

    async def play(self, case: Case, model: Model) -> Trajectory:
        """What the model makes of the case, if that is what the case expects."""
        player, result = await self.attempt(case, model), CaseResult(case.id, "", "")
        trial, emulation = player.trial, player.emulation
        if fault := trial.raised or emulation.fault:
            is_known = isinstance(fault, OutputError | ScriptIsOver)
            raise Unfit("unfinished" if is_known else "error", describe(fault))
        if unread := [name for name in emulation.unanswered if name in trial.tools and not trial.tools[name].is_write]:
            raise Unfit("not run", f"{min(unread)} may not run here. Give the call's `returns`, or name an emulator.")
        trajectory = await trajectory_of(
            await player.runs(),
            self._original,
            trial.tools,
            is_emulated=emulation.stood_in_for,
            is_made_up=lambda call: self._is_inventing and emulation.stood_in_for(call),
        )
        await self._assess(player, result)
        if result.phase:
            reason = {"execution": "failed call", "response": "wrong answer"}.get(result.phase, "wrong call")
            raise Unfit(reason, result.reason)
        return trajectory.model_copy(update={"id": case.id})

    async def verify(self, draft: Trajectory) -> Trajectory:
        """The draft with its calls run, and its tools and results filled in as a model would be shown them."""
        tools = by_name((await self._agent())[1])
        unreal = [use for use in draft.uses if use.emulated or (use.tool in tools and self._is_unreal(tools[use.tool]))]
        script = Script(as_reply(turn.says, turn.calls) for turn in draft.turns if not turn.user)
        played = await self.play(case_for(draft, unreal, tools), script)
        if [len(turn.calls) for turn in played.turns] != [len(turn.calls) for turn in draft.turns]:
            raise Unfit("unfinished", "Its run took another course than its turns.")
        for expected, use in zip(draft.uses, played.uses, strict=True):
            _require_result(expected, use)
        turns = list(map(_as_marked, played.turns, draft.turns, [*draft.turns[1:], draft.turns[-1]]))
        marks = {"source": draft.source, "kind": draft.kind, "group": draft.group, "turns": turns}
        require_valid(verified := played.model_copy(update=marks), tools)
        return verified

    def _answered_whole(self, tools: Tools) -> list[str]:
        """A teacher or an emulator is not shown what is labelled secret. Nothing that held it could be kept."""
        return [name for name, tool in by_name(tools).items() if self._emulator and tool.result_labels.secret]

    def _is_unreal(self, tool: Tool[..., Any]) -> bool:
        return not Emulation(emulate=self._emulate).may_run(tool)


def case_for(trajectory: Trajectory, stubbed: Sequence[Use], tools: ToolsByName | None = None) -> Case:
    """Its messages and denials. Those of the `stubbed` calls that state what they gave are answered with that."""

    def named(use: Use) -> dict[str, Any]:
        tool = tools.get(use.tool) if tools else None  # A draft does not list its own.
        return {"tool": tool.name if tool else trajectory.real_name(use), "arguments": as_patterns(use.values)}

    stubs = [
        Stub(**named(use), error=str(use.returns), code=use.code)
        if use.code
        else Stub(**named(use), returns=use.returns)
        for use in stubbed
        if (use.returns is not None or use.shown) and use.code not in (*MALFORMED, "denied")
    ]
    stubs.sort(key=lambda stub: -len(stub.arguments or ()))  # A shorter one would fit a longer call too.
    denied = [Call(**named(use)) for use in trajectory.uses if use.code == "denied"]
    return Case(id=trajectory.id, prompt=trajectory.prompts, user=trajectory.user, stubs=stubs, deny=denied)


def _require_result(expected: Use, use: Use) -> None:
    call = brief_call(use.tool, use.arguments)
    if use.code != expected.code:
        fate = f"failed ({use.code}): {brief(use.returns or use.shown)}" if use.code else "succeeded"
        raise Unfit("failed call" if use.code else "wrong result", f"{call} {fate}, which its `code` does not say.")
    if not use.code and expected.returns is not None and not matches(literally(expected.returns), use.returns):
        raise Unfit("wrong result", f"{call} returned {brief(use.returns)}, not {brief(expected.returns)}.")


def _as_marked(turn: Turn, given: Turn, following: Turn) -> Turn:
    """Who wrote it, and what is preferred, are the draft's to say."""
    better = given.better or turn.better
    if better and better.by == turn.by:
        better = better.model_copy(update={"by": following.by})
    marks = {"by": given.by, "learn": given.learn and turn.learn, "worse": given.worse, "better": better}
    return turn.model_copy(update=marks)
