"""The tool that runs a model's code."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self, Unpack

from ferrule.errors import ToolError, UsageError
from ferrule.runtime import Outcome
from ferrule.runtime.catalog import warn_of_undeclared
from ferrule.runtime.composite import Composite
from ferrule.runtime.progress import CallProgress
from ferrule.runtime.run import Call
from ferrule.sandbox.execution import Execution
from ferrule.sandbox.monty import Monty
from ferrule.sandbox.offload import in_thread
from ferrule.sandbox.plan import Plan
from ferrule.sandbox.protocol import SCRATCH, Interpreter, Sandbox, SandboxLimits
from ferrule.sandbox.report import failure, report
from ferrule.sandbox.script import Script, prepare
from ferrule.sandbox.state import LiveInterpreters, Transcripts, replay, trace_of
from ferrule.sandbox.stubs import Stub, source_of, stubs_of
from ferrule.text import encodable
from ferrule.tools import Tool, Toolset
from ferrule.tools.tool import MakesTool, ToolOptions, as_tool

_QUICK_CODE_BYTES = 2000
_PLANNING = (
    "The code can call the functions below, which are already defined. Do a whole task in one program, and print "
    "only what you need. Run independent calls together, with asyncio.gather. Results are plain dicts, lists and "
    "values. A call that fails raises RuntimeError."
)


def python_tool(
    tools: Iterable[Tool[..., Any] | Callable[..., Any] | MakesTool] = (),
    *,
    sandbox: Sandbox | None = None,
    limits: SandboxLimits | None = None,
    state: bool = False,
    **options: Unpack[ToolOptions],
) -> Tool[..., Any]:
    """A tool named `run_python` that runs a model's code in a sandbox.

    Args:
        tools: Those that the code may call. Each call is judged as if the model had made it.
        sandbox: `Monty()` by default, or `CPython(packages=[...])`.
        state: Whether variables and files last for the conversation.
        options: As for `@tool`, such as `name`.
    """
    if not isinstance(tools, Iterable) or isinstance(tools, str):
        raise UsageError(f"tools must be a list, as in [{getattr(tools, '__name__', 'search')}].")
    listed = list(tools)
    if any(isinstance(each, Toolset) for each in listed):
        raise UsageError("The model sees the stubs of a fixed list of tools. Give `await toolset.list_tools()`.")
    if sandbox is not None and (isinstance(sandbox, type) or not hasattr(sandbox, "open")):
        raise UsageError(f"sandbox must be Monty() or CPython(packages=[...]), not {sandbox!r}.")
    if not isinstance(limits, SandboxLimits | None):
        raise UsageError(f"limits must be a SandboxLimits, as in SandboxLimits(seconds=60), not {limits!r}.")
    if "timeout" in options:
        raise UsageError("Set the time limit with limits=SandboxLimits(seconds=...).")
    if state and (options.get("independent") or options.get("effect") == "read"):
        raise UsageError("With state=True each call depends on the one before, so calls cannot overlap.")
    inner = [as_tool(each) for each in listed]
    warn_of_undeclared(each for each in inner if not each.origin)  # A toolset's are not the user's to declare.
    return PythonTool(inner, sandbox or Monty(), limits or SandboxLimits(), state, options)


def run_python(code: str) -> None:
    raise UsageError("Code runs only as a call. Give the tool to an Agent, or to Runtime.execute.")


class PythonTool(Composite):
    def __init__(
        self, tools: list[Tool[..., Any]], sandbox: Sandbox, limits: SandboxLimits, state: bool, options: ToolOptions
    ) -> None:
        self.inner, self._stubs, self._sandbox, self._limits = tools, stubs_of(tools), sandbox, limits
        self._live = LiveInterpreters() if state else None
        if self._live:
            weakref.finalize(self, self._live.close)
        self._opening = options.pop("description", "Run Python code.")
        defaults: ToolOptions = {"effect": "code", "summary": "Run Python code in a sandbox.", "pinned": bool(tools)}
        super().__init__(run_python, **defaults | options)
        self.description = self.description_without(frozenset())

    def description_without(self, hidden: frozenset[str]) -> str:
        kept = "Variables and files are kept" if self._live else "Nothing is kept"
        text = (
            f"{self._opening} You get what it prints, its last expression, and the files that it writes in {SCRATCH}, "
            f"its working folder. {self._sandbox.description} It has no network, and {self._limits.seconds:g} seconds. "
            f"{kept} from one call to the next."
        )
        stubs = [stub for stub in self._stubs.values() if stub.wire_name not in hidden and not stub.tool.deprecated]
        return f"{text}\n\n{_PLANNING}\n\n{source_of(stubs)}" if stubs else text

    def with_tools(self, change: Callable[[Tool[..., Any]], Tool[..., Any]]) -> Self:
        other = super().with_tools(change)
        other._stubs = stubs_of(other.inner)
        if self.description == self.description_without(frozenset()):
            other.description = other.description_without(frozenset())
        return other

    async def conduct(self, call: Call) -> Outcome:
        code = encodable(call.arguments.values["code"])
        if len(code.encode()) > self._limits.code_bytes:
            message = f"Not run: the code is longer than {self._limits.code_bytes:,} bytes."
            raise ToolError(message, "too_large", "Write less at a time.")
        script, run = await self._prepare(code, call), await self.enter(call.run, call.key)
        run.limits = dataclasses.replace(run.limits, calls_per_step=self._limits.tool_calls)
        plan = Plan(call, run, self._limits.tool_bytes)
        if self._live:
            async with call.run.journal.turn(f"state of {self.name}"):
                # Its variables may hold what the model has not seen, such as what other code in this reply has read.
                run.journal.trail.start_from(call.run.journal.trail, math.inf)
                return await self._run_with_state(call, plan, script, self._live)
        seed = plan.recorded("seed", _new_seed) if self.inner else _new_seed()
        with contextlib.closing(await self._sandbox.open(self._limits, seed)) as interpreter:
            outcome, _ = await self._run(call, plan, script, interpreter)
        return outcome

    async def _prepare(self, code: str, call: Call) -> Script:
        work = functools.partial(prepare, code, self._stubs_for(call), has_state=bool(self._live))
        return work() if len(code) < _QUICK_CODE_BYTES else await in_thread(work)

    def _stubs_for(self, call: Call) -> dict[str, Stub]:
        hidden = call.run.catalog.hidden_from(call.run.user)
        return {name: stub for name, stub in self._stubs.items() if stub.wire_name not in hidden}

    async def _run(
        self, call: Call, plan: Plan, script: Script, interpreter: Interpreter
    ) -> tuple[Outcome, str | None]:
        """The outcome, and the trace of the code if it ended by itself."""
        stream = _Stream(call, plan)
        execution = Execution(self._limits, stream.write if call.run.emit else None)
        try:
            finished = await execution.run(interpreter, script, plan)
            plan.finish()
        except ToolError as error:
            return failure(error, execution.output), None
        finally:
            stream.close()
        output = execution.output
        trace = trace_of(output, finished) if self._live else ""
        return report(script, output, finished, self._stubs_for(call), self._limits), trace

    async def _run_with_state(self, call: Call, plan: Plan, script: Script, live: LiveInterpreters) -> Outcome:
        transcripts = Transcripts(call)
        latest = await transcripts.latest()
        # After a pause the code must start from what it started from before.
        base, seed = plan.recorded("start", lambda: [latest, _new_seed()])
        is_overtaken = base != latest
        if (interpreter := base and (live.take(base) or await self._rebuild(call, transcripts, base))) is None:
            base, interpreter = None, await self._sandbox.open(self._limits, seed)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(interpreter.close)
            outcome, trace = await self._run(call, plan, script, interpreter)
            if trace is None or is_overtaken:
                why = "Other code ran while this waited, so its" if is_overtaken else "Its"
                call.remarks.append(f"{why} changes to variables and files were not kept. Those of other calls were.")
            else:
                transcripts.add(base, seed, script, plan, trace)
                live.keep(transcripts.own_id, interpreter)
                cleanup.pop_all()
        return outcome

    async def _rebuild(self, call: Call, transcripts: Transcripts, last: str) -> Interpreter | None:
        with contextlib.ExitStack() as cleanup:
            try:
                chain = await transcripts.up_to(last)
                interpreter = await self._sandbox.open(self._limits, chain[0]["seed"])
                cleanup.callback(interpreter.close)
                for transcript in chain:
                    await replay(interpreter, await self._prepare(transcript["code"], call), transcript, self._limits)
            except (LookupError, ToolError) as error:
                if getattr(error, "code", None) == "sandbox_unavailable":
                    raise
                call.remarks.append("The variables and files of earlier calls could not be restored, and are gone.")
                return None
            cleanup.pop_all()
        return interpreter


class _Stream:
    """Shows output as it is printed, holding back whatever may be the start of a secret."""

    def __init__(self, call: Call, plan: Plan) -> None:
        self._call, self._plan, self._held = call, plan, ""

    def write(self, text: str) -> None:
        if not self._plan.is_replaying:
            text, self._held = self._call.run.scrubber.split(self._held + text)
            self._emit(text)

    def close(self) -> None:
        self._emit(self._held)

    def _emit(self, text: str) -> None:
        run = self._call.run
        if text and (emit := run.emit) and not run.setup.policy.guards_results:  # A guardrail may yet refuse it.
            emit(CallProgress(self._call.key, self._call.name, text))


def _new_seed() -> str:
    return os.urandom(16).hex()
