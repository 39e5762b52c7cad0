"""From functions and schemas to tools."""

from ferrule.tools.context import Context
from ferrule.tools.destination import Destination
from ferrule.tools.tool import Tool, tool
from ferrule.tools.toolset import Toolset

__all__ = ["Context", "Destination", "Tool", "Toolset", "tool"]
