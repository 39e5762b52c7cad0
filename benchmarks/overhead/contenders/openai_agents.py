"""The OpenAI Agents SDK."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from ..script import MODEL
from ..tools import Tool
from . import MAX_STEPS, Base


def model() -> OpenAIChatCompletionsModel:
    return OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())


class Contender(Base):
    def __init__(self, tools: list[Tool]) -> None:
        set_tracing_disabled(True)
        self.agent = Agent("benchmark", model=model(), tools=[function_tool(function) for function in tools])

    async def run(self, prompt: str) -> str:
        return (await Runner.run(self.agent, prompt, max_turns=MAX_STEPS)).final_output

    async def stream(self, prompt: str) -> list[str]:
        return [
            event.data.delta
            async for event in Runner.run_streamed(self.agent, prompt, max_turns=MAX_STEPS).stream_events()
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta"
        ]
