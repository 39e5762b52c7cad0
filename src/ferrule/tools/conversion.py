"""From Python types to a schema, and to the reader of JSON that fits it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
import typing
from collections.abc import Generator, Iterator
from typing import Annotated, Any, NotRequired

import jiter
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import Doc, TypedDict

from ferrule.errors import ToolDefinitionError
from ferrule.schema import resolve, walk
from ferrule.text import Json
from ferrule.tools.arguments import Parameters
from ferrule.tools.docstrings import read_docstring
from ferrule.tools.labelling import fields_of, roles_in
from ferrule.tools.labels import Label, Roles, is_label
from ferrule.tools.reader import Reader
from ferrule.tools.signature import Signature

_PLAIN_FORMS = (list, dict, Annotated, typing.Literal, typing.Union, types.UnionType)
_DECIMAL = "x-decimal"


def describe(signature: Signature) -> tuple[str, Parameters, Roles]:
    """A function's description, its parameters, and their roles."""
    for parameter in signature.parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ToolDefinitionError(
                f"parameter {parameter.name!r} takes any number of arguments, which a schema cannot describe. "
                "Name each parameter, or take one list or dict."
            )
    try:
        reader, schema, decimals = _compile(signature.parameters)
    except Exception:
        for parameter in signature.parameters:
            _refuse_if_unsupported(parameter)
        raise
    description, explained = read_docstring(signature.docstring, signature.names)
    properties = schema.setdefault("properties", {})
    for parameter in signature.parameters:
        field = FieldInfo.from_annotation(_annotate(parameter))
        has_default = parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)
        if has_default and not field.is_required() and field.default != parameter.default:
            raise ToolDefinitionError(f"parameter {parameter.name!r} has two defaults. Remove the one in Field(...).")
        key = field.validation_alias if isinstance(field.validation_alias, str) else parameter.name
        if (member := properties.get(key)) is None:
            continue
        if text := _note_in(parameter.annotation) or explained.get(parameter.name):
            member.setdefault("description", text)
        if has_default and (parameter.default is not None or {"type": "null"} in member.get("anyOf", ())):
            with contextlib.suppress(ValueError):
                default = pydantic_core.to_jsonable_python(parameter.default)
                member["default"] = jiter.from_json(jiter.to_json(default, allow_inf_nan=False))
    parts = list(_parts([parameter.annotation for parameter in signature.parameters], set()))
    annotations = {parameter.name: _annotate(parameter) for parameter in signature.parameters}
    roles = Roles(schema, roles_in(annotations, schema) if any(map(is_label, parts)) else {})
    shortcut = None
    if all(map(_is_plain, parts)) and not any(isinstance(each.default, FieldInfo) for each in signature.parameters):
        shortcut = functools.partial(reader.validate_json, strict=True, extra="forbid")
    return description, Parameters(schema, reader.read, shortcut, decimals), roles


def describe_type(kind: Any) -> tuple[Parameters, bool]:
    """A type as an object's parameters, and whether it had to be wrapped as {"value": ...} to be an object."""
    parameter = inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY, annotation=kind)
    _refuse_if_unsupported(parameter)
    reader, schema, decimals = _adapt(kind)
    if "$ref" in schema:
        schema = resolve(schema, schema["$ref"]) | {"$defs": schema["$defs"]}
    if is_wrapped := "properties" not in schema:
        reader, schema, decimals = _compile([parameter])
    return Parameters(schema, reader.read, decimals=decimals), is_wrapped


def _note_in(annotation: Any) -> str | None:
    """The description in `Annotated[int, "how many"]` or `Annotated[int, Doc("how many")]`."""
    for note in reversed(getattr(annotation, "__metadata__", ())):
        if isinstance(note, str | Doc):
            return inspect.cleandoc(note if isinstance(note, str) else note.documentation)
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return next(filter(None, map(_note_in, typing.get_args(annotation))), None) if is_union else None


def _is_plain(part: Any) -> bool:
    """For these, pydantic's strict mode accepts nothing that the schema refuses."""
    if isinstance(part, str | Doc | Label) or typing.get_origin(part) in _PLAIN_FORMS:
        return True
    return any(part is plain for plain in (str, int, float, bool, list, dict, type(None), Any))


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Json:
        generated = super().decimal_schema(schema)
        for member in generated["anyOf"]:
            member[_DECIMAL] = True
        return generated

    def dataclass_args_schema(self, schema: Any) -> Json:
        fields = [field for field in schema["fields"] if field.get("init", True)]
        return super().dataclass_args_schema(schema | {"fields": fields})


def _annotate(parameter: inspect.Parameter) -> Any:
    is_field = isinstance(parameter.default, FieldInfo)
    return Annotated[parameter.annotation, parameter.default] if is_field else parameter.annotation


def _compile(parameters: list[inspect.Parameter]) -> tuple[Reader, Json, set[int]]:
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.default is parameter.empty or isinstance(parameter.default, FieldInfo):
            fields[parameter.name] = _annotate(parameter)
        else:  # Left out, so that the function gets its own default object.
            fields[parameter.name] = NotRequired[parameter.annotation]
    if any(typing.get_origin(part) is Generator for part in _parts(fields.values(), set())):
        raise ToolDefinitionError("Take a list or an Iterable.")
    return _adapt(TypedDict("Arguments", fields))  # type: ignore[operator]


def _adapt(kind: Any) -> tuple[Reader, Json, set[int]]:
    """A type's reader, its schema, and the ids of the parts of that which stand for a `Decimal`."""
    adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
    schema = adapter.json_schema(schema_generator=_Generator)
    for node in walk(schema):
        node.pop("title", None)
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    decimals = {id(node) for node in walk(schema) if node.pop(_DECIMAL, False)}
    return Reader(adapter.core_schema), schema, decimals


def _refuse_if_unsupported(parameter: inspect.Parameter) -> None:
    try:
        _compile([parameter])
    except Exception as error:
        raise ToolDefinitionError(
            f"parameter {parameter.name!r} has a type that a model cannot write "
            f"({inspect.formatannotation(parameter.annotation)}). {_remedy(error)}"
        ) from None


def _remedy(error: Exception) -> str:
    if getattr(error, "code", None) in ("schema-for-unknown-type", "invalid-for-json-schema"):
        return "Use a JSON type, a dataclass or a pydantic model, or pass the object through Context.deps."
    if isinstance(error, NameError):
        return f"Define or import {error.name!r} before the function."
    if "regex parse error" in str(error):
        return "Check its pattern. For look-around or backreferences, write pattern=re.compile(...)."
    return str(error).partition("\n")[0]


def _parts(annotations: Any, seen: set[int]) -> Iterator[Any]:
    """Every type and marker in the annotations, down through the fields of models and dataclasses."""
    for annotation in annotations:
        if id(annotation) in seen:
            continue
        yield annotation
        if fields := fields_of(annotation):
            seen.add(id(annotation))
        yield from _parts([*typing.get_args(annotation), *fields.values()], seen)
