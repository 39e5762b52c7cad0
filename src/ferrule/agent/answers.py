"""Judges each attempt at typed output: take it, send it back, or give up."""

from __future__ import annotations

from typing import Any

import jiter

from ferrule.agent.ending import Ending
from ferrule.agent.history import History
from ferrule.agent.output import ANSWER_TOOL, InvalidAnswer, OutputType
from ferrule.agent.result import Result
from ferrule.models import ToolCall
from ferrule.models.model import OutputMode
from ferrule.runtime import Outcome
from ferrule.runtime.conduct import went_otherwise
from ferrule.runtime.run import Run
from ferrule.text import canonical_json


class Answers:
    """Each method gives the run's result, or None if the model is to try again."""

    def __init__(self, run: Run, output: OutputType, mode: OutputMode, end: Ending, history: History) -> None:
        self._run, self._output, self._mode, self._end, self._history = run, output, mode, end, history
        self._failures = 0

    async def in_words(self, step: int, text: str) -> Result[Any] | None:
        journal = self._run.journal
        if step in journal.corrections:
            self._failures += 1
        else:
            try:
                value = self._output.parse(text, self._run.limits)
            except InvalidAnswer as problem:
                if result := await self.failed(step, text, str(problem)):
                    return result
                journal.record("correction", str(step), {"text": self._output.correction(str(problem), self._mode)})
            else:
                return await self._end.answer(text, value)
        self._history.say(journal.corrections[step])
        return None

    async def in_calls(self, step: int, calls: list[ToolCall], outcomes: list[Outcome]) -> Result[Any] | None:
        """The pipeline has already told the model what is wrong with an invalid one."""
        answers = [(call, outcome) for call, outcome in zip(calls, outcomes, strict=True) if call.name == ANSWER_TOOL]
        valid = {canonical_json(call.arguments or "{}"): call for call, outcome in answers if outcome.status == "ok"}
        text, problem = answers[-1][0].arguments, answers[-1][1].message
        if len(valid) > 1:
            problem = "Several different answers were given."
        elif valid:
            others = [outcome for outcome in outcomes if outcome.tool != ANSWER_TOOL]
            if any(each.status != "ok" or went_otherwise(self._run.journal, each) for each in others):
                return None  # The answer cannot have taken that into account.
            return await self.last_word(next(iter(valid.values())).arguments or "{}")
        return await self.failed(step, text, problem)

    async def from_tool(self, outcome: Outcome) -> Result[Any]:
        if outcome.is_json and self._output.holds(outcome.value):
            return await self._end.answer(outcome.text, outcome.value)
        return await self.last_word(outcome.text if outcome.is_json else jiter.to_json(outcome.text).decode())

    async def last_word(self, text: str) -> Result[Any]:
        try:
            value = self._output.parse(text, self._run.limits)
        except InvalidAnswer as problem:
            return await self._end.fall_back(self._output, text, str(problem))
        return await self._end.answer(text, value)

    async def failed(self, step: int, text: str, problem: str) -> Result[Any] | None:
        journal = self._run.journal
        self._failures += 1
        if step + 1 not in journal.replies and journal.is_closed:
            return self._end.closed()
        # What is on record stands, whatever the number of retries is now.
        if step + 1 not in journal.replies and (journal.is_over or self._failures > self._output.retries):
            return await self._end.fall_back(self._output, text, problem)
        return None
