"""LangChain, with no checkpointer."""

from langchain.agents import create_agent
from langchain.chat_models import BaseChatModel
from langchain.messages import AIMessageChunk
from langchain.tools import tool
from langchain_openai import ChatOpenAI

from ..script import MODEL
from ..tools import Tool
from . import MAX_TOKENS, Base


def model(protocol: str) -> BaseChatModel:
    if protocol == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=MODEL, max_tokens=MAX_TOKENS)
    return ChatOpenAI(model=MODEL, use_responses_api=protocol == "openai")


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        self.agent = create_agent(model(protocol), [tool(function, parse_docstring=True) for function in tools])

    async def run(self, prompt: str) -> str:
        state = await self.agent.ainvoke({"messages": [("user", prompt)]})
        return state["messages"][-1].text

    async def stream(self, prompt: str) -> list[str]:
        messages = self.agent.astream({"messages": [("user", prompt)]}, stream_mode="messages")
        return [chunk.content async for chunk, _ in messages if isinstance(chunk, AIMessageChunk) and chunk.content]
