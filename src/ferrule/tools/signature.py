"""A callable's parameters and their types, and calling it with checked arguments."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from pydantic.fields import FieldInfo

from ferrule.errors import ToolDefinitionError
from ferrule.tools.context import Context
from ferrule.tools.labelling import leniently


class Signature:
    """The parameters of any callable, with their types resolved. Bound arguments are left out.

    With `only_context`, types matter only for finding a `Context`, so those that cannot be read are passed over.
    """

    def __init__(self, function: Callable[..., Any], *, skip_first: bool = False, only_context: bool = False) -> None:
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
            if not only_context:
                raise ToolDefinitionError("its signature cannot be read. Wrap it in a function of your own.") from None
            listed = []
        self._only_context = only_context
        self._source = inspect.unwrap(source)
        self._names = _enclosing_names(self._source)
        self.contexts: list[str] = []
        self._all = [self._resolve(parameter) for parameter in listed if parameter.name not in bound]
        self._positional = [parameter for parameter in self._all if parameter.kind is parameter.POSITIONAL_ONLY]
        self.parameters = [parameter for parameter in self._all if parameter.name not in self.contexts]

    def call(self, function: Callable[..., Any], values: dict[str, Any], context: Context | None) -> Any:
        if not self.contexts and not self._positional:
            return function(**values)
        values = values | dict.fromkeys(self.contexts, context)
        leading = [values.pop(parameter.name, parameter.default) for parameter in self._positional]
        return function(*leading, **values)

    @property
    def names(self) -> set[str]:
        """Those of all its parameters, including the hidden ones."""
        names = {parameter.name for parameter in self._all}
        with contextlib.suppress(TypeError, ValueError):
            names.update(inspect.signature(self._source).parameters)
        return names

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        return {
            parameter.name: parameter.default
            for parameter in self.parameters
            if parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)
        }

    @functools.cached_property
    def return_type(self) -> Any:
        """Any if there is none."""
        annotation = getattr(self._source, "__annotations__", {}).get("return", Any)
        return leniently(functools.partial(self._evaluate, annotation), self._names) or Any

    def _evaluate(self, annotation: Any, names: dict[str, Any]) -> Any:
        holder = types.SimpleNamespace(__annotations__={"hint": annotation})
        namespace = getattr(inspect.getmodule(self._source), "__dict__", {})
        return typing.get_type_hints(holder, getattr(self._source, "__globals__", namespace), names, True)["hint"]

    def _resolve(self, parameter: inspect.Parameter) -> inspect.Parameter:
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        try:
            hint = self._evaluate(annotation, self._names)
            if _is_context(hint):
                self.contexts.append(parameter.name)
        except ToolDefinitionError as error:
            raise ToolDefinitionError(f"parameter {parameter.name!r} {error}") from None
        except Exception as error:
            if self._only_context and "Context" not in str(annotation):
                return parameter
            raise ToolDefinitionError(
                f"the type of parameter {parameter.name!r} cannot be resolved ({error}). "
                "Define or import it before the function, and not only under TYPE_CHECKING."
            ) from None
        return parameter.replace(annotation=hint)


def _innermost(function: Any) -> tuple[Any, set[str]]:
    """The callable inside any partials, and the names that they bind."""
    bound: set[str] = set()
    while isinstance(function, functools.partial):
        bound |= function.keywords.keys()
        function = function.func
    return function, bound


def _enclosing_names(function: Any) -> dict[str, Any]:
    """The names in the function or class body that defines `function`, if it is still running."""
    names: dict[str, Any] = {}
    generics = list(getattr(function, "__type_params__", ()))
    if (owner := getattr(function, "__self__", None)) is not None:
        for base in (owner if inspect.isclass(owner) else type(owner)).__mro__:
            names = dict(vars(base)) | names
            generics += getattr(base, "__type_params__", ())
    qualified = getattr(function, "__qualname__", "")
    frame = sys._getframe() if "." in qualified else None
    while frame:
        if frame.f_globals is getattr(function, "__globals__", None) and qualified.startswith(
            frame.f_code.co_qualname + "."
        ):
            names = dict(frame.f_locals) | names
            generics += frame.f_locals.get("__type_params__", ())
        frame = frame.f_back
    names = {parameter.__name__: parameter for parameter in reversed(generics)} | names
    # Only what the annotations mention is kept alive, and a method named `list` must not hide the type.
    mentioned = set(re.findall(r"\w+", str(getattr(function, "__annotations__", "")))) if names else set()
    return {name: names[name] for name in mentioned & names.keys() if not _is_method(names[name])}


def _is_method(value: Any) -> bool:
    return not inspect.isclass(value) and hasattr(type(value), "__get__")


def _is_context(annotation: Any, aliases: tuple[Any, ...] = ()) -> bool:
    kind = typing.get_origin(annotation) or annotation
    if kind in (Annotated, typing.Union, types.UnionType):
        return any(_is_context(member, aliases) for member in typing.get_args(annotation))
    if hasattr(kind, "__value__"):
        return kind not in aliases and _is_context(kind.__value__, (*aliases, kind))
    if kind is not Context and inspect.isclass(kind) and Context in kind.__mro__:
        raise ToolDefinitionError(
            "is a subclass of Context, which Ferrule cannot make. Take Context[YourType], and pass yours as deps=."
        )
    return kind is Context
