"""What a source of data gave: the trajectories that were kept, and why each of the others was not."""

from __future__ import annotations

import collections
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from ferrule.files import read_text, write_text
from ferrule.runtime import Runtime
from ferrule.train.secrecy import Secrets
from ferrule.train.trajectories import Dropped, Trajectory, Unfit, load_trajectories

_Make = Callable[[], Awaitable[Sequence[Trajectory]]]


class HarvestOptions(TypedDict, total=False):
    out: str | os.PathLike[str] | None
    """A file that each trajectory is added to as it is kept. What it holds already is not added again."""
    on_progress: Callable[[Harvest], None] | None


@dataclass(slots=True)
class Harvest:
    """The trajectories that held up, and those that did not."""

    kept: list[Trajectory] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    total: int = 0
    """The most that will be tried."""

    @property
    def reasons(self) -> dict[str, int]:
        """How many were dropped for each, the commonest first."""
        return dict(collections.Counter(each.reason for each in self.dropped).most_common())


class Harvester:
    """The way into a data set, for every source."""

    def __init__(self, runtime: Runtime, options: HarvestOptions, total: int) -> None:
        self.harvest, self._runtime = Harvest(total=total), runtime
        self._out = Path(out) if (out := options.get("out")) else None
        self._tell = options.get("on_progress") or (lambda harvest: None)
        self.earlier = _opened(self._out) if self._out else []
        self._ids = {each.identity: each.id for each in self.earlier}
        self._secrets: dict[str | None, Secrets] = {}
        self._tell(self.harvest)

    async def consider(self, make: _Make, name: str, user: str | None, *, words: str = "", size: int = 1) -> bool:
        """Keep all `size` trajectories that `make` gives, or none. True if the set now has them.

        The `words` that are known beforehand are searched for secrets before any model or tool gets them.
        """
        if user not in self._secrets:
            self._secrets[user] = await Secrets.of(self._runtime, user)
        secrets, is_held = self._secrets[user], True
        try:
            _require_none(secrets, words)
            made = await make()
            _require_none(secrets, "\n".join(lines := [each.dump() for each in made]))
        except Unfit as unfit:
            self.harvest.dropped += [Dropped(secrets.masked(name), unfit.reason, secrets.masked(unfit.detail))] * size
            is_held = False
        else:
            for trajectory, line in zip(made, lines, strict=True):
                self._add(trajectory, line)
        self._tell(self.harvest)
        return is_held

    def _add(self, trajectory: Trajectory, line: str) -> None:
        if (identity := trajectory.identity) in self._ids:
            self.harvest.dropped.append(Dropped.as_duplicate(trajectory.id, self._ids[identity]))
            return
        self._ids[identity] = trajectory.id
        self.harvest.kept.append(trajectory)
        if self._out:
            write_text(self._out, line + "\n", mode="a")


def _require_none(secrets: Secrets, text: str) -> None:
    if fault := secrets.fault(text):
        raise Unfit("secret", f"It {fault}")


def _opened(path: Path) -> list[Trajectory]:
    """What it holds. It is written to at once, so that a bad path shows before a teacher is paid."""
    text = read_text(path) if path.exists() else ""
    earlier = load_trajectories(path) if text.strip() else []
    write_text(path, "\n" * (bool(text) and not text.endswith("\n")), mode="a")
    return earlier
