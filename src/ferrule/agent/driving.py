"""Starting a run, or taking one up again, and handing it to the loop."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ferrule.agent.conversation import continue_from
from ferrule.agent.history import History
from ferrule.agent.listener import Listener
from ferrule.agent.loop import Loop
from ferrule.agent.result import Result
from ferrule.agent.window import TooLarge
from ferrule.errors import Blocked, ModelError, RunError, UsageError
from ferrule.frames import split_frames
from ferrule.names import wire_name
from ferrule.runtime.attempt import inside_tool
from ferrule.runtime.brake import is_braking
from ferrule.runtime.hooks import guard
from ferrule.runtime.journal import Journal, require_text_if_given, start_record
from ferrule.runtime.leases import take_lease
from ferrule.runtime.provenance import note_definitions
from ferrule.runtime.run import Run, new_run_id
from ferrule.runtime.runtime import begin
from ferrule.runtime.tracing import traced_run
from ferrule.text import Json, did_you_mean, digest, encodable, require_known, shorten

if TYPE_CHECKING:
    from ferrule.agent.agent import Agent


class RunOptions(TypedDict, total=False):
    run_id: str | None
    """Names the run. If it exists with the same prompt, it is resumed."""
    user: str | None
    after: str | None
    """The run whose conversation this one continues."""
    tool_choice: str | None
    """For this run, in place of the agent's."""
    deps: Any
    """The caller's own objects, for `Context.deps`. They are not stored."""
    tags: Sequence[str]
    """For grouping costs."""


async def work(agent: Agent[Any], prompt: str | None, options: RunOptions, listener: Listener | None) -> Result[Any]:
    journal, user = _journal_for(agent, options), options.get("user")
    release = await take_lease(journal.store, journal.run_id)
    try:
        if options.get("run_id"):
            await journal.refresh()
        if prompt is None or journal.start:
            _require_same_run(journal, prompt, options)
            user = journal.start["user"]
        emit = listener.emit if listener else None
        run = await begin(agent.runtime, journal, user, limits=agent.limits, deps=options.get("deps"), emit=emit)
        return await take(agent, run, prompt, options, listener)
    finally:
        await release()


async def enter(agent: Agent[Any], prompt: str, options: RunOptions, queue: str) -> Journal:
    """Put a run on record, for a worker on that queue to `resume`. One that is there already must be the same."""
    prompt, journal = checked_prompt(prompt, options), _journal_for(agent, options)
    # Whoever was first to enter it may be followed at once by a worker, which keeps the lease for long.
    while (release := await journal.store.lease(journal.run_id)) is None:
        await journal.refresh()
        if journal.start:
            break
        await asyncio.sleep(0.05)
    try:
        if options.get("run_id"):
            await journal.refresh()
        if journal.start:
            _require_same_run(journal, prompt, options)
        else:
            lists = (options.get("tool_choice") or agent.tool_choice) not in ("auto", "none")
            run = await begin(agent.runtime, journal, options.get("user"), limits=agent.limits, lists=lists)
            journal.record("start", "", await _start(agent, run, prompt, options) | {"queue": queue})
    finally:
        if release:
            await release()
    return journal


def _journal_for(agent: Agent[Any], options: RunOptions) -> Journal:
    given_id = options.get("run_id")
    require_text_if_given(run_id=given_id, user=options.get("user"), after=options.get("after"))
    return Journal(agent.runtime.store, given_id or new_run_id())


async def take(
    agent: Agent[Any], run: Run, prompt: str | None, options: RunOptions, listener: Listener | None = None
) -> Result[Any]:
    """Drive a run of its own, or a part of its caller's."""
    run.window, run.is_agent, run.summarize = agent.limits.window or agent.model.window, True, agent.summarizer
    if prompt is not None and not run.journal.start:
        run.journal.record("start", "", await _start(agent, run, prompt, options))
    note_definitions(run)
    return await traced_run(run, agent.name, _drive(agent, run, listener))


async def _start(agent: Agent[Any], run: Run, prompt: str, options: RunOptions) -> Json:
    start = start_record(run.user, options.get("tags"), options.get("deps")) | {
        "prompt": prompt,
        "agent": agent.name,
        "model": agent.model.name,
    }
    if agent.instructions:
        start["instructions"] = encodable(agent.instructions)
    if run.limits.cost or run.limits.tokens:
        start["budget"] = {"cost": run.limits.cost, "tokens": run.limits.tokens}
    if (choice := options.get("tool_choice") or agent.tool_choice) != "auto":
        start["tool_choice"] = _tool_choice(run, choice)
    if run.setup.policy.guardrails:
        # Only what passed is stored. The digest lets the same prompt resume the run.
        start["asked"] = _prompt_digest(start, prompt)
        try:
            start["prompt"] = encodable(await guard(run, "input", prompt))
            if not start["prompt"].strip():
                raise Blocked("A guardrail left nothing of it.")
        except Blocked as refusal:
            start |= {"prompt": "", "blocked": f"The prompt was refused. {refusal}"}
    # Inside a tool, a model wrote the prompt. And a guardrail may have taken the marks off pasted text.
    if inside_tool.get() or len(split_frames(start["prompt"])[1]) < len(split_frames(prompt)[1]):
        start["is_untrusted"] = True
    if after := options.get("after"):
        if after == run.journal.run_id:
            raise UsageError("A run cannot continue itself. Give the new run its own run_id, or none.")
        start |= await continue_from(run, after)
    return start


async def _drive(agent: Agent[Any], run: Run, listener: Listener | None) -> Result[Any]:
    journal = run.journal
    try:
        history = await agent.conversations.history_before(run) if "after" in journal.start else History()
        return await Loop(agent, run, history, listener).drive()
    except asyncio.CancelledError:
        if not is_braking():
            journal.mark("cancelled")
        raise
    except Exception as error:
        if isinstance(error, ModelError):
            error.run_id = journal.run_id
        why = {"reason": "too_large"} if isinstance(error, TooLarge) else {}
        journal.mark("failed", error=run.scrubber(encodable(f"{type(error).__name__}: {error}")), **why)
        raise


def checked_prompt(prompt: object, options: RunOptions) -> str:
    require_known("option", options, RunOptions.__annotations__)
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError(f"The prompt must be text that is not empty, not {shorten(repr(prompt), 60)}.")
    return encodable(prompt)


def _prompt_digest(start: Json, prompt: str) -> str:
    return digest((start["nonce"] + prompt).encode())


def _require_same_run(journal: Journal, prompt: str | None, options: RunOptions) -> None:
    journal.require_owner(options.get("user"))
    start = journal.start
    if "prompt" not in start:
        raise RunError(f"Run {journal.run_id!r} is driven by execute(). Give it its calls again there.")
    journal.require_deps(options.get("deps"))
    if prompt is None:
        return
    is_same = start["asked"] == _prompt_digest(start, prompt) if "asked" in start else start["prompt"] == prompt
    if not is_same or options.get("after") not in (None, start.get("after")):
        raise RunError(
            f"Run {journal.run_id!r} exists with another prompt. "
            f"To continue its conversation, start a new run with after={journal.run_id!r} (in a shell, --after)."
        )


def _tool_choice(run: Run, choice: str) -> list[str]:
    names = [spec.name for spec in run.catalog.offer(run.user).specs]
    if choice == "none" or (choice == "required" and names):
        return [choice]
    if wire_name(choice) not in names:
        raise UsageError(
            f"tool_choice is {choice!r}, but no such tool is offered.{did_you_mean(choice, names)} "
            'Use "auto", "none", "required" or the name of a tool.'
        )
    return ["required", wire_name(choice)]
