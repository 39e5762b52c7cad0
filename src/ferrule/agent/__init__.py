"""The loop."""

from ferrule.agent.agent import Agent
from ferrule.agent.result import Result

__all__ = ["Agent", "Result"]
