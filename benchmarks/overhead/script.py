"""What the model does in a run. The script travels as the prompt, so the server keeps no state."""

import json
from typing import Any, NamedTuple

from .tools import name_of, result_of

MODEL = "scripted"


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]

    @property
    def result(self) -> str:
        return result_of(self.arguments["key"], self.arguments["limit"])


class Script(NamedTuple):
    """`steps` replies that each make `width` calls, then an answer of `words` words."""

    steps: int = 2
    width: int = 1
    words: int = 8
    tools: int = 5
    gap: float = 0.0  # Seconds that the model takes after each call it writes.
    first_delay: float = 0.0  # Seconds that a reply's first tool takes.
    other_delay: float = 0.0
    run: int = 0  # Makes each run's arguments its own, so that no cache can answer.

    @classmethod
    def from_prompt(cls, prompt: str) -> "Script":
        return cls(*json.loads(prompt))

    @property
    def prompt(self) -> str:
        return json.dumps(self)

    @property
    def turns(self) -> int:
        return self.steps + 1

    @property
    def answer(self) -> list[str]:
        """The final text, one word a streamed chunk."""
        return [f"Run{self.run}", *[" word"] * (self.words - 1)]

    def calls(self, step: int) -> list[Call]:
        return [self._call(step, index) for index in range(self.width)]

    def _call(self, step: int, index: int) -> Call:
        key = f"{self.run}_{step}_{index}"
        arguments: dict[str, Any] = {"key": f"item_{key}", "limit": step + 1, "exact": True}
        if delay := self.other_delay if index else self.first_delay:
            arguments["delay"] = delay
        return Call(f"call_{key}", name_of((step + index) % self.tools), arguments)
