"""A schema without what carries no meaning. It takes exactly the values that it took before."""

from __future__ import annotations

import functools
import inspect
import re
from collections import Counter
from typing import Any

import jiter

from ferrule.models.schemas.portable import DEFINITIONS, Unfit, portable
from ferrule.schema import NUMBER_RULES, listed_values, rebuild, walk
from ferrule.text import Json

_IDLE: Json = {
    "description": "",
    "title": "",
    **{keyword: [] for keyword in ("required", "examples")},
    **dict.fromkeys(("minLength", "minItems", "minProperties"), 0),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), False),
}
"""With these values, these keywords say what goes without saying."""
_ANNOTATIONS = frozenset({"description", "title", "default", "examples"})
_SCALAR_RULES = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": NUMBER_RULES,
    "number": NUMBER_RULES,
    "boolean": (),
}
_NULL, _NOTHING = {"type": "null"}, {"not": dict[str, Any]()}
_DEEPEST_INLINED = 6  # Providers limit nesting, and do not count what a reference leads to.


def compressed(schema: Json) -> Json:
    """A portable and compressed copy. Null defaults stay, since strict mode has to know of them."""
    copy: Json = jiter.from_json(_compress(jiter.to_json(schema, allow_inf_nan=False)))
    return copy


def for_prompt(schema: Json) -> Json:
    """The least that says the same, for a model that reads the schema as text."""
    try:
        return drop_null_defaults(compressed(schema))
    except (Unfit, ValueError, RecursionError):
        return schema


def drop_null_defaults(schema: Json) -> Json:
    """That a parameter is optional already says that it may be nothing. The schema is changed in place."""
    for node in walk(schema):
        if node.get("default", "") is None:
            del node["default"]
    return schema


def tidy(description: str) -> str:
    """Without the margins that a docstring brings. Indentation within it may mean something, and stays."""
    if "\n" not in description:
        return description.strip()
    lines = "\n".join(line.rstrip() for line in description.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", inspect.cleandoc(lines) if "\t" not in lines else lines).strip()


@functools.lru_cache(2048)  # A tool is in many offers, as selection changes them.
def _compress(encoded: bytes) -> bytes:
    root = portable(jiter.from_json(encoded))
    root.pop("title", None)  # The tool has a name.
    return jiter.to_json(_Compressor(root).compress_root())


class _Compressor:
    def __init__(self, root: Json) -> None:
        self._uses = Counter(node["$ref"] for node in walk(root) if "$ref" in node) if "$defs" in root else Counter()
        self._root, self._definitions = root, root.pop("$defs", {})
        self._kept: Json = {}

    def compress_root(self) -> Json:
        root = self._compress(self._root, 0)
        return root | {"$defs": self._kept} if self._kept else root

    def _compress(self, source: Json, depth: int, *, is_choice: bool = False) -> Json:
        for name, member in source.get("properties", {}).items():
            _drop_echoes(member, name)
        choices = [member for member in source.get("anyOf") or source.get("oneOf") or () if member != _NULL]
        node = rebuild(source, lambda member: self._compress(member, depth + 1, is_choice=len(choices) > 1))
        _drop_idle(node)
        if (reference := node.get("$ref", "#")) != "#":
            # Among several choices, a definition's name may be all that tells them apart.
            is_single = self._uses[reference] == 1 and not is_choice and 0 < depth <= _DEEPEST_INLINED
            node = self._follow(node, depth, inline=is_single and node.keys() - _ANNOTATIONS == {"$ref"})
        if depth and not node.keys().isdisjoint(("anyOf", "allOf", "oneOf")):
            node = _fold(node)
        return node

    def _follow(self, node: Json, depth: int, *, inline: bool) -> Json:
        name = node["$ref"].removeprefix(DEFINITIONS)
        if (definition := self._definitions.pop(name, None)) is None:
            return node
        _drop_echoes(definition, name)
        if inline:
            return _merge(node, "$ref", self._compress(definition, depth))
        self._kept[name] = {}  # In the order of first use.
        self._kept[name] = self._compress(definition, 1)
        return node


def _drop_echoes(node: Json, name: str) -> None:
    """As "Page Size" echoes `page_size`."""
    for keyword in ("title", "description"):
        if isinstance(text := node.get(keyword), str) and _bare(text) == _bare(name):
            del node[keyword]


def _bare(text: str) -> str:
    return re.sub(r"[\s_.-]", "", text).lower()


def _drop_idle(node: Json) -> None:
    if isinstance(node.get("description"), str):
        node["description"] = tidy(node["description"])
    for keyword in node.keys() & _IDLE:
        if node[keyword] == _IDLE[keyword]:
            del node[keyword]
    if "title" in node and node.setdefault("description", node["title"]) == node["title"]:
        del node["title"]  # It is the only description, and strict modes have no titles.


def _fold(node: Json) -> Json:
    """A combination of schemas as one, where there is one that says the same."""
    keyword, *others = node.keys() - _ANNOTATIONS
    if others:
        return node
    members = node[keyword]
    if keyword == "anyOf":
        members = node[keyword] = [member for member in members if member != _NOTHING] or members
    if len(members) == 1:
        return _merge(node, keyword, members[0])
    whole = keyword == "anyOf" and (_as_enum(members) or _as_types(members))
    return _merge(node, keyword, whole) if whole else node


def _merge(node: Json, keyword: str, inner: Json) -> Json:
    """What `keyword` led to, in its place. The node has nothing else but annotations."""
    merged = inner | {key: value for key, value in node.items() if key != keyword}
    if "description" in inner and inner["description"] != merged["description"]:
        merged["description"] += "\n" + inner["description"]
    return merged


def _as_enum(members: list[Json]) -> Json | None:
    """Members that each list a few texts."""
    values: list[str] = []
    for member in members:
        listed = listed_values(member)
        is_plain = member.keys() - {"type"} in ({"const"}, {"enum"}) and member.get("type", "string") == "string"
        if not (is_plain and listed and all(isinstance(value, str) for value in listed)):
            return None
        values += listed
    return {"type": "string", "enum": list(dict.fromkeys(values))} if values else None


def _as_types(members: list[Json]) -> Json | None:
    """Bare scalar types, or one with its rules and null. Some providers take no list of types for anything more."""
    kinds = [member.get("type") for member in members]
    others = [member for member in members if member != _NULL]
    for member in others:
        kind = member.get("type")
        if not isinstance(kind, str) or kind not in _SCALAR_RULES:
            return None
        if member.keys() - {"type", *(_SCALAR_RULES[kind] if len(others) == 1 else ())}:
            return None
    return others[0] | {"type": list(dict.fromkeys(kinds))} if others else None
