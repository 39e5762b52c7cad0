"""Functions that go with a tool: its preview, its check, its undo and the like."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from ferrule.errors import ToolDefinitionError
from ferrule.tools.context import Context
from ferrule.tools.signature import Signature


class Companion:
    """Takes by name whichever of the tool's arguments it wants, or all as `arguments`, and a `Context` by type."""

    def __init__(self, role: str, function: Callable[..., Any], available: Collection[str]) -> None:
        if not callable(function):
            raise ToolDefinitionError(f"{role} must be a function, not {function!r}.")
        self._function = getattr(function, "function", function)
        self._signature = Signature(self._function, only_context=True)
        self.is_async = self._signature.is_async
        self.wants_context = bool(self._signature.contexts)
        self._takes_all = False
        self._names = []
        for parameter in self._signature.parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                self._takes_all = True
            elif parameter.name in available or parameter.name == "arguments":
                self._names.append(parameter.name)
            elif parameter.default is parameter.empty:
                raise ToolDefinitionError(
                    f"its {role} function takes {parameter.name!r}, which Ferrule cannot supply. It may take "
                    f"{', '.join([*available, 'arguments'])}, and a parameter annotated as Context."
                )

    def covers(self, name: str) -> bool:
        """Whether it is given this argument."""
        return self._takes_all or name in self._names or "arguments" in self._names

    def __call__(self, arguments: dict[str, Any], extras: Mapping[str, Any], context: Context | None) -> Any:
        known = {"arguments": arguments, **extras, **arguments}
        wanted = {name: known.get(name) for name in self._names}
        return self._signature.call(self._function, arguments | wanted if self._takes_all else wanted, context)
