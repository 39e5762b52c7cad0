"""From a run in the journal to a case that holds all that is needed to play it again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ferrule.agent.output import ANSWER_TOOL
from ferrule.bridge import sync
from ferrule.errors import NotFoundError, UsageError
from ferrule.evals.cases import Call, Case, Due, RecordedCall, RecordedReply, Recording, Stub
from ferrule.evals.patterns import literally
from ferrule.evals.trace import HELPERS, MadeCall, ToolsByName, Trace, ending_of, outermost
from ferrule.runtime.composite import Composite
from ferrule.runtime.journal import require_text
from ferrule.store import Event, Store, StoreLike, open_store
from ferrule.text import Json, parsed
from ferrule.tools import Tool

_NO_PROMPT = "(The caller's own loop made these calls, so the prompt is not on record.)"


async def case_from_run(run_id: str, *, store: StoreLike | None = None, **keys: Any) -> Case:
    """A case that expects what the run did, with its recording. `keys` are set as in `Case`.

    A run that continues others brings their messages with it.
    """
    require_text(run_id=run_id)
    runs = await conversation(open_store(store), run_id)
    trace, start = Trace(map(outermost, runs), {}), runs[-1][0].data
    if not trace.replies:
        raise UsageError(f"Run {run_id!r} has no reply from the model, so there is nothing to expect.")
    wanted = _wanted(trace.calls)
    record: Json = {
        "id": run_id,
        "prompt": [events[0].data.get("prompt") or _NO_PROMPT for events in runs],
        "user": start["user"],
        "deny": [
            Call(tool=call.name, arguments=as_patterns(call.arguments)) for call in wanted if call.approval == "denied"
        ],
        "recording": recording_of(trace),
    }
    if within := {call.name for call in _wanted(Trace(runs, {}).calls) if call.outcome and "/" in call.outcome.key}:
        record["allow"] = sorted(within)
    if keys.keys().isdisjoint(("calls", "steps")):
        record["steps"] = [
            [_due(call) for call in step] for _, step in itertools.groupby(wanted, lambda call: call.step)
        ]
    return Case(**record | keys)


case_from_run_sync = sync(case_from_run)


def has_prompt(case: Case) -> bool:
    return _NO_PROMPT not in case.prompt


async def conversation(store: Store, run_id: str) -> list[Sequence[Event]]:
    runs: list[Sequence[Event]] = []
    while run_id:
        if not (events := await store.events(run_id)):
            raise NotFoundError(f"There is no run {run_id!r} in {store!r}.")
        if runs and ending_of(events).get("status") != "done":
            raise UsageError(f"The conversation cannot be played again, since its run {run_id!r} did not finish.")
        runs.insert(0, events)
        run_id = events[0].data.get("after", "")
    return runs


def recording_of(trace: Trace) -> Recording:
    calls = {step: list(group) for step, group in itertools.groupby(trace.calls, lambda call: call.step)}
    replies = [
        RecordedReply(says=reply.answer, calls=list(map(recorded_call, calls.get(step, ()))), finish=reply.finish)
        for step, reply in enumerate(trace.replies)
    ]
    ending = trace.ending
    answer = ending.get("answer", replies[-1].says) if ending.get("status") == "done" else None
    return Recording(replies=replies, answer=answer)


def recorded_call(call: MadeCall) -> RecordedCall:
    outcome, returns = call.outcome, None
    if outcome and call.ran:
        returns = parsed(outcome.text) if call.is_ok and outcome.is_json else outcome.message
    return RecordedCall(
        tool=call.name,
        arguments=call.source.arguments if call.as_written is None else call.as_written,
        approval=call.approval,
        edits=call.edits,
        ran_with=call.rewritten if call.ran else None,
        ran=call.ran,
        code=(outcome.code or None) if outcome else "unfinished",
        returns=returns,
    )


def _wanted(calls: Sequence[MadeCall]) -> list[MadeCall]:
    """Without the attempts that failed and were then put right."""
    last_success = {call.name: call.step for call in calls if call.is_ok}
    return [
        call
        for call in calls
        if call.is_valid
        and call.name not in (ANSWER_TOOL, *HELPERS)
        and (call.is_ok or last_success.get(call.name, -1) <= call.step)
    ]


def as_patterns(arguments: Json | None) -> Json:
    return {name: literally(value) for name, value in (arguments or {}).items()}


def _due(call: MadeCall) -> Due:
    """With an approver's edits, which say what was right."""
    arguments = as_patterns(call.arguments) | as_patterns(call.edits)
    return Due(tool=call.name, arguments=arguments, fails=bool(call.outcome) and not call.is_ok)


def recorded_stubs(case: Case, tools: ToolsByName, may_run: Callable[[Tool[..., Any]], bool]) -> list[Stub]:
    """Recorded results for the tools that may not run, and for the reads that would miss what those had written."""
    replies = case.recording.replies if case.recording else ()
    calls = [(call, tools[call.tool]) for reply in replies for call in reply.calls if call.ran and call.tool in tools]
    since_write = itertools.dropwhile(lambda each: may_run(each[1]) or not each[1].is_write, calls)
    behind = {tool.name for _, tool in since_write if not tool.is_write}
    behind |= {tool.name for call, tool in calls if call.approval and not tool.is_write}
    unreal = [
        (call, tool)
        for call, tool in calls
        if not may_run(tool) or (tool.name in behind and not isinstance(tool, Composite))
    ]
    stubs = [stub for call, tool in unreal for stub in _stubs(call, tool)]
    return sorted(stubs, key=lambda stub: -len(stub.arguments or ()))  # A shorter one would fit a longer call too.


def _stubs(call: RecordedCall, tool: Tool[..., Any]) -> list[Stub]:
    arguments = as_patterns(tool.checker.defaults | (call.ran_with or call.values))
    if call.code is None:
        return [Stub(tool=tool.name, arguments=arguments, returns=call.returns)]
    failed = [tool, *tool.fallback] if call.code == "fallbacks_exhausted" else [tool]
    message = str(call.returns or "It failed.")
    return [Stub(tool=each.name, arguments=arguments, error=message, code=call.code) for each in failed]
