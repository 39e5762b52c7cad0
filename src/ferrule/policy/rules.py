"""The rules that a policy is a list of. `tools` is a name, a pattern such as "mail_*", a tool, or several."""

from __future__ import annotations

import fnmatch
import inspect
import logging
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ferrule.errors import Blocked, UsageError
from ferrule.policy.addresses import spelling
from ferrule.policy.allowlists import Allowlist
from ferrule.store.events import Quota
from ferrule.text import Json
from ferrule.tools import Tool

Selector: TypeAlias = str | Tool[..., Any] | Sequence[str | Tool[..., Any]]


class ToolRule:
    def __init__(self, tools: Selector) -> None:
        listed = [tools] if isinstance(tools, str | Tool) else tools
        self.patterns = [each.name if isinstance(each, Tool) else each for each in listed]

    def covers(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.patterns)


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


class Only(ToolRule):
    """Only these users may use, or even see, the tools. `users` is a collection, or a function of the user."""

    def __init__(self, tools: Selector, *, users: Collection[str] | Callable[[str | None], bool]) -> None:
        super().__init__(tools)
        _require_plain(users)
        self._admits = users if callable(users) else ({users} if isinstance(users, str) else users).__contains__

    def admits(self, user: str | None) -> bool:
        try:
            verdict = self._admits(user)
            return is_true(verdict) and not isinstance(verdict, str)
        except Exception:
            logging.getLogger("ferrule").exception("The users function for %s raised", ", ".join(self.patterns))
            return False


class Restrict(ToolRule):
    """Limits arguments, each by an allowlist or by a function of its JSON value that returns whether it will do.

    A list is checked item by item, and an argument that is left out is checked as its default.
    """

    def __init__(self, tools: Selector, /, **arguments: Allowlist | Callable[[Any], bool]) -> None:
        super().__init__(tools)
        for name, limit in arguments.items():
            _require_plain(limit)
            if not isinstance(limit, Allowlist) and not callable(limit):
                raise UsageError(f"Restrict {name} with OneOf, Range, Within, Hosts or a function, not {limit!r}.")
        self.arguments = arguments

    def apply(self, data: Json, defaults: Json) -> Json:
        """The arguments that the tool is to get. It raises `Blocked` with the reason."""
        for name, limit in self.arguments.items():
            value = data.get(name, defaults.get(name))
            try:
                if (admitted := _admit(limit, value)) != value:
                    data = data | {name: admitted}
            except Blocked as refusal:
                raise Blocked(f"This value of {name} is not allowed: {refusal}.") from None
        return data


def _admit(limit: Allowlist | Callable[[Any], bool], value: Any) -> Any:
    if isinstance(value, list):
        return [_admit(limit, item) for item in value]
    if isinstance(limit, Allowlist):
        return limit.admit(value)
    if isinstance(verdict := limit(value), str) or not is_true(verdict):
        raise Blocked(
            verdict.rstrip(".") if verdict and isinstance(verdict, str) else "it fails the application's check"
        )
    return value


class RateLimit(ToolRule):
    """At most `calls` calls to the tools, taken together, in any `per` seconds, across all processes on a store.

    Each user has an allowance of their own, unless `shared` makes it one for everybody.
    """

    def __init__(self, tools: Selector, calls: int, *, per: float = 60, shared: bool = False) -> None:
        super().__init__(tools)
        if not (1 <= calls < 2**62 and calls % 1 == 0 and 0 < per < math.inf):
            raise UsageError(
                "A rate limit needs at least one call, as a whole number, in a finite time above zero. "
                "To forbid a tool, use Only."
            )
        self._calls, self._seconds, self._shared = calls, per, shared
        self._name = f"{','.join(self.patterns)} {calls}/{per:g}"

    def quota(self, user: str | None) -> Quota:
        return Quota(self._name if self._shared else f"{self._name} {user!r}", self._calls, self._seconds)


@dataclass(frozen=True, kw_only=True)
class Guardrail:
    """Functions, sync or async, that look at what passes. Each may also take a `Context`.

    Each returns None or True to let it pass, or a replacement. To refuse, it raises `Blocked` or returns False.
    Any other exception refuses too.

    Args:
        input: Takes the user's prompt.
        call: Takes a tool's name and the arguments as JSON. A replacement is checked again.
        result: Takes a tool's name and the text that the model is about to read.
        output: Takes the final answer.
    """

    input: Callable[..., Any] | None = None
    call: Callable[..., Any] | None = None
    result: Callable[..., Any] | None = None
    output: Callable[..., Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Faithful:
    """Asks the model again if its answer holds a number, a unit, an id or a success that no result supports."""

    retries: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.retries, int) or self.retries < 0:
            raise UsageError(f"Faithful(retries=) must be zero or more, not {self.retries!r}.")


class Provenance:
    """Settings for the rules on untrusted content, which hold without it too.

    Args:
        strict: Also ask for a write that names no destination or target.
        allow: Destinations that pass though the user did not name them: "*@acme.com", "https://docs.acme.com/*".
        refuse_invented: Refuse an id or an address that appears nowhere in the conversation.
    """

    def __init__(self, *, strict: bool = False, allow: str | Sequence[str] = (), refuse_invented: bool = True) -> None:
        self.strict, self.refuse_invented = strict, refuse_invented
        self._allowed = [_pattern(each) for each in ([allow] if isinstance(allow, str) else allow)]

    def absorb(self, other: Provenance) -> None:
        """Be as strict as either, and allow the destinations of both."""
        self.strict |= other.strict
        self._allowed += other._allowed

    def allows(self, value: str) -> bool:
        return any(each.fullmatch(spelling(value)) for each in self._allowed) and not re.search(
            r"(?i)(\.|%2e){2}", value
        )


def _pattern(allowed: str) -> re.Pattern[str]:
    if not isinstance(allowed, str) or not allowed.strip("*/ "):
        raise UsageError(f'allow takes destinations such as "*@acme.com" or "https://acme.com/*", not {allowed!r}.')
    # A star stays within one name, so "https://*.acme.com" cannot be met by "https://evil.com/.acme.com".
    stem = r"[\w.+-]*".join(map(re.escape, re.split(r"\*+", spelling(allowed.removesuffix("/*")))))
    return re.compile(stem + (r"(?:/[^\s\\]*)?" if allowed.endswith("/*") else ""), re.ASCII)


Rule: TypeAlias = Only | Restrict | RateLimit | Guardrail | Faithful | Provenance
"""What `policy=` takes, alone or in a list."""


def is_true(verdict: Any) -> bool:
    """A coroutine that nobody awaits is no answer, though Python takes it for true."""
    if inspect.isawaitable(verdict):
        getattr(verdict, "close", bool)()
        raise TypeError("a plain function is needed here, and this one returned an awaitable")
    return bool(verdict)


def _require_plain(function: Any) -> None:
    # Its coroutine would count as true.
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        raise UsageError("This rule takes a plain function. For an async one, use a Guardrail or the tool's check=.")
