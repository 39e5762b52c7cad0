"""A conversation regrouped by question, for a model that was never taught to read tool results."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ferrule.frames import unframed
from ferrule.models.arguments import parsed_arguments
from ferrule.models.messages import Message, Reply, ToolCall, ToolResult, UserMessage
from ferrule.text import call_text, shorten

_FINAL_ERROR = re.compile(r'\{\s*"error":\s*"(?:denied|expired|blocked|duplicate|unknown)"')


@dataclass(frozen=True, slots=True)
class Step:
    call: ToolCall
    result: ToolResult

    @property
    def is_final(self) -> bool:
        """A person or a guardrail said no, or the call may have taken effect. A variation must not be tried."""
        return self.result.is_error and _FINAL_ERROR.match(self.result.content) is not None

    def without_frame(self) -> Step:
        """Framed text stays in its quotes, so it cannot pass for a line of the prompt."""
        content = unframed(self.result.content, is_json=True)
        if content != self.result.content:
            with contextlib.suppress(ValueError, KeyError):
                content += f" [{json.loads(self.result.content)['note']}]"
        return Step(self.call, replace(self.result, content=content))

    def __str__(self) -> str:
        arguments = parsed_arguments(self.call.arguments)
        asked = call_text(self.call.name, shorten(self.call.arguments, 200) if arguments is None else arguments)
        verb = "failed:" if self.result.is_error else "returned"
        return f"{asked} {verb} {self.result.content}"


@dataclass(slots=True)
class Exchange:
    """A question, the calls made for it so far, and its answer once there is one."""

    question: str
    batches: list[list[Step]] = field(default_factory=list)
    answer: str = ""

    def __str__(self) -> str:
        return f"{self.question}\n{report(self.steps)}\n{self.answer}"

    @property
    def steps(self) -> list[Step]:
        return [step for batch in self.batches for step in batch]

    @property
    def successes(self) -> list[Step]:
        return [step for step in self.steps if not step.result.is_error]

    @property
    def fresh_failures(self) -> list[Step]:
        return [step for batch in self.batches[-1:] for step in batch if step.result.is_error]

    @property
    def listed(self) -> list[ToolCall]:
        """The calls that the model's list begins with. After a failure it starts anew, with those it corrects."""
        return [] if self.fresh_failures else [step.call for step in self.successes]

    @property
    def standing_failures(self) -> list[Step]:
        """The failures after which the same tool was not tried again."""
        last_tried = {step.call.name: index for index, batch in enumerate(self.batches) for step in batch}
        return [
            step
            for index, batch in enumerate(self.batches)
            for step in batch
            if step.result.is_error and last_tried[step.call.name] == index
        ]


def report(steps: list[Step]) -> str:
    return "\n".join(map(str, steps))


def exchanges_of(messages: Sequence[Message]) -> list[Exchange]:
    exchanges = [] if messages and isinstance(messages[0], UserMessage) else [Exchange("")]
    calls: list[ToolCall] = []
    for message in messages:
        if isinstance(message, UserMessage):
            exchanges.append(Exchange(message.text))
        elif isinstance(message, Reply):
            calls, exchanges[-1].answer = message.calls, message.text
        else:
            exchanges[-1].batches.append(list(map(Step, calls, message.results)))
    return exchanges
