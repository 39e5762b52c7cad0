"""Calling the application's own functions on a call's behalf: secrets, companions and guardrails.

They are checks, so they fail closed: one that raises has said no.
"""

from __future__ import annotations

import functools
import logging
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from ferrule.errors import Blocked, ToolError
from ferrule.invisible import inert
from ferrule.policy.secrets import Scrubber
from ferrule.runtime.attempt import call_hook
from ferrule.runtime.cutting import cut
from ferrule.runtime.run import Call, Run
from ferrule.text import encodable
from ferrule.tools import Context

logger = logging.getLogger("ferrule")

_SCRUBBED_USERS = 4096
_SCRUBBED_SECRETS = 256
_TRACEBACK_BYTES = 100_000


def log_fault(run: Run, key: str, what: str, error: BaseException, level: int = logging.ERROR) -> str:
    """Log an exception with no secret in it, and return its traceback for the journal."""
    text = cut(
        run.scrubber(encodable("".join(traceback.format_exception(error)))),
        _TRACEBACK_BYTES,
        lambda _: "It is too long.",
    )
    logger.log(level, "%s raised (reference %s#%s):\n%s", what, run.journal.run_id, key, inert(text.rstrip()))
    return text


def harmless(watcher: Callable[[Any], None]) -> Callable[[Any], None]:
    """A fault in what only watches must not leave a write half begun."""

    def tell(event: Any) -> None:
        try:
            watcher(event)
        except Exception:
            logger.exception("on_event raised")

    return tell


def tool_failed(call: Call, error: BaseException, status: int | None = None, *, may_pass: bool = False) -> ToolError:
    what = type(error).__name__ + (f" (HTTP {status})" if status else "")
    advice = "It may work later." if may_pass else "Try another way, or tell the user that it failed."
    message = f"{call.tool.name} raised {what}. Reference: {call.run.journal.run_id}#{call.key}."
    return ToolError(message, "tool_failed", advice)


def check_failed(call: Call, what: str, error: Exception) -> ToolError:
    call.details["traceback"] = log_fault(call.run, call.key, f"The {what} of {call.name}", error)
    return ToolError(
        f"The {what} of {call.name} failed with {type(error).__name__}, so nothing ran. "
        f"Reference: {call.run.journal.run_id}#{call.key}.",
        "check_failed",
        "Tell the user that this cannot be done right now.",
    )


async def context_for(call: Call, **more: Any) -> Context:
    run, secrets = call.run, {}
    for name in call.tool.secrets:
        source = run.setup.secrets
        try:
            value = source.get(name) if isinstance(source, Mapping) else await call_hook(source, name, run.user)
        except Exception as error:
            # Its message is not logged: it may hold the very secret, which is not known yet.
            logger.error("Looking up the secret %s raised %s", name, type(error).__name__)
            value = None
        if not value or not isinstance(value, str):
            raise ToolError(
                f"The credential {name} is not available for this user, so nothing ran.",
                "missing_secret",
                "Tell the user that it has to be set up. Do not ask for its value.",
            )
        secrets[name] = value
    if secrets:
        _learn_secrets(run, set(secrets.values()))
    return run.context(call.attempt_key, is_builtin=call.is_builtin, secrets=secrets, **more)


def learn_declared_secrets(run: Run) -> None:
    """Another tool may come across one, in a file say, before its own tool has ever run."""
    if run.catalog.credentials:
        _learn_secrets(run, run.catalog.credentials)
    if run.catalog.secret_names and isinstance(source := run.setup.secrets, Mapping):
        _learn_secrets(run, {value for value in map(source.get, run.catalog.secret_names) if isinstance(value, str)})


def _learn_secrets(run: Run, secrets: set[str]) -> None:
    """From now on they are masked in all that any tool gives back for this user."""
    scrubbers, known = run.setup.scrubbers, run.scrubber
    if not secrets.issubset(known.secrets):
        known = Scrubber([*known.secrets[-_SCRUBBED_SECRETS:], *secrets])
        known.has_masked_result = run.scrubber.has_masked_result
    scrubbers[run.user] = known
    scrubbers.move_to_end(run.user)
    if len(scrubbers) > _SCRUBBED_USERS:
        scrubbers.popitem(last=False)


async def ask_companion(call: Call, role: str) -> Any:
    """Call one of the tool's companion functions. It raises whatever that does."""
    tool = call.tool
    companion = tool.companions[role]
    context = await context_for(call) if companion.wants_context else None
    arguments = tool.with_defaults(call.arguments.values)
    try:
        return await call_hook(companion, arguments, {"self": tool.instance}, context, timeout=tool.timeout)
    except (ToolError, Blocked):
        call.quotes_tool = True
        raise


async def guard(run: Run, point: str, value: Any, *leading: str) -> Any:
    """`value` after the guardrails for this point. It raises `Blocked`, with a reason that may be shown."""
    for guardrail in run.setup.policy.guardrails:
        if (function := getattr(guardrail, point)) is None:
            continue
        try:
            contexts: dict[str, Any] = dict.fromkeys(_contexts(function), run.context())
            verdict = await call_hook(function, *leading, value, **contexts)
            if not isinstance(verdict, bool | None | type(value)):
                raise TypeError(f"it returned a {type(verdict).__name__} in place of a {type(value).__name__}")
        except Blocked as refusal:
            raise Blocked(encodable(str(refusal)) or "A guardrail refused it.") from None
        except Exception as error:
            log_fault(run, point, f"A guardrail on the {point}", error)
            raise Blocked(f"A guardrail failed with {type(error).__name__}, which counts as a refusal.") from None
        if verdict is False:
            raise Blocked("A guardrail refused it.")
        if verdict is not None and verdict is not True:
            value = verdict
    return value


@functools.lru_cache(256)
def _contexts(function: Callable[..., Any]) -> list[str]:
    from ferrule.tools.signature import Signature

    return Signature(function, only_context=True).contexts
