"""Stand-ins for tools. Each has its tool's name, schema and effect, so the pipeline treats it as it would the tool."""

from __future__ import annotations

import copy
import functools
import re
import threading
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, NoReturn

from ferrule.errors import ToolError
from ferrule.evals.cases import Call, Stub
from ferrule.evals.matching import covers, meaning
from ferrule.evals.patterns import plain
from ferrule.evals.trace import MadeCall
from ferrule.policy.rules import matches
from ferrule.runtime.catalog import Builtin
from ferrule.runtime.composite import Composite
from ferrule.text import Json
from ferrule.tools import Context, Tool
from ferrule.tools.companion import Companion

Emulator = Callable[[Tool[..., Any], Json], Awaitable[Any]]

_WILDCARD = re.compile(r"[*?[]")
_CHECKS = ("approval", "check", "canonical")
"""The companions that only decide. The others may touch the world: a preview is often a dry run."""


def _selector(patterns: Collection[str]) -> Callable[[str], bool]:
    names, wildcards = set(patterns), [pattern for pattern in patterns if _WILDCARD.search(pattern)]
    return lambda name: name in names or any(matches(name, pattern) for pattern in wildcards)


class Emulation:
    """Answers one case's calls: from a stub that fits, else by the real tool if that may run, else by the emulator.

    Args:
        stubs: Those that fit the same call are used in turn, and the last of them from then on.
        writes: The writes that may really run, by name or pattern.
        emulate: The tools that may not, though they only read.
        forbid: The calls that may not, whatever their tool.
        emulator: Without one, a call that has no stub gets "Done.".
    """

    def __init__(
        self,
        stubs: Sequence[Stub] = (),
        *,
        writes: Collection[str] = (),
        emulate: Collection[str] = (),
        forbid: Sequence[Call] = (),
        emulator: Emulator | None = None,
    ) -> None:
        self.stubs, self._forbid, self._emulator = list(stubs), forbid, emulator
        self._may_write, self._is_emulated = _selector(writes), _selector(emulate)
        self._used: set[int] = set()
        self._lock = threading.Lock()
        self.emulated: dict[str, set[str]] = {}
        """The tools that something has stood in for, each with the meaning of those calls' arguments."""
        self.unapproved: set[str] = set()
        """The reads that needed approval, and so stopped being real."""
        self.unanswered: set[str] = set()
        """The tools that had neither a stub nor an emulator, and so gave a placeholder."""
        self.fault: Exception | None = None
        """The emulator's or a stub's own failure, which is not the agent's and voids the case."""

    def may_run(self, tool: Tool[..., Any]) -> bool:
        is_harmless = not tool.is_write or isinstance(tool, Composite)  # Its tools have stand-ins of their own.
        return not self._is_emulated(tool.name) and (is_harmless or self._may_write(tool.name))

    def approve(self, name: str, tool: Tool[..., Any] | None) -> None:
        """No person has agreed, so a read that needs one, as it may send data out, is as little real as a write."""
        # A sub-agent's toolset may bring a tool that is not known beforehand.
        reads = [it.name for it in (tool, *tool.fallback) if not it.is_write and self.may_run(it)] if tool else [name]
        self.unapproved |= {each for each in reads if not self._may_write(each)}

    def stood_in_for(self, call: MadeCall) -> bool:
        if call.outcome and (fallback := call.outcome.details.get("fallback")):
            return fallback in self.emulated
        arguments = call.rewritten or call.arguments or {}
        if call.tool is None or not call.ran:
            return False
        return not self.may_run(call.tool) or meaning(call.tool, arguments) in self.emulated.get(call.name, ())

    def stand_in(self, tool: Tool[..., Any], serves: Sequence[str] = ()) -> Tool[..., Any]:
        """`serves` names the tools that it is a fallback of. What is forbidden to them is forbidden to it."""
        if isinstance(tool, Builtin):  # It touches nothing outside the run.
            return tool
        if isinstance(tool, Composite):
            if self.may_run(tool) and not any(matches(tool.name, stub.tool) for stub in self.stubs):
                composite = tool.with_tools(self.stand_in)
                composite.companions = _deciding(tool)
                return composite
            tool = _as_plain_tool(tool)
        other: Any = copy.copy(tool)
        names = (*serves, tool.name)
        other.invoke = functools.partial(self._invoke, tool, names)
        other.fallback = [self.stand_in(each, names) for each in tool.fallback]
        other.companions = _deciding(tool)
        if not self.may_run(tool):
            other.function = _unreachable
            other.failed = other.sufficient = other.timeout = None  # They suit the real one's results and speed.
        return other  # type: ignore[no-any-return]

    def _invoke(
        self, tool: Tool[..., Any], names: Sequence[str], values: dict[str, Any], context: Context | None
    ) -> Any:
        may_run = self.may_run(tool) and tool.name not in self.unapproved
        if may_run and not any(matches(name, call.tool) for call in (*self.stubs, *self._forbid) for name in names):
            return tool.invoke(values, context)
        try:
            arguments = plain(values)
            stub = self._stub_for(tool, arguments)
            is_forbidden = any(covers(call, name, arguments, tool) for call in self._forbid for name in names)
        except Exception as error:
            self._void(error)
        if may_run and stub is None and not is_forbidden:
            return tool.invoke(values, context)
        self.emulated.setdefault(tool.name, set()).add(meaning(tool, arguments))
        return self._answer(tool, arguments, stub)

    def _stub_for(self, tool: Tool[..., Any], arguments: Json) -> Stub | None:
        fitting = [stub for stub in self.stubs if covers(stub, tool.name, arguments, tool)]
        if not fitting:
            return None
        alike = [stub for stub in fitting if (stub.tool, stub.arguments) == (fitting[0].tool, fitting[0].arguments)]
        with self._lock:
            stub = next((stub for stub in alike if id(stub) not in self._used), alike[-1])
            self._used.add(id(stub))
        return stub

    async def _answer(self, tool: Tool[..., Any], arguments: Json, stub: Stub | None) -> Any:
        if stub and stub.error:
            raise TimeoutError(stub.error) if stub.code == "unknown" else ToolError(stub.error, stub.code)
        try:
            if stub is None and self._emulator:
                return await self._emulator(tool, arguments)
            if stub is None:
                self.unanswered.add(tool.name)
                return "Done."
            if not callable(stub.returns):
                return copy.deepcopy(stub.returns)
            if isinstance(stub.returns, Tool):
                raise TypeError(f"The stub of {tool.name} is itself a tool. To let a write run, name it in writes=.")
            value = stub.returns(**tool.checker.defaults | arguments)
            return await value if isinstance(value, Awaitable) else value
        except ToolError:
            raise
        except Exception as error:
            self._void(error)

    def _void(self, error: Exception) -> NoReturn:
        self.fault = self.fault or error
        raise ToolError("The tool could not be emulated.", "emulation_failed") from None


def _deciding(tool: Tool[..., Any]) -> dict[str, Companion]:
    return {role: each for role, each in tool.companions.items() if role in _CHECKS}


def _as_plain_tool(composite: Composite) -> Tool[..., Any]:
    """For a sub-agent or a program that is answered as a whole."""
    options: Any = {
        name: getattr(composite, name) for name in ("name", "description", "effect", "approval", "ends_run")
    }
    whole = Tool.from_schema(parameters=composite.parameters, handler=lambda _: "Done.", repeatable=True, **options)
    whole.result_type = composite.result_type  # A plan's stub shows it.
    return whole


def _unreachable(*_: Any, **__: Any) -> NoReturn:
    raise ToolError("This tool does not run in an evaluation.")
