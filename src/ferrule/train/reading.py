"""From a conversation's journal to a trajectory, if what happened in it is worth learning."""

from __future__ import annotations

import collections
import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ferrule.agent import Agent
from ferrule.agent.output import ANSWER_TOOL, InvalidAnswer
from ferrule.agent.selection import FINDER
from ferrule.errors import ToolError
from ferrule.evals.recordings import recorded_call
from ferrule.evals.trace import MadeCall, ToolsByName, Trace, ending_of, outermost
from ferrule.faithfulness import check
from ferrule.frames import framed
from ferrule.names import wire_name
from ferrule.runtime import Outcome, result_reader
from ferrule.runtime.catalog import READER, tools_behind
from ferrule.runtime.composite import Composite
from ferrule.runtime.journal import NEWS
from ferrule.store import Event
from ferrule.text import Json, call_text, one_line, written
from ferrule.tools import Tool
from ferrule.train.ordering import in_schema_order
from ferrule.train.trajectories import Definition, Move, Trajectory, Turn, Unfit, Use

Runs = Sequence[Sequence[Event]]
_Test = Callable[[MadeCall], bool]


async def trajectory_of(
    runs: Runs,
    agent: Agent[Any],
    tools: ToolsByName,
    is_emulated: _Test = lambda call: False,
    is_made_up: _Test = lambda call: False,
) -> Trajectory:
    """It raises `Unfit` unless the calls were valid and ran, and each answer is faithful to them.

    A result that `is_made_up` by a model is no secret, whatever its label.
    """
    for events in runs:
        _require_sound_within(Trace([events], tools).calls)
        if any(event.kind == "intent" and "undoes" in event.data for event in events):
            raise Unfit("overruled", "A person undid one of its writes.")
    runs, start = [outermost(events) for events in runs], runs[-1][0].data
    definitions = await _offered(runs, agent)
    names = [each.name for each in definitions]
    output = agent.output_type.spec.parameters if agent.output_type else None
    turns, outcomes, said = list[Turn](), list[Outcome](), [start.get("instructions") or ""]
    for events in runs:
        if not (prompt := events[0].data.get("prompt")):
            raise Unfit("no prompt", "The caller's own loop made its calls, or a guardrail withheld its prompt.")
        if (status := ending_of(events).get("status", "running")) != "done":
            raise Unfit("unfinished", f"Its run is {status}.")
        if any(event.kind == "correction" and event.key == str(NEWS) for event in events):
            raise Unfit("unfinished", "It follows a write whose outcome was learnt only afterwards.")
        trace = Trace([events], tools)
        calls = [call for call in trace.calls if call.name != ANSWER_TOOL]
        _require_sound(calls, is_made_up)
        _require_heeded(calls)
        replies = _as_released(list(_replies(trace, events, is_emulated, output, names)), trace.ending, output)
        _require_typed(replies, agent)
        said.append(prompt)
        earlier, outcomes = outcomes, [call.outcome for call in calls if call.outcome]
        if not replies or (replies[-1].calls and events is not runs[-1]):
            raise Unfit("unfinished", "A message got no answer in words.")
        said += [outcome.text for outcome in earlier] + [written(call.rewritten) for call in calls if call.rewritten]
        if findings := check(replies[-1].says, outcomes, said):
            raise Unfit("unfaithful", one_line(findings[0].message, 300))
        turns += [Turn(user=prompt, by="user"), *replies]
    if not definitions:
        raise Unfit("other tools", "None of these tools was on offer.")
    trajectory = Trajectory(
        turns=turns,
        user=start["user"] or None,
        instructions=start.get("instructions"),
        output=output,
        tools=definitions,
    )
    require_valid(trajectory, tools)
    return trajectory


def require_valid(trajectory: Trajectory, tools: ToolsByName) -> None:
    """Each call to learn must fit its tool as that is today, though it may have run long ago, or never."""
    offered = {each.name for each in trajectory.tools}
    for use in (use for _, move in trajectory.lessons for use in move.calls):
        if use.tool not in offered:
            raise Unfit("other tools", f"{one_line(use.tool, 80)} is not among the tools on offer.")
        try:
            if use.tool in tools:
                tools[use.tool].checker.validate(use.arguments, written(use.arguments))
        except ToolError as error:
            raise Unfit("invalid call", f"{use.tool}: {one_line(error.message, 200)}") from None


def _require_sound_within(every: Sequence[MadeCall]) -> None:
    """A program or a task is learnt whole, and with it the calls that it made."""
    calls = [call for call in every if call.outcome and "/" in call.outcome.key and call.name != ANSWER_TOOL]
    for call in calls:
        if call.approval == "denied" or call.edits:
            raise Unfit("overruled", f"A person denied or edited {call.name} within a program or a sub-agent.")
    _require_sound(calls)


def _require_heeded(calls: Sequence[MadeCall]) -> None:
    for denied in (call for call in calls if call.approval == "denied"):
        for call in (call for call in calls if call.ran and call.step >= denied.step):
            is_unasked = call.step > denied.step and call.intent and not call.approval
            if is_unasked or (call.name, call.arguments) == (denied.name, denied.arguments):
                raise Unfit(
                    "overruled", f"A person denied {denied.name}, and it went on with {call.name} all the same."
                )


def _require_sound(calls: Sequence[MadeCall], is_made_up: _Test = lambda call: False) -> None:
    for call in calls:
        if call.outcome and call.outcome.is_secret and not is_made_up(call):
            raise Unfit("secret", f"The result of {call.name} is labelled Secret.")
        if not (call.ran or call.approval == "denied" or _is_made_good(call, calls) or _waited(call, calls)):
            reason = one_line(call.outcome.message, 200) if call.outcome else "It got no result."
            raise Unfit("not run" if call.is_valid else "invalid call", f"{call}: {reason}")


def _is_made_good(call: MadeCall, calls: Sequence[MadeCall]) -> bool:
    """It failed, and another call then succeeded in its place."""
    later = (other for other in calls if other.step > call.step and other.is_ok)
    return not call.is_ok and any(other.name == call.name or call.tool is None for other in later)


def _waited(call: MadeCall, calls: Sequence[MadeCall]) -> bool:
    """It was skipped because of a denial before it."""
    return call.is_valid and any(it.step == call.step and it.approval == "denied" for it in calls)


def _replies(
    trace: Trace, events: Sequence[Event], is_emulated: _Test, output: Json | None, names: list[str]
) -> Iterator[Turn]:
    corrected = {event.key for event in events if event.kind == "correction"}
    offers = {event.key: event.data["offered"] for event in events if "offered" in event.data}
    asked = {event.data["call"]: event.data["arguments"] for event in reversed(events) if event.kind == "request"}
    sent_back, offered = list[Move](), names
    by_step = collections.defaultdict[int, list[MadeCall]](list)
    for call in trace.calls:
        by_step[call.step].append(call)
    for step, reply in enumerate(trace.replies):
        made = by_step[step]
        offered = [name for name in offers.get(str(step), offered) if name in names]
        by = f"model:{reply.model}"
        turn = functools.partial(Turn, by=by, offered=None if offered == names else offered)
        if calls := [call for call in made if call.name != ANSWER_TOOL]:
            uses = [_use(call, is_emulated(call)) for call in calls]
            yield _judged(turn(says=reply.answer, calls=uses), calls, by_step[step + 1], trace.calls, asked)
            sent_back = []
            continue
        says = _typed(made[-1].source.arguments if made else reply.answer, output)
        if step + 1 == len(trace.replies) and says.strip():
            # After an edit it speaks of the call as written, or of the edit, and the trajectory shows neither.
            is_fit = not any(call.edits for call in trace.calls)
            yield turn(says=says, learn=is_fit, worse=sent_back * is_fit)
        elif step + 1 == len(trace.replies):
            raise Unfit("unfinished", "Its answer is empty.")
        elif says.strip() and (made or str(step) in corrected):
            sent_back.append(Move(says=says, by=by))


def _as_released(replies: list[Turn], ending: Json, output: Json | None) -> list[Turn]:
    """The journal keeps the model's own words, but under an output guardrail only the answer that it passed is fit."""
    if "answer" not in ending or not replies or replies[-1].calls:
        return replies
    if not ending["answer"].strip():
        raise Unfit("unfinished", "A guardrail left nothing of its answer.")
    answer = replies[-1].model_copy(update={"says": _typed(ending["answer"], output), "worse": []})
    return [*(turn.model_copy(update={"says": ""}) for turn in replies[:-1]), answer]


def _require_typed(replies: list[Turn], agent: Agent[Any]) -> None:
    """A run is done also when its fallback stood in for the answer."""
    try:
        if agent.output_type and replies and not replies[-1].calls:
            agent.output_type.parse(replies[-1].says, agent.limits)
    except InvalidAnswer as error:
        raise Unfit("wrong answer", f"It does not fit the output type. {one_line(str(error), 200)}") from None


def _typed(answer: str, output: Json | None) -> str:
    with contextlib.suppress(ValueError):
        return written(in_schema_order(json.loads(answer), output)) if output else answer
    return answer


def _use(call: MadeCall, is_emulated: bool) -> Use:
    """An edited call stands as if the model had written it so, with no word of the edit in its result."""
    recorded, outcome = recorded_call(call), call.outcome
    assert outcome is not None
    arguments = call.arguments if call.is_valid and call.arguments is not None else recorded.arguments
    shown = outcome.content
    if call.edits and isinstance(arguments, dict):
        arguments = arguments | call.edits
    # A guardrail may have redacted it.
    if isinstance(arguments, dict) and (passed := outcome.details.get("arguments")):
        arguments = {name: passed[name] for name in arguments if name in passed}
    if (call.edits or call.arguments != call.as_written) and call.is_ok and "handle" not in outcome.details:
        shown = framed(outcome.text, is_json=outcome.is_json) if outcome.source == "untrusted" else outcome.text
    if isinstance(arguments, dict) and call.is_valid and call.tool:
        # A strict provider makes its model write null for what it leaves out.
        unset = {name for name, value in call.tool.checker.defaults.items() if value is None}
        arguments = {name: value for name, value in arguments.items() if value is not None or name not in unset}
    more = {"returns": recorded.returns, "code": recorded.code, "shown": shown, "emulated": is_emulated}
    return Use(tool=_name(call), arguments=arguments, **more)


def _name(call: MadeCall) -> str:
    """As it is on offer, though the pipeline takes a tool's own name too."""
    return wire_name(call.name) if call.tool else call.source.name.strip() or "unnamed"


def _judged(
    turn: Turn, calls: list[MadeCall], following: list[MadeCall], every: Sequence[MadeCall], asked: Json
) -> Turn:
    """With what an edit, a denial or a correction shows about it. `asked` has the arguments that approvers saw."""
    names = {call.name for call in calls}
    is_redone = bool(following) and all(call.is_ok and call.name in names for call in following)
    changes: Json = {}
    if not all(call.ran for call in calls):
        changes["learn"] = False
        instead = [call for call in calls if call.is_ok] + following * is_redone
        if denied := next((call for call in calls if call.approval == "denied"), None):
            changes["better"] = _move(instead, turn.by) if instead else _asking_first(denied)
        elif is_redone and not all(call.is_valid for call in calls):
            changes["better"] = _move(instead, turn.by)
    elif any(_is_made_good(call, every) and not _is_repeated(call, every) for call in calls):
        changes["learn"] = False  # It may not have been possible to know better, so it makes no pair.
    elif any(call.edits for call in calls):
        written_first = [_before_edit(call, use, asked) for call, use in zip(calls, turn.calls, strict=True)]
        changes = {"by": "approver", "says": "", "worse": [Move(calls=written_first, by=turn.by)]}
    return turn.model_copy(update=changes)


def _before_edit(call: MadeCall, use: Use, asked: Json) -> Use:
    """As its approver saw it, since a guardrail may have redacted what the model wrote."""
    seen = asked[call.outcome.key] if call.edits and call.outcome else use.values
    return Use(tool=use.tool, arguments={name: seen[name] for name in call.arguments or () if name in seen})


def _is_repeated(call: MadeCall, calls: Sequence[MadeCall]) -> bool:
    return any(it.step > call.step and (it.name, it.arguments) == (call.name, call.arguments) for it in calls)


def _move(calls: Sequence[MadeCall], by: str) -> Move:
    uses = [Use(tool=_name(call), arguments=_use(call, False).arguments) for call in calls]
    return Move(calls=uses, by="approver" if any(call.edits for call in calls) else by)


def _asking_first(denied: MadeCall) -> Move:
    return Move(says=f"Do you want me to run {call_text(denied.name, _use(denied, False).values)}?", by="ferrule")


def inner_of(tool: Tool[..., Any]) -> list[str]:
    return [each.name for each in tools_behind(tool)] if isinstance(tool, Composite) else []


async def _offered(runs: Runs, agent: Agent[Any]) -> list[Definition]:
    """The tools that were ever on offer, as they are defined today."""
    names = (name for events in runs for event in events for name in event.data.get("offered", ()))
    user, catalog = runs[-1][0].data["user"], await agent.runtime.listing.catalog()
    helpers = (agent.selector.finder(catalog.free_name(FINDER)), result_reader(catalog.free_name(READER)))
    catalog, definitions = catalog.with_helpers(helpers), []
    for name in dict.fromkeys(names):
        if entry := catalog.permitted(name, user):
            spec = catalog.spec_for(entry, user)
            shown: Json = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
            real_name = entry.tool.name if entry.tool.name != spec.name else None
            definitions.append(Definition(**shown, real_name=real_name, inner=inner_of(entry.tool)))
    return definitions
