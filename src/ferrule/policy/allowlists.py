"""Allowlists for one argument. Each returns the value that the tool is to get, or raises `Blocked`."""

from __future__ import annotations

import abc
import os
import re
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from ferrule.errors import Blocked, UsageError

# Narrower than any URL parser, since parsers disagree about the rest: credentials, backslashes, escapes.
_PLAIN_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9._-]+|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?(?:[/?#][^\s\\\x00-\x1f]*)?",
    re.IGNORECASE | re.ASCII,
)


class Allowlist(abc.ABC):
    @abc.abstractmethod
    def admit(self, value: Any) -> Any:
        """Takes one JSON value."""


class OneOf(Allowlist):
    """Only these values."""

    def __init__(self, *values: Any) -> None:
        import pydantic_core

        self._values = pydantic_core.to_jsonable_python(values)

    def admit(self, value: Any) -> Any:
        if not any(
            value == allowed and isinstance(value, bool) == isinstance(allowed, bool) for allowed in self._values
        ):
            raise Blocked(f"it must be one of {', '.join(map(repr, self._values))}")
        return value


class Range(Allowlist):
    """Only numbers from `low` to `high`, both included."""

    def __init__(self, low: float | Decimal | None = None, high: float | Decimal | None = None) -> None:
        self._low = Decimal("-Infinity" if low is None else str(low))
        self._high = Decimal("Infinity" if high is None else str(high))
        bounds = [f"{word} {bound}" for word, bound in (("at least", low), ("at most", high)) if bound is not None]
        self._rule = f"it must be a number, {' and '.join(bounds)}"

    def admit(self, value: Any) -> Any:
        try:
            if self._low <= Decimal(str(value)) <= self._high:
                return value
        except InvalidOperation:
            pass
        raise Blocked(self._rule)


class Within(Allowlist):
    """Only paths inside these folders, once `..` and links are resolved.

    A relative path starts at the first folder. The tool gets the resolved path, so it opens what was checked.
    """

    def __init__(self, folder: str | os.PathLike[str], *more: str | os.PathLike[str]) -> None:
        self._folders = [Path(each).expanduser().resolve() for each in (folder, *more)]

    def admit(self, value: Any) -> Any:
        try:
            path = (self._folders[0] / value).resolve()
            # Resolving gives up at a loop of links, and leaves what follows it unresolved.
            if path == path.resolve() and any(map(path.is_relative_to, self._folders)):
                return str(path)
        except (TypeError, ValueError, OSError, RuntimeError):
            pass
        raise Blocked(f"it must be a path inside {' or '.join(map(str, self._folders))}")


class Hosts(Allowlist):
    """Only http(s) URLs on these hosts: "example.com", "*.example.com" for its subdomains, or "host:8080"."""

    def __init__(self, *hosts: str) -> None:
        for host in hosts:
            if not _PLAIN_URL.fullmatch(f"https://{host.removeprefix('*.')}") or "/" in host:
                raise UsageError(f'{host!r} is not a host. Write it as "example.com", "*.example.com" or "host:8080".')
        self._hosts = [host.lower() for host in hosts]

    def admit(self, value: Any) -> Any:
        if isinstance(value, str) and (url := _PLAIN_URL.fullmatch(value)):
            host = url["host"].lower().removesuffix(".")
            usual = 443 if url["scheme"].lower() == "https" else 80
            port = int(url["port"] or usual)
            for name in (f"{host}:{port}", host) if port == usual else (f"{host}:{port}",):
                if any(name.endswith(rule[1:]) if rule[0] == "*" else name == rule for rule in self._hosts):
                    return value
        raise Blocked(f"it must be a plain http(s) URL on {' or '.join(self._hosts)}")
