"""Stands in for the network, so that prompt formats can be tested without torch."""

from collections.abc import Iterator

from ferrule.models import Message, Offer, Reply, ToolCall, ToolResult, ToolResults, ToolSpec
from ferrule.models.local.writer import Prompt

OFFER = Offer(
    [
        ToolSpec(
            name,
            f"Does {name}.",
            {"properties": {key: {"type": "string"}}, "type": "object", "additionalProperties": False},
        )
        for name, key in [("weather", "city"), ("calculate", "expression")]
    ]
)


class ScriptedWriter:
    """Writes each text in turn, a character at a time."""

    def __init__(self, *texts: str, odds: float = 0) -> None:
        self._texts, self._odds = iter(texts), odds
        self.prompts: list[Prompt] = []
        self.written = ""

    def write(self, prompt: Prompt) -> Iterator[str]:
        self.prompts.append(prompt)
        for character in next(self._texts):
            self.written += character
            yield character

    def log_odds(self, prompt: Prompt, first: str, second: str) -> float:
        return self._odds


def called(name: str, arguments: str, content: str, *, is_error: bool = False) -> list[Message]:
    return [Reply([ToolCall("c", name, arguments)]), ToolResults([ToolResult("c", name, content, is_error)])]
