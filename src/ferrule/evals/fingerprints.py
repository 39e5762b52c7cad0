"""Digests of all that a result depends on, so that one is reused only if nothing has changed."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from ferrule.agent import Agent
from ferrule.models import FallbackModel
from ferrule.text import digest
from ferrule.tools import Tool
from ferrule.tools.tool import ToolOptions

_ADDRESS = re.compile(r" at 0x\w+")
_DEPTH = 3
"""How far the attributes of objects that Ferrule does not know are followed."""


class Fingerprinter:
    """With `reads_code`, a function stands for the whole file that it is in, and otherwise for its name."""

    def __init__(self, *, reads_code: bool) -> None:
        self._reads_code = reads_code
        self._file_digest = functools.cache(_file_digest)

    def __call__(self, *values: Any) -> str:
        return digest(json.dumps(self._describe(values, _DEPTH)).encode())

    def _describe(self, value: Any, depth: int) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Mapping):
            return sorted(([str(key), self._describe(each, depth)] for key, each in value.items()), key=lambda p: p[0])
        if isinstance(value, list | tuple):
            return [self._describe(item, depth) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self._describe(item, depth) for item in value), key=str)
        if inspect.isclass(value):
            return [value.__qualname__, self._code(value)]
        if (parts := _parts(value)) is not None:  # Before routines, since a tool passes for one.
            return self._describe(parts, depth)
        if inspect.isroutine(value):
            return [value.__qualname__, self._code(value), self._describe(_bound_values(value), depth)]
        if not hasattr(value, "__dict__"):
            return _ADDRESS.sub("", repr(value))
        return [self._describe(type(value), depth), self._describe(vars(value) if depth else {}, depth - 1)]

    def _code(self, function: Any) -> str:
        with contextlib.suppress(TypeError, OSError):
            if self._reads_code and (file := inspect.getsourcefile(inspect.unwrap(function))):
                return self._file_digest(file)
        code = getattr(function, "__code__", None)  # Typed at a prompt, say.
        constants = code and [each for each in code.co_consts if not inspect.iscode(each)]
        return self(code.co_code.hex(), code.co_names, constants) if code and self._reads_code else ""


def _file_digest(file: str) -> str:
    return digest(Path(file).read_bytes())


def _bound_values(function: Any) -> list[Any]:
    """The constants in a closure, or the collection whose `__contains__` this is."""
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # It is empty.
            values += [cell.cell_contents] * isinstance(cell.cell_contents, str | int | float)
    owner = getattr(function, "__self__", None)
    return [*values, owner] if function.__name__ == "__contains__" else values


def _parts(value: Any) -> Any:
    """What matters of the kinds of object that also hold caches, connections or a record of their use."""
    from ferrule.models import HostedModel  # It brings aiohttp, for which a command's help should not wait.

    if isinstance(value, Tool):
        options = {name: getattr(value, name, None) for name in ToolOptions.__annotations__}
        within = [getattr(value, "agent", None), getattr(value, "inner", ())]
        return [value.parameters, value.function, options, value.roles.declared, within]
    if isinstance(value, Agent):
        output = value.output_type and (value.output_type.spec, value.output_type.retries)
        parts = {"output_type": output, "selector": value.selector.select, "runtime": value.runtime.setup.policy}
        return vars(value) | parts | {"conversations": None}
    if isinstance(value, HostedModel):
        return [value.name, str(value._endpoint.url), value._target.options, value._target.profile, value._price]
    if isinstance(value, FallbackModel):
        return value.models
    if callable(getattr(value, "reply", None)):
        settings = getattr(value, "__dict__", {}).items()
        return [type(value), value.name, {name: each for name, each in settings if isinstance(each, str | int | float)}]
    if isinstance(value, pydantic.BaseModel):
        return {name: each for name, each in value if name in value.model_fields_set}
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    return None
