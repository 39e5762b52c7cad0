"""pydantic-ai."""

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

from ..script import MODEL
from ..tools import Tool
from . import MAX_STEPS, MAX_TOKENS, Base

LIMITS = UsageLimits(request_limit=MAX_STEPS)


def model(protocol: str) -> Model:
    if protocol == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel

        return AnthropicModel(MODEL, settings={"max_tokens": MAX_TOKENS})
    return OpenAIResponsesModel(MODEL) if protocol == "openai" else OpenAIChatModel(MODEL)


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        self.agent = Agent(model(protocol), tools=tools)

    async def run(self, prompt: str) -> str:
        return (await self.agent.run(prompt, usage_limits=LIMITS)).output

    async def stream(self, prompt: str) -> list[str]:
        async with self.agent.run_stream(prompt, usage_limits=LIMITS) as result:
            return [text async for text in result.stream_text(delta=True, debounce_by=None)]
