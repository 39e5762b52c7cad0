"""From the text that a model wrote to arguments that a tool may run on. One rule serves every kind of tool."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jiter

from ferrule.errors import ToolError
from ferrule.names import wire_name
from ferrule.schema import walk
from ferrule.text import Json, did_you_mean, digest, shorten
from ferrule.tools.shape import Shape, join_path

if TYPE_CHECKING:
    from ferrule.tools.factories import Defaults
    from ferrule.tools.validator import SchemaValidator

_MOST_PROBLEMS = 8
_MAY_ROUND = re.compile(r"[\d.]{16}|\d[eE]-?\d\d")


@dataclass(slots=True)
class Arguments:
    data: Json
    """As JSON, after any repairs. Checking it again gives the same values."""
    values: dict[str, Any]
    """As the function's types ask."""
    repairs: list[str]


def parse_arguments(text: str, *, max_bytes: int, max_depth: int) -> Any:
    """The JSON value in `text`. Nothing is ever completed, dropped or chosen between."""
    if len(text) > max_bytes or len(raw := text.encode(errors="surrogatepass")) > max_bytes:
        raise ToolError(
            f"The arguments are over the limit of {max_bytes:,} bytes, so nothing ran.",
            "arguments_too_large",
            "Send less at a time.",
        )
    try:
        value = jiter.from_json(raw.strip() or b"{}", cache_mode="keys", allow_inf_nan=False, catch_duplicate_keys=True)
        too_deep = raw.count(b"{") + raw.count(b"[") > max_depth and _depth(value) > max_depth
        if not too_deep:
            jiter.to_json(value, allow_inf_nan=False)  # 1e999 is read as infinity.
            return value
    except ValueError as error:
        if str(error).startswith("EOF while parsing"):
            raise cut_off() from None
        if not str(error).startswith("recursion limit"):
            raise ToolError(
                f"The arguments are not valid JSON ({shorten(str(error), 200)}), so nothing ran.",
                "invalid_json",
                "Call again with exactly one JSON object. For several calls, make each one separately.",
            ) from None
    raise ToolError(
        f"The arguments are nested deeper than the limit of {max_depth}, so nothing ran.",
        "arguments_too_large",
        "Send a flatter value.",
    )


def cut_off() -> ToolError:
    return ToolError(
        "The call was cut off before it was complete, so nothing ran.",
        "cut_off",
        "Make the call again in full. If it was long, split the work into smaller calls.",
    )


def invalid(problems: Iterator[str]) -> ToolError:
    listed = [shorten(problem, 400) for problem in itertools.islice(problems, _MOST_PROBLEMS + 1)]
    if len(listed) > _MOST_PROBLEMS:
        listed[-1] = "There are more."
    return ToolError(
        "The arguments are invalid, so nothing ran. " + " ".join(dict.fromkeys(listed)),
        "invalid_arguments",
        "Correct them and call again.",
    )


class Parameters:
    """A tool's schema, and the check of arguments against it.

    Args:
        convert: Turns JSON text that fits the schema into Python values. Without it, they stay JSON.
        shortcut: Does the same, but only for text that certainly fits, and otherwise raises `ValueError`.
            While it succeeds, the schema's validator (7 MB) is not even loaded.
        decimals: The ids of the parts of the schema that stand for a `Decimal`.
    """

    def __init__(
        self,
        schema: Json,
        convert: Callable[[str], dict[str, Any]] | None = None,
        shortcut: Callable[[str], dict[str, Any]] | None = None,
        decimals: Collection[int] = (),
    ) -> None:
        self.schema = schema
        self._convert, self._shortcut = convert, shortcut
        self._shape = Shape(schema, [schema], decimals)
        if shortcut is None:
            self._validator  # noqa: B018  A bad schema is refused at definition.

    @functools.cached_property
    def _validator(self) -> SchemaValidator:
        from ferrule.tools.validator import SchemaValidator

        return SchemaValidator(self.schema, is_generated=self._convert is not None)

    def validate(self, data: Any, text: str, defaults: Defaults | None = None) -> Arguments:
        """Check `data`, which was parsed from `text`. Input that is valid is never changed."""
        text = "{}" if data == {} else text
        if self._shortcut:
            try:
                return Arguments(data, self._shortcut(text), [])
            except ValueError:
                pass
        repairs: list[str] = []
        if _MAY_ROUND.search(text):
            data = self._shape.read_exactly(text)
            text = jiter.to_json(data).decode()
        if self._has_aliases or not self._fits(data):
            data = self._shape.repair(data, repairs)
            if not self._fits(data):
                raise invalid(self._problems(data))
            text = jiter.to_json(data).decode()
        if self._convert is None:
            return Arguments(data, data, repairs)
        with defaults.reading(data) if defaults else contextlib.nullcontext():
            return Arguments(data, self._convert(text), repairs)

    def identity(self, arguments: Arguments) -> str:
        """The same for arguments that mean the same, however they were written."""
        return digest(jiter.to_json(self._shape.canonical(arguments.data)))

    @functools.cached_property
    def defaults(self) -> Json:
        properties = self.schema.get("properties", {}).items()
        return {name: item["default"] for name, item in properties if isinstance(item, dict) and "default" in item}

    @functools.cached_property
    def _has_aliases(self) -> bool:
        """An open object takes an alias as it is, so fitting the schema does not show that there is none."""
        return any(wire_name(key) != key for node in walk(self.schema) for key in node.get("properties", ()))

    def _fits(self, data: Any) -> bool:
        # A schema made from a function already refuses unknown keys at every depth.
        return self._validator.is_valid(data) and (
            self._convert is not None or next(self._shape.unknown_keys(data), None) is None
        )

    def _problems(self, data: Any) -> Iterator[str]:
        has_unknown = False
        for path, key, known in self._shape.unknown_keys(data):
            has_unknown = True
            hint = did_you_mean(key, known) or f" The keys are: {', '.join(known) or 'none'}."
            yield f"{shorten(join_path(path, key), 100)}: there is no such parameter.{hint}"
        yield from self._validator.problems(data, skip_unknown_keys=has_unknown)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [member for item in level for member in (item.values() if isinstance(item, dict) else item)]
    return depth
