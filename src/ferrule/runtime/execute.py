"""The stage that calls the function: timeout, retries, and what each way of ending means."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

from ferrule.backoff import backoff
from ferrule.errors import ToolError
from ferrule.runtime.attempt import Attempt, Ending
from ferrule.runtime.faults import Fault, classify
from ferrule.runtime.hooks import context_for, log_fault
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.progress import CallProgress, CallStarted
from ferrule.runtime.results import render, scrub
from ferrule.runtime.run import Call
from ferrule.text import encodable
from ferrule.tools import Context

_LONGEST_WAIT = 30

UNKNOWN_ADVICE = "Do not repeat it. Check with a tool that only reads, or tell the user that it needs checking."


class Execution:
    """All attempts at one call."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._loop = asyncio.get_running_loop()
        self._context: Context | None = None
        self._held_back = ""
        self._yielded_bytes = 0
        self.start: Callable[[Context | None], Any] = functools.partial(call.tool.invoke, call.arguments.values)
        self.is_async = call.tool.signature.is_async
        self.wants_context = bool(call.tool.signature.contexts)
        self.failed = call.tool.failed
        self.may_retry = not call.is_write or (call.tool.idempotent and call.tool.effect != "code")
        self.on_late: Callable[[Outcome], None] | None = None
        self.ended: threading.Event | None = None
        """If the function was still going when the wait for it ended, this tells when it stops."""

    async def prepare(self) -> None:
        """Whatever can fail before the function starts, so that no intent is recorded in vain."""
        if self.wants_context or self._call.tool.secrets:
            self._context = await context_for(self._call, progress=self._report_progress)

    async def run(self) -> Outcome:
        call = self._call
        run, tool = call.run, call.tool
        doubt: Outcome | None = None
        async with run.slots:
            if run.emit:
                run.emit(
                    CallStarted(
                        call.key, tool.name, call.arguments.data, bool(call.confirmed and not call.confirmed.done())
                    )
                )
            began = time.perf_counter()
            for count in itertools.count(1):
                attempt = self._attempt(doubt)
                try:
                    ending = await attempt.run(tool.timeout)
                finally:
                    self.ended = attempt.watch() if attempt.is_running else None
                outcome, fault = self._interpret(ending, attempt.partial if ending.value is None else None)
                if fault is None:
                    break
                if outcome.status == "unknown":
                    doubt = outcome
                delay = fault.retry_after or backoff(count - 1, first=0.1, longest=5)
                # Its own timeout is worth one more wait, but not while a write is still going.
                is_hopeless = ending.timed_out and (count > 1 or (call.is_write and self.ended is not None))
                is_final = count > tool.retries or is_hopeless or self._yielded_bytes or delay > _LONGEST_WAIT
                if is_final or not self.may_retry or not fault.transient:
                    outcome = doubt or outcome  # A later rejection does not undo an earlier attempt.
                    break
                await asyncio.sleep(delay)
        self._account(count, time.perf_counter() - began)
        return outcome

    def _attempt(self, doubt: Outcome | None) -> Attempt:
        if self._context and self._context.cancelled.is_set():
            self._context = dataclasses.replace(self._context, cancelled=threading.Event())
        attempt = Attempt(functools.partial(self.start, self._context), self.is_async)
        attempt.is_tool, attempt.on_item = True, self._on_item
        attempt.stop = self._context.cancelled if self._context else None
        if self.on_late:
            attempt.on_late = functools.partial(self._on_late, doubt is not None)
        return attempt

    def _on_late(self, was_in_doubt: bool, ending: Ending) -> None:
        outcome = self._interpret(ending, None)[0]
        if self.on_late and (outcome.status == "ok" or (outcome.status == "error" and not was_in_doubt)):
            self.on_late(outcome)

    def _account(self, attempts: int, seconds: float) -> None:
        tool, details = self._call.tool, self._call.details
        details["seconds"] = details.get("seconds", 0) + seconds
        if attempts > 1:
            details["attempts"] = details.get("attempts", 0) + attempts
        if tool.price or tool.price_per_second:
            details["cost"] = details.get("cost", 0) + tool.price * attempts + tool.price_per_second * seconds
        if tool.tags:
            details["tags"] = tool.tags
        if self._held_back:
            self._emit(self._held_back)

    def _interpret(self, ending: Ending, partial: Any) -> tuple[Outcome, Fault | None]:
        call = self._call
        run, tool = call.run, call.tool
        fault = None
        if ending.error is None and not ending.timed_out:
            outcome = render(ending.value, run.limits.result_bytes)
            if self.failed:
                outcome = self._judge(outcome, self.failed)
        else:
            fault = Fault(transient=True) if ending.error is None else classify(ending.error)
            outcome = self._failure(ending.error, fault, partial)
        outcome.tool = tool.name
        if fault is None or partial is not None or isinstance(ending.error, ToolError):
            outcome.details["untrusted"] = not tool.trusted
        return scrub(outcome, run.scrubber), fault

    def _judge(self, outcome: Outcome, failed: Callable[[Any], object]) -> Outcome:
        try:
            if not failed(outcome.value):
                return outcome
        except Exception as error:
            return self._failure(error, Fault(), None)
        failure = Outcome.failure(ToolError(outcome.text))
        failure.value = outcome.value
        return failure

    def _failure(self, error: BaseException | None, fault: Fault, partial: Any) -> Outcome:
        call = self._call
        run, name = call.run, call.tool.name
        more = {} if partial is None else {"partial_output": render(partial, run.limits.result_bytes).text}
        is_unknown = call.is_write and not fault.rejected
        if isinstance(error, ToolError):
            report = error
        elif error is None:
            report = ToolError(
                f"{name} did not finish in {call.tool.timeout:g} s.",
                "timeout",
                "Try less at once, or another way.",
            )
        else:
            status = f" (HTTP {fault.status})" if fault.status else ""
            report = ToolError(
                f"{name} raised {type(error).__name__}{status}. Reference: {run.journal.run_id}#{call.key}.",
                "tool_failed",
                "It may work later." if fault.transient else "Try another way, or tell the user that it failed.",
            )
        if is_unknown:
            report = ToolError(f"{report.message} It may or may not have taken effect.", "unknown", UNKNOWN_ADVICE)
        outcome = Outcome.failure(report, "unknown" if is_unknown else "error", **more)
        outcome.value = partial
        if error is not None and not isinstance(error, ToolError):
            outcome.details["traceback"] = log_fault(run, call.key, f"The tool {name}", error)
        return outcome

    def _on_item(self, item: Any) -> None:
        run = self._call.run
        text = item if isinstance(item, str) else render(item, run.limits.result_bytes).text + "\n"
        self._yielded_bytes += len(text) + 64  # An item costs memory even when it is empty.
        if self._yielded_bytes > run.limits.result_bytes:
            problem = f"The output passed the limit of {run.limits.result_bytes:,} bytes, so it was stopped."
            raise (
                OverflowError(problem)
                if self._call.is_write
                else ToolError(problem, "result_too_large", "Ask for less.")
            )
        if run.emit:
            shown, self._held_back = run.scrubber.split(self._held_back + encodable(text))
            self._emit(shown)

    def _report_progress(self, message: str) -> None:
        self._emit(self._call.run.scrubber(encodable(str(message))))

    def _emit(self, text: str) -> None:
        call = self._call
        if call.run.emit and text:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(call.run.emit, CallProgress(call.key, call.tool.name, text))
