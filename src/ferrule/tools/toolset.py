"""The `Toolset` protocol."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from ferrule.tools.tool import Tool


@runtime_checkable
class Toolset(Protocol):
    """A source of tools that is asked again at the start of each run or batch, such as a server."""

    async def list_tools(self) -> Sequence[Tool[..., Any]]:
        """The tools that it has now, in any order. Returning the same objects again saves encoding them."""
