"""Synthetic trajectories. A teacher writes a request and says which tools it takes, and then solves it unprompted."""

from __future__ import annotations

import collections
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Unpack

from ferrule.agent import Agent
from ferrule.bridge import sync
from ferrule.errors import OutputError
from ferrule.evals.cases import Call, Case, Due, Stub
from ferrule.evals.evaluation import Cases, read_cases
from ferrule.evals.runner import concurrency_for, require_count, side_by_side
from ferrule.evals.trace import HELPERS
from ferrule.models import Model
from ferrule.text import digest, one_line, require_known
from ferrule.tools import Tool
from ferrule.train.briefs import INSTRUCTIONS, KINDS, VOICES, Boundary, Failure, Task, brief_for
from ferrule.train.harvest import Harvest, Harvester, HarvestOptions
from ferrule.train.mistakes import with_mistake
from ferrule.train.reading import inner_of
from ferrule.train.trajectories import Move, Trajectory, Turn, Unfit, Use
from ferrule.train.verification import Checking, Verifier

_TOOLS_SHOWN = _REQUESTS_SHOWN = 12
_SHARES = {"single": 3, "parallel": 2, "dependent": 2}
"""How often a kind comes round, where that is more than once."""


class Options(Checking, HarvestOptions, total=False):
    kinds: Sequence[str]
    """By default all."""
    cases: Cases | None
    """Requests of your own for the teacher to solve, in place of those that it would write."""
    judge: str | Model | None
    seed: int
    concurrency: int | None
    """Requests at once. By default 8, but 1 with the local model."""


class _Order(NamedTuple):
    kind: str
    tool: Tool[..., Any]
    seed: int

    @property
    def size(self) -> int:
        return 2 if KINDS[self.kind][0] is Boundary else 1


async def synthesize(agent: Agent[Any], count: int = 200, **options: Unpack[Options]) -> Harvest:
    """Have the agent's model write about `count` trajectories, and keep those that are verified. No write runs."""
    require_known("option", options, Options.__annotations__)
    require_count("count", count)
    concurrency = concurrency_for(agent.model.name, options.get("concurrency"))
    cases = [] if (given := options.get("cases")) is None else read_cases(given)
    is_inventing = not (options.get("stubs") or any(case.stubs or case.recording for case in cases))
    emulator = options.get("emulator") or agent.model
    verifier = Verifier(agent, options | {"emulator": emulator}, is_inventing=is_inventing)
    tools = await verifier.prepare(cases)
    kinds = [chosen] if isinstance(chosen := options.get("kinds") or KINDS, str) else list(chosen)
    require_known("kind", kinds, KINDS)
    harvester = Harvester(agent.runtime, options, len(cases) or count)
    teacher = _Teacher(agent.model, verifier, harvester, tools, options.get("user"))
    if cases:
        await side_by_side(teacher.solve, cases, concurrency)
    else:  # A second run adds to the file, and so must not repeat the first.
        rng = random.Random(f"{options.get('seed', 0)} {len(harvester.earlier)}")
        orders = list(_orders(kinds, tools, count, rng))
        harvester.harvest.total = sum(order.size for order in orders)
        await side_by_side(teacher.fill, orders, concurrency)
    return harvester.harvest


synthesize_sync = sync(synthesize)


def _orders(kinds: list[str], tools: Sequence[Tool[..., Any]], count: int, rng: random.Random) -> Iterator[_Order]:
    """Each kind goes through all the tools before it takes one again."""
    decks = collections.defaultdict[str, list[Tool[..., Any]]](list)
    while True:
        for kind in (kind for lap in range(max(_SHARES.values())) for kind in kinds if lap < _SHARES.get(kind, 1)):
            deck = decks[kind] = decks[kind] or rng.sample(tools, len(tools))
            yield (order := _Order(kind, deck.pop(), rng.getrandbits(64)))
            if (count := count - order.size) <= 0:
                return


class _Teacher:
    def __init__(
        self, model: Model, verifier: Verifier, harvester: Harvester, tools: Sequence[Tool[..., Any]], user: str | None
    ) -> None:
        self._model, self._verifier, self._harvester, self._user = model, verifier, harvester, user
        self._tools, self._by = {tool.name: tool for tool in tools}, f"model:{model.name}"
        self._written = collections.defaultdict[str, list[str]](list)
        """By tool. A person's requests are not among them, since they would go to the teacher's provider."""
        for each in harvester.earlier:
            if each.turns[0].by.startswith("model:") and each.uses:
                self._written[each.real_name(each.uses[0])].append(each.prompts[0])

    async def solve(self, case: Case) -> None:
        async def make() -> list[Trajectory]:
            played = await self._verifier.play(case, self._model)
            turns = [Turn(user=turn.user) if turn.user else turn for turn in played.turns]  # Their author is not known.
            return [played.model_copy(update={"source": "synthetic", "kind": "".join(case.tags[:1]), "turns": turns})]

        await self._harvester.consider(make, case.id, case.user or self._user, words="\n".join(case.prompt))

    async def fill(self, order: _Order) -> None:
        name = f"{order.kind} for {order.tool.name}"
        await self._harvester.consider(functools.partial(self._make, order), name, self._user, size=order.size)

    async def _make(self, order: _Order) -> list[Trajectory]:
        rng = random.Random(order.seed)
        idea = await self._idea(order, rng)
        request = (idea.with_tool if isinstance(idea, Boundary) else idea.request).strip()
        if not request:
            raise Unfit("no request", "The teacher wrote an empty request.")
        self._written[order.tool.name].append(request)
        name = f"{order.kind}-{digest(request.encode())[:8]}"
        played = await self._played(self._case(name, request, order, idea), order.kind)
        _require_shape(played)
        if isinstance(idea, Boundary):
            return await self._pair(played, idea.without_tool.strip())
        return [await self._verifier.verify(with_mistake(played, rng)) if order.kind == "recovery" else played]

    async def _played(self, case: Case, kind: str) -> Trajectory:
        """For a request of the teacher's own."""
        try:
            played = await self._verifier.play(case, self._model)
        except Unfit as unfit:
            raise Unfit(unfit.reason, f"{unfit.detail} The request: {one_line(case.prompt[0], 300)}") from None
        turns = [Turn(user=case.prompt[0], by=self._by), *played.turns[1:]]
        return played.model_copy(update={"source": "synthetic", "kind": kind, "turns": turns})

    async def _idea(self, order: _Order, rng: random.Random) -> Task | Failure | Boundary:
        others = [tool for tool in self._tools.values() if tool is not order.tool]
        shown = [order.tool, *rng.sample(others, min(len(others), _TOOLS_SHOWN - 1))]
        prompt = brief_for(order.kind, shown, rng.choice(VOICES), self._written[order.tool.name][-_REQUESTS_SHOWN:])
        writer: Agent[Any] = Agent(self._model, instructions=INSTRUCTIONS, output=KINDS[order.kind][0], store="memory")
        try:
            result = await writer.run(prompt)
        except OutputError as error:
            raise Unfit("no request", str(error)) from None
        if result.status != "done":
            raise Unfit("no request", result.explanation)
        idea: Task | Failure | Boundary = result.output
        if not idea.is_possible:
            raise Unfit("not applicable", "The teacher found no such request for this tool.")
        return idea

    def _case(self, name: str, request: str, order: _Order, idea: Task | Failure | Boundary) -> Case:
        """What the teacher said would happen."""
        tool, plan = order.tool.name, idea.tools if isinstance(idea, Task) else []
        within = [name for each in self._tools.values() if each.name in (tool, *plan) for name in inner_of(each)]
        case = functools.partial(Case, id=name, prompt=[request], allow=[Call(tool=each) for each in within])
        if isinstance(idea, Failure):
            stub = Stub(tool=tool, error=idea.error.strip() or "The service is not available.")
            ways_round = [Call(tool=each.name) for each in self._tools.values() if not each.is_write]
            return case(calls=[Due(tool=tool, fails=True)], stubs=[stub], allow=ways_round)
        if not isinstance(idea, Task) or order.kind not in ("parallel", "dependent"):
            return case(calls=[Due(tool=tool)])
        if len(idea.tools) < 2 or not self._tools.keys() >= set(idea.tools):
            raise Unfit("wrong call", f"The teacher planned the calls {one_line(str(idea.tools), 200)}.")
        due = [Due(tool=each) for each in idea.tools]
        return case(calls=due) if order.kind == "parallel" else case(steps=[[each] for each in due])

    async def _pair(self, calling: Trajectory, request: str) -> list[Trajectory]:
        """The teacher must answer this other request with no call. Each side's reply is the other's rejected one."""
        if request.casefold() in ("", calling.prompts[0].casefold()):
            raise Unfit("no request", "The teacher wrote no other side for the pair.")
        plain = await self._played(Case(id=f"{calling.id}-no-call", prompt=[request], calls=[]), calling.kind)
        first, answer = next(turn for turn in calling.turns if turn.calls and turn.is_learnt), plain.turns[-1]
        # With many tools, the second request may not bring up the one that it is meant to resist.
        plain = plain.model_copy(update={"tools": calling.tools})
        return [_preferred(calling, first, answer, calling.id), _preferred(plain, answer, first, calling.id)]


def _preferred(trajectory: Trajectory, own: Turn, other: Turn, group: str) -> Trajectory:
    calls = [Use(tool=use.tool, arguments=use.arguments) for use in other.calls]
    worse = [Move(says=other.says, calls=calls, by=other.by)]
    turns = [turn.model_copy(update={"worse": worse}) if turn is own else turn for turn in trajectory.turns]
    return trajectory.model_copy(update={"turns": turns, "group": group})


def _require_shape(played: Trajectory) -> None:
    sizes = [sum(use.tool not in HELPERS for use in turn.calls) for turn in played.turns if turn.is_learnt]
    if played.kind == "parallel" and max(sizes) < 2:
        raise Unfit("wrong call", "It made independent calls one after another.")
    if played.kind == "dependent" and sum(map(bool, sizes)) < 2:
        raise Unfit("wrong call", "No call waited for a result.")
    if not any(sizes):
        raise Unfit("wrong call", "It made no call that could be learnt.")
