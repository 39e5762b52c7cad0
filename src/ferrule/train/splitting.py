"""Removing duplicates, and holding some trajectories out so that nothing like them is trained on."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ferrule.errors import UsageError
from ferrule.evals.cases import Call, Case, Due
from ferrule.evals.evaluation import Cases, read_cases
from ferrule.evals.recordings import as_patterns
from ferrule.evals.trace import HELPERS, MALFORMED
from ferrule.models.local.inventions import is_prose, words_of
from ferrule.select.keywords import stem
from ferrule.text import UNSPACED, digest
from ferrule.train.trajectories import Data, Dropped, Trajectory, read_data
from ferrule.train.verification import case_for

_UNSPACED = re.compile(f"([{UNSPACED}])")
_FEWEST_WORDS = 6
"""In a shorter request, one other word makes it another request."""


@dataclass(frozen=True, slots=True)
class Split:
    """Trajectories to train on, and those held out to measure it."""

    train: list[Trajectory]
    held_out: list[Trajectory]
    dropped: list[Dropped]

    @property
    def cases(self) -> list[Case]:
        """The held-out trajectories, for an evaluation."""
        uses = collections.Counter(each.id for each in self.held_out)  # Two files may have an id in common.
        return [_as_case(it, it.id if uses[it.id] == 1 else f"{it.id}-{at}") for at, it in enumerate(self.held_out)]


def split(data: Data, held_out: float = 0.15, *, seed: int = 0, against: Cases | None = None) -> Split:
    """`held_out` is the most that is held out. What is worded like one of the cases in `against` is dropped."""
    if not 0 <= held_out < 1:
        raise UsageError(f"The share to hold out must be from 0 up to 1, not {held_out}.")
    kept, dropped = _without_repeats(read_data(data), [] if against is None else read_cases(against))
    room, held = round(held_out * len(kept)), set[int]()
    left = _tools_of(kept)
    for family in sorted(_families(kept), key=lambda members: digest(f"{seed} {kept[members[0]].prompts}".encode())):
        taken = _tools_of([kept[at] for at in family])
        if len(held) + len(family) <= room and all(count < left[name] for name, count in taken.items()):
            held.update(family)
            left -= taken
    return Split([it for at, it in enumerate(kept) if at not in held], [kept[at] for at in sorted(held)], dropped)


def _tools_of(trajectories: Sequence[Trajectory]) -> collections.Counter[str]:
    """How many use each tool, or none. Each must keep one for training."""
    return collections.Counter(name for each in trajectories for name in {use.tool for use in each.uses} or {""})


def _without_repeats(
    trajectories: Sequence[Trajectory], against: Sequence[Case]
) -> tuple[list[Trajectory], list[Dropped]]:
    tested = {key: case.id for case in against for prompt in case.prompt for key in _wordings(_words(prompt))}
    first: dict[str, Trajectory] = {}
    dropped = []
    for each in trajectories:
        keys = (key for prompt in each.prompts for key in _wordings(_words(prompt)))
        if (case := next((tested[key] for key in keys if key in tested), None)) is not None:
            dropped.append(Dropped(each.id, "like a case", f"It is worded like the case {case!r}."))
        elif (identity := each.identity) in first:
            dropped.append(Dropped.as_duplicate(each.id, first[identity].id))
        else:
            first[identity] = each
    return list(first.values()), dropped


def _families(trajectories: Sequence[Trajectory]) -> list[list[int]]:
    """The indexes of those that are related, directly or through others."""
    parents = list(range(len(trajectories)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    first: dict[Hashable, int] = {}
    for at, each in enumerate(trajectories):
        for key in _traits(each):
            parents[root(at)] = root(first.setdefault(key, at))
    families = collections.defaultdict(list)
    for at in range(len(trajectories)):
        families[root(at)].append(at)
    return list(families.values())


def _traits(trajectory: Trajectory) -> Iterator[Hashable]:
    """Two that have one in common are related."""
    if trajectory.group:
        yield "group", trajectory.group
    starts = [at for at, turn in enumerate(trajectory.turns) if turn.user]
    for start, end in itertools.pairwise([*starts, len(trajectory.turns)]):
        message, *replies = trajectory.turns[start:end]
        uses = [use for turn in replies for use in turn.calls if use.code not in MALFORMED and use.tool not in HELPERS]
        # Paraphrases lead to the same calls. With no arguments, any request does.
        for calls in (uses, *(move.calls for turn in replies for move in turn.worse)):
            if any(use.values for use in calls):
                yield frozenset((use.tool, *_words(dict(sorted(use.values.items())))) for use in calls)
        request = _words(message.user)
        if start and len(request) < _FEWEST_WORDS:  # A later message, such as "Yes", may say little alone.
            continue
        yield from _wordings(request)
        values = {word for use in uses for value in use.values.values() for word in _words(value)}
        if values and (frame := [word for word in request if word not in values]):  # One sentence with other values.
            yield "frame", *frame


def _words(value: Any) -> list[str]:
    """In a script that has no spaces, each letter counts as one."""
    return [part for word in words_of(value) for part in _UNSPACED.split(word) if part]


def _wordings(words: list[str]) -> Iterator[Hashable]:
    """Two texts share one if their words, in any order and form, differ in at most one."""
    marks = {int(digest(stem(word).encode()), 16) for word in words}
    yield (whole := sum(marks))
    if len(marks) >= _FEWEST_WORDS:
        yield from (whole - mark for mark in marks)


def _as_case(trajectory: Trajectory, name: str) -> Case:
    """It expects the calls that were right. Nobody could compose the same text again, so any will do."""
    due = [use for turn in trajectory.turns for use in turn.calls if turn.learn or not use.code]
    due = [use for use in due if use.tool not in HELPERS]
    case = case_for(trajectory, stubbed=[use for use in due if use.emulated])
    calls = [Due(tool=trajectory.real_name(it), arguments=as_patterns(it.values), fails=bool(it.code)) for it in due]
    changes = {key: list(map(_loosely, each)) for key, each in (("calls", calls), ("stubs", case.stubs))}
    used = {use.tool for use in due}
    within = [Call(tool=inner) for each in trajectory.tools if each.name in used for inner in each.inner]
    tags = [trajectory.kind or trajectory.source]
    return case.model_copy(update=changes | {"id": name, "tags": tags, "allow": within})


def _loosely(call: Call) -> Call:
    arguments = {key: {"$any": True} if is_prose(value) else value for key, value in (call.arguments or {}).items()}
    return call.model_copy(update={"arguments": arguments})
