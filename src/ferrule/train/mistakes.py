"""A slip put before a right call, so that a trajectory shows how to recover from the pipeline's own error."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ferrule.evals.trace import HELPERS
from ferrule.text import Json
from ferrule.train.trajectories import Trajectory, Turn, Use


def with_mistake(trajectory: Trajectory, rng: random.Random) -> Trajectory:
    """A draft, which has to be verified for the error to be filled in."""
    schemas = {each.name: each.parameters for each in trajectory.tools}
    turns = [turn for turn in trajectory.turns if not turn.calls or turn.learn]
    at, use = next((at, use) for at, turn in enumerate(turns) for use in turn.calls if use.tool not in HELPERS)
    assert isinstance(use.arguments, dict)
    wrong = rng.choice([*_slips(use.arguments, schemas[use.tool])])
    slip = Use(tool=use.tool, arguments=wrong, code="invalid_arguments")
    return trajectory.model_copy(
        update={"turns": [*turns[:at], Turn(calls=[slip], by="ferrule", learn=False), *turns[at:]]}
    )


def _slips(arguments: Json, schema: Json) -> Iterator[Json]:
    yield arguments | {"details": "full"}
    for name, value in arguments.items():
        others = {key: each for key, each in arguments.items() if key != name}
        yield others | {f"{name}_value": value}
        if name in schema.get("required", ()):
            yield others
        member = schema.get("properties", {}).get(name)
        if isinstance(member, dict) and ("enum" in member or member.get("type") in ("integer", "number", "boolean")):
            yield arguments | {name: f"about {value}"}
