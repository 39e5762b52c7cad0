"""From a configuration to the rules of a policy and the tokens of users."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ferrule.errors import UsageError
from ferrule.mcp.files import beside
from ferrule.mcp.forms import key_of
from ferrule.mcp.serving.forms import Config, Restriction
from ferrule.policy import Hosts, OneOf, Only, Provenance, Range, RateLimit, Restrict, Rule, Within
from ferrule.policy.allowlists import Allowlist
from ferrule.policy.policy import Policy
from ferrule.policy.rules import matches
from ferrule.runtime.journal import require_text


class _Confined(Only):
    """One user has no tools but these."""

    def __init__(self, user: str, patterns: Sequence[str]) -> None:
        super().__init__("*", users=lambda other: other != user)
        self._permitted = patterns

    def covers(self, name: str) -> bool:
        return not any(matches(name, pattern) for pattern in self._permitted)


@contextlib.contextmanager
def at(path: Path, *key: str) -> Iterator[None]:
    """Say where a mistake stands."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {key_of(*key)}: {error}") from None


def policy_of(config: Config, path: Path, inherited: Sequence[Policy]) -> Policy:
    """The file's rules add to those of its Python files."""
    rules: list[Rule] = [rule for policy in inherited for rule in policy.listed if not isinstance(rule, Provenance)]
    with at(path, "allow"):
        provenance = Provenance(strict=config.strict, allow=config.allow)
    for policy in inherited:
        provenance.absorb(policy.provenance)
    for pattern, table in config.tools.items():
        if rate := table.rate_limit:
            rules.append(RateLimit(pattern, rate.calls, per=rate.per, shared=rate.shared))
        for name, restriction in table.restrict.items():
            with at(path, "tools", pattern, "restrict", name):
                rules += [Restrict(pattern, **{name: each}) for each in _allowlists(restriction, path.parent)]
    rules += [_Confined(name, user.tools) for name, user in config.users.items()]
    return Policy([*rules, provenance])


def _allowlists(given: Restriction, folder: Path) -> list[Allowlist]:
    found: list[Allowlist] = []
    if given.within:
        found.append(Within(*(beside(folder, each) for each in given.within)))
    if given.hosts:
        found.append(Hosts(*given.hosts))
    if given.one_of is not None:
        found.append(OneOf(*given.one_of))
    if given.min is not None and given.max is not None and given.min > given.max:
        raise UsageError("min is above max.")
    if (given.min, given.max) != (None, None):
        found.append(Range(given.min, given.max))
    if not found:
        raise UsageError(f"it restricts nothing. Give it one of {', '.join(Restriction.model_fields)}.")
    return found


def tokens_of(config: Config, path: Path) -> dict[str, str]:
    """By user."""
    tokens = {name: os.environ.get(user.token_env, "").strip() for name, user in config.users.items()}
    for name, user in config.users.items():
        with at(path, "users", name):
            require_text(user=name)
            if not tokens[name]:
                raise UsageError(f"the environment variable {user.token_env} is not set.")
    return tokens
