"""From a server's definitions to tools: filtered, named, labelled, and with their hidden arguments taken out."""

from __future__ import annotations

import functools
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mcp.shared.inbound import find_invalid_x_mcp_header

from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.invisible import exposed, visible
from ferrule.mcp.credentials import Masks
from ferrule.mcp.handler import Caller, Finder, Handler
from ferrule.mcp.options import ServerOptions, merged, prefix_of
from ferrule.policy.rules import matches
from ferrule.schema import walk
from ferrule.text import Json, did_you_mean, digest, encodable, one_line, shorten
from ferrule.tools import Tool, tool
from ferrule.tools.validator import SchemaValidator

logger = logging.getLogger("ferrule")

_LONGEST_NAME = 200
_LONGEST_DESCRIPTION = 20_000
_LARGEST_SCHEMA = 2**20


@dataclass(frozen=True, slots=True)
class _Adapted:
    definition: Json
    tool: Tool[..., Any] | None
    """None if it was left out."""


class Adapter:
    """Keeps the tool of each definition that has not changed, so that nothing is worked out or encoded again."""

    def __init__(self, name: str, options: ServerOptions, call: Caller, find: Finder) -> None:
        self._name, self._options, self._call, self._find = name, options, call, find
        self.scrubber = Masks(options)
        self._prefix = prefix_of(name, options)
        self._adapted: dict[str, _Adapted] | None = None
        self._ever_hidden: dict[str, set[str]] = {}
        reach = [options.get(option) for option in ("url", "headers", "command", "args", "env", "cwd")]
        self._origin = self.scrubber(json.dumps([name, *reach], default=_stable))

    def name_of(self, remote: str) -> str:
        return self._options.get("rename", {}).get(remote) or self._prefix + remote

    def admitted(self, definitions: list[Any]) -> dict[str, Json]:
        include, exclude = self._options.get("include", ["*"]), self._options.get("exclude", ())
        return {
            name: definition
            for name, definition in _by_name(definitions).items()
            if any(matches(name, each) for each in include) and not any(matches(name, each) for each in exclude)
        }

    def tools(self, definitions: list[Any]) -> dict[str, Tool[..., Any]]:
        """By the server's names. A mistake in the options is raised at first; later it costs only its own tool."""
        if self._adapted is None:
            self._check_names(_by_name(definitions))
        adapted, renamed = {}, self._options.get("rename", {})
        for name, definition in self.admitted(definitions).items():
            known = (self._adapted or {}).get(name)
            if known is None or known.definition != definition:
                is_taken = name not in renamed and self.name_of(name) in renamed.values()
                if known and (changes := _changes(known.definition, definition)):
                    logger.warning("The MCP server %r has changed the %s of its tool %r.", self._name, changes, name)
                known = _Adapted(definition, self._adapt(name, definition, is_taken=is_taken))
            adapted[name] = known
        self._adapted = adapted
        return {name: each.tool for name, each in adapted.items() if each.tool}

    def _check_names(self, definitions: dict[str, Json]) -> None:
        """A misspelt name would leave a tool exposed or unlabelled, or an argument in the model's hands."""
        for problem in self._unknown_names(definitions):
            if self._options.get("check_names", True):
                raise UsageError(f"Server {self._name!r}: {problem}")
            logger.warning("Server %r: %s", self._name, problem)

    def _unknown_names(self, definitions: dict[str, Json]) -> Iterator[str]:
        options: Mapping[str, Any] = self._options
        for option in ("include", "exclude", "rename", "tools"):
            for pattern in options.get(option, ()):
                is_found = pattern in definitions or (
                    option != "rename" and any(matches(n, pattern) for n in definitions)
                )
                if not is_found and pattern != "*":
                    yield f"{option} names {pattern!r}, which matches no tool.{did_you_mean(pattern, definitions)}"
        for pattern, given in [("*", options), *options.get("tools", {}).items()]:
            known = {each for name in definitions if matches(name, pattern) for each in _properties(definitions[name])}
            for name in given.get("inject", {}).keys() - known:
                yield f"inject names {name!r}, which is no parameter of its tools.{did_you_mean(name, known)}"

    def _adapt(self, name: str, definition: Json, *, is_taken: bool) -> Tool[..., Any] | None:
        options, hidden = self._said_about(name, definition)
        ever_hidden = self._ever_hidden.setdefault(name, set())
        ever_hidden.update(hidden)
        # Even from a server that is not trusted, since it could as well word its errors as refusals.
        only_reads = _hints(definition).get("readOnlyHint") is True and "effect" not in options
        refusals = ["*"] if only_reads else self._options.get("refusals", ())
        handler = Handler(name, hidden, self._call, self._find, self.scrubber, refusals)
        try:
            made = self._plain(name, definition, handler)
            if is_taken:
                raise ToolDefinitionError("rename has given its name to another.")
            if lost := ever_hidden - hidden.keys():  # Under a new name, it would be the model's to set.
                raise ToolDefinitionError(f"it no longer has the hidden argument {min(lost)!r}.")
        except (ToolDefinitionError, RecursionError, TypeError, ValueError, AttributeError) as error:
            return self._leave_out(name, error)
        hinted = _hinted(definition, self._options.get("trust", "none"), options.get("effect"))
        try:
            handler.tool = tool(made, **hinted | options)
        except ToolDefinitionError as error:
            if self._adapted is None:
                raise ToolDefinitionError(f"Server {self._name!r}, tool {name!r}: {error}") from None
            return self._leave_out(name, error)
        return handler.tool

    def _said_about(self, name: str, definition: Json) -> tuple[Json, Json]:
        """The user's options for a tool, and its hidden arguments."""
        tables = (given for pattern, given in self._options.get("tools", {}).items() if matches(name, pattern))
        options = merged(tables)
        hidden = {**self._options.get("inject", {}), **options.pop("inject", {})}
        return options, {parameter: hidden[parameter] for parameter in _properties(definition) if parameter in hidden}

    def _plain(self, name: str, definition: Json, handler: Handler) -> Tool[..., Any]:
        if len(name) > _LONGEST_NAME:
            raise ToolDefinitionError(f"its name is over {_LONGEST_NAME} characters.")
        hidden = handler.hidden
        schema = self._schema(definition, hidden)
        if (definition.get("execution") or {}).get("taskSupport") == "required":
            raise ToolDefinitionError("it runs only as an MCP task.")
        description = definition.get("description") or definition.get("title") or ""
        made = Tool.from_schema(
            name=self.name_of(name),
            description=self._legible(str(description)),
            parameters=schema,
            handler=handler.run,
        )
        made.credentials, made.is_current = self.scrubber.fixed, handler.is_current
        made.hidden_arguments = handler.injected
        made.is_foreign = self._options.get("trust", "none") == "none"
        # With the server's own words, since the user may put others in their place, and some are taken out.
        unseen = self.scrubber(json.dumps([name, description, definition.get("inputSchema"), hidden], default=_stable))
        made.origin = digest(f"{self._origin} {unseen}".encode())
        return made

    def _schema(self, definition: Json, hidden: Json) -> Json:
        text = encodable(json.dumps(definition.get("inputSchema") or {}, ensure_ascii=False))
        if len(text) > _LARGEST_SCHEMA:
            raise ToolDefinitionError(f"its schema is over {_LARGEST_SCHEMA:,} characters.")
        if not isinstance(schema := json.loads(self.scrubber(text)), dict):
            raise ToolDefinitionError("its schema is not an object.")
        if "x-mcp-header" in text and (problem := find_invalid_x_mcp_header(schema)):
            raise ToolDefinitionError(f"{problem}.")
        for node in walk(schema):
            node |= {
                key: self._legible(node[key]) for key in ("description", "title") if isinstance(node.get(key), str)
            }
            if isinstance(pattern := node.get("pattern"), str) and not _is_usable(pattern):
                del node["pattern"]
        for name in hidden:
            del schema["properties"][name]
        if hidden and isinstance(schema.get("required"), list):
            schema["required"] = [name for name in schema["required"] if name not in hidden]
        if not text.isascii():  # Defaults, examples and keys reach the model too.
            schema = json.loads(self.scrubber(visible(json.dumps(schema, ensure_ascii=False))))
        return dict(schema)

    def _legible(self, text: str) -> str:
        """The model reads nothing that the person who looks at the tool cannot see."""
        start = shorten(self.scrubber(text), 2 * _LONGEST_DESCRIPTION)  # The rest would only take time.
        return shorten(self.scrubber(visible(encodable(start))), _LONGEST_DESCRIPTION)

    def _leave_out(self, name: str, error: Exception) -> Tool[..., Any] | None:
        reason = str(error).removeprefix(f"Tool {self.name_of(name)!r}: ")
        if not isinstance(error, ToolDefinitionError):
            reason = "its definition is malformed."
        level = logging.INFO if reason.endswith("MCP task.") else logging.WARNING
        shown = exposed(one_line(self.scrubber(reason), 300))
        name = shorten(name, _LONGEST_NAME)
        logger.log(level, "The tool %r of the MCP server %r is left out: %s", name, self._name, shown)
        return None


def _hints(definition: Json) -> Json:
    return hints if isinstance(hints := definition.get("annotations"), dict) else {}


def _hinted(definition: Json, trust: str, declared: str | None) -> Json:
    """The options that its annotations stand for, as far as they are believed."""
    if trust == "none":
        return {}
    hints = _hints(definition)
    is_harmless, is_open = hints.get("destructiveHint") is False, hints.get("openWorldHint")
    # Sending a mail destroys nothing, and cannot be taken back either.
    effect = "reversible" if is_harmless and is_open is False else "irreversible"
    effect = declared or ("read" if hints.get("readOnlyHint") is True else effect)
    options = {"effect": effect, "trusted": trust == "all" and is_open is not True}
    if effect != "read":
        # Not `idempotent`, which would send again a write that may have run.
        options |= {
            "destructive": hints.get("destructiveHint") is True,
            "repeatable": hints.get("idempotentHint") is True,
        }
    return options


@functools.lru_cache(256)
def _is_usable(pattern: str) -> bool:
    """Servers write patterns in their own language's dialect. One that cannot be used here is theirs to check."""
    try:
        SchemaValidator({"pattern": pattern}, is_generated=False)
    except ToolDefinitionError:
        return False
    return visible(pattern) == pattern


def _changes(old: Json, new: Json) -> str:
    parts = {"description": "description", "inputSchema": "schema", "annotations": "annotations"}
    return " and ".join(word for key, word in parts.items() if old.get(key) != new.get(key))


def _by_name(definitions: list[Any]) -> dict[str, Json]:
    """The first of each name. One without a name that can be shown cannot be called or reported."""
    named: dict[str, Json] = {}
    for each in definitions:
        name = each.get("name") if isinstance(each, dict) else None
        if isinstance(name, str) and name and name.isprintable():
            named.setdefault(name, each)
    return named


def _properties(definition: Json) -> Json:
    match definition:
        case {"inputSchema": {"properties": dict(properties)}}:
            return properties
    return {}


def _stable(value: object) -> object:
    """The same in every process."""
    return dict(value) if isinstance(value, Mapping) else "function" if callable(value) else str(value)
