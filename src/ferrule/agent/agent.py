"""A model, its tools, and the loop between them."""

from __future__ import annotations

import copy
import functools
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Sequence
from typing import Any, Generic, Self, TypedDict, Unpack

from typing_extensions import TypeForm

from ferrule.agent.conversation import Conversations
from ferrule.agent.driving import RunOptions, checked_prompt, work
from ferrule.agent.events import Event
from ferrule.agent.listener import Listener, Work
from ferrule.agent.output import ANSWER_TOOL, NO_FALLBACK, OutputType
from ferrule.agent.result import Output, Result
from ferrule.agent.selection import Select, Selector
from ferrule.agent.subagent import SubAgent
from ferrule.agent.summaries import Summarizer
from ferrule.bridge import sync
from ferrule.errors import UsageError
from ferrule.models import Model, resolve_model
from ferrule.models.model import OutputMode
from ferrule.policy import Request, Rule
from ferrule.policy.approval import Approver
from ferrule.policy.secrets import SecretSource
from ferrule.runtime import Limits, Runtime
from ferrule.runtime.journal import ANYONE, require_text
from ferrule.runtime.limits import checked
from ferrule.runtime.runtime import Tools
from ferrule.store import StoreLike
from ferrule.text import require_known
from ferrule.tools.tool import Tool, ToolOptions


class RuntimeOptions(TypedDict, total=False):
    store: StoreLike | None
    policy: Rule | Iterable[Rule] | None
    approver: Approver | None
    notify: Callable[[Request], Any] | None
    secrets: SecretSource | None
    deps: Any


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
        self.text_calls, self.conversations = text_calls, Conversations()
        self.selector = Selector(select)
        if summarize and not isinstance(summarize, Summarizer):
            summarize = Summarizer(None if summarize is True else summarize)
        self.summarizer = summarize if isinstance(summarize, Summarizer) else None
        if output in (None, str) and (output_mode or fallback is not NO_FALLBACK):
            raise UsageError("output_mode and fallback are for typed output. Give its type as output=.")
        self.output_type = None if output in (None, str) else OutputType(output, output_mode, output_retries, fallback)
        if self.output_type and self.runtime.listing.latest.find(ANSWER_TOOL):
            raise UsageError(f"With output=, the name {ANSWER_TOOL!r} is Ferrule's. Rename your tool.")

    async def run(self, prompt: str, **options: Unpack[RunOptions]) -> Result[Output]:
        """Run until the model answers, a call needs approval, or a limit is reached."""
        return await work(self, checked_prompt(prompt, options), options, None)

    async def resume(self, run_id: str, *, user: str | None = ANYONE, deps: Any = None) -> Result[Output]:
        """Go on from a pause, a limit, an error or a crash. If `user` is given, the run must be theirs."""
        require_text(run_id=run_id)
        return await work(self, None, {"run_id": run_id, "user": user, "deps": deps}, None)

    def stream(self, prompt: str | None = None, **options: Unpack[RunOptions]) -> AsyncGenerator[Event[Output], None]:
        """`run` as events, or `resume` if there is only a `run_id`. Leaving the stream cancels the run."""
        return Listener().stream(self._to_stream(prompt, options))

    def stream_sync(self, prompt: str | None = None, **options: Unpack[RunOptions]) -> Generator[Event[Output]]:
        """The blocking form of `stream`."""
        return Listener().stream_sync(self._to_stream(prompt, options))

    def _to_stream(self, prompt: str | None, options: RunOptions) -> Work:
        if prompt is None and options.get("run_id"):
            require_known("option", options, RunOptions.__annotations__)
            options.setdefault("user", ANYONE)
        else:
            prompt = checked_prompt(prompt, options)
        return functools.partial(work, self, prompt, options)

    def as_tool(self, *, share: float = 0.5, **options: Unpack[ToolOptions]) -> Tool[..., Any]:
        """This agent as a tool for another. It works under its caller's user, policy, approver and store.

        Args:
            share: How much of the tokens and the money that its caller has left one call may spend.
            options: As for `@tool`, such as `name` and `description`.
        """
        return SubAgent(self, share, options)

    def isolated(self, tools: Sequence[Tool[..., Any]]) -> Self:
        """A copy with stand-ins for its tools, as `Runtime.isolated` makes one."""
        other = copy.copy(self)
        other.runtime, other.conversations = self.runtime.isolated(tools), Conversations()
        return other

    run_sync = sync(run)
    resume_sync = sync(resume)
