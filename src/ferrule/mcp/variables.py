"""The `${...}` variables of a configuration file, as editors write them."""

from __future__ import annotations

import io
import operator
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ferrule.errors import UsageError
from ferrule.extras import require_extra
from ferrule.mcp.credentials import names_a_credential
from ferrule.mcp.files import parsed

_VARIABLE = re.compile(r"\$\{(?:(env|input):(?!-))?([\w./-]+?)(?::-([^}]*))?\}")
_OF_THE_CALL = {"${user}": operator.attrgetter("user"), "${run_id}": operator.attrgetter("run_id")}


class MissingValue(UsageError):
    """The file is sound, but this machine lacks something that one server needs."""


class Variables:
    def __init__(self, folder: Path, inputs: Mapping[str, str]) -> None:
        self._inputs = inputs
        self._known = {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot"), str(folder)),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": folder.name,
            "userHome": str(Path.home()),
            "cwd": str(Path.cwd()),
        }
        self.credentials: list[str] = []
        """The values that were filled in from variables with names such as `API_TOKEN`."""

    def expand(self, value: Any, *, is_injected: bool = False) -> Any:
        if isinstance(value, Mapping):
            return {
                key: self.expand(member, is_injected=key == "inject" or (is_injected and isinstance(member, str)))
                for key, member in value.items()
            }
        if isinstance(value, list):
            return [self.expand(item) for item in value]
        if not isinstance(value, str):
            return value
        return (is_injected and _OF_THE_CALL.get(value)) or _VARIABLE.sub(self._value, value)

    def _value(self, variable: re.Match[str]) -> str:
        kind, name, default = variable.groups()
        if kind is None and name in self._known:
            return self._known[name]
        value = self._inputs.get(name) if kind == "input" else None
        source = variable_for_input(name) if kind == "input" else name
        value = os.environ.get(source) if value is None else value
        if not value and default is not None:
            return default
        if value is None:
            raise MissingValue(f"it needs {variable[0]}. Set the environment variable {source}.")
        if names_a_credential(name) and len(value) >= 6 and not Path(value).is_absolute():
            self.credentials.append(value)
        return value


def variable_for_input(name: str) -> str:
    """An editor would ask for an input. Here the environment answers."""
    return re.sub(r"\W", "_", name).upper()


def read_env_file(path: Path) -> dict[str, str]:
    require_extra("An envFile needs", "mcp", "dotenv")
    from dotenv import dotenv_values

    try:
        values = parsed(path, lambda text: dotenv_values(stream=io.StringIO(text), interpolate=False))
    except UsageError as error:
        raise MissingValue(f"its envFile: {error}") from None
    return {name: value for name, value in values.items() if value is not None}
