"""Keeps each request inside the model's window: one budget for the instructions, the schemas and the history."""

from __future__ import annotations

from collections.abc import Sequence

import jiter

from ferrule.agent.compaction import Compaction
from ferrule.agent.history import History
from ferrule.agent.meter import ASSUMED_WINDOW
from ferrule.agent.offering import Offering
from ferrule.agent.selection import Selector
from ferrule.errors import ModelError
from ferrule.models import Model, ModelRequest, Reply
from ferrule.models.messages import size_of
from ferrule.models.model import Notice
from ferrule.models.windows import stated_window
from ferrule.runtime import Outcome
from ferrule.runtime.limits import BYTES_PER_TOKEN
from ferrule.runtime.run import Run
from ferrule.store.events import Kind
from ferrule.text import Json

_FOR_THE_REPLY = 0.2
_FOR_SCHEMAS = 0.25
"""The share of the window that selected tools are held to."""
_LEAST_BYTES = 1024
"""The latest step is kept at this size however little room there is, since the model would only repeat it."""


class TooLarge(ModelError):
    """No compaction can make the request fit."""


class Window:
    """Every change that it makes to the request is recorded first, and then read from the record."""

    _wanted: Sequence[str] = ()

    def __init__(self, run: Run, model: Model, selector: Selector, history: History, request: ModelRequest) -> None:
        self._run, self._model, self._history, self._request = run, model, history, request
        self._question: str = run.journal.start["prompt"]
        self._offering = Offering(run, history, selector, model)
        self._instructions_size = size_of(request.instructions or "")
        if request.output:
            self._instructions_size += len(jiter.to_json(request.output))
        request.tools, run.earlier_runs = self._offering.offer(), history.runs

    @property
    def size(self) -> int:
        """Of the next request, in bytes."""
        return self._instructions_size + self._request.tools.size + self._history.size

    def replay(self, step: int) -> None:
        """Make the changes that are on record before this step."""
        for change in self._run.journal.changes[step]:
            self._history.apply(change)
        self._request.tools = self._offering.offer()
        self._measure()

    def add(self, step: int, reply: Reply, outcomes: Sequence[Outcome]) -> None:
        self._history.add(self._run.journal, step, reply, outcomes, self._run.limits.file_bytes)
        self._wanted = self._offering.wanted_after(outcomes) if self._offering.is_selective else ()

    @property
    def needs_preparing(self) -> bool:
        """False for most requests of a small run, which therefore pay for nothing here."""
        history, window = self._history, self._run.limits.window or self._model.window or ASSUMED_WINDOW
        if self._offering.is_selective or history.is_selective or history.needs_reader or history.meter.learned:
            return True
        return 2 * (self.size + history.meter.last_tokens) > window  # Even a token for each byte would leave half.

    def _measure(self) -> int:
        """The window in tokens. Results are cut to their share of it."""
        run, meter = self._run, self._history.meter
        run.window = meter.window(self._model.name, run.limits.window or self._model.window)
        run.bytes_per_token = min(1 / meter.rate, BYTES_PER_TOKEN)
        # A guess must leave room to work in, however long the prompt is.
        return run.window or max(ASSUMED_WINDOW, int(2 * self._fixed_size * meter.rate))

    async def prepare(self, step: int) -> None:
        """Before the model is asked: offer the tools that it needs, and make room if the window is nearly full."""
        history, offering, window = self._history, self._offering, self._measure()
        if offering.is_selective or history.is_selective or history.needs_reader:
            if step == 0 and offering.is_selective and 0 not in self._run.journal.changes:
                forced = self._request.tool_choice.name
                selection = await offering.for_request(self._question, forced, self._for_schemas)
            else:
                selection = await offering.grown(self._question, self._wanted, self._for_schemas)
            self._change("selection", step, selection)
        if (tokens := history.meter.tokens(self.size)) > window * (1 - _FOR_THE_REPLY) and tokens > self._ceiling():
            await self._compact(step, {})
            self._require_fit()

    async def make_room(self, step: int, refusal: ModelError) -> bool:
        """After the provider has refused the request as too long. False if nothing can be taken out."""
        learned = self._history.meter.learn(self._model.name, self.size, self._fixed_size, stated_window(refusal))
        return await self._compact(step, {"learned": learned})

    def too_large(self, finding: str, status: int | None = None) -> TooLarge:
        history, tools = self._history, self._request.tools
        parts = {"the user's messages": history.user_size, f"{len(tools.specs)} tool schemas": tools.size}
        parts |= {"the instructions": self._instructions_size, "calls and answers": history.size - history.user_size}
        rate, finding = max(history.meter.rate, 1 / BYTES_PER_TOKEN), finding.rstrip(".")
        shares = ", ".join(f"{size * rate:,.0f} for {part}" for part, size in parts.items() if size)
        remedies = ["Use a model with a larger window", "shorten the request"]
        remedies.append("start a new conversation" * bool(history.runs))
        remedies.append("offer fewer tools (select=True)" * (tools.size > self.size / 3 and not history.is_selective))
        return TooLarge(
            f"The request is too large for {self._model.name}, and compacting cannot make it fit. {finding}. "
            f"In tokens it is about {shares}. {', or '.join(filter(None, remedies))}. "
            "If the window is not what Ferrule takes it for, set Limits(window=).",
            status=status,
        )

    @property
    def _fixed_size(self) -> int:
        """Of what no compaction removes."""
        return self._instructions_size + self._request.tools.size + self._history.user_size

    @property
    def _for_schemas(self) -> int:
        return int(self._measure() * _FOR_SCHEMAS * self._run.bytes_per_token)

    def _ceiling(self) -> float:
        """The tokens at which the history is compacted. Where little room is left, the reply gets a third of it."""
        window = self._measure()
        return window - min(window * _FOR_THE_REPLY, max(window - self._fixed_size * self._history.meter.rate, 0) / 3)

    def _require_fit(self) -> None:
        """Only a window that is known, and an estimate that errs low, are grounds to refuse without asking."""
        window = self._run.limits.window or self._model.window
        if window and self.size * min(self._history.meter.rate, 1 / BYTES_PER_TOKEN) > window:
            raise self.too_large(f"Its window is {window:,} tokens.")

    async def _compact(self, step: int, record: Json) -> bool:
        history, before = self._history, self.size
        if not history.steps:
            return False
        bytes_per_token = before / max(history.meter.tokens(before), 1)
        await self._select_afresh(step)
        room = most = max(int(self._ceiling() * bytes_per_token) - self._fixed_size, 0)
        if "learned" in record:  # Whatever the estimate says, it was too much.
            room = min(room, (history.size - history.user_size) * 3 // 4)
        record |= await Compaction(self._run, history, self._question, room).plan(max(most * 4 // 5, _LEAST_BYTES))
        if not (record["removed"] or record["shortened"] or "learned" in record):
            return False
        self._change("compaction", step, record)
        await self._select_afresh(step)  # For the reader, and without the tools whose calls have gone.
        if self._run.emit:
            sizes = f"{before / bytes_per_token:,.0f} to {self.size / bytes_per_token:,.0f}"
            self._run.emit(Notice(f"Compacted the history from about {sizes} tokens."))
        return True

    async def _select_afresh(self, step: int) -> None:
        self._change("selection", step, await self._offering.afresh(self._question, self._wanted, self._for_schemas))

    def _change(self, kind: Kind, step: int, record: Json | None) -> None:
        if record:
            self._history.apply(self._run.journal.record(kind, str(step), record))
            self._request.tools = self._offering.offer()
            if kind == "selection" and self._run.emit and self._history.is_selective:
                names = record.get("added") or [spec.name for spec in self._request.tools.specs]
                self._run.emit(Notice(f"{'Also offering' if 'added' in record else 'Offering'} {', '.join(names)}."))
