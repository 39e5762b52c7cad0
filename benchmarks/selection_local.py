"""What selection does to a model's accuracy and prompt, with 200 tools.

    python -m benchmarks.selection_local BFCL_FOLDER

Each of BFCL's simple cases is asked three ways, and judged by BFCL's rules on the model's first call:

- Selected: an `Agent` with all 200 tools, on its defaults. The model may search before it calls.
- All 200: the same with `select=False`. On a small window this is refused.
- As many as fit: the best that can be done with no selection. The model is given a list that fills three quarters
  of the window and holds the right tool, which flatters it: a real program would not know which tools to keep.
"""

import argparse
import asyncio
import dataclasses
import itertools
import random
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from ferrule import Agent, Limits, Tool
from ferrule.errors import ModelError
from ferrule.evals import bfcl
from ferrule.evals.bfcl.grading import grade
from ferrule.models import Emit, Model, ModelRequest, Offer, Reply, ToolSpec, resolve_model
from ferrule.names import wire_name

_SEARCHES, _PROBE = 2, 12


class Trial(NamedTuple):
    is_right: bool
    has_right_tool: bool
    was_offered: bool
    tools: int
    tokens: int
    """Of all its requests."""
    seconds: float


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
    watched, began = FirstCall(model), time.perf_counter()
    agent = Agent(watched, tools, select=select, store="memory", limits=Limits(steps=_SEARCHES + 1))
    try:
        result = await agent.run(case.question[0]["content"])
    except ModelError as error:
        return str(error)
    request, reply = watched.exchanges[-1]
    verdict, offered = grade(case, request, reply).verdict, request.tools.sizes
    facts = (wire_name(case.tools[0].name) in offered, len(offered), result.usage.input_tokens)
    return Trial(verdict.passed, verdict.right_tools, *facts, time.perf_counter() - began)


def _size(tool: Tool) -> int:
    return Offer([ToolSpec(tool.name, tool.description, tool.parameters)]).size


def _draw(folder: str, tools: int, seed: int) -> tuple[list[bfcl.BfclCase], list[Tool]]:
    """Cases with one function each, all differently named, in random order, and those functions shuffled."""
    rng = random.Random(seed)
    simple = [case for case in bfcl.load(folder, ["simple_python", "live_simple"]) if len(case.question) == 1]
    by_name = {case.functions[0]["name"]: case for case in rng.sample(simple, len(simple))}
    cases = rng.sample(list(by_name.values()), tools)
    return cases, rng.sample([case.tools[0] for case in cases], tools)


async def _that_fit(model: Model, case: bfcl.BfclCase, tools: Sequence[Tool], share: float) -> list[Tool]:
    """The first tools that take this share of the window, at the rate that one small request shows."""
    probe = await _try(model, case, tools[:_PROBE], select=False)
    if not isinstance(probe, Trial):
        raise SystemExit(probe)
    room = share * (model.window or 8192) * sum(map(_size, tools[:_PROBE])) / probe.tokens
    return [tool for tool, size in zip(tools, itertools.accumulate(map(_size, tools)), strict=True) if size <= room]


def _print(name: str, trials: list[Trial | str]) -> None:
    if not (done := [trial for trial in trials if isinstance(trial, Trial)]):
        print(f"| {name} | refused: {trials[0]} |", flush=True)
        return
    right, right_tool, offered, tools, tokens, seconds = zip(*done, strict=True)
    counts = " | ".join(f"{sum(column)} of {len(trials)}" for column in (right, right_tool, offered))
    means = f"{statistics.mean(tools):.0f} | {statistics.mean(tokens):,.0f} | {statistics.mean(seconds):.1f}"
    print(f"| {name} | {counts} | {means} |", flush=True)


async def _measure(options: argparse.Namespace) -> None:
    model = resolve_model(options.model)
    cases, tools = _draw(options.folder, options.tools, options.seed)
    # The cases come from one list, so that the model can keep that long prompt in its cache.
    fitting = await _that_fit(model, cases[0], tools, options.share)
    cases = [case for case in cases if case.tools[0] in fitting][: options.cases]
    print("| | Right | Right tool | Tool was offered | Tools | Prompt tokens | Seconds |\n|---" + "|--:" * 6 + "|")
    for name, listed, select in (
        (f"All {len(tools)}", tools, False),
        ("Selected", tools, None),
        ("As many as fit", fitting, False),
    ):
        _print(name, [await _try(model, case, listed, select=select) for case in cases])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="BFCL's files")
    parser.add_argument("--model", default="local")
    parser.add_argument("--tools", type=int, default=200)
    parser.add_argument("--cases", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=0.75, help="of the window, for as many as fit")
    asyncio.run(_measure(parser.parse_args()))


if __name__ == "__main__":
    main()
