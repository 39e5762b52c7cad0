"""Ferrule, on its defaults but for the step limit and offering every tool, as the peers do."""

from ferrule import Agent, Limits, tool
from ferrule.events import TextDelta

from ..script import MODEL
from ..tools import Tool
from . import MAX_STEPS, Base


def model(protocol: str) -> str:
    # On Bedrock the name decides whether tools are strict and cache points are sent.
    return f"bedrock:us.anthropic.claude-{MODEL}-v1:0" if protocol == "bedrock" else f"{protocol}:{MODEL}"


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        reads = [tool(effect="read")(function) for function in tools]
        self.agent = Agent(model(protocol), reads, limits=Limits(steps=MAX_STEPS), select=False)

    async def run(self, prompt: str) -> str:
        return (await self.agent.run(prompt)).output

    async def stream(self, prompt: str) -> list[str]:
        return [event.text async for event in self.agent.stream(prompt) if isinstance(event, TextDelta)]
