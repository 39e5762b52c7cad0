"""What selection does to a model's accuracy and prompt, with 200 tools.

    python -m benchmarks.selection_local BFCL_FOLDER

Each of BFCL's simple cases is asked three ways, and judged by BFCL's rules on the model's first call:

- Selected: an `Agent` with all 200 tools, on its defaults. The model may search before it calls.
- All 200: the same with `select=False`. On a small window this is refused.
- As many as fit: the best that can be done with no selection. The model is given a list that fills three quarters
  of the window and holds the right tool, which flatters it: a real program would not know which tools to keep.
"""

import dataclasses
import itertools
import random
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.common import command, row, table
from ferrule import Agent, Limits, Tool
from ferrule.errors import ModelError
from ferrule.evals import bfcl
from ferrule.evals.bfcl.grading import grade
from ferrule.models import Emit, Model, ModelRequest, Offer, Reply, ToolSpec, resolve_model
from ferrule.names import wire_name

_TOOLS, _SEARCHES, _PROBE = 200, 2, 12


class Trial(NamedTuple):
    is_right: bool
    has_right_tool: bool
    was_offered: bool
    tools: int
    tokens: int
    """Of all its requests."""


class FirstCall:
    """Passes requests to a model until it does something other than search, and then ends the run."""

    def __init__(self, model: Model) -> None:
        self._model, self.name, self.window = model, model.name, model.window
        self.exchanges: list[tuple[ModelRequest, Reply]] = []

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        reply = await self._model.reply(request, lambda delta: None)
        self.exchanges.append((dataclasses.replace(request), reply))
        is_search = reply.calls and all(call.name == request.tools.finder for call in reply.calls)
        return reply if is_search else Reply([], usage=reply.usage)


async def _try(model: Model, case: bfcl.BfclCase, tools: Sequence[Tool], *, select: bool | None) -> Trial | str:
    watched = FirstCall(model)
    agent = Agent(watched, tools, select=select, store="memory", limits=Limits(steps=_SEARCHES + 1))
    try:
        result = await agent.run(case.question[0]["content"])
    except ModelError as error:
        return str(error)
    request, reply = watched.exchanges[-1]
    verdict, offered = grade(case, request, reply).verdict, request.tools.sizes
    was_offered = wire_name(case.tools[0].name) in offered
    return Trial(verdict.passed, verdict.right_tools, was_offered, len(offered), result.usage.input_tokens)


def _size(tool: Tool) -> int:
    return Offer([ToolSpec(tool.name, tool.description, tool.parameters)]).size


def _draw(folder: str) -> tuple[list[bfcl.BfclCase], list[Tool]]:
    """Cases with one function each, all differently named, in random order, and those functions shuffled."""
    rng = random.Random(0)
    simple = [case for case in bfcl.load(folder, ["simple_python", "live_simple"]) if len(case.question) == 1]
    by_name = {case.functions[0]["name"]: case for case in rng.sample(simple, len(simple))}
    cases = rng.sample(list(by_name.values()), _TOOLS)
    return cases, rng.sample([case.tools[0] for case in cases], _TOOLS)


async def _that_fit(model: Model, case: bfcl.BfclCase, tools: Sequence[Tool]) -> list[Tool]:
    """The first tools that take three quarters of the window, at the rate that one small request shows."""
    probe = await _try(model, case, tools[:_PROBE], select=False)
    if not isinstance(probe, Trial):
        raise SystemExit(probe)
    room = 0.75 * (model.window or 8192) * sum(map(_size, tools[:_PROBE])) / probe.tokens
    return [tool for tool, size in zip(tools, itertools.accumulate(map(_size, tools)), strict=True) if size <= room]


def _print(name: str, trials: list[Trial | str]) -> None:
    if not (done := [trial for trial in trials if isinstance(trial, Trial)]):
        row(name, f"refused: {trials[0]}")
        return
    counts = (f"{sum(column)} of {len(trials)}" for column in zip(*(trial[:3] for trial in done), strict=True))
    tools, tokens = map(statistics.mean, zip(*(trial[3:] for trial in done), strict=True))
    row(name, *counts, round(tools), round(tokens))


@command
async def main(folder: str, model: str = "local", cases: int = 12) -> None:
    resolved, (drawn, tools) = resolve_model(model), _draw(folder)
    # The cases come from one list, so that the model can keep that long prompt in its cache.
    fitting = await _that_fit(resolved, drawn[0], tools)
    drawn = [case for case in drawn if case.tools[0] in fitting][:cases]
    table("", "Right", "Right tool", "Tool was offered", "Tools", "Prompt tokens")
    ways = (f"All {_TOOLS}", tools, False), ("Selected", tools, None), ("As many as fit", fitting, False)
    for name, listed, select in ways:
        _print(name, [await _try(resolved, case, listed, select=select) for case in drawn])
