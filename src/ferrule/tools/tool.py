"""A tool: a function, and what it does to the world."""

from __future__ import annotations

import copy
import functools
import inspect
import types
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import jiter

from ferrule.errors import ToolDefinitionError
from ferrule.schema import modernize_bounds, types_of, walk
from ferrule.text import Json, digest
from ferrule.tools.arguments import Parameters
from ferrule.tools.context import Context
from ferrule.tools.labelling import labels_of_result
from ferrule.tools.labels import UNLABELLED, Label, ResultLabels, Roles

if TYPE_CHECKING:
    from ferrule.tools.companion import Companion
    from ferrule.tools.reviving import Reviver

P = ParamSpec("P")
R = TypeVar("R")

Effect: TypeAlias = Literal["read", "reversible", "irreversible", "code"]
Approval: TypeAlias = Literal["never", "when_steered", "always", "out_of_band"]


class ToolOptions(TypedDict, total=False):
    """What can be said about a tool. `Tool` has each as an attribute, with its default."""

    effect: Effect
    name: str
    description: str
    summary: str
    examples: Sequence[str]
    pinned: bool
    timeout: float | None
    approval: Approval | Callable[..., Any]
    labels: Mapping[str, Label | Sequence[Label]]
    trusted: bool
    destructive: bool
    ends_run: bool
    independent: bool
    repeatable: bool
    idempotent: bool
    retries: int
    expires: float
    preview: Callable[..., Any]
    check: Callable[..., Any]
    reconcile: Callable[..., Any]
    undo: Callable[..., Any]
    secrets: Sequence[str]
    failed: Callable[[Any], object]
    sufficient: Callable[[Any], object]
    fallback: Sequence[Tool[..., Any]]
    stale: float
    own_knowledge: bool
    ttl: float
    shared: bool
    canonical: Callable[..., Any]
    invalidates: Sequence[str | Tool[..., Any]]
    version: str | int
    deprecated: str | Tool[..., Any]
    price: float
    price_per_second: float
    tags: Sequence[str]


class Tool(Generic[P, R]):
    """Made by `@tool` or `Tool.from_schema`. It can still be called as the function it wraps."""

    name: str
    description: str
    summary: str = ""
    """One line on what it does, for the tool index and for lists of tools."""
    examples: Sequence[str] = ()
    """Requests that it serves. They help the index to find it, and are not sent to the model."""
    pinned: bool = False
    """Always offered, also when tools are selected."""
    effect: Effect = "irreversible"
    timeout: float | None = 30
    """Seconds for one attempt."""
    approval: Approval | Callable[..., Any] | None = None
    """Overrides what the effect decides. A function of the arguments returns a mode, or True for "always"."""
    trusted: bool = False
    """Its results hold nothing that an outsider could have written."""
    destructive: bool = False
    """It deletes, overwrites or revokes something, so after untrusted content it is never free of approval."""
    labelled_result: ResultLabels = UNLABELLED
    """What `labels=` says about its result."""
    ends_run: bool = False
    """Its result is the run's output, and the model is not asked again."""
    independent: bool = False
    """A write that need not wait for earlier calls in its batch."""
    repeatable: bool = False
    """The same write twice is meant, or harmless."""
    idempotent: bool = False
    """A write that is safe to retry with the same idempotency key."""
    retries: int = 2
    expires: float = 7 * 24 * 3600
    """Seconds for which a request for approval can be answered."""
    secrets: Sequence[str] = ()
    """The names of the credentials that it finds in `Context.secrets`."""
    failed: Callable[[Any], object] | None = None
    """Says whether a returned value is really an error."""
    sufficient: Callable[[Any], object] | None = None
    """Says whether a read's value is good enough not to fall back."""
    fallback: Sequence[Tool[..., Any]] = ()
    stale: float = 0
    """When all else fails, a cached result up to this many seconds old will do."""
    own_knowledge: bool = False
    """When all fails, the model may answer from what it knows, flagged as uncertain."""
    ttl: float = 0
    """Seconds for which a read's result is cached."""
    shared: bool = False
    """All users share its cached results."""
    invalidates: Sequence[str] = ()
    """The tools whose cached results this write makes wrong."""
    version: str | int = ""
    deprecated: str | None = None
    """Its successor. It still answers, but is not offered."""
    price: float = 0
    price_per_second: float = 0
    tags: Sequence[str] = ()
    companions: Mapping[str, Companion] = types.MappingProxyType({})
    """Its `approval`, `preview`, `check`, `reconcile`, `undo` and `canonical` functions."""
    instance: object = None
    """The object that it is a method of."""
    origin: str = ""
    """For a toolset's tool: stands for whatever else decides what a call does, such as which server it goes to."""
    is_current: Callable[[], Awaitable[bool]] | None = None
    """For a toolset's tool: asks its source whether it is still defined so. Approval is only for one that is."""
    hidden_arguments: Callable[[Context], Awaitable[Json]] | None = None
    """For a toolset's tool: those that it adds to a call by itself. They are part of a cached result's key."""
    credentials: Sequence[str] = ()
    """For a toolset's tool: the secrets that it holds itself. They are masked as declared ones are."""
    is_foreign: bool = False
    """For a toolset's tool: an outsider wrote its definition. Unless it is `trusted`, that is untrusted content."""

    def __init__(self, function: Callable[P, R], schema: Json | None = None, **options: Unpack[ToolOptions]) -> None:
        # pydantic is imported with the first tool, so that commands which define none start quickly.
        from ferrule.tools.conversion import describe
        from ferrule.tools.signature import Signature

        self.function = function
        self.declares_effect = "effect" in options
        self.awaits_instance = _is_in_class_body(function)
        self._takes_dict = schema is not None
        self.name = options.get("name") or getattr(function, "__name__", type(function).__name__)
        try:
            if not callable(function):
                raise ToolDefinitionError('it is not a function. Options go by name, as in @tool(effect="read").')
            self.signature = Signature(function, skip_first=self.awaits_instance, only_context=self._takes_dict)
            self.name = options.get("name") or self.signature.name
            if schema is None:
                self.description, self.checker, self.roles = describe(self.signature)
            else:
                self.description, self.checker = "", Parameters(_own_copy(schema))
                self.roles = Roles(self.parameters, {})
            self._configure(options)
        except ToolDefinitionError as error:
            raise ToolDefinitionError(f"Tool {self.name!r}: {error}") from None
        if inspect.isroutine(function):
            functools.update_wrapper(self, function, updated=())

    @staticmethod
    def from_schema(
        *, parameters: Mapping[str, Any], handler: Callable[..., R], **options: Unpack[ToolOptions]
    ) -> Tool[..., R]:
        """A tool from raw JSON Schema. `handler` takes the arguments as one dict, and may also take a `Context`."""
        return Tool(handler, dict(parameters), **options)

    @property
    def parameters(self) -> Json:
        """The JSON Schema of its arguments."""
        return self.checker.schema

    @property
    def is_write(self) -> bool:
        return self.effect != "read"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes when anything does that an approver relied on."""
        definition = jiter.to_json([self.name, self.description, self.parameters, self.effect, self.version])
        return digest(definition + self.origin.encode())

    @functools.cached_property
    def result_type(self) -> Any:
        return self.signature.return_type

    @functools.cached_property
    def result_labels(self) -> ResultLabels:
        """From its options and its return type, which may name a class that is defined after it."""
        whole = ResultLabels(frozenset([()])) if self.trusted else UNLABELLED
        return whole | self.labelled_result | labels_of_result(self.signature.return_type)

    def invoke(self, values: dict[str, Any], context: Context | None) -> Any:
        if not self._takes_dict:
            return self.signature.call(self.function, values, context)
        function: Callable[..., Any] = self.function
        own_values = jiter.from_json(jiter.to_json(values))  # Handlers often pop from their dict.
        return function(own_values, **dict.fromkeys(self.signature.contexts, context))

    def with_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function will see them."""
        return (self.checker.defaults if self._takes_dict else self.signature.defaults) | values

    def revive(self, value: Any) -> Any:
        """A stored result as the function's return type, where it still fits that."""
        is_plain = value is None or self.result_type in (str, dict, Any)
        return value if is_plain else self._reviver(value)

    @functools.cached_property
    def _reviver(self) -> Reviver:
        from ferrule.tools.reviving import Reviver

        return Reviver(self.result_type)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __set_name__(self, owner: type, name: str) -> None:
        """Only now is it known that a method with no `self` or `cls` is not under `@staticmethod`."""
        from ferrule.tools.conversion import describe
        from ferrule.tools.signature import Signature

        function = self.function
        if self.awaits_instance or self._takes_dict or not inspect.isfunction(function):
            return
        first = next(iter(inspect.signature(function).parameters.values()), None)
        if function.__qualname__ == f"{owner.__qualname__}.{name}" and first and first.annotation is first.empty:
            self.awaits_instance, self.signature = True, Signature(function, skip_first=True)
            _, self.checker, _ = describe(self.signature)

    @overload
    def __get__(self, instance: None, owner: type) -> Tool[P, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        if instance is None or not self.awaits_instance:
            return self
        bound = copy.copy(self)
        bound.function = bound.__wrapped__ = types.MethodType(self.function, instance)  # type: ignore[attr-defined]
        bound.awaits_instance, bound.instance = False, instance
        bound.fallback = [other.__get__(instance) for other in self.fallback]
        return bound

    def __repr__(self) -> str:
        return f"<tool {self.name} ({self.effect})>"

    def _configure(self, options: Mapping[str, Any]) -> None:
        from ferrule.tools.options import configure

        configure(self, options)


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a function a tool. Its types and docstring become the schema.

    `effect` is "read", "reversible", "irreversible" or "code". `Tool` lists the other options.
    Given a tool, it returns a copy with those options changed.
    """
    if function is None:
        return lambda function: tool(function, **options)
    if not isinstance(function, Tool):
        return Tool(function, **options)
    changed = copy.copy(function)
    for derived in ("fingerprint", "result_labels"):
        vars(changed).pop(derived, None)
    changed.declares_effect |= "effect" in options
    changed._configure(options)
    return changed


class MakesTool(Protocol):
    """Such as an `Agent`."""

    def as_tool(self) -> Tool[..., Any]: ...


def as_tool(listed: Tool[..., Any] | Callable[..., Any] | MakesTool) -> Tool[..., Any]:
    """An entry of a tool list."""
    if isinstance(listed, Tool):
        return listed
    return listed.as_tool() if hasattr(listed, "as_tool") and not callable(listed) else tool(listed)


def _is_in_class_body(function: Any) -> bool:
    """Whether this is a method that is not bound yet."""
    if not inspect.isfunction(function) or function.__qualname__.rpartition(".")[0][-1:] in ("", ">"):
        return False
    return next(iter(inspect.signature(function).parameters), None) in ("self", "cls")


def _own_copy(schema: Json) -> Json:
    try:
        own: Json = jiter.from_json(jiter.to_json(schema, allow_inf_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolDefinitionError(f"its schema is not JSON ({error}).") from None
    if own.setdefault("type", "object") != "object":
        raise ToolDefinitionError(f'its schema must have type "object", not {own["type"]!r}.')
    for node in () if "draft-04" in str(own.get("$schema")) else walk(own):
        modernize_bounds(node)
    own.pop("nullable", None)
    for node in walk(own):
        if node.pop("nullable", None) is True:
            _allow_null(node)
    if not schema:
        own["properties"] = {}
    return own


def _allow_null(node: Json) -> None:
    """Say in JSON Schema what OpenAPI 3.0 says with `nullable`."""
    if not node.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "const")):
        rules = {keyword: node.pop(keyword) for keyword in list(node) if keyword not in ("description", "default")}
        node["anyOf"] = [rules, {"type": "null"}]
    if isinstance(node.get("type"), str | list) and "null" not in types_of(node):
        node["type"] = [*types_of(node), "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
