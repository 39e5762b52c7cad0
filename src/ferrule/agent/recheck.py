"""Sends back an answer that says what the results do not."""

from __future__ import annotations

from collections.abc import Sequence

from ferrule.agent.ending import Ending
from ferrule.agent.history import History
from ferrule.agent.output import ANSWER_TOOL
from ferrule.frames import untrusted
from ferrule.runtime.attempt import call_hook
from ferrule.runtime.run import Run

_OPENING = "A check found that your answer does not match the tool results"


class Recheck:
    def __init__(self, run: Run, retries: int, end: Ending, history: History) -> None:
        self._run, self._retries, self._end, self._history = run, retries, end, history

    async def sends_back(self, step: int, answer: str) -> bool:
        """Once the retries are used up, the answer stands with a warning, since the check can be wrong."""
        journal = self._run.journal
        if step not in journal.corrections and step + 1 not in journal.replies:
            findings = " ".join(await self._findings(answer))
            if findings and (self._retries <= 0 or journal.is_over):
                self._end.warn(f"The answer may not match the results. {findings}")
            elif findings:
                # They quote the answer, which results may have steered.
                text = f"{_OPENING}: {untrusted(findings)} Answer again, saying only what the results show."
                journal.record("correction", str(step), {"text": text})
        if not journal.corrections.get(step, "").startswith(_OPENING):
            return False
        self._retries -= 1
        self._history.say(journal.corrections[step])
        return True

    async def _findings(self, answer: str) -> Sequence[str]:
        from ferrule.faithfulness import check

        journal = self._run.journal
        start, results = journal.start, [each for each in self._end.outcomes if each.tool != ANSWER_TOOL]
        said = [start["prompt"], start.get("instructions", ""), *journal.trail.messages]
        said += journal.trail.origins.outside(journal.run_id)
        return [finding.message for finding in await call_hook(check, answer, results, said, timeout=None)]
