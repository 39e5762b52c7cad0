"""The function behind a server's tool: it adds the hidden arguments, and makes the result a value."""

# Annotations are not postponed here: evaluating those of `run` again for each tool took a fifth of a listing.
import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ferrule.errors import ToolError
from ferrule.mcp.content import value_of
from ferrule.mcp.credentials import Masks, masked
from ferrule.text import Json
from ferrule.tools import Context, Tool

logger = logging.getLogger("ferrule")

Caller = Callable[[str, Tool[..., Any], Json, Callable[[str], None]], Awaitable[Json]]
Finder = Callable[[str], Awaitable[Tool[..., Any] | None]]


@dataclass(eq=False)
class Handler:
    _name: str
    hidden: Json
    _call: Caller
    _find: Finder
    _masks: Masks
    _refusals: Sequence[str]
    tool: Tool[..., Any] = field(init=False)

    async def is_current(self) -> bool:
        latest = await self._find(self._name)
        return latest is not None and latest.fingerprint == self.tool.fingerprint

    async def injected(self, context: Context) -> Json:
        return {name: await _injected(name, value, context) for name, value in self.hidden.items() if callable(value)}

    async def run(self, arguments: Json, context: Context) -> Any:
        made = await self.injected(context)
        arguments |= self.hidden | made
        if not (made and (mask := self._masks.learn(made)).secrets):  # The run knows of all other credentials.
            return value_of(await self._call(self._name, self.tool, arguments, context.progress), self._refusals)
        try:
            result = await self._call(self._name, self.tool, arguments, lambda said: context.progress(mask(said)))
        except ToolError as error:
            raise type(error)(mask(error.message), error.code, error.suggestion, error.retryable) from None
        return value_of(masked(result, mask), self._refusals)


async def _injected(name: str, function: Callable[[Context], Any], context: Context) -> Any:
    """Without it, the call would be wider than meant: for every tenant, say."""
    try:
        value = function(context)
        value = await value if inspect.isawaitable(value) else value
    except ToolError:
        raise
    except Exception as error:
        logger.error("Injecting %s raised %s", name, type(error).__name__)  # Its message may hold a secret.
        value = None
    if value is None:
        advice = "Tell the user that this cannot be done right now."
        raise ToolError("A hidden argument has no value for this user, so nothing ran.", "check_failed", advice)
    return value
