"""pydantic's reading of JSON, corrected where it would guess, lose data, or take exponential time."""

from __future__ import annotations

import contextvars
import functools
import re
from collections.abc import Callable, Container
from typing import Any

import pydantic_core
from pydantic_core import PydanticCustomError, SchemaValidator, ValidationError, core_schema

from ferrule.errors import ToolDefinitionError, ToolError
from ferrule.text import Json
from ferrule.tools.arguments import invalid
from ferrule.tools.core_schemas import fields_in, rewritten
from ferrule.tools.factories import steady
from ferrule.tools.shape import join_path

# Unions may read the arguments this many times over, and this many bytes besides.
_MOST_READINGS, _SPARE_BYTES = 100, 2**20
_BYTES_PER_VISIT = 50  # Trying the members takes time, however small the value.
_bytes_left = contextvars.ContextVar[int]("bytes_left")

_TIMESTAMP = re.compile(r"[+-]?[\d.]+(?:[eE][+-]?\d+)?")
_COLLECTIONS = ("list", "set", "frozenset", "tuple", "dict")
_RECORDS = ("model", "dataclass", "typed-dict")
_WRAPPERS = ("model", "dataclass", "default", "function-after")


class Reader:
    """Makes Python values from JSON text. It refuses, when made, the types that no JSON text can satisfy."""

    def __init__(self, schema: Any) -> None:
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        # Without the flag, each model would bring its own uncorrected validator.
        self.validate_json = SchemaValidator(
            rewritten(schema, self._correct, {}), {"cache_strings": "keys"}, _use_prebuilt=False
        ).validate_json

    def read(self, text: str) -> dict[str, Any]:
        token = _bytes_left.set(_MOST_READINGS * len(text.encode()) + _SPARE_BYTES)
        try:
            values: dict[str, Any] = self.validate_json(text)
            return values
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False, include_context=False)
            raise invalid(_described(problem["loc"], problem["msg"]) for problem in problems) from None
        finally:
            _bytes_left.reset(token)

    def _correct(self, node: Any, config: Json) -> Any:
        self._refuse_unwritable(node, config)
        kind = node["type"]
        for name, field in fields_in(node):
            if (factory := field["schema"].get("default_factory")) not in (None, list, dict, set, tuple):
                owner = node.get("model_name") or node.get("dataclass_name", "")
                field["schema"]["default_factory"] = functools.partial(steady, f"{owner}.{name}", factory)
        if kind == "float":  # An integer of 400 digits would become infinity.
            node["allow_inf_nan"] = False
        if kind in _COLLECTIONS:
            node["fail_fast"] = True
        if kind in ("date", "datetime"):
            parse = SchemaValidator({"type": kind}).validate_python
            return core_schema.no_info_before_validator_function(functools.partial(_read_date, parse), node)
        if kind == "dict" and (keys := node.get("keys_schema", {"type": "any"}))["type"] not in ("any", "str"):
            definitions = [self._definitions[name] for name in self._references(keys)]
            alone = core_schema.definitions_schema(core_schema.dict_schema(keys), definitions)
            read = SchemaValidator(alone).validate_json
            return _choose(lambda value: _check_keys(read, value), {"": node})
        if kind == "union":
            return self._replace_union(node)
        return node

    def _replace_union(self, node: Any) -> Any:
        """pydantic reads a value in full for every member, which in a recursive type doubles with each level."""
        node["choices"].sort(key=lambda choice: self._target(choice)["type"] == "bytes")  # Text stays text.
        if not self._references(node):
            return node
        tags = [self._tags(choice) for choice in node["choices"]]
        keys = [key for each in tags for key in each]  # The tag is the one that tells most members apart.
        key = max(keys, key=lambda key: len({repr(each[key]) for each in tags if key in each}), default="")
        unions = {"": node}
        # A tag picks the members that could take it. The "=" keeps it out of the paths in errors.
        for tag in {tag for each in tags for tag in each.get(key, ())}:
            members = zip(node["choices"], tags, strict=True)
            unions[f"={tag!r}"] = node | {
                "choices": [choice for choice, each in members if tag in each.get(key, [tag])]
            }
        return _choose(lambda value: _pick_union(key, unions, value), unions)

    def _tags(self, choice: Any) -> dict[str, list[Any]]:
        """The fields of a record that take only listed values."""
        tags = {}
        for name, field in fields_in(self._unwrap(choice)):
            inner = self._unwrap(field["schema"])
            if inner["type"] == "literal" and isinstance(key := field.get("validation_alias", name), str):
                tags[key] = pydantic_core.to_jsonable_python(inner["expected"])
        return tags

    def _unwrap(self, node: Any) -> Any:
        """The schema that is first to see the value."""
        node = self._target(node)
        return self._unwrap(node["schema"]) if node["type"] in _WRAPPERS else node

    def _target(self, node: Any) -> Any:
        node = node[0] if isinstance(node, tuple) else node  # A member of a union may come with a label.
        return self._definitions[node["schema_ref"]] if node["type"] == "definition-ref" else node

    def _references(self, node: Any, found: set[str] | None = None) -> set[str]:
        """The definitions that a node depends on."""
        found = set() if found is None else found
        if isinstance(node, dict) and node.get("type") == "definition-ref" and node["schema_ref"] not in found:
            found.add(node["schema_ref"])
            self._references(self._target(node), found)
        elif isinstance(node, dict | list | tuple):
            for member in node.values() if isinstance(node, dict) else node:
                self._references(member, found)
        return found

    def _refuse_unwritable(self, node: Any, config: Json) -> None:
        kind, alias = node["type"], node.get("validation_alias")
        if kind == "is-subclass":
            raise ToolDefinitionError("Take a Literal of names, and look the class up.")
        if (
            kind == "dict"
            and "keys_schema" in node
            and self._target(node["keys_schema"])["type"] in (*_COLLECTIONS, *_RECORDS)
        ):
            raise ToolDefinitionError("JSON's keys are text, so take a list of pairs.")
        if isinstance(alias, list) and not config.get("validate_by_name"):
            paths = alias if isinstance(alias[0], list) else [alias]
            if all(len(path) > 1 for path in paths):
                raise ToolDefinitionError("A schema cannot show an AliasPath. Use a plain alias or a nested model.")
        if kind in ("enum", "literal"):
            for option in node.get("members") or node["expected"]:
                if isinstance(getattr(option, "value", option), tuple | bytes | frozenset):
                    raise ToolDefinitionError(f"JSON cannot hold {option!r}. Use strings or numbers as the values.")


def _choose(chooser: Callable[[Any], str | None], choices: Json) -> Any:
    """Look at a value before it is read. After a validator function, strict types would no longer accept JSON."""
    return core_schema.tagged_union_schema(
        choices, chooser, custom_error_type="same_key", custom_error_message="Two of its keys mean the same"
    )


def _check_keys(read: Callable[[bytes], Json], value: Any) -> str | None:
    try:
        is_merged = isinstance(value, dict) and len(read(pydantic_core.to_json(dict.fromkeys(value)))) < len(value)
    except ValidationError:
        return ""  # The reading proper says which key.
    return None if is_merged else ""


def _pick_union(key: str, tags: Container[str], value: Any) -> str:
    size = len(pydantic_core.to_json(value, serialize_unknown=True)) if isinstance(value, dict | list) else 0
    _bytes_left.set(_bytes_left.get() - size - _BYTES_PER_VISIT)
    if _bytes_left.get() < 0:
        raise ToolError(
            f"The arguments nest unions too deeply to check in the limit of {_MOST_READINGS} readings, so nothing ran.",
            "arguments_too_large",
            "Send a flatter value.",
        )
    tag = f"={value[key]!r}" if isinstance(value, dict) and key in value else ""
    return tag if tag in tags else ""


def _read_date(parse: Callable[[str], Any], value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if _TIMESTAMP.fullmatch(value):  # pydantic would take "20240101" for seconds since 1970.
        raise PydanticCustomError("date_format", "Input should be in ISO 8601 form, as in 2024-01-31")
    return parse(value)


def _described(steps: tuple[int | str, ...], message: str) -> str:
    place = functools.reduce(join_path, (step for step in steps if str(step)[:1] not in ("", "=")), "")
    return f"{place}{': ' * bool(place)}{message.removeprefix('Value error, ').rstrip('.')}."
