"""Which of the values in a server's options are credentials. Masking them all would spoil results: "true", "/srv"."""

from __future__ import annotations

import itertools
import re
import urllib.parse
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ferrule.mcp.options import ServerOptions
from ferrule.policy.secrets import Scrubber
from ferrule.tools.labels import words_of

_SHORTEST = 6
_MOST_LEARNT = 32
_ENDINGS = ("key", "token", "secret", "password", "passwd", "passphrase", "credential", "cookie", "authorization")
_WORDS = frozenset({"auth", "bearer", "jwt", "pass", "pat", "pwd", "sig", "signature"})
_SETTING = re.compile(
    r"\b(dir|enabled|file|host|limit|method|mode|name|path|provider|scope|timeout|ttl|type|ur[il]|auth user(name)?)$"
    r"|\b(timeout|ttl) (m|sec|second)$|\bmax (\w+ )?token$|\b(issue|partition|project|sort|space) key$"
)
"""The words of a name that only sounds like a credential's, as `words_of` gives them."""
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).*[A-Za-z0-9+/]{20}.*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SCHEME = re.compile(r"^(bearer|basic|token|apikey)\s+", re.IGNORECASE)
_NAMED = re.compile(r"([\w-]+)(?:=|: ?)(?!//)(.+)")
_IN_JSON = re.compile(r'"([\w-]+)"\s*:\s*"([^"]+)"')


class Masks(Scrubber):
    """Those in a server's options, and the latest that functions have injected: it may yet print one of them."""

    def __init__(self, options: ServerOptions) -> None:
        self.fixed = _credentials_in(options)
        super().__init__(self.fixed)

    def learn(self, hidden: Mapping[str, object]) -> Scrubber:
        """Returns what masks these arguments alone."""
        found = [each for name, value in hidden.items() if isinstance(value, str) for each in _within(name, value)]
        own = Scrubber(each for each in found if len(each) >= _SHORTEST)
        if not set(own.secrets).issubset(self.secrets):
            super().__init__([*self.fixed, *self.secrets[-_MOST_LEARNT:], *own.secrets])
        return own


def masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): masked(member, mask) for key, member in value.items()}
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def names_a_credential(name: str) -> bool:
    words = words_of(name)
    return any(word in _WORDS or word.endswith(_ENDINGS) for word in words) and not _SETTING.search(" ".join(words))


def _credentials_in(options: ServerOptions) -> tuple[str, ...]:
    named = [*options.get("env", {}).items(), *options.get("headers", {}).items()]
    found = [each for name, value in named for each in _within(name, value, by_look=True)]
    injections = [options.get("inject", {}), *(each.get("inject", {}) for each in options.get("tools", {}).values())]
    named = [pair for each in injections for pair in each.items() if isinstance(pair[1], str)]
    words = [*str(options.get("command", "")).split(), *map(str, options.get("args", ())), options.get("url", "")]
    for before, word in itertools.pairwise(["", *words]):
        named.append((before if before.startswith("-") and "=" not in before and word[:2] != "--" else "", word))
    found += [each for name, value in named for each in _within(name, value)]
    return tuple(dict.fromkeys([*options.get("credentials", ()), *(each for each in found if len(each) >= _SHORTEST)]))


def _within(name: str, value: str, *, by_look: bool = False) -> Iterator[str]:
    """With `by_look`, a value that looks random counts whatever its name, unless it is called an id."""
    value, by_look = value.strip(), by_look or name.lower().endswith("key")
    is_place = value.startswith(("/", "./", "~")) and not value.endswith("=") and value.count("/") > 1
    if pairs := _IN_JSON.findall(value) or _NAMED.findall(value.lstrip("-") if _NAMED.match(value) else ""):
        yield from (each for pair in pairs for each in _within(*pair))
    if "://" in value and not pairs:
        yield from _in_url(value)
    elif not is_place and (names_a_credential(name) or _SCHEME.match(value) or (by_look and _is_random(name, value))):
        yield _SCHEME.sub("", value)


def _is_random(name: str, value: str) -> bool:
    return words_of(name)[-1:] != ("id",) and " " not in value and bool(_RANDOM.fullmatch(value[:500]))


def _in_url(url: str) -> Iterator[str]:
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError:
        return
    if parts.password:
        yield from (parts.password, urllib.parse.unquote(parts.password))
    yield from (each for each in (parts.username or "", *parts.path.split("/")) if _is_random("", each))
    for name, value in urllib.parse.parse_qsl(parts.query):
        yield from _within(name, value, by_look=True)
