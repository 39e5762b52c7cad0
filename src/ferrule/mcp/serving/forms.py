"""The form of a gateway's TOML file."""

# ruff: noqa: RUF012 - pydantic copies the defaults.

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ferrule.mcp.files import parsed, toml
from ferrule.mcp.forms import Period, ServerTable, Several, Table, Text, ToolOptionsTable, with_keys
from ferrule.text import Json
from ferrule.tools.labels import Secret
from ferrule.tools.tool import ToolOptions


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):  # It may be the token, so it is not repeated.
        raise ValueError("it must be the name of an environment variable in capitals, such as ANA_TOKEN.")
    return name


Count = Annotated[int, Field(gt=0)]
Texts = Annotated[Several[Text], Field(min_length=1)]
ServerEntry = Annotated[
    dict[str, Any], BeforeValidator(lambda it: with_keys(it, [*ServerTable.known_keys(), "envFile"]))
]
"""Its values are checked once its variables are filled in."""


class Rate(Table):
    calls: Count
    per: Period = 60
    shared: bool = False


class Restriction(Table):
    within: Texts | None = None
    hosts: Texts | None = None
    one_of: Several[Any] | None = None
    min: float | None = None
    max: float | None = None


class ToolTable(ToolOptionsTable):
    invalidates: Several[str] = []
    secret: bool = False
    restrict: dict[str, Restriction] = {}
    rate_limit: Rate | None = None

    def options(self) -> Json:
        """Those for `@tool`."""
        options = {name: value for name, value in self.given().items() if name in ToolOptions.__annotations__}
        return options | ({"labels": {**self.labels, "return": Secret()}} if self.secret else {})


class UserTable(Table):
    token_env: Annotated[str, AfterValidator(_variable)]
    tools: Several[str] = ["*"]


class LimitsTable(Table):
    irreversible_per_minute: Count | None = None
    argument_bytes: Count | None = None
    result_tokens: Count | None = None
    result_bytes: Count | None = None
    file_bytes: Count | None = None


class Config(Table):
    python: Several[str] = []
    mcp_servers: str | None = None
    store: str | None = None
    allow: Several[str] = []
    strict: bool = False
    search: bool | None = None
    elicitation: bool = True
    frame: bool = False
    servers: dict[str, ServerEntry] = {}
    tools: dict[str, ToolTable] = {}
    users: dict[str, UserTable] = {}
    limits: LimitsTable = LimitsTable()


def read_config(path: Path) -> Config:
    return Config.read(parsed(path, toml), str(path))
