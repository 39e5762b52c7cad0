"""The stage that calls the function: timeout, retries, and what each way of ending means."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ferrule.backoff import backoff
from ferrule.errors import ToolError
from ferrule.policy.rules import is_true
from ferrule.runtime.admit import rebind
from ferrule.runtime.attempt import Attempt, Exit
from ferrule.runtime.cutting import cut
from ferrule.runtime.faults import Fault, classify
from ferrule.runtime.hooks import context_for, log_fault, tool_failed
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.progress import CallProgress, CallStarted
from ferrule.runtime.provenance import label_source
from ferrule.runtime.quotas import count_again, count_from_start, is_held_up
from ferrule.runtime.results import looks_like_error, render, scrub
from ferrule.runtime.run import Call
from ferrule.text import encodable
from ferrule.tools import Context

_LONGEST_WAIT = 30

UNKNOWN_ADVICE = "Do not repeat it. Check with a tool that only reads, or tell the user that it needs checking."


class Work(NamedTuple):
    """What to call for a call: its tool, or that tool's undo."""

    start: Callable[[dict[str, Any], Context | None], Any]
    is_async: bool
    wants_context: bool
    failed: Callable[[Any], object] | None
    may_retry: bool


class Execution:
    """All attempts at one call."""

    context: Context | None = None
    on_late: Callable[[Outcome], None] | None = None
    ended: threading.Event | None = None
    """If the function was still going when the wait for it ended, this tells when it stops."""
    timed_out = has_started = False
    _held_back = ""
    _yielded_bytes = 0.0

    def __init__(self, call: Call, work: Work | None = None) -> None:
        tool, signature = call.tool, call.tool.signature
        may_retry = not call.is_write or (tool.idempotent and tool.effect != "code")
        self._work = work or Work(tool.invoke, signature.is_async, bool(signature.contexts), tool.failed, may_retry)
        self._call, self._loop = call, asyncio.get_running_loop()

    async def prepare(self) -> None:
        """Whatever can fail before the function starts, so that no intent is recorded in vain."""
        if self._work.wants_context or self._call.tool.secrets:
            self.context = await context_for(self._call, progress=self._report_progress)

    async def run(self) -> Outcome:
        call = self._call
        run, tool = call.run, call.tool
        doubt: Outcome | None = None
        async with contextlib.nullcontext() if call.is_write else run.slots:  # A write took one before its intent.
            if call.counted and is_held_up(call.counted) and (refusal := await count_again(call, call.counted[0])):
                outcome = Outcome.failure(refusal)
                outcome.tool = tool.name
                return outcome
            if run.emit:
                is_early = call.confirmed is not None and not call.confirmed.done()
                shown = {} if tool.name == run.answer_tool else call.arguments.data
                run.emit(CallStarted(call.key, tool.name, shown, is_early))
            began, count, self.has_started = time.perf_counter(), 0, True
            while True:
                attempt, count = self._attempt(is_retry=count > 0, is_in_doubt=doubt is not None), count + 1
                try:
                    end = await attempt.run(tool.timeout)
                finally:
                    self.ended = attempt.watch() if attempt.is_running else None
                outcome, fault = self._interpret(end, attempt.partial if end.value is None else None)
                if fault is None:
                    break
                self.timed_out |= end.timed_out or isinstance(end.error, TimeoutError)
                doubt = outcome if outcome.status == "unknown" else doubt
                if (delay := self._delay_before_retry(count, fault, end)) is None:
                    outcome = doubt or outcome  # A later rejection does not undo an earlier attempt.
                    break
                call.details.setdefault("retries", []).append({"at": time.time(), "code": outcome.code, "wait": delay})
                await asyncio.sleep(delay)
        self._account(count, time.perf_counter() - began)
        return outcome

    def _delay_before_retry(self, attempts: int, fault: Fault, end: Exit) -> float | None:
        if not (self._work.may_retry and fault.transient) or attempts > self._call.tool.retries or self._yielded_bytes:
            return None
        # Its own timeout is worth one more wait, but not while a write is still going.
        if end.timed_out and (attempts > 1 or (self._call.is_write and self.ended)):
            return None
        delay = fault.retry_after or backoff(attempts - 1, first=0.1, longest=5)
        return delay if delay <= _LONGEST_WAIT else None

    def _attempt(self, *, is_retry: bool, is_in_doubt: bool) -> Attempt:
        call = self._call
        if is_retry:
            rebind(call, call.arguments.data)  # The last attempt may have changed its arguments.
            self.context = self.context and dataclasses.replace(self.context, cancelled=threading.Event())
        start = self._start if call.is_write or call.counted else self._work.start
        return Attempt(
            functools.partial(start, call.arguments.values, self.context),
            self._work.is_async,
            on_item=self._on_item,
            on_size=self._count,
            on_late=self.on_late and functools.partial(self._on_late, is_in_doubt),
            stop=self.context.cancelled if self.context else None,
        )

    def _start(self, values: dict[str, Any], context: Context | None) -> Any:
        """The lease is looked at in the function's own thread or task, so that nothing can come between the two."""
        call, journal = self._call, self._call.run.journal
        if call.counted:
            count_from_start(call)
        if call.is_write and not journal.store.holds(journal.run_id):
            message = f"{call.name} did not take effect: its process stalled before it could start."
            raise ToolError(message, "not_applied", "It is safe to call it again.")
        return self._work.start(values, context)

    def _on_late(self, was_in_doubt: bool, end: Exit) -> None:
        outcome = self._interpret(end, None)[0]
        if self.on_late and (outcome.status == "ok" or (outcome.status == "error" and not was_in_doubt)):
            self.on_late(outcome)

    def _account(self, attempts: int, seconds: float) -> None:
        tool, details = self._call.tool, self._call.details
        details["seconds"] = details.get("seconds", 0) + seconds
        details.setdefault("began", time.time() - seconds)  # Its result may be recorded later, if it started early.
        if attempts > 1:
            details["attempts"] = details.get("attempts", 0) + attempts
        if tool.price or tool.price_per_second:
            unpaid = attempts - self._call.is_write  # A write's first attempt is priced in its intent.
            details["cost"] = details.get("cost", 0) + tool.price * unpaid + tool.price_per_second * seconds
        if tool.tags:
            details["tags"] = tool.tags
        if self._held_back:
            self._emit(self._held_back)

    def _interpret(self, end: Exit, partial: Any) -> tuple[Outcome, Fault | None]:
        call = self._call
        run, tool = call.run, call.tool
        fault = None
        if end.error is None and not end.timed_out:
            outcome = render(end.value, run.limits.result_bytes, end.survey)
            if self._work.failed:
                outcome = self._judge(outcome, self._work.failed)
            else:
                outcome.looks_failed = looks_like_error(end.value)
        else:
            fault = Fault(transient=True) if end.error is None else classify(end.error)
            outcome = self._failure(end.error, fault, partial)
        outcome.tool = tool.name
        if fault is None or partial is not None or isinstance(end.error, ToolError):
            label_source(outcome, tool)
        return scrub(outcome, run.scrubber), fault

    def _judge(self, outcome: Outcome, failed: Callable[[Any], object]) -> Outcome:
        try:
            if not is_true(failed(outcome.value)):
                return outcome
        except Exception as error:
            return self._failure(error, Fault(), None)
        failure = Outcome.failure(ToolError(outcome.text))
        failure.value, failure.is_secret = outcome.value, outcome.is_secret
        return failure

    def _failure(self, error: BaseException | None, fault: Fault, partial: Any) -> Outcome:
        call = self._call
        run, name = call.run, call.tool.name
        so_far = None if partial is None else render(partial, run.limits.result_bytes)
        more = {"partial_output": so_far.text} if so_far else {}
        is_unknown = call.is_write and not fault.rejected
        if isinstance(error, ToolError):
            report = ToolError(
                cut(encodable(str(error.message)), run.limits.result_bytes), error.code, error.suggestion
            )
        elif error is None:
            report = ToolError(
                f"{name} did not finish in {call.tool.timeout:g} s.",
                "timeout",
                "Try less at once, or another way.",
            )
        else:
            report = tool_failed(call, error, fault.status, may_pass=fault.transient)
        if is_unknown:
            report = ToolError(f"{report.message} It may or may not have taken effect.", "unknown", UNKNOWN_ADVICE)
        outcome = Outcome.failure(report, "unknown" if is_unknown else "error", **more)
        outcome.value, outcome.is_secret = partial, bool(so_far and so_far.is_secret)
        if error is not None and not isinstance(error, ToolError):
            # A fault that may pass is in the outcome and the journal, and would be logged for each attempt.
            level = logging.INFO if fault.transient and not is_unknown else logging.ERROR
            outcome.details["traceback"] = log_fault(run, call.key, f"The tool {name}", error, level)
        return outcome

    def _on_item(self, item: Any) -> None:
        run = self._call.run
        text = item if isinstance(item, str) else render(item, run.limits.result_bytes).text + "\n"
        self._count(len(text))
        if run.emit and not run.setup.policy.guards_results:  # A guardrail may yet refuse it.
            shown, self._held_back = run.scrubber.split(self._held_back + encodable(text))
            self._emit(shown)

    def _count(self, size: float) -> None:
        self._yielded_bytes += size + 64  # An item costs memory even when it is empty.
        if self._yielded_bytes > (most := self._call.run.limits.result_bytes):
            problem = f"The output passed the limit of {most:,} bytes, so it was stopped."
            if self._call.is_write:
                raise OverflowError(problem)
            raise ToolError(problem, "result_too_large", "Ask for less.")

    def _report_progress(self, message: str) -> None:
        self._emit(self._call.run.scrubber(encodable(str(message))))

    def _emit(self, text: str) -> None:
        call = self._call
        if call.run.emit and text:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(call.run.emit, CallProgress(call.key, call.tool.name, text))
