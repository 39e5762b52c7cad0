"""Say once what a tool does to the world, and validation, scheduling, approval and crash safety follow."""

from ferrule.agent import Agent, Result
from ferrule.errors import FerruleError, ToolError
from ferrule.media import File, Image
from ferrule.policy import Decision, Request
from ferrule.runtime import Limits, Outcome, Runtime
from ferrule.tools import Context, Destination, Tool, tool

__all__ = [
    "Agent",
    "Context",
    "Decision",
    "Destination",
    "FerruleError",
    "File",
    "Image",
    "Limits",
    "Outcome",
    "Request",
    "Result",
    "Runtime",
    "Tool",
    "ToolError",
    "tool",
]
