"""From Python types to a schema, and from JSON that fits it to values of those types."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, Any, NotRequired

import jiter
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from ferrule.errors import ToolDefinitionError
from ferrule.schema import resolve, walk
from ferrule.text import Json
from ferrule.tools.arguments import Parameters, invalid
from ferrule.tools.destination import Destination
from ferrule.tools.docstrings import read_docstring
from ferrule.tools.shape import join_path
from ferrule.tools.signature import Signature

_PLAIN_FORMS = (list, dict, Annotated, typing.Literal, typing.Union, types.UnionType)
_LONG_NUMBER = re.compile(r"[\d.]{17}")


def describe(signature: Signature) -> tuple[str, Parameters, bool]:
    """A function's description, its parameters, and whether one of them is a destination."""
    for parameter in signature.parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ToolDefinitionError(
                f"parameter {parameter.name!r} takes any number of arguments, which a schema cannot describe. "
                "Name each parameter, or take one list or dict."
            )
    try:
        adapter, schema = _compile(signature.parameters)
    except Exception:
        for parameter in signature.parameters:
            _refuse_if_unsupported(parameter)
        raise
    description, explained = read_docstring(signature.docstring)
    properties = schema.setdefault("properties", {})
    for parameter in signature.parameters:
        if (member := properties.get(parameter.name)) is None:
            continue
        if explained.get(parameter.name):
            member.setdefault("description", explained[parameter.name])
        if parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo | None):
            with contextlib.suppress(ValueError):
                default = pydantic_core.to_jsonable_python(parameter.default)
                member["default"] = jiter.from_json(jiter.to_json(default, allow_inf_nan=False))
        elif parameter.default is None and {"type": "null"} in member.get("anyOf", ()):
            member["default"] = None
    parts = list(_parts([parameter.annotation for parameter in signature.parameters], set()))
    convert = functools.partial(_convert, adapter.validator.validate_json, any(part is Decimal for part in parts))
    has_destination = any(part is Destination or isinstance(part, Destination) for part in parts)
    shortcut = None
    if all(map(_is_plain, parts)) and not any(isinstance(each.default, FieldInfo) for each in signature.parameters):
        shortcut = functools.partial(adapter.validator.validate_json, strict=True, extra="forbid")
    return description, Parameters(schema, convert, shortcut), has_destination


def describe_type(kind: Any) -> tuple[Parameters, bool]:
    """A type as an object's parameters, and whether it had to be wrapped as {"value": ...} to be an object."""
    parameter = inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY, annotation=kind)
    _refuse_if_unsupported(parameter)
    adapter, schema = _adapt(kind)
    if "$ref" in schema:
        schema = resolve(schema, schema["$ref"]) | {"$defs": schema["$defs"]}
    if is_wrapped := "properties" not in schema:
        adapter, schema = _compile([parameter])
    has_decimal = any(part is Decimal for part in _parts([kind], set()))
    return Parameters(schema, functools.partial(_convert, adapter.validator.validate_json, has_decimal)), is_wrapped


def _is_plain(part: Any) -> bool:
    """For these, pydantic's strict mode accepts nothing that the schema refuses."""
    if isinstance(part, str | Destination) or typing.get_origin(part) in _PLAIN_FORMS:
        return True
    return any(part is plain for plain in (str, int, float, bool, list, dict, type(None), Any))


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _compile(parameters: list[inspect.Parameter]) -> tuple[pydantic.TypeAdapter[Any], Json]:
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if isinstance(parameter.default, FieldInfo):
            fields[parameter.name] = Annotated[parameter.annotation, parameter.default]
        elif parameter.default is parameter.empty:
            fields[parameter.name] = parameter.annotation
        else:  # Left out, so that the function gets its own default object.
            fields[parameter.name] = NotRequired[parameter.annotation]
    return _adapt(TypedDict("Arguments", fields))  # type: ignore[operator]


def _adapt(kind: Any) -> tuple[pydantic.TypeAdapter[Any], Json]:
    adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
    schema = adapter.json_schema(schema_generator=_Generator)
    for node in walk(schema):
        node.pop("title", None)
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return adapter, schema


def _refuse_if_unsupported(parameter: inspect.Parameter) -> None:
    try:
        _compile([parameter])
    except Exception as error:
        code = getattr(error, "code", None)
        if code in ("schema-for-unknown-type", "invalid-for-json-schema"):
            remedy = "Use a JSON type, a dataclass or a pydantic model, or pass the object through Context.deps."
        else:
            remedy = str(error).partition("\n")[0]
        raise ToolDefinitionError(
            f"parameter {parameter.name!r} has a type that a model cannot write "
            f"({inspect.formatannotation(parameter.annotation)}). {remedy}"
        ) from None


def _convert(validate: Callable[[str | bytes], dict[str, Any]], has_decimal: bool, text: str) -> dict[str, Any]:
    try:
        if has_decimal and _LONG_NUMBER.search(text):
            # pydantic reads a number as a float first, which would round a long amount.
            return validate(jiter.to_json(_quote_long_numbers(jiter.from_json(text.encode(), float_mode="decimal"))))
        return validate(text)
    except pydantic.ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        raise invalid(
            f"{functools.reduce(join_path, problem['loc'], '')}: {problem['msg']}." for problem in problems
        ) from None


def _quote_long_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _quote_long_numbers(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_quote_long_numbers(item) for item in value]
    return str(value) if isinstance(value, Decimal) and value != Decimal(repr(float(value))) else value


def _parts(annotations: Any, seen: set[int]) -> Iterator[Any]:
    """Every type and marker in the annotations, down through the fields of models and dataclasses."""
    for annotation in annotations:
        if id(annotation) in seen:
            continue
        yield annotation
        inner = list(typing.get_args(annotation))
        if inspect.isclass(annotation) and issubclass(annotation, pydantic.BaseModel):
            seen.add(id(annotation))
            inner += [
                part for field in annotation.model_fields.values() for part in (field.annotation, *field.metadata)
            ]
        elif inspect.isclass(annotation):
            seen.add(id(annotation))
            with contextlib.suppress(NameError):
                inner += typing.get_type_hints(annotation, include_extras=True).values()
        elif hasattr(annotation, "__value__"):
            seen.add(id(annotation))
            inner.append(annotation.__value__)
        yield from _parts(inner, seen)
