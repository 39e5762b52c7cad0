"""The loop. To resume is to run it again: a step that is on record is read instead of done."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

from ferrule.agent.answers import Answers
from ferrule.agent.budget import Budget
from ferrule.agent.ending import Ending
from ferrule.agent.events import StepStarted
from ferrule.agent.history import History
from ferrule.agent.listener import Listener
from ferrule.agent.output import ANSWER_TOOL, OutputType
from ferrule.agent.recheck import Recheck
from ferrule.agent.relay import Relay
from ferrule.agent.result import Result
from ferrule.agent.window import Window
from ferrule.errors import ModelError
from ferrule.models import ModelRequest, Offer, Reply, Text, ToolCall, ToolChoice
from ferrule.models.markup import has_markup, split_markup
from ferrule.models.model import AUTO, Retrying
from ferrule.models.windows import is_too_long
from ferrule.names import short_id
from ferrule.runtime import Outcome
from ferrule.runtime.batch import Batch
from ferrule.runtime.brake import for_at_most, is_braking
from ferrule.runtime.conduct import went_otherwise
from ferrule.runtime.run import Run
from ferrule.runtime.tracing import traced_reply
from ferrule.text import Json

if TYPE_CHECKING:
    from ferrule.agent.agent import Agent

_MARKUP_WARNING = (
    "The model wrote a tool call as text, and it was not run, since it may be a quotation. "
    "Turn on the server's tool-call parser, or pass text_calls=True."
)


class Loop:
    _answers: Answers | None = None
    _recheck: Recheck | None = None
    _paused_text = ""
    """The start of an answer that the provider paused, and goes on with in the next reply."""
    _offered: Offer | None = None
    """The tools in the last request, once there has been one."""

    def __init__(self, agent: Agent[Any], run: Run, history: History, listener: Listener | None) -> None:
        self._model, self._output, self._text_calls = agent.model, agent.output_type, agent.text_calls
        self._run, self._history, self._listener = run, history, listener
        self._start: Json = run.journal.start
        self._budget = Budget(run)
        self._end = Ending(run, self._output)
        self._call_ids = history.call_ids() if history.messages else set()
        self._choice = ToolChoice(*self._start["tool_choice"]) if "tool_choice" in self._start else AUTO
        run.may_call = self._choice.mode != "none"
        self._request = ModelRequest(history.messages, instructions=self._start.get("instructions"))
        if self._output:
            self._ask_for(self._output)
        if faithful := run.setup.policy.faithful:
            self._recheck = Recheck(run, faithful.retries, self._end, history)
        self._window = Window(run, self._model, agent.selector, history, self._request)

    def _ask_for(self, output: OutputType) -> None:
        run, request = self._run, self._request
        # Only whether there are tools matters, and there may be too many to compile.
        mode = output.mode(self._model, run.catalog.offer(run.user).sample, may_call=run.may_call)
        self._answers = Answers(run, output, mode, self._end, self._history)
        request.instructions = "\n\n".join(filter(None, (request.instructions, output.instructions(mode)))) or None
        if mode == "native":
            request.output = output.spec
        elif mode == "tool":
            run.catalog = run.catalog.with_builtin(output.tool)
            request.streams_arguments = self._listener is not None
            if run.setup.policy.guards_output or (run.outer and run.setup.policy.guards_results):
                run.answer_tool = ANSWER_TOOL

    async def drive(self) -> Result[Any]:
        if not self._start["prompt"]:
            return self._end.stop("blocked", self._start["blocked"])
        self._history.say(self._run.journal.opening)
        if (seconds := self._run.limits.seconds) is None:
            return await self._steps()
        result = await for_at_most(seconds, self._steps())
        return result or self._end.at_limit("seconds", f"It took longer than {seconds:g} s.")

    async def _steps(self) -> Result[Any]:
        run, end, journal = self._run, self._end, self._run.journal
        is_over, result, step = journal.is_over, None, 0
        while result is None:
            batch = Batch(run, step, is_history=is_over or step + 1 in journal.replies)
            if step in journal.changes:
                self._window.replay(step)
            try:
                if step in journal.replies:
                    reply = Reply.load(journal.replies[step])
                    self._call_ids.update(call.id for call in reply.calls)
                elif journal.is_closed:
                    return end.closed()
                elif limit := self._budget.exceeded(step):
                    return end.at_limit(*limit)
                else:
                    reply = await self._ask(step, batch)
                end.text, calls = self._paused_text + reply.answer, reply.calls
                if calls and self._listener:
                    await self._listener.caught_up()
                outcomes = await batch.run(calls, reply.finish) if calls else []
            finally:
                if batch.has_tasks:
                    await batch.close()
            result = await (
                self._after_calls(step, reply, calls, outcomes) if calls else self._after_words(step, reply)
            )
            step += 1
        return result

    async def _ask(self, step: int, batch: Batch) -> Reply:
        run, model, request = self._run, self._model, self._request
        if is_braking():
            await asyncio.sleep(0)  # So that the cancel comes before the request.
        if self._offered is None:
            run.journal.mark("running")
        if self._listener:
            self._listener.emit(StepStarted(run.journal.run_id, step))
            await self._listener.caught_up()
        # Forced for ever, the model could never answer.
        request.tool_choice = AUTO if step and run.may_call else self._choice
        if self._window.needs_preparing:
            await self._window.prepare(step)
        began = time.perf_counter()
        relay = Relay(run, step, batch, self._output, self._end.warnings)
        reply = await self._reply(step, relay)
        if self._output and self._listener:
            relay.show_partial(self._output)
        run.window = run.window or model.window  # Some models know theirs only once they have loaded.
        reply.model = reply.model or model.name
        if self._text_calls and not reply.calls and run.may_call and has_markup(reply.text, request.tools.sizes):
            words, calls = split_markup(reply.text, request.tools.sizes)
            reply.parts = [*(part for part in reply.parts if not isinstance(part, Text)), Text(words), *calls]
        for call in reply.parts:
            if type(call) is ToolCall:
                while not call.id or call.id in self._call_ids:
                    call.id = short_id(f"{call.id}/{len(self._call_ids)}")
                self._call_ids.add(call.id)
        record = reply.dump()
        record["seconds"], record["request_bytes"] = time.perf_counter() - began, self._window.size
        if self._offered is not request.tools:
            record["offered"], self._offered = request.tools.sizes, request.tools
        run.journal.record("reply", str(step), record)
        return reply

    async def _reply(self, step: int, relay: Relay, *, may_compact: bool = True) -> Reply:
        model, request = self._model, self._request
        try:
            return await traced_reply(self._run, model, request, model.reply(request, relay.pass_on))
        except ModelError as error:
            if not is_too_long(error):
                raise
            if not (may_compact and await self._window.make_room(step, error)):
                raise self._window.too_large(str(error), error.status) from error
            relay.pass_on(Retrying(f"{error} Trying again with a shorter history.", 0))
        return await self._reply(step, relay, may_compact=False)

    async def _after_calls(
        self, step: int, reply: Reply, calls: list[ToolCall], outcomes: list[Outcome]
    ) -> Result[Any] | None:
        end, last_word = self._end, None
        end.outcomes += outcomes
        self._paused_text = ""
        for outcome in outcomes:
            if outcome.status == "pending":
                limit = None if any(each.request for each in outcomes) else self._run.spending.exceeded()
                return end.at_limit(*limit) if limit else end.pause(outcomes)
            last_word = last_word or (outcome if outcome.ends_run else None)
        self._window.add(step, reply, outcomes)
        self._budget.count_calls(calls, outcomes)
        if reply.finish == "refusal":
            return end.unfinished("refusal")
        if last_word and not any(went_otherwise(self._run.journal, it) for it in outcomes if it is not last_word):
            return await (
                self._answers.from_tool(last_word) if self._answers else end.answer(last_word.text, last_word.value)
            )
        if self._answers and any(call.name == ANSWER_TOOL for call in calls):
            if reply.finish == "length":
                return end.unfinished("length")
            answer = " ".join(call.arguments for call in calls if call.name == ANSWER_TOOL)
            if (
                self._recheck
                and all(it.status == "ok" for it in outcomes)
                and await self._recheck.sends_back(step, answer)
            ):
                return None
            return await self._answers.in_calls(step, calls, outcomes)
        return None

    async def _after_words(self, step: int, reply: Reply) -> Result[Any] | None:
        end = self._end
        self._window.add(step, reply, [])
        if reply.finish in ("length", "refusal"):
            return end.unfinished(reply.finish)
        if reply.finish == "invalid" and self._answers:
            return await self._answers.failed(step, "", "The provider says that it is malformed.")
        if reply.finish != "stop" or reply.is_commentary:
            if reply.finish == "pause":
                self._paused_text = end.text
            else:
                self._budget.count_calls([], [])  # Nothing new, so it counts towards `repeats`.
            return None
        self._paused_text = ""
        if self._request.tools.specs and has_markup(end.text, self._request.tools.sizes):
            end.warn(_MARKUP_WARNING)
        if self._recheck and await self._recheck.sends_back(step, end.text):
            return None
        return await (
            self._answers.in_words(step, end.text) if self._answers else end.answer(end.text, end.shown(end.text))
        )
