"""Strands Agents.

An agent holds one conversation and runs one prompt at a time, so agents are emptied and used again, and
another is built only when all are busy. Left alone, Strands would open a client for each request and stream
every reply; it is spared both. On Responses and Anthropic it can only stream.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from openai import AsyncOpenAI
from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager
from strands.models import Model
from strands.models.openai import OpenAIModel

from ..script import MODEL
from ..tools import Tool
from . import CHAT, MAX_TOKENS, Base


def model(protocol: str) -> Model:
    if protocol == "anthropic":
        from strands.models.anthropic import AnthropicModel

        return AnthropicModel(model_id=MODEL, max_tokens=MAX_TOKENS)
    if protocol == "openai":
        from strands.models.openai_responses import OpenAIResponsesModel

        return OpenAIResponsesModel(client=AsyncOpenAI(), model_id=MODEL)
    return OpenAIModel(client=AsyncOpenAI(), model_id=MODEL)


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        self.model = model(protocol)
        self.always_streams = protocol != CHAT
        self.tools = [tool(function) for function in tools]
        self.idle: list[Agent] = []

    async def run(self, prompt: str) -> str:
        with self._agent(stream=False) as agent:
            return (await agent.invoke_async(prompt)).message["content"][0]["text"]

    async def stream(self, prompt: str) -> list[str]:
        with self._agent(stream=True) as agent:
            return [event["data"] async for event in agent.stream_async(prompt) if "data" in event]

    @contextmanager
    def _agent(self, *, stream: bool) -> Iterator[Agent]:
        if not self.always_streams:
            self.model.update_config(stream=stream)
        agent = self.idle.pop() if self.idle else self._build()
        yield agent
        agent.messages.clear()
        self.idle.append(agent)

    def _build(self) -> Agent:
        return Agent(
            self.model,
            tools=self.tools,
            callback_handler=None,
            conversation_manager=NullConversationManager(),
        )
