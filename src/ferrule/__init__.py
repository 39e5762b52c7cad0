"""Say once what a tool does to the world, and validation, scheduling, approval and crash safety follow."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ferrule.agent import Agent, Result
    from ferrule.errors import FerruleError, ToolError
    from ferrule.frames import untrusted
    from ferrule.media import File, Image
    from ferrule.pages import visible_text
    from ferrule.policy import Decision, Request
    from ferrule.runtime import Limits, Outcome, Runtime
    from ferrule.tools import Amount, Context, Destination, Free, Secret, Target, Tool, Trusted, tool
else:

    def __getattr__(name: str) -> object:
        """The names are loaded on first use, so that `ferrule --help` and the pytest plugin wait for none."""
        homes = ("errors", "frames", "media", "pages", "tools", "policy", "runtime", "agent")
        for home in homes if name in __all__ else ():
            if found := getattr(importlib.import_module(f"ferrule.{home}"), name, None):
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'ferrule' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Agent",
    "Amount",
    "Context",
    "Decision",
    "Destination",
    "FerruleError",
    "File",
    "Free",
    "Image",
    "Limits",
    "Outcome",
    "Request",
    "Result",
    "Runtime",
    "Secret",
    "Target",
    "Tool",
    "ToolError",
    "Trusted",
    "tool",
    "untrusted",
    "visible_text",
]
