"""The form of a server's and a tool's options, in Python or in any file, and what to say about a mistake in them."""

from __future__ import annotations

import os
import re
import urllib.parse
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from ferrule.errors import UsageError
from ferrule.text import Json, did_you_mean, seconds, shorten, written
from ferrule.tools.labels import Amount, Destination, Free, Role, Target
from ferrule.tools.tool import Approval, Effect, ToolOptions

T = TypeVar("T")

_LABELS = {label.role: label() for label in (Destination, Target, Amount, Free)}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_KINDS = {
    "bool_type": "true or false",
    "dict_type": "a table",
    "model_type": "a table",
    "is_instance_of": "a table",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list",
    "string_type": "text in quotes",
    "string_pattern_mismatch": "text that is not empty",
}


def _url(url: str) -> str:
    try:
        parts = urllib.parse.urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:  # Its message quotes a part of the address.
        pass
    raise ValueError("it must be an http:// or https:// address.")


def _headers(headers: Mapping[str, str]) -> Mapping[str, str]:
    for name, text in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and text.isascii() and text.strip().isprintable()):
            raise ValueError("each must be a header's name, with one line of ASCII text.")
    return headers


def with_keys(table: Any, known: Collection[str]) -> Any:
    for key in table if isinstance(table, Mapping) else ():
        if key not in known:
            raise PydanticCustomError("unknown_key", "", {"key": str(key), "known": known})
    return dict(table) if isinstance(table, Mapping) else table


Listed = Annotated[
    list[T], Field(fail_fast=True), BeforeValidator(lambda it: list(it) if isinstance(it, tuple) else it)
]
Several = Annotated[Listed[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Text = Annotated[str, Field(pattern=r"\S")]
Time = Annotated[T, BeforeValidator(lambda value: seconds(value) if isinstance(value, str) else value)]
Seconds = Time[Annotated[float, Field(ge=0)]]
Period = Time[Annotated[float, Field(gt=0)]]
OrPath = Annotated[T, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
OrObject = Annotated[T, WrapValidator(lambda value, check: check(value) if isinstance(value, str) else value)]
"""Text is checked here. What else Python can give is checked by `@tool`."""


class Table(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        return with_keys(table, cls.known_keys())

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def read(cls, table: Mapping[str, Any], place: str) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            mistakes = (_mistake(each, cls.known_keys()) for each in error.errors()[:5])
            raise UsageError(f"{place}: {' '.join(mistakes)}") from None

    def given(self) -> Json:
        """Without the defaults. Unlike a dump, it leaves the user's objects as they are."""
        return {name: value for name, value in self if name in self.model_fields_set}


class ToolOptionsTable(Table):
    """What `@tool` takes under the same names."""

    effect: Effect | None = None
    approval: OrObject[Approval] | None = None
    description: str | None = None
    labels: Mapping[str, OrObject[Annotated[Role, AfterValidator(_LABELS.__getitem__)]]] = {}
    trusted: bool = False
    destructive: bool = False
    idempotent: bool = False
    pinned: bool = False
    shared: bool = False
    timeout: Period | None = None
    ttl: Seconds | None = None
    stale: Seconds | None = None
    expires: Period | None = None
    retries: Annotated[int, Field(ge=0)] | None = None
    price: Annotated[float, Field(ge=0)] | None = None


class _ServerToolTable(ToolOptionsTable, extra="allow"):
    inject: Mapping[str, Any] = {}
    ends_run: bool = False
    independent: bool = False
    repeatable: bool = False
    own_knowledge: bool = False

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*(option for option in ToolOptions.__annotations__ if option != "name"), "inject"]


class ServerTable(Table):
    """`ServerOptions` says what each means. It is apart, so that reading an editor's file need not load pydantic."""

    command: OrPath[Text] = ""
    args: Listed[OrPath[str]] = []
    env: Mapping[str, str] = {}
    cwd: OrPath[Text] = ""
    url: Annotated[str, AfterValidator(_url)] = ""
    headers: Annotated[Mapping[str, str], AfterValidator(_headers)] = {}
    transport: Literal["http", "sse"] | None = None
    credentials: Listed[str] = []
    trust: Literal["none", "hints", "all"] = "none"
    tools: Mapping[str, Annotated[_ServerToolTable, AfterValidator(Table.given)]] = {}
    include: Several[str] = []
    exclude: Several[str] = []
    refusals: Several[str] = []
    rename: Mapping[str, Text] = {}
    prefix: str = ""
    inject: Mapping[str, Any] = {}
    check_names: bool = True
    optional: bool = False
    startup_timeout: Period = 0
    refresh: Seconds = 0

    @model_validator(mode="after")
    def _require_sense(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a command or a url.")
        way, own = ("a url", ("headers", "transport")) if self.command else ("a command", ("args", "env", "cwd"))
        for option in own:
            if getattr(self, option):
                raise ValueError(f"{option} is only for a server with {way}.")
        for name, count in Counter(self.rename.values()).items():
            if count > 1:
                raise ValueError(f"rename gives two tools the name {name!r}.")
        return self


def key_of(*parts: str | int) -> str:
    """As it is written in a file."""
    names = (part for part in parts if isinstance(part, str))
    return ".".join(name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else written(shorten(name, 100)) for name in names)


def _mistake(error: ErrorDetails, top_keys: Collection[str]) -> str:
    """No value is repeated but a choice's, since it may be a secret."""
    place, kind, details = error["loc"], error["type"], error.get("ctx", {})
    key = key_of(*place)
    if kind == "unknown_key":
        unknown, known = details["key"], details["known"]
        if place and unknown in top_keys:
            hint = " It belongs at the top, above every table."
        else:
            hint = did_you_mean(unknown, known) or f" The keys are: {', '.join(known)}."
        return f"There is no key {key_of(*place, unknown)}.{hint}"
    if kind == "missing":
        return f"{key} is missing."
    if kind == "literal_error":
        given = shorten(str(error["input"]), 100)
        hint = did_you_mean(given, re.findall(r"'(\w+)'", details["expected"]))
        return f"{key} must be {details['expected']}, not {given!r}.{hint}"
    if kind in _KINDS:
        return f"{'each of ' if isinstance(place[-1], int) else ''}{key} must be {_KINDS[kind]}."
    return f"{key}: {details.get('error') or error['msg'] + '.'}".removeprefix(": ")
