"""Finds the labels in a function's types."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeAlias

from ferrule.errors import ToolDefinitionError
from ferrule.text import Json
from ferrule.tools.labels import ResultLabels, Role, Roles, Secret, Trusted, is_label

_ANY_KEY = ("*",)
_DEEPEST = 6
_Found: TypeAlias = Iterator[tuple[tuple[tuple[str, ...], ...], Any]]
"""Labels, or None for a leaf that is not trusted, each with its path. A step of that has every name of its field."""


def roles_in(annotations: Mapping[str, Any], schema: Json) -> dict[str, Role]:
    """The roles that parameters' types declare."""
    names, roles = Roles(schema, {}).names, {}
    for path, label in _walk_fields(annotations, (), set(), is_once=True):
        if label and not label.role and len(path) == 1:
            raise ToolDefinitionError(f"parameter {path[0][0]!r} has a label that is only for results.")
        if label and label.role:
            spellings = next(each for each in reversed(path) if each != _ANY_KEY)
            name = next((each for each in spellings if each in names), spellings[0])
            if label.role != "free" or (name not in roles and (len(path) == 1 or name not in schema["properties"])):
                roles[name] = label.role
    return roles


def labels_of_result(annotation: Any) -> ResultLabels:
    labelled = [pair for pair in _walk(annotation, (), set(), is_once=True) if pair[1] and not pair[1].role]
    secret = {
        (name,) if path else () for path, label in labelled if is_label(label, Secret) for name in (path or [("",)])[-1]
    }
    if not any(is_label(label, Trusted) for _, label in labelled):
        return ResultLabels(frozenset(), frozenset(secret))
    fields = [(tuple(each[0] for each in path), label) for path, label in _walk(annotation, (), set(), is_once=False)]
    # In a union, a field is trusted only if every member that has it says so.
    plain = {path[:depth] for path, label in fields if label is None for depth in range(len(path) + 1)}
    trusted = {path for path, label in fields if is_label(label, Trusted) and path not in plain}
    return ResultLabels(frozenset(trusted), frozenset(secret))


def _walk(annotation: Any, path: tuple[tuple[str, ...], ...], entered: set[int], *, is_once: bool) -> _Found:
    """With `is_once`, each class is entered once in all. Otherwise once on each path, down to a fixed depth."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    kind = origin or annotation
    if origin is Annotated:
        labels = [part for part in inner[1:] if is_label(part)]
        yield from ((path, label) for label in labels)
        is_covered = any(is_label(label, Trusted) for label in labels)
        yield from (each for each in _walk(inner[0], path, entered, is_once=is_once) if each[1] or not is_covered)
    elif id(annotation) in entered or (len(path) > _DEEPEST and not is_once):
        yield path, None
    elif fields := fields_of(kind):
        if inspect.isclass(kind) and issubclass(kind, tuple):  # It is written as an array, so no key shows its secret.
            inside = _walk_fields(fields, (), {*entered, id(annotation)}, is_once=True)
            yield from ((path, label) for _, label in inside if is_label(label, Secret))
        entered.add(id(annotation))
        yield from _walk_fields(fields, path, entered, is_once=is_once)
        if not is_once:
            entered.remove(id(annotation))
        for argument in inner:  # Of a generic class, whose fields name only its type variables.
            yield from _walk(argument, (*path, _ANY_KEY) if fields.keys() != {""} else path, entered, is_once=is_once)
    elif inner and origin is not Literal:
        is_mapping = inspect.isclass(origin) and issubclass(origin, Mapping)
        for argument in inner:
            yield from _walk(argument, (*path, _ANY_KEY) if is_mapping else path, entered, is_once=is_once)
    elif annotation not in (None, type(None), ...):
        yield path, None


def _walk_fields(
    fields: Mapping[str, Any], path: tuple[tuple[str, ...], ...], entered: set[int], *, is_once: bool
) -> _Found:
    for name, annotation in fields.items():
        step = (tuple(_spellings(name, getattr(annotation, "__metadata__", ()))),) if name else ()
        yield from _walk(annotation, path + step, entered, is_once=is_once)


def _spellings(name: str, notes: Iterable[Any]) -> Iterator[str]:
    for note in notes:
        for alias in ("serialization_alias", "validation_alias", "alias"):
            if isinstance(spelling := getattr(note, alias, None), str):
                yield spelling
    yield name


def fields_of(kind: Any) -> dict[str, Any]:
    """The fields of a model, dataclass or TypedDict. An alias or a root model has one, with no name."""
    if (known := getattr(kind, "__pydantic_fields__", None)) is not None:
        is_root = getattr(kind, "__pydantic_root_model__", False)
        fields = {
            "" if is_root else name: Annotated[(field.annotation, *field.metadata, field)]
            for name, field in known.items()
        }
        for name, computed in kind.__pydantic_decorators__.computed_fields.items():
            if returned := _hints(computed.func).get("return"):
                fields[name] = Annotated[returned, computed.info]
        return fields
    if not inspect.isclass(kind):
        inner = getattr(kind, "__value__", None) or getattr(kind, "__supertype__", None)
        return {"": inner} if inner else {}
    return _hints(kind)


def _hints(holder: Any) -> dict[str, Any]:
    return leniently(lambda names: typing.get_type_hints(holder, None, names or None, True), {}) or {}


def leniently(evaluate: Callable[[dict[str, Any]], Any], names: dict[str, Any]) -> Any:
    """A name that is only imported for type checkers stands for Any. None if the annotations still fail."""
    try:
        return evaluate(names)
    except NameError as error:
        return leniently(evaluate, names | {error.name: Any}) if error.name and error.name not in names else None
    except Exception:
        return None


labels_of_class: Callable[[type], ResultLabels] = functools.lru_cache(1024)(labels_of_result)
