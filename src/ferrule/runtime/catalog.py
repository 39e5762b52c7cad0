"""A fixed set of tools: found by name, and offered to the users who may have them."""

from __future__ import annotations

import copy
import functools
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferrule.errors import ToolDefinitionError, ToolError, UndeclaredEffectWarning
from ferrule.models import Offer, ToolSpec
from ferrule.names import wire_name
from ferrule.policy.policy import Policy, ToolRules
from ferrule.runtime.composite import Composite
from ferrule.runtime.stamps import stamp_of_function
from ferrule.text import did_you_mean, nearest, shorten
from ferrule.tools import Tool

READER = "read_result"


class Builtin(Tool[..., Any]):
    """One of Ferrule's own tools. Its `Context.deps` is the `Run`."""

    reads_results = finds_tools = False


@dataclass(frozen=True)
class Entry:
    tool: Tool[..., Any]
    rules: ToolRules
    spec: ToolSpec
    is_guarded: bool
    is_metered: bool
    is_builtin: bool
    """Ferrule's own tools touch nothing outside the run, so the policy does not apply to them."""

    @functools.cached_property
    def stamp(self) -> str:
        """Equal for tools that can share cached results. Those keep their labels, so the labels count."""
        tool, labels = self.tool, self.tool.result_labels
        return f"{stamp_of_function(tool.function)!r} {tool.fingerprint} {() in labels.trusted, sorted(labels.secret)}"


class Catalog:
    def __init__(self, tools: Sequence[Tool[..., Any]], policy: Policy, builtins: Sequence[Builtin] = ()) -> None:
        self.tools, self.policy = tools, policy
        self.reader = next((wire_name(it.name) for it in tools if isinstance(it, Builtin) and it.reads_results), None)
        self._finder: str | None = None
        self._helped: dict[tuple[Builtin, ...], Catalog] = {}
        self.with_builtin = functools.lru_cache(16)(lambda extra: Catalog(tools, policy, [*builtins, extra]))
        self._by_name: dict[str, Entry] = {}
        entries = [self.entry(tool) for tool in (*builtins, *tools)]  # First, since caps drop from the end.
        for entry in entries:
            if entry.tool.awaits_instance:
                raise ToolDefinitionError(
                    f"Tool {entry.tool.name!r} is a method. Take it from an instance, not the class."
                )
            for name in {entry.tool.name, entry.spec.name}:
                if self._by_name.setdefault(name, entry) is not entry:
                    raise ToolDefinitionError(
                        f'Two tools are named {name!r}. Rename one, as in tool(function, name="...").'
                    )
        behind = [self.entry(other) for tool in tools for other in tools_behind(tool)]
        self._behind = {entry.tool.name: entry for entry in behind}
        for entry in behind:
            _require_same(entry.tool, (self.find(entry.tool.name) or entry).tool)
        self.secret_names = {name for entry in (*entries, *behind) for name in entry.tool.secrets}
        self.credentials = {value for entry in (*entries, *behind) for value in entry.tool.credentials}
        self.foreign = next((it.tool for it in (*entries, *behind) if it.tool.is_foreign and not it.tool.trusted), None)
        self._inner: dict[Tool[..., Any], Catalog] = {}
        self._current = [entry for entry in entries if not entry.tool.deprecated]
        self.pinned = [entry.spec.name for entry in self._current if entry.is_builtin or entry.tool.pinned]
        self.selectable = [entry.tool for entry in self._current if not (entry.is_builtin or entry.tool.pinned)]
        self._guarded = [entry for entry in (*self._current, *behind) if entry.rules.only]
        self._offer_without = functools.lru_cache(64)(functools.partial(_offer, self._current))

    def entry(self, tool: Tool[..., Any]) -> Entry:
        spec = ToolSpec(wire_name(tool.name), tool.description, tool.parameters, tool.is_write)
        if isinstance(tool, Builtin):
            return Entry(tool, ToolRules([], [], []), spec, False, False, True)
        rules = self.policy.for_tool(tool)
        is_guarded = any(guardrail.call for guardrail in self.policy.guardrails)
        return Entry(
            tool, rules, spec, is_guarded, bool(rules.rate_limits or tool.price or tool.price_per_second), False
        )

    def with_helpers(self, helpers: tuple[Builtin, ...]) -> Catalog:
        """The same, with tools that can be called but are not in `offer`. Nothing is worked out again."""
        if (helped := self._helped.get(helpers)) is None:
            if len(self._helped) >= 16:
                self._helped.clear()
            helped = copy.copy(self)
            helped._by_name = self._by_name | {helper.name: self.entry(helper) for helper in helpers}
            helped._finder = next((helper.name for helper in helpers if helper.finds_tools), None)
            self._helped[helpers] = helped
        return helped

    def inside(self, composite: Composite, tools: Sequence[Tool[..., Any]], own: Policy | None) -> Catalog:
        """That of a sub-agent or a program, under this one's policy."""
        if (inner := self._inner.get(composite)) is None or inner.tools != tools:
            inner = self._inner[composite] = Catalog(tools, self.policy.around(own) if own else self.policy)
        return inner

    def free_name(self, name: str) -> str:
        """For a builtin tool, which gives way to the user's."""
        return self.free_name(f"ferrule_{name}") if name in self._by_name else name

    @functools.cached_property
    def has_identifiers(self) -> bool:
        return any(tool.roles.identifies for tool in self.tools)

    def check_references(self) -> None:
        names = self._by_name.keys() | self._behind.keys()
        self.policy.require_known(names)
        for tool in self.tools:
            if tool.deprecated and tool.deprecated not in names:
                raise ToolDefinitionError(
                    f"Tool {tool.name!r} points to its successor {tool.deprecated!r}, which is not among the tools."
                    + did_you_mean(tool.deprecated, names)
                )
            # The read may live in another program on the same store, so only a near miss is taken for a slip.
            for name in tool.invalidates:
                if name not in names and (
                    hint := did_you_mean(name, [other.name for other in self.tools if other.ttl])
                ):
                    raise ToolDefinitionError(
                        f"Tool {tool.name!r} invalidates {name!r}, which is not among the tools.{hint}"
                    )

    def find(self, name: str) -> Entry | None:
        """Any tool that can have run, for whichever user."""
        return self._by_name.get(name) or self._behind.get(name)

    def spec_for(self, entry: Entry, user: str | None) -> ToolSpec:
        return _spec_without(entry, self.hidden_from(user)) if isinstance(entry.tool, Composite) else entry.spec

    def permitted(self, name: str, user: str | None) -> Entry | None:
        entry = self._by_name.get(name)
        return entry if entry is not None and entry.rules.admit(user) else None

    def resolve(self, name: str, user: str | None) -> Entry:
        """A tool that this user may not have does not exist, as far as their model can tell."""
        if entry := self.permitted(name, user):
            return entry
        names = [spec.name for spec in self.offer(user).specs]
        close = nearest(name, names)
        others = (
            f"Look for one with {self._finder}."
            if self._finder
            else f"The tools are: {', '.join(names[:30]) or 'none'}."
        )
        advice = f"Did you mean {' or '.join(close)}?" if close else others
        raise ToolError(f"There is no tool named {shorten(name, 100)!r}, so nothing ran.", "unknown_tool", advice)

    def offer(self, user: str | None) -> Offer:
        return self._offer_without(self.hidden_from(user))

    def hidden_from(self, user: str | None) -> frozenset[str]:
        return frozenset(entry.spec.name for entry in self._guarded if not entry.rules.admit(user))


def _offer(entries: list[Entry], hidden: frozenset[str]) -> Offer:
    return Offer([_spec_without(entry, hidden) for entry in entries if entry.spec.name not in hidden])


def _spec_without(entry: Entry, hidden: frozenset[str]) -> ToolSpec:
    if not (hidden and isinstance(entry.tool, Composite)):
        return entry.spec
    return ToolSpec(entry.spec.name, entry.tool.description_without(hidden), entry.spec.parameters)


def tools_behind(tool: Tool[..., Any]) -> Iterator[Tool[..., Any]]:
    """The tools that can run on a call to this one: its fallbacks, and a composite's own."""
    for other in tool.inner if isinstance(tool, Composite) else tool.fallback:
        if isinstance(other, Composite) and not isinstance(tool, Composite):
            raise ToolDefinitionError(f"Tool {tool.name!r} has a sub-agent or a program as its fallback.")
        yield other
        yield from tools_behind(other)


def _require_same(one: Tool[..., Any], other: Tool[..., Any]) -> None:
    """A write is known by its name when it is undone, reconciled or repeated, wherever in the run it was made."""
    is_plain = not isinstance(one, Composite) or not isinstance(other, Composite)
    if is_plain and (one.is_write or other.is_write) and (one.function, one.effect) != (other.function, other.effect):
        raise ToolDefinitionError(
            f"Two different tools are named {one.name!r}, and one of them writes. "
            'Rename one, as in tool(function, name="...").'
        )


def warn_of_undeclared(tools: Iterable[Tool[..., Any]]) -> None:
    if not (names := [tool.name for tool in tools if not tool.declares_effect]):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(str(Path(__file__).parents[1])):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"No effect is declared for {', '.join(names)}, so each counts as irreversible and its calls need approval. "
        'Declare one with @tool(effect="read"), "reversible" or "irreversible".',
        UndeclaredEffectWarning,
        stacklevel=level,
    )
