"""The check by execution, as a reward function for TRL's online trainers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from ferrule.agent import Agent
from ferrule.bridge import run_sync
from ferrule.errors import UsageError
from ferrule.evals.matching import wrong_argument
from ferrule.evals.recordings import as_patterns, recorded_call
from ferrule.evals.replays import Script, as_reply
from ferrule.evals.trace import MadeCall
from ferrule.faithfulness import check
from ferrule.models import ModelRequest, ToolCall
from ferrule.models.arguments import arguments_text, parsed_arguments
from ferrule.models.local.exchanges import exchanges_of
from ferrule.models.local.inventions import is_prose, words_of
from ferrule.models.local.short_names import ShortNames
from ferrule.models.markup import split_markup
from ferrule.text import Json, require_known
from ferrule.train.trajectories import Move, Trajectory, Use
from ferrule.train.verification import Checking, Verifier, case_for

_VALID, _RAN, _SAME_RESULT = 0.1, 0.4, 0.7
_SHARE_OF_WORDS = 0.5
"""Of the words in two composed texts, such as the bodies of an email, so many must be in both."""


class ExecutionReward:
    """From 0 to 1. Each completion's calls go through the agent's pipeline, where reads run and writes do not.

    The data set needs the columns that `online_prompts` gives.
    """

    __name__ = "execution_reward"

    def __init__(self, agent: Agent[Any], **options: Unpack[Checking]) -> None:
        require_known("option", options, Checking.__annotations__)
        self._verifier = Verifier(agent, options)
        run_sync(self._verifier.prepare())

    def __call__(self, completions: Sequence[str | list[Json]], **columns: Any) -> list[float]:
        if not columns.keys() >= {"trajectory", "turn"}:
            raise UsageError("The data set lacks the columns `trajectory` and `turn`. Make it with online_prompts().")
        openings = columns.get("opening") or [""] * len(completions)
        rows = zip(completions, openings, columns["trajectory"], columns["turn"], strict=True)
        scores = []
        for completion, opening, line, at in rows:
            trajectory = Trajectory.model_validate_json(line)
            scores.append(run_sync(self._score(trajectory, at, _read(completion, opening, trajectory.request(at)))))
        return scores

    async def _score(self, trajectory: Trajectory, at: int, move: Move | None) -> float:
        due = trajectory.turns[at].better or trajectory.turns[at]
        if move is None or bool(move.calls) != bool(due.calls):
            return 0
        if not (move.calls or move.says.strip()):  # An empty list of calls.
            return 1
        before = trajectory.model_copy(update={"turns": trajectory.turns[:at]})
        # What came before is as it was recorded, even if the world has moved on.
        case = case_for(before, stubbed=[*before.uses, *(use for use in due.calls if use.emulated)])
        replies = [as_reply(turn.says, turn.calls) for turn in before.turns if not turn.user]
        trial = (await self._verifier.attempt(case, Script([*replies, as_reply(move.says, move.calls)]))).trial
        if not move.calls:
            said = [*case.prompt, trajectory.instructions or ""]
            return 1 if trial.is_done and not check(move.says, trial.outcomes, said) else _RAN
        made = [call for call in trial.trace.calls if call.step == len(replies)]
        return _matched(due.calls, made) / max(len(due.calls), len(move.calls))


def _read(completion: str | list[Json], opening: str, request: ModelRequest) -> Move | None:
    """None if it is empty, or its calls cannot be read."""
    message: Json = {"content": completion} if isinstance(completion, str) else completion[0]
    text, parsed = message.get("content") or "", [each["function"] for each in message.get("tool_calls") or ()]
    words, calls = split_markup(opening + text, [spec.name for spec in request.tools.specs])
    calls += [ToolCall("", each["name"], arguments_text(each["arguments"])) for each in parsed]
    is_readable = all(it.name.strip() and parsed_arguments(it.arguments) is not None for it in calls)
    if not (is_readable and (text.strip() or parsed)):
        return None
    made = len(exchanges_of(request.messages)[-1].listed) if opening else 0  # The opening lists them again.
    names = ShortNames(request.tools)
    return Move(says=words, calls=[Use(tool=names.restored(it).name, arguments=it.arguments) for it in calls[made:]])


def _matched(due: Sequence[Use], made: Sequence[MadeCall]) -> float:
    """The sum of the scores, with the best fits paired first and no call used twice."""
    fits = [(_fit(use, call), at, call.index) for at, use in enumerate(due) for call in made]
    total, answered, used = 0.0, set[int](), set[int]()
    for score, at, index in sorted(fits, reverse=True):
        if at not in answered and index not in used:
            total += score
            answered.add(at)
            used.add(index)
    return total


def _fit(due: Use, call: MadeCall) -> float:
    if not call.is_valid or call.outcome is None:
        return 0
    if call.source.name != due.tool:
        return _VALID
    if call.ran and _has_arguments(due, call):
        return 1
    if not call.is_ok:
        return _VALID
    is_same = not due.emulated and due.returns is not None and recorded_call(call).returns == due.returns
    return _SAME_RESULT if is_same else _RAN


def _has_arguments(due: Use, call: MadeCall) -> bool:
    expected, given = as_patterns(due.values), call.arguments or {}
    for name, value in due.values.items():
        ours, theirs = set(words_of(value)), set(words_of(given.get(name, "")))
        if isinstance(value, str) and is_prose(value) and len(ours & theirs) >= _SHARE_OF_WORDS * len(ours | theirs):
            expected[name] = {"$any": True}
    return not wrong_argument(expected, given, call.tool)
