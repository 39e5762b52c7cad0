"""The loop. To resume is to run it again: a step that is on record is read instead of done."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from ferrule.agent.budget import Budget
from ferrule.agent.conversation import is_kept
from ferrule.agent.events import StepStarted
from ferrule.agent.listener import Listener
from ferrule.agent.result import Result
from ferrule.errors import Blocked
from ferrule.models import (
    Message,
    Model,
    ModelRequest,
    Reply,
    Text,
    ToolCall,
    ToolChoice,
    ToolResults,
    UserMessage,
)
from ferrule.models.markup import has_markup, split_markup
from ferrule.models.model import AUTO, Delta, Notice, Retrying, TextDelta, ThinkingDelta
from ferrule.names import short_id
from ferrule.runtime import Outcome
from ferrule.runtime.batch import Batch
from ferrule.runtime.hooks import guard
from ferrule.runtime.run import Run
from ferrule.runtime.tracing import traced_reply
from ferrule.text import Json, encodable

_MARKUP_WARNING = (
    "The model wrote a tool call as text, and it was not run, since it may be a quotation. "
    "Turn on the server's tool-call parser, or pass text_calls=True."
)


@dataclass(frozen=True, slots=True)
class Settings:
    model: Model
    text_calls: bool


class Loop:
    def __init__(self, settings: Settings, run: Run, history: list[Message], listener: Listener | None) -> None:
        self._settings, self._run, self._history, self._listener = settings, run, history, listener
        self._start: Json = run.journal.start or {}
        self._budget = Budget(run)
        self._offer = run.catalog.offer(run.user)
        self._call_ids = {call.id for message in history if isinstance(message, Reply) for call in message.calls}
        self._outcomes: list[Outcome] = []
        self._warnings: list[str] = []
        self._text = ""
        self._has_asked = False
        # Words that a guardrail may yet refuse are not streamed.
        self._holds_text = any(guardrail.output for guardrail in run.setup.policy.guardrails)

    async def drive(self) -> Result[Any]:
        status = self._run.journal.status
        if not self._start["prompt"]:
            return self._stop("blocked", self._start["blocked"])
        self._history.append(UserMessage(self._start["prompt"]))
        deadline = asyncio.timeout(self._run.limits.seconds)
        try:
            async with deadline:
                step = 0
                while (result := await self._step(step, is_closed=status.get("reason") == "continued")) is None:
                    step += 1
                return result
        except TimeoutError:
            if not deadline.expired():
                raise
        return self._stop_at_limit("seconds", f"It took longer than {self._run.limits.seconds:g} s.")

    async def _step(self, step: int, *, is_closed: bool) -> Result[Any] | None:
        run, replies = self._run, self._run.journal.replies
        batch = Batch(run, step, is_history=run.journal.is_over or step + 1 in replies)
        try:
            if step in replies:
                reply = Reply.load(replies[step])
                self._call_ids.update(call.id for call in reply.calls)
            elif is_closed:
                return self._result("stopped", "continued", f"Run {run.journal.status['by']!r} has continued it.")
            elif limit := self._budget.exceeded():
                return self._stop_at_limit(*limit)
            else:
                reply = await self._ask(step, batch)
            self._text = reply.text
            self._budget.count_reply(reply, ModelRequest(self._history, self._offer))
            if is_kept(reply):
                self._history.append(reply)
            if not (calls := reply.calls):
                return await self._answer(reply)
            if self._listener:
                await self._listener.caught_up()
            outcomes = await batch.run(calls, reply.finish)
        finally:
            await batch.close()
        self._outcomes += outcomes
        if any(outcome.status == "pending" for outcome in outcomes):
            return self._pause(outcomes)
        self._history.append(ToolResults([outcome.to_result(run.limits.file_bytes) for outcome in outcomes]))
        self._budget.count_calls(calls, outcomes)
        for outcome in outcomes:
            if "ends_run" in outcome.details:
                return await self._finish(outcome.text, outcome.value)
        return await self._answer(reply) if reply.finish == "refusal" else None

    async def _ask(self, step: int, batch: Batch) -> Reply:
        run, emit, start = self._run, self._run.emit, self._start
        self._run.journal.mark("running")
        if emit and self._listener:
            emit(StepStarted(run.journal.run_id, step))
            await self._listener.caught_up()

        def on_delta(delta: Delta) -> None:
            if type(delta) is ToolCall:
                batch.offer(delta)
                return
            if type(delta) is Retrying:
                batch.discard_early()
                run.journal.record("note", str(step), {"retried": delta.reason})
            if emit and not (self._holds_text and isinstance(delta, TextDelta | ThinkingDelta)):
                emit(delta)

        choice = ToolChoice(*start["tool_choice"]) if "tool_choice" in start else AUTO
        if step and choice.mode == "required":
            choice = AUTO  # Forced for ever, the model could never answer.
        request = ModelRequest(self._history, self._offer, start.get("instructions"), choice)
        model, began = self._settings.model, time.perf_counter()
        reply = await traced_reply(run, model, request, model.reply(request, on_delta))
        run.window = model.window
        reply.model = reply.model or model.name
        if self._settings.text_calls and not reply.calls and choice.mode != "none" and has_markup(reply.text):
            words, calls = split_markup(reply.text)
            reply.parts = [*(part for part in reply.parts if not isinstance(part, Text)), Text(words), *calls]
        self._make_ids_unique(reply)
        record = reply.dump()
        record["seconds"] = round(time.perf_counter() - began, 6)
        if not self._has_asked:
            record["offered"], self._has_asked = self._offer.sizes, True
        run.journal.record("reply", str(step), record)
        return reply

    def _make_ids_unique(self, reply: Reply) -> None:
        for call in reply.calls:
            while not call.id or call.id in self._call_ids:
                call.id = short_id(f"{call.id}/{len(self._call_ids)}")
            self._call_ids.add(call.id)

    async def _answer(self, reply: Reply) -> Result[Any] | None:
        if reply.finish == "length":
            return self._stop(
                "length", "The answer was cut off at the model's token limit. Its start is in result.text."
            )
        if reply.finish == "refusal":
            return self._stop("refusal", "The model, or its provider's filter, refused.")
        if reply.finish != "stop":
            return None
        if self._offer.specs and has_markup(reply.text):
            self._warnings.append(_MARKUP_WARNING)
            if self._run.emit:
                self._run.emit(Notice(_MARKUP_WARNING))
        return await self._finish(reply.text, reply.text)

    async def _finish(self, text: str, output: Any) -> Result[Any]:
        status, more = self._run.journal.status, {}
        if self._holds_text:
            if status.get("reason") == "blocked":
                return self._stop("blocked", status["explanation"])
            try:
                guarded = status.get("answer") or encodable(await guard(self._run, "output", text))
            except Blocked as refusal:
                return self._stop("blocked", f"The answer was withheld. {refusal}")
            more["answer"] = self._text = guarded
            output = output if guarded == text else guarded
            if self._run.emit:
                self._run.emit(TextDelta(guarded))
        self._run.journal.mark("done", **more)
        return self._result("done", output=output)

    def _pause(self, outcomes: list[Outcome]) -> Result[Any]:
        requests = [outcome.request for outcome in outcomes if outcome.request]
        waits = ", ".join(f"{request.tool} (request {request.id})" for request in requests)
        self._run.journal.mark("paused")
        advice = "Call runtime.approve(id, by=...) or runtime.deny(id, by=...), and then agent.resume(run_id)."
        return self._result(
            "paused", None, f"It is paused until {waits} is approved or denied. {advice}", pending=requests
        )

    def _stop_at_limit(self, limit: str, what: str) -> Result[Any]:
        return self._stop(limit, f"{what} To go on, raise Limits({limit}=) and resume it.")

    def _stop(self, reason: str, explanation: str) -> Result[Any]:
        self._run.journal.mark("stopped", reason=reason, explanation=explanation)
        return self._result("stopped", reason, explanation)

    def _result(
        self,
        status: Any,
        reason: str | None = None,
        explanation: str = "",
        *,
        output: Any = None,
        pending: Any = (),
    ) -> Result[Any]:
        text = self._text if status == "done" or not self._holds_text else ""
        run_id, usage = self._run.journal.run_id, self._budget.usage
        return Result(
            status,
            run_id,
            usage,
            text,
            list(pending),
            reason,
            self._outcomes,
            self._warnings,
            explanation,
            output,
        )
