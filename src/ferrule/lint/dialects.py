"""What a provider cannot be sent, or cannot hold its model to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ferrule.lint.findings import Finding
from ferrule.lint.subject import Subject
from ferrule.lint.words import listing, quoted
from ferrule.models import ToolSpec
from ferrule.models.profiles import profile_for
from ferrule.models.schemas import Obstacle, Subset, compile_tools
from ferrule.schema import NUMBER_RULES, walk
from ferrule.text import Json

_OBSTACLES = {
    "untyped": ("has no type", "Give it a type, and its items too if it is a list."),
    "combined": ("combines schemas, or has keys by condition", "Write it as one plain object, or split the tool."),
    "values": ("lists a value that is not plain, or not of its type", "List only plain text or numbers of its type."),
    "open": ("is an object whose keys are not all listed", "List its properties, or take a list of key-value objects."),
    "large": ("is too large", "Nest at most 10 levels, and list at most 1,000 values."),
    "recursive": ("refers to itself", "Take a flat list whose items name their parent."),
    "null": ("may be null or left out, which differ", "Take no null, or default to it outside a write's objects."),
}
_RULES = frozenset(
    {*NUMBER_RULES, "enum", "format", "pattern", "not"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "contains", "prefixItems", "propertyNames"}
    | {"minProperties", "maxProperties", "patternProperties", "dependentRequired", "if", "allOf"}
)


class DialectCheck:
    """With no dialect named, all are checked, but only for what a user of any of them would want to know."""

    def __init__(self, dialects: Sequence[str], *, is_thorough: bool) -> None:
        self._is_thorough = is_thorough
        self._subsets: dict[Subset, list[str]] = {}
        for dialect in dialects:
            self._subsets.setdefault(profile_for(dialect).subset, []).append(dialect)

    def __call__(self, tool: Subject) -> Iterator[Finding]:
        found: dict[tuple[str, str, str], list[str]] = {}
        for subset, dialects in self._subsets.items():
            for problem in self._problems(tool, subset):
                found.setdefault(problem, []).extend(dialects)
        for (rule, message, fix), dialects in found.items():
            yield tool.finding(rule, f"For {', '.join(dialects)}, {message}.", fix)

    def _problems(self, tool: Subject, subset: Subset) -> Iterator[tuple[str, str, str]]:
        compiled = compile_tools([ToolSpec(tool.name, "", tool.schema, tool.effect != "read")], subset)
        for reason in compiled.refused.values():
            yield "not-sent", f"it is left out: {reason}", "Make the schema one plain object that stands by itself."
        for sent in compiled.tools:
            if sent.obstacle:
                problem, fix = _OBSTACLES[sent.obstacle.kind]
                yield "not-strict", f"the model is not held to the schema: {_place(sent.obstacle)} {problem}", fix
            if self._is_thorough and (rules := _in_words(sent.schema)):
                fix = "Ferrule still refuses a call that breaks one. To spare that turn, use an enum or a looser rule."
                yield "only-in-words", f"{listing(rules)} can only be said in a description", fix


def _place(obstacle: Obstacle) -> str:
    """The innermost property or definition that holds it."""
    place = "the schema"
    for node in walk(obstacle.root):
        for name, member in (node.get("properties", {}) | node.get("$defs", {})).items():
            if any(inner is obstacle.node for inner in walk(member)):
                place = quoted(name)
    return place


def _in_words(schema: Json) -> list[str]:
    said = " ".join(node.get("description", "") for node in walk(schema))
    return sorted(rule for rule in _RULES if f"({rule}: " in said or f"; {rule}: " in said)
