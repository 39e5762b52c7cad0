"""A model, its tools, and the loop between them."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from typing import Any, Generic, TypedDict, Unpack

from typing_extensions import TypeForm

from ferrule.agent.conversation import Conversations, continue_from
from ferrule.agent.events import Event
from ferrule.agent.history import History
from ferrule.agent.listener import Listener
from ferrule.agent.loop import Loop, Settings
from ferrule.agent.output import ANSWER_TOOL, NO_FALLBACK, OutputType
from ferrule.agent.result import Output, Result
from ferrule.agent.selection import Select, Selector
from ferrule.agent.subagent import SubAgent
from ferrule.agent.summaries import Summarizer
from ferrule.agent.window import TooLarge
from ferrule.bridge import sync, sync_iterator
from ferrule.errors import Blocked, ModelError, RunError, UsageError
from ferrule.frames import split_frames
from ferrule.models import Model, resolve_model
from ferrule.models.model import OutputMode
from ferrule.names import wire_name
from ferrule.policy import Request, Rule
from ferrule.policy.approval import Approver
from ferrule.policy.secrets import SecretSource
from ferrule.runtime import Limits, Runtime
from ferrule.runtime.attempt import inside_tool
from ferrule.runtime.brake import is_braking
from ferrule.runtime.hooks import guard
from ferrule.runtime.journal import ANYONE, Journal, require_text, require_text_if_given, start_record
from ferrule.runtime.leases import take_lease
from ferrule.runtime.limits import checked
from ferrule.runtime.provenance import note_definitions
from ferrule.runtime.run import Run, new_run_id
from ferrule.runtime.runtime import Tools
from ferrule.runtime.tracing import traced_run
from ferrule.store import StoreLike
from ferrule.text import Json, did_you_mean, digest, encodable, require_known, shorten
from ferrule.tools.tool import Tool, ToolOptions


class RuntimeOptions(TypedDict, total=False):
    store: StoreLike | None
    policy: Rule | Iterable[Rule] | None
    approver: Approver | None
    notify: Callable[[Request], Any] | None
    secrets: SecretSource | None
    deps: Any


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


class Agent(Generic[Output]):
    """
    Args:
        model: "PROVIDER:MODEL", "local", a `Model`, or a list of those to fall back through.
        tools: A list of tools, or a `Runtime`.
        instructions: The system prompt.
        output: The type of `result.output`. By default it is the model's words.
        output_mode: How the model is asked for that type. By default, in the best way that it supports.
        output_retries: How often an invalid answer goes back to the model.
        fallback: The output if no answer is valid, or a function that makes one from the last answer's text.
        tool_choice: "auto", "none", "required", or a tool's name. The last two apply to the first step.
        select: Whether only the tools that fit the request are offered. By default they are when there are many.
            A `ToolIndex`, or a function that makes one from the tools, selects with that index.
        summarize: Show a summary in place of a large result: True for extracts, a smaller model, or a `Summarizer`.
        text_calls: Run calls that the model writes as markup in its text.
        name: Names the agent in the journal and in traces.
        options: What `Runtime` takes, when `tools` is a list.
    """

    def __init__(
        self,
        model: str | Model | Sequence[str | Model],
        tools: Tools | Runtime = (),
        *,
        instructions: str | None = None,
        output: TypeForm[Output] = str,  # type: ignore[assignment]
        output_mode: OutputMode | None = None,
        output_retries: int = 2,
        fallback: Output | Callable[[str], Output] = NO_FALLBACK,
        limits: Limits | None = None,
        tool_choice: str = "auto",
        select: Select = None,
        summarize: bool | str | Model | Summarizer = False,
        text_calls: bool = False,
        name: str = "agent",
        **options: Unpack[RuntimeOptions],
    ) -> None:
        require_known("option", options, RuntimeOptions.__annotations__)
        if isinstance(tools, Runtime) and options:
            raise UsageError(f"Give {', '.join(options)} to the Runtime, not to the Agent that uses it.")
        if not isinstance(instructions, str | None):
            raise UsageError(f"instructions must be text, not {type(instructions).__name__}.")
        self.model = resolve_model(model)
        self.runtime = tools if isinstance(tools, Runtime) else Runtime(tools, limits=limits, **options)
        self.limits = checked(limits) or self.runtime.limits
        self.instructions, self.tool_choice, self.name = instructions, tool_choice, name
        self._text_calls, self._conversations = text_calls, Conversations()
        self._selector = Selector(select)
        if summarize and not isinstance(summarize, Summarizer):
            summarize = Summarizer(None if summarize is True else summarize)
        self._summarizer = summarize if isinstance(summarize, Summarizer) else None
        if output in (None, str) and (output_mode or fallback is not NO_FALLBACK):
            raise UsageError("output_mode and fallback are for typed output. Give its type as output=.")
        self._output = None if output in (None, str) else OutputType(output, output_mode, output_retries, fallback)
        if self._output and self.runtime._catalog.find(ANSWER_TOOL):
            raise UsageError(f"With output=, the name {ANSWER_TOOL!r} is Ferrule's. Rename your tool.")

    async def run(self, prompt: str, **options: Unpack[RunOptions]) -> Result[Output]:
        """Run until the model answers, a call needs approval, or a limit is reached."""
        return await self._work(_checked(prompt, options), options, None)

    async def resume(self, run_id: str, *, user: str | None = ANYONE, deps: Any = None) -> Result[Output]:
        """Go on from a pause, a limit, an error or a crash. If `user` is given, the run must be theirs."""
        require_text(run_id=run_id)
        return await self._work(None, {"run_id": run_id, "user": user, "deps": deps}, None)

    def stream(self, prompt: str | None = None, **options: Unpack[RunOptions]) -> AsyncGenerator[Event[Output], None]:
        """`run` as events, or `resume` if there is only a `run_id`. Leaving the stream cancels the run."""
        if prompt is None and options.get("run_id"):
            require_known("option", options, RunOptions.__annotations__)
            options.setdefault("user", ANYONE)
        else:
            prompt = _checked(prompt, options)
        return Listener().stream(functools.partial(self._work, prompt, options))

    def as_tool(self, *, share: float = 0.5, **options: Unpack[ToolOptions]) -> Tool[..., Any]:
        """This agent as a tool for another. It works under its caller's user, policy, approver and store.

        Args:
            share: How much of the tokens and the money that its caller has left one call may spend.
            options: As for `@tool`, such as `name` and `description`.
        """
        return SubAgent(self, share, options)

    run_sync = sync(run)
    resume_sync = sync(resume)
    stream_sync = sync_iterator(stream)

    async def _work(self, prompt: str | None, options: RunOptions, listener: Listener | None) -> Result[Output]:
        journal, user = self._journal_for(options), options.get("user")
        release = await take_lease(journal.store, journal.run_id)
        try:
            if options.get("run_id"):
                await journal.refresh()
            if prompt is None or journal.start:
                _require_same_run(journal, prompt, options)
                user = (journal.start or {})["user"]
            emit = listener.emit if listener else None
            run = await self.runtime._begin(journal, user, limits=self.limits, deps=options.get("deps"), emit=emit)
            return await self._take(run, prompt, options, listener)
        finally:
            await release()

    async def _enter(self, prompt: str, options: RunOptions, queue: str) -> Journal:
        """Put a run on record, for a worker on that queue to `resume`. One that is there already must be the same."""
        prompt, journal = _checked(prompt, options), self._journal_for(options)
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
                lists = (options.get("tool_choice") or self.tool_choice) not in ("auto", "none")
                run = await self.runtime._begin(journal, options.get("user"), limits=self.limits, lists=lists)
                journal.record("start", "", await self._start(run, prompt, options) | {"queue": queue})
        finally:
            if release:
                await release()
        return journal

    async def _replay(self, journal: Journal) -> Result[Output]:
        """The result of a run that is over. Nothing is called or recorded, so it needs no lease and no server."""
        run = await self.runtime._begin(journal, (journal.start or {})["user"], limits=self.limits, lists=False)
        return await self._take(run, None, {}, None)

    def _journal_for(self, options: RunOptions) -> Journal:
        given_id = options.get("run_id")
        require_text_if_given(run_id=given_id, user=options.get("user"), after=options.get("after"))
        return Journal(self.runtime.store, given_id or new_run_id())

    async def _take(
        self, run: Run, prompt: str | None, options: RunOptions, listener: Listener | None
    ) -> Result[Output]:
        """Drive a run of its own, or a part of its caller's."""
        run.window, run.is_agent, run.summarize = self.limits.window or self.model.window, True, self._summarizer
        if prompt is not None and run.journal.start is None:
            run.journal.record("start", "", await self._start(run, prompt, options))
        note_definitions(run)
        return await traced_run(run, self.name, self._drive(run, listener))

    async def _start(self, run: Run, prompt: str, options: RunOptions) -> Json:
        start = start_record(run.user, options.get("tags")) | {
            "prompt": prompt,
            "agent": self.name,
            "model": self.model.name,
        }
        if self.instructions:
            start["instructions"] = encodable(self.instructions)
        if (choice := options.get("tool_choice") or self.tool_choice) != "auto":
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

    async def _drive(self, run: Run, listener: Listener | None) -> Result[Output]:
        journal = run.journal
        try:
            history = await self._conversations.history_before(run) if "after" in (journal.start or ()) else History()
            settings = Settings(self.model, self._output, self._text_calls, self._selector)
            return await Loop(settings, run, history, listener).drive()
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


def _checked(prompt: object, options: RunOptions) -> str:
    require_known("option", options, RunOptions.__annotations__)
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError(f"The prompt must be text that is not empty, not {shorten(repr(prompt), 60)}.")
    return encodable(prompt)


def _prompt_digest(start: Json, prompt: str) -> str:
    return digest((start["nonce"] + prompt).encode())


def _require_same_run(journal: Journal, prompt: str | None, options: RunOptions) -> None:
    journal.require_owner(options.get("user"))
    start = journal.start or {}
    if "prompt" not in start:
        raise RunError(f"Run {journal.run_id!r} is driven by execute(). Give it its calls again there.")
    if prompt is None:
        return
    is_same = start["asked"] == _prompt_digest(start, prompt) if "asked" in start else start["prompt"] == prompt
    if not is_same or options.get("after") not in (None, start.get("after")):
        raise RunError(
            f"Run {journal.run_id!r} exists with another prompt. "
            f"To continue its conversation, start a new run with after={journal.run_id!r}."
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
