"""Passes on what a model reports while it answers: calls to the batch, and the rest to whoever watches."""

from __future__ import annotations

from typing import Any

from ferrule.agent.events import PartialOutput
from ferrule.agent.output import ANSWER_TOOL, OutputType
from ferrule.invisible import inert
from ferrule.models import ToolCall
from ferrule.models.model import ArgumentsDelta, Delta, Notice, Retrying, TextDelta, ThinkingDelta
from ferrule.runtime.batch import Batch
from ferrule.runtime.run import Run


class Relay:
    _last: Any = None
    _size = _parsed_size = 0

    def __init__(self, run: Run, step: int, batch: Batch, output: OutputType | None, warnings: list[str]) -> None:
        self._run, self._step, self._batch, self._output = run, step, batch, output
        self._warnings = warnings
        self._pieces: list[str] = []

    def pass_on(self, delta: Delta) -> None:
        run = self._run
        if type(delta) is ToolCall:
            self._batch.offer(delta)
            return
        if type(delta) is Retrying:
            self._batch.discard_early()
            self._restart()
            if not delta.delay:  # Not a wait: the request was changed, or went to another model.
                self._warnings.append(delta.reason)
            run.journal.record("note", f"{run.journal.prefix}{self._step}", {"retried": delta.reason})
        # Words that a guardrail may yet refuse are not streamed.
        if run.emit is None or (run.setup.policy.guards_output and not isinstance(delta, Retrying | Notice)):
            return
        if type(delta) is not ArgumentsDelta:
            if run.journal.trail.is_steered and isinstance(delta, TextDelta | ThinkingDelta):
                run.emit(type(delta)(inert(delta.text)))
            else:
                run.emit(delta)
            if self._output and type(delta) is TextDelta:
                self._add(delta.text, self._output)
        elif self._output and delta.tool == ANSWER_TOOL:
            if delta.is_first:
                self._restart()
            self._add(delta.text, self._output)

    def _restart(self) -> None:
        self._pieces, self._last, self._size, self._parsed_size = [], None, 0, 0

    def _add(self, piece: str, output: OutputType) -> None:
        self._pieces.append(piece)
        self._size += len(piece)
        # A long answer is parsed each time it has grown by a part, so the work stays linear.
        if self._size < 4096 or self._size > self._parsed_size * 1.05:
            self.show_partial(output)

    def show_partial(self, output: OutputType) -> None:
        self._parsed_size = self._size
        value = output.partial("".join(self._pieces))
        if value and value != self._last and self._run.emit:
            self._last = value
            self._run.emit(PartialOutput(value))
