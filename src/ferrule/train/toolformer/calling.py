"""From `name(input)` to a result, through the pipeline."""

from __future__ import annotations

import ast
import copy
import dataclasses
import datetime
import json
from collections.abc import Sequence
from typing import Any

from ferrule.errors import UsageError
from ferrule.invisible import visible
from ferrule.runtime.outcome import Outcome
from ferrule.runtime.run import new_run_id
from ferrule.runtime.runtime import Runtime
from ferrule.text import Json, one_line
from ferrule.tools import Tool
from ferrule.train.secrecy import Secrets
from ferrule.train.toolformer.notation import MAX_RESULT_CHARACTERS, Call
from ferrule.train.toolformer.skills import require_read

_ROUND_BRACKETS = str.maketrans("[]", "()")


class Caller:
    """Tools that the given runtime has are run by it, under its policy. The others get the text's date as `deps`."""

    def __init__(self, tools: Sequence[Tool[..., Any]], runtime: Runtime | None) -> None:
        self._tools = {tool.name: tool for tool in map(require_read, tools)}
        if not tools or len(self._tools) < len(tools):
            raise UsageError("Give at least one tool, and no two of one name.")
        theirs = [tool for tool in tools if runtime and tool in runtime.tools]
        if runtime:  # No person is to be asked, or told, about thousands of made-up calls.
            runtime = copy.copy(runtime)
            runtime.setup = dataclasses.replace(runtime.setup, approver=None, notify=None)
        self._secrets = Secrets()
        self._own = Runtime([tool for tool in tools if tool not in theirs], store="memory")
        self._runtimes = {tool.name: runtime if runtime and tool in theirs else self._own for tool in tools}

    def run(self, calls: Sequence[Call], date: datetime.date | None, run_id: str | None = None) -> list[Call]:
        """Each call with its result or its error. Equal calls are run once.

        Calls that earlier results may have steered must share a `run_id` with those, so that the policy knows.
        """
        ends: dict[tuple[str, str], Call] = {}
        for name in dict.fromkeys(call.tool for call in calls):
            inputs = list(dict.fromkeys(call.input for call in calls if call.tool == name))
            ends |= {(name, call.input): call for call in self._run(name, inputs, date, run_id)}
        return [dataclasses.replace(ends[call.tool, call.input], offset=call.offset) for call in calls]

    def _run(self, name: str, inputs: list[str], date: datetime.date | None, run_id: str | None) -> list[Call]:
        if name not in self._tools:
            return [Call(name, written, error="unknown_tool") for written in inputs]
        runtime, ended, requests = self._runtimes[name], list[Call](), list[tuple[str, Json]]()
        for written in inputs:
            try:
                requests.append((written, {"name": name, "arguments": _arguments(self._tools[name], written)}))
            except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):  # Or it is too deep for Python.
                ended.append(Call(name, written, error="invalid_arguments"))
        for start in range(0, len(requests), size := runtime.limits.calls_per_step):
            batch = dict(requests[start : start + size])
            outcomes = runtime.execute_sync(
                list(batch.values()),
                run_id=f"toolformer-{run_id or new_run_id()}",
                tags=["toolformer"],
                deps=date if runtime is self._own else None,
            )
            for request in (request for outcome in outcomes for request in outcome.requests):
                runtime.deny_sync(request.id, by="toolformer", reason="Nobody waits for this call.")
            ended += (_ended(Call(name, each), it, self._secrets) for each, it in zip(batch, outcomes, strict=True))
        return ended


def _arguments(tool: Tool[..., Any], written: str) -> str:
    """The input is the value of the tool's one parameter as it stands, or else `name=value` pairs."""
    names = tool.parameters.get("properties", {})
    first, is_pair, _ = written.partition("=")
    needed = tool.parameters.get("required") or list(names)
    if len(needed) == 1 and written and not (is_pair and first.strip() in names):
        return json.dumps({needed[0]: _unquoted(written)})
    match ast.parse(f"call({written})", mode="eval").body:
        case ast.Call(ast.Name(), [], pairs) if len({pair.arg for pair in pairs} - {None}) == len(pairs):
            return json.dumps({pair.arg: ast.literal_eval(pair.value) for pair in pairs})
    raise ValueError(written)


def _unquoted(written: str) -> str:
    return written[1:-1] if written[0] == written[-1] == '"' and written.count('"') == 2 else written


def _ended(call: Call, outcome: Outcome, secrets: Secrets) -> Call:
    if outcome.status != "ok":
        return dataclasses.replace(call, error="denied" if outcome.status == "pending" else outcome.code)
    if outcome.is_secret or secrets.fault(outcome.text):  # It would end up in the weights.
        return dataclasses.replace(call, error="secret")
    result = one_line(visible(outcome.text).translate(_ROUND_BRACKETS), MAX_RESULT_CHARACTERS)
    return dataclasses.replace(call, result=result) if result else dataclasses.replace(call, error="empty")
