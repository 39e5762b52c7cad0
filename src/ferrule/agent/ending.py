"""The ways a run ends: with an answer, in a pause, or stopped. Each is recorded, and gives the `Result`."""

from __future__ import annotations

import inspect
from typing import Any

from ferrule.agent.output import NO_FALLBACK, InvalidAnswer, OutputType
from ferrule.agent.result import Result
from ferrule.errors import Blocked, OutputError
from ferrule.invisible import inert
from ferrule.models.model import Notice, TextDelta
from ferrule.policy import Request
from ferrule.runtime import Outcome
from ferrule.runtime.hooks import guard
from ferrule.runtime.run import Run
from ferrule.text import encodable

_UNFINISHED = {
    "length": "The answer was cut off at the model's token limit. Its start is in result.text.",
    "refusal": "The model, or its provider's filter, refused.",
}


def why_paused(pending: list[Request], *, then: str) -> str:
    waits = ", ".join(f"{request.tool} (request {request.id})" for request in pending)
    return (
        f"It is paused until {waits} is approved or denied. "
        f"Call runtime.approve(id, by=...) or runtime.deny(id, by=...), and then {then}."
    )


class Ending:
    def __init__(self, run: Run, output: OutputType | None) -> None:
        self._run, self._output = run, output
        self.text = ""
        self.outcomes: list[Outcome] = []
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)
        if self._run.emit:
            self._run.emit(Notice(warning))

    def shown(self, words: str) -> str:
        """Programs print the model's words, and by now those may be an outsider's."""
        return inert(words) if self._run.journal.trail.is_steered else words

    async def answer(self, text: str, value: Any, *, is_fallback: bool = False) -> Result[Any]:
        run, more = self._run, {}
        if run.setup.policy.guards_output and not is_fallback:
            status = run.journal.status
            if status.get("reason") == "blocked":
                return self.stop("blocked", status["explanation"])
            try:
                guarded = status["answer"] if "answer" in status else encodable(await guard(run, "output", text))
                if guarded != text:
                    value = self._output.parse(guarded, run.limits) if self._output else self.shown(guarded)
            except Blocked as refusal:
                return self.stop("blocked", f"The answer was withheld. {refusal}")
            except InvalidAnswer:
                return self.stop("blocked", "A guardrail rewrote the answer so that it no longer fits its type.")
            more["answer"] = self.text = guarded
            if run.emit:
                run.emit(TextDelta(self.shown(guarded)))
        run.journal.mark("done", **more)
        result = self._result("done", shows_text="answer" in more)
        result._output, result.is_fallback = value, is_fallback
        return result

    async def fall_back(self, output: OutputType, text: str, problem: str) -> Result[Any]:
        """The model's attempts at typed output are used up."""
        if output.fallback is NO_FALLBACK:
            raise OutputError(
                f"Run {self._run.journal.run_id!r} gave no valid output. Of the last answer: {problem} "
                "Raise output_retries= and resume it, or pass fallback=.",
                self._run.journal.run_id,
            )
        self.warn(f"The fallback is used, since the model gave no valid output. Of the last answer: {problem}")
        if not callable(output.fallback):
            return await self.answer(text, output.fallback, is_fallback=True)
        try:
            text = await guard(self._run, "output", text)
        except Blocked:
            text = ""
        value = output.fallback(text)
        return await self.answer(text, await value if inspect.isawaitable(value) else value, is_fallback=True)

    def pause(self, outcomes: list[Outcome]) -> Result[Any]:
        pending = [request for outcome in outcomes for request in outcome.requests]
        self._run.journal.mark("paused", requests=[request.id for request in pending])
        result = self._result("paused")
        result.pending, result.explanation = pending, why_paused(pending, then="agent.resume(run_id)")
        return result

    def at_limit(self, limit: str, what: str) -> Result[Any]:
        return self.stop(limit, f"{what} To go on, raise Limits({limit}=) and resume it.")

    def closed(self) -> Result[Any]:
        status = self._run.journal.status
        return self.stop(status["reason"], status["explanation"])

    def unfinished(self, finish: str) -> Result[Any]:
        return self.stop(finish, _UNFINISHED[finish])

    def stop(self, reason: str, explanation: str) -> Result[Any]:
        self._run.journal.mark("stopped", reason=reason, explanation=explanation)
        result = self._result("stopped")
        result.reason, result.explanation = reason, explanation
        return result

    def _result(self, status: Any, *, shows_text: bool = False) -> Result[Any]:
        text = self.shown(self.text) if shows_text or not self._run.setup.policy.guards_output else ""
        journal = self._run.journal
        result: Result[Any] = Result(status, journal.run_id, journal.bill.usage, text, self.outcomes, self.warnings)
        result.saw_untrusted = journal.trail.is_steered
        return result
