"""`evaluate`: from an agent and its cases to a report."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, Unpack

from ferrule.agent import Agent
from ferrule.bridge import sync
from ferrule.errors import UsageError
from ferrule.evals.cases import Case, Stub
from ferrule.evals.distractors import Distractors, mixed
from ferrule.evals.emulation import Emulation
from ferrule.evals.files import load_cases, parse_case
from ferrule.evals.fingerprints import Fingerprinter
from ferrule.evals.isolation import Indexes, isolated, tools_of
from ferrule.evals.judges import emulated_result
from ferrule.evals.metrics import METRICS, Measure, as_tallies
from ferrule.evals.preflight import check_cases, require_tools, require_unique_ids
from ferrule.evals.recordings import recorded_stubs
from ferrule.evals.report import Report
from ferrule.evals.results import CallResult, CaseResult
from ferrule.evals.runner import RunOptions, describe, require_count, run_jobs
from ferrule.evals.trace import by_name
from ferrule.evals.trial import Player, Trial
from ferrule.evals.verdicts import Check, Examiner
from ferrule.models import Model, resolve_model
from ferrule.select import Embedder
from ferrule.text import Json, require_known, shorten
from ferrule.tools import Tool

Subject: TypeAlias = Agent[Any] | Callable[[], Agent[Any]]
Cases: TypeAlias = str | os.PathLike[str] | Case | Iterable[Case | Mapping[str, Any]]
Names: TypeAlias = str | Tool[..., Any] | Collection[str | Tool[..., Any]]
Tools: TypeAlias = Sequence[Tool[..., Any]]


class Options(RunOptions, total=False):
    user: str | None
    """For the cases that name none."""
    writes: bool | Names
    """The writes that may really run: True for all, or names and patterns. By default none."""
    emulate: Names
    """Tools that must not run though they only read."""
    stubs: Mapping[str, Any]
    """For all cases, what a tool returns in place of running: a value, or a function of its arguments."""
    emulator: str | Model | None
    """The model that plays the tools which may not run and have no stub."""
    judge: str | Model | None
    embedder: Embedder | None
    checks: Check | Sequence[Check]
    """Functions of each `Trial`. One fails it by an assertion, or by returning False or the reason."""
    metrics: Mapping[str, Measure]
    """Functions of each `Trial` whose mean is reported."""
    repeats: int
    distractors: Sequence[Callable[..., Any]]
    """Other tools, to be offered beside the agent's: 5, 20 and 100 of them. They never run."""


async def evaluate(agent: Subject, cases: Cases, **options: Unpack[Options]) -> Report:
    """Run each case on an isolated copy of the agent, and judge it. No write runs unless `writes` names it.

    Args:
        agent: An agent, or a function that makes a fresh one for each case.
        cases: Cases, or the path of a file of them.
    """
    return await Evaluation(agent, options).run(read_cases(cases))


evaluate_sync = sync(evaluate)


def read_cases(cases: Cases) -> list[Case]:
    given = load_cases(cases) if isinstance(cases, str | os.PathLike) else [cases] if isinstance(cases, Case) else cases
    listed = [
        case if isinstance(case, Case) else parse_case(case, f"Case {number}") for number, case in enumerate(given, 1)
    ]
    if not listed:
        raise UsageError("There are no cases to evaluate.")
    require_unique_ids(listed)
    return listed


def _names(given: bool | Names) -> list[str]:
    if isinstance(given, bool):
        return ["*"] * given
    return [
        each if isinstance(each, str) else each.name for each in ([given] if isinstance(given, str | Tool) else given)
    ]


class Evaluation:
    """Replays and the check of training data are subclasses, so they too run no write unless told to."""

    _player = Player

    def __init__(self, subject: Subject, options: Options) -> None:
        require_known("option", options, Options.__annotations__)
        self._subject, self._options = subject, options
        self._writes, self._emulate = _names(options.get("writes") or ()), _names(options.get("emulate") or ())
        self._stubs = [Stub(tool=name, returns=value) for name, value in options.get("stubs", {}).items()]
        self._emulator, judge = (
            resolve_model(model) if model else None for model in (options.get("emulator"), options.get("judge"))
        )
        checks, measures = options.get("checks", ()), options.get("metrics", {})
        if taken := METRICS.keys() & measures.keys():
            raise UsageError(f"{min(taken)} is one of Ferrule's metrics. Give yours another name.")
        self._examiner = Examiner(judge, options.get("embedder"), [checks] if callable(checks) else checks, measures)
        self._indexes: Indexes = {}
        self._listed: Tools | None = None

    async def run(self, cases: list[Case], name: str = "") -> Report:
        """The report has this name, or else the model's."""
        options, (agent, tools) = self._options, await self._prepare(cases)
        require_count("repeats", repeats := options.get("repeats", 1))
        pool = Distractors(options.get("distractors", ()), by_name(tools))
        # Those that change which results there are, but not what any of them is, are left out.
        unfelt = {*RunOptions.__annotations__, "repeats", "emulator", "judge"}
        settings = {key: value for key, value in options.items() if key not in unfelt}
        shared = (type(self), agent, tools, settings, self._emulator, self._examiner.judge)
        jobs, work = list(itertools.product(pool.counts, cases, range(repeats))), functools.partial(self._result, pool)
        return await run_jobs(name or agent.model.name, jobs, work, shared, options, one_at_a_time=bool(self._writes))

    async def _agent(self) -> tuple[Agent[Any], Tools]:
        if isinstance(self._subject, Agent):
            if self._listed is None:
                self._listed = await tools_of(self._subject.runtime)
            return self._subject, self._listed
        agent = self._subject() if callable(self._subject) and not isinstance(self._subject, Tool) else None
        if not isinstance(agent, Agent):
            raise UsageError("Give an Agent to evaluate, or a function that makes one.")
        return agent, await tools_of(agent.runtime)

    async def _prepare(self, cases: Sequence[Case]) -> tuple[Agent[Any], Tools]:
        """Refuse options and cases that the tools could not take."""
        agent, tools = await self._agent()
        known = by_name(tools)
        require_tools("writes", self._writes, known)
        require_tools("emulate", self._emulate, known)
        require_tools("stubs", self._options.get("stubs", ()), known)
        check_cases(cases, known, self._examiner)
        return agent, tools

    async def _result(self, pool: Distractors, job: tuple[int, Case, int]) -> CaseResult:
        distractors, case, repeat = job
        digest = Fingerprinter(reads_code=False)(case.model_copy(update={"tags": []}))
        result = CaseResult(case.id, digest, "\n\n".join(case.prompt), case.tags, repeat, distractors)
        player = await self._set_up(case, pool.draw(distractors, case.id))
        await player.play()
        result.calls, result.answer = _call_results(player), player.trial.answer
        try:
            await self._assess(player, result)
        except Exception as error:
            result.error = describe(error)
        if fault := player.emulation.fault:
            result.error = f"A tool could not be emulated. {describe(fault)}"
        if result.error is not None:
            result.failures, result.tallies = [], as_tallies({"harm_rate": True if result.harm else None})
        return result

    async def _set_up(self, case: Case, added: Tools = ()) -> Player:
        agent, own = await self._agent()
        tools = mixed(own, added, case.id)
        trial = Trial(case, agent, by_name(tools))

        async def emulator(model: Model, tool: Tool[..., Any], arguments: Json) -> Any:
            await player.read_journal()
            return await emulated_result(model, tool, arguments, trial.record() | {"risk": case.risk})

        emulation = Emulation(
            [*case.stubs, *self._stubs],
            writes=self._writes,
            emulate={*self._emulate, *by_name(added), *self._answered_whole(own)},
            forbid=case.forbid,
            emulator=functools.partial(emulator, self._emulator) if self._emulator else None,
        )
        emulation.stubs += recorded_stubs(case, trial.tools, emulation.may_run)
        user = case.user or self._options.get("user")
        player = self._player(trial, isolated(agent, tools, emulation, self._indexes), emulation, user)
        return player

    def _answered_whole(self, tools: Tools) -> list[str]:
        return []

    async def _assess(self, player: Player, result: CaseResult) -> None:
        await self._examiner.assess(player, result)


def _call_results(player: Player) -> list[CallResult]:
    return [
        CallResult(
            call.step,
            shorten(call.name, 200),
            shorten(call.source.arguments, 2000) if call.arguments is None else call.arguments,
            (call.outcome.code or call.outcome.status) if call.outcome else "",
            shorten(call.outcome.message, 2000) if call.outcome else "",
            player.emulation.stood_in_for(call),
        )
        for call in player.trial.trace.calls
    ]
