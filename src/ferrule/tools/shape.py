"""What a schema says about each position in a value: which keys it knows, and which types it takes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import cached_property
from typing import Any

import jiter

from ferrule.errors import ToolError
from ferrule.names import wire_name
from ferrule.schema import COMBINERS, branches, possible_types, type_name, types_of
from ferrule.text import Json

_EXACT = Context(prec=1000, Emax=MAX_EMAX, Emin=MIN_EMIN)


class Shape:
    """All the schemas that may apply at one position. Where they differ, it takes the most lenient view.

    `decimals` holds the ids of the schemas that stand for a `Decimal`.
    """

    def __init__(
        self,
        root: Json,
        schemas: list[Any],
        decimals: Collection[int] = (),
        known: dict[tuple[int, ...], Shape] | None = None,
    ) -> None:
        self._root, self._schemas, self._decimals = root, schemas, decimals
        self._known = {} if known is None else known
        self._members: dict[str, Shape] = {}

    def unknown_keys(self, value: Any, path: str = "") -> Iterator[tuple[str, str, list[str]]]:
        """Each key that the schema does not name: its place, itself, and the keys that would do."""
        if isinstance(value, dict):
            for key, member in value.items():
                if self._is_closed and key not in self._keys:
                    yield path, key, self._keys
                elif isinstance(member, dict | list):
                    yield from self._member(key).unknown_keys(member, join_path(path, key))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, dict | list):
                    yield from self._item(index).unknown_keys(item, join_path(path, index))

    def repair(self, value: Any, repairs: list[str], path: str = "") -> Any:
        """Undo the slips that have one reading and lose nothing, noting each in `repairs`."""
        if isinstance(value, str) and "string" not in self._types:
            try:
                decoded = self.read_exactly(value, path)
            except (ValueError, ArithmeticError):
                return value
            if type_name(decoded) not in self._types:
                return value
            repairs.append(f"{path or 'arguments'}: decoded from a string")
            value = decoded
        if isinstance(value, list):
            return [self._item(at).repair(item, repairs, join_path(path, at)) for at, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        repaired = {}
        for key, member in value.items():
            if key in self._aliases and self._aliases[key] not in value:
                key = self._aliases[key]
            shape, place = self._member(key), join_path(path, key)
            if member is None and "null" not in shape._types and key in self._optional:
                repairs.append(f"{place}: null taken as left out")
            else:
                repaired[key] = shape.repair(member, repairs, place)
        return repaired

    def canonical(self, value: Any) -> Any:
        """One form for all spellings of a valid value: defaults, the order of keys and sets, 5.0, "Z"."""
        if isinstance(value, dict):
            members = {key: self._member(key).canonical(value[key]) for key in sorted(value)}
            if defaults := self._defaults:
                return {key: member for key, member in members.items() if (key, repr(member)) not in defaults}
            return members
        if isinstance(value, list):
            items = [self._item(at).canonical(item) for at, item in enumerate(value)]
            return sorted(items, key=repr) if any(branch.get("uniqueItems") for branch in self._branches) else items
        try:
            if "decimal" in self._kinds and type(value) in (str, int, float) and "string" not in self._kinds:
                return str(Decimal(str(value)).normalize(_EXACT))
            if type(value) is str and any(branch.get("format") == "date-time" for branch in self._branches):
                return datetime.fromisoformat(value).isoformat()
        except (ValueError, ArithmeticError):
            return value
        return int(value) if type(value) is float and value.is_integer() else value

    def read_exactly(self, text: str, path: str = "") -> Any:
        """The JSON in `text`, with no digit lost where the type can hold it. A long `Decimal` becomes a string."""
        value = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True, float_mode="decimal")
        return self._settle_numbers(value, path)

    def _settle_numbers(self, value: Any, path: str) -> Any:
        if isinstance(value, list):
            return [self._item(at)._settle_numbers(item, join_path(path, at)) for at, item in enumerate(value)]
        if isinstance(value, dict):
            return {
                key: self._member(self._aliases.get(key) or key)._settle_numbers(member, join_path(path, key))
                for key, member in value.items()
            }
        if not isinstance(value, Decimal):
            return value
        if math.isinf(rounded := float(value)):
            raise ValueError("number out of range")
        if value == Decimal(repr(rounded)):
            return rounded
        if "decimal" in self._kinds:
            if self._kinds.isdisjoint(("number", "string", "any")):
                return str(value)
            raise ToolError(
                f"The arguments are invalid, so nothing ran. {path}: its type would round so long a number.",
                "invalid_arguments",
                "Write it as a string, or with at most 15 digits.",
            )
        return int(value) if "integer" in self._kinds and value == value.to_integral_value() else rounded

    def _at(self, schemas: list[Any]) -> Shape:
        schemas = schemas or [True]
        identity = tuple(map(id, schemas))
        if identity not in self._known:
            self._known[identity] = Shape(self._root, schemas, self._decimals, self._known)
        return self._known[identity]

    def _member(self, key: str) -> Shape:
        if (shape := self._members.get(key)) is None:
            found = [
                branch.get("properties", {}).get(
                    key, "patternProperties" in branch or branch.get("additionalProperties")
                )
                for branch in self._branches
            ]
            shape = self._at([schema for schema in found if schema not in (None, False)])
            if key in self._keys:
                self._members[key] = shape
        return shape

    def _item(self, index: int) -> Shape:
        found = []
        for branch in self._branches:
            leading, rest = branch.get("prefixItems", ()), branch.get("items")
            if isinstance(rest, list):
                leading, rest = rest, branch.get("additionalItems")
            found.append(leading[index] if index < len(leading) else rest)
        return self._at([schema for schema in found if schema is not None])

    @cached_property
    def _branches(self) -> list[Json]:
        return branches(self._root, self._schemas)

    @cached_property
    def _kinds(self) -> set[str]:
        """The types that its branches name, with "decimal" and "any" told apart."""
        return {
            "decimal" if id(branch) in self._decimals else kind
            for branch in self._branches
            if branch.keys().isdisjoint(COMBINERS)
            for kind in types_of(branch) or ["any"]
        }

    @cached_property
    def _defaults(self) -> set[tuple[str, str]]:
        """Each key with its default in canonical form, where all the schemas that name the key agree on it."""
        self.__dict__["_defaults"] = set()  # A default may hold an object of this very shape.
        found: dict[str, set[str | None]] = {}
        for branch in self._branches:
            for key, member in branch.get("properties", {}).items():
                has_default = isinstance(member, dict) and "default" in member
                found.setdefault(key, set()).add(
                    repr(self._member(key).canonical(member["default"])) if has_default else None
                )
        return {(key, form) for key, forms in found.items() for form in forms if form and len(forms) == 1}

    @cached_property
    def _keys(self) -> list[str]:
        named = (
            key for branch in self._branches for part in ("properties", "required") for key in branch.get(part, ())
        )
        return list(dict.fromkeys(named))

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {alias: key for key in self._keys if (alias := wire_name(key)) not in self._keys}

    @cached_property
    def _optional(self) -> set[str]:
        return {
            key
            for branch in self._branches
            for key in branch.get("properties", ())
            if key not in branch.get("required", ())
        }

    @cached_property
    def _is_closed(self) -> bool:
        """An object that lists its properties takes no others, unless it says so."""
        lists_properties = False
        conjuncts = {id(member) for branch in self._branches for member in branch.get("allOf", ())}
        for branch in self._branches:
            extra = branch.get("additionalProperties", branch.get("unevaluatedProperties", False))
            if extra is not False or "patternProperties" in branch:
                return False
            if branch.get("properties") or (branch is self._root and "properties" in branch):
                lists_properties = True
            elif _is_any_object(branch) and id(branch) not in conjuncts:
                return False
        return lists_properties

    @cached_property
    def _types(self) -> frozenset[str]:
        return frozenset().union(*(possible_types(self._root, schema) for schema in self._schemas))


def _is_any_object(schema: Json) -> bool:
    return schema.get("type") == "object" and schema.keys().isdisjoint(COMBINERS)


def join_path(path: str, step: str | int) -> str:
    return f"{path}[{step}]" if isinstance(step, int) else f"{path}.{step}" if path else step
