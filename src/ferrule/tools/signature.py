"""From a function's signature to a schema, and from checked arguments back to a call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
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
from ferrule.schema import walk
from ferrule.text import Json
from ferrule.tools.arguments import Parameters, invalid
from ferrule.tools.context import Context
from ferrule.tools.destination import Destination
from ferrule.tools.docstrings import read_docstring
from ferrule.tools.shape import join_path

_PLAIN_FORMS = (list, dict, Annotated, typing.Literal, typing.Union, types.UnionType)
_LONG_NUMBER = re.compile(r"[\d.]{17}")


class Signature:
    """The parameters of any callable, with their types resolved. Bound arguments are left out."""

    def __init__(self, function: Callable[..., Any], *, skip_first: bool = False) -> None:
        source, bound = _innermost(function)
        self.name: str = getattr(source, "__name__", "")
        self.docstring = source.__doc__ or (inspect.getdoc(source) if inspect.ismethod(source) else None)
        if not inspect.isroutine(source) and not inspect.isclass(source):
            self.name = self.name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(source).__name__).lower()
            self.docstring = (inspect.isfunction(type(source).__call__) and source.__call__.__doc__) or self.docstring
            source = source.__call__
        self.is_async = any(
            inspect.iscoroutinefunction(layer) or inspect.isasyncgenfunction(layer) for layer in (function, source)
        )
        try:
            listed = list(inspect.signature(function).parameters.values())[skip_first:]
        except ValueError:
            raise ToolDefinitionError("its signature cannot be read. Wrap it in a function of your own.") from None
        self._source = inspect.unwrap(source)
        self._names = _enclosing_names(self._source)
        self._all = [self._resolve(parameter) for parameter in listed if parameter.name not in bound]
        self._positional = [parameter for parameter in self._all if parameter.kind is parameter.POSITIONAL_ONLY]
        self.contexts = [parameter.name for parameter in self._all if _is_context(parameter.annotation)]
        self.parameters = [parameter for parameter in self._all if parameter.name not in self.contexts]

    def call(self, function: Callable[..., Any], values: dict[str, Any], context: Context | None) -> Any:
        if not self.contexts and not self._positional:
            return function(**values)
        values = values | dict.fromkeys(self.contexts, context)
        leading = [values.pop(parameter.name, parameter.default) for parameter in self._positional]
        return function(*leading, **values)

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        return {
            parameter.name: parameter.default
            for parameter in self.parameters
            if parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)
        }

    def revive(self, value: Any) -> Any:
        if self._returns and not isinstance(value, int | None):
            with contextlib.suppress(Exception):
                return self._returns.validate_json(jiter.to_json(value))
        return value

    @functools.cached_property
    def _returns(self) -> pydantic.TypeAdapter[Any] | None:
        try:
            annotation = typing.get_type_hints(self._source, localns=self._names)["return"]
            is_stream = inspect.isgeneratorfunction(self._source) or inspect.isasyncgenfunction(self._source)
            return None if is_stream or annotation in (str, dict, Any) else pydantic.TypeAdapter(annotation)
        except Exception:
            return None

    def _resolve(self, parameter: inspect.Parameter) -> inspect.Parameter:
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        holder = types.SimpleNamespace(__annotations__={parameter.name: annotation})
        namespace = getattr(inspect.getmodule(self._source), "__dict__", {})
        try:
            hints = typing.get_type_hints(holder, getattr(self._source, "__globals__", namespace), self._names, True)
        except Exception as error:
            raise ToolDefinitionError(
                f"the type of parameter {parameter.name!r} cannot be resolved ({error}). "
                "Define or import it before the function, and not only under TYPE_CHECKING."
            ) from None
        return parameter.replace(annotation=hints[parameter.name])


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
    adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]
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


def _innermost(function: Any) -> tuple[Any, set[str]]:
    """The callable inside any partials, and the names that they bind."""
    bound: set[str] = set()
    while isinstance(function, functools.partial):
        bound |= function.keywords.keys()
        function = function.func
    return function, bound


def _enclosing_names(function: Any) -> dict[str, Any]:
    """The names in the function or class body that defines `function`, if it is still running."""
    names = {parameter.__name__: parameter for parameter in getattr(function, "__type_params__", ())}
    if owner := getattr(function, "__self__", None):
        names |= vars(owner if inspect.isclass(owner) else type(owner))
    qualified = getattr(function, "__qualname__", "")
    frame = sys._getframe() if "." in qualified else None
    while frame:
        if frame.f_globals is getattr(function, "__globals__", None) and qualified.startswith(
            frame.f_code.co_qualname + "."
        ):
            names = dict(frame.f_locals) | names
        frame = frame.f_back
    # Only what the annotations mention is kept alive, and a method named `list` must not hide the type.
    mentioned = set(re.findall(r"\w+", str(getattr(function, "__annotations__", "")))) if names else set()
    return {name: names[name] for name in mentioned & names.keys() if not _is_method(names[name])}


def _is_method(value: Any) -> bool:
    return not inspect.isclass(value) and hasattr(type(value), "__get__")


def _is_context(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    if origin in (Annotated, typing.Union, types.UnionType):
        return any(map(_is_context, typing.get_args(annotation)))
    return (origin or annotation) is Context or (
        hasattr(annotation, "__value__")
        and inspect.isclass(typing.get_origin(value := annotation.__value__) or value)
        and _is_context(value)
    )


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
