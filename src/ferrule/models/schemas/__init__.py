"""One compiler from a tool's JSON Schema to what each provider takes.

A compiled schema only guides the model: arguments are always checked against the original. So a rule that a
provider cannot express may be put into words, but no value that the original takes may be ruled out.
"""

from ferrule.models.schemas.compiler import CompiledTool, compile_tools
from ferrule.models.schemas.compress import for_prompt, tidy
from ferrule.models.schemas.strict import Obstacle
from ferrule.models.schemas.subsets import CLAUDE, CLAUDE_RAISED, GEMINI, OPENAI, Subset

__all__ = [
    "CLAUDE",
    "CLAUDE_RAISED",
    "GEMINI",
    "OPENAI",
    "CompiledTool",
    "Obstacle",
    "Subset",
    "compile_tools",
    "for_prompt",
    "tidy",
]
