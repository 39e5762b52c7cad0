"""Agno."""

from agno.agent import Agent
from agno.models.base import Model
from agno.models.openai import OpenAIChat, OpenAIResponses
from agno.run.agent import RunContentEvent

from ..script import MODEL
from ..tools import Tool
from . import Base


def model(protocol: str) -> Model:
    if protocol == "anthropic":
        from agno.models.anthropic import Claude

        return Claude(id=MODEL)
    return OpenAIResponses(id=MODEL) if protocol == "openai" else OpenAIChat(id=MODEL)


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        self.agent = Agent(model=model(protocol), tools=tools, telemetry=False)

    async def run(self, prompt: str) -> str:
        return (await self.agent.arun(prompt)).content

    async def stream(self, prompt: str) -> list[str]:
        events = self.agent.arun(prompt, stream=True)
        return [event.content async for event in events if isinstance(event, RunContentEvent) and event.content]
