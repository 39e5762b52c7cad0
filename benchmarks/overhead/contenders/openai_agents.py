"""The OpenAI Agents SDK. It reaches Anthropic only through an adapter: any-llm here, or else LiteLLM."""

import os

from agents import (
    Agent,
    Model,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

from ..script import MODEL
from ..tools import Tool
from . import MAX_STEPS, MAX_TOKENS, Base


def model(protocol: str) -> Model:
    if protocol == "anthropic":
        from agents.extensions.models.any_llm_model import AnyLLMModel

        return AnyLLMModel(f"anthropic/{MODEL}", base_url=os.environ["ANTHROPIC_BASE_URL"])
    return (OpenAIResponsesModel if protocol == "openai" else OpenAIChatCompletionsModel)(MODEL, AsyncOpenAI())


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        set_tracing_disabled(True)
        self.agent = Agent("benchmark", model=model(protocol), tools=[function_tool(each) for each in tools])
        if protocol == "anthropic":
            self.agent.model_settings = ModelSettings(max_tokens=MAX_TOKENS)  # Or any-llm logs a warning every turn.

    async def run(self, prompt: str) -> str:
        return (await Runner.run(self.agent, prompt, max_turns=MAX_STEPS)).final_output

    async def stream(self, prompt: str) -> list[str]:
        return [
            event.data.delta
            async for event in Runner.run_streamed(self.agent, prompt, max_turns=MAX_STEPS).stream_events()
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta"
        ]
