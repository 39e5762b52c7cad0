"""Ferrule, on its defaults but for the step limit and offering every tool, as the peers do."""

from ferrule import Agent, Limits, tool
from ferrule.events import TextDelta

from ..script import MODEL
from ..tools import Tool
from . import MAX_STEPS, Base


def model() -> str:
    return f"openai-chat:{MODEL}"


class Contender(Base):
    def __init__(self, tools: list[Tool]) -> None:
        reads = [tool(effect="read")(function) for function in tools]
        self.agent = Agent(model(), reads, limits=Limits(steps=MAX_STEPS), select=False)

    async def run(self, prompt: str) -> str:
        return (await self.agent.run(prompt)).output

    async def stream(self, prompt: str) -> list[str]:
        return [event.text async for event in self.agent.stream(prompt) if isinstance(event, TextDelta)]
