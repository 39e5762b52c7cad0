"""Providers want one plain object at the root of a schema."""

from __future__ import annotations

from ferrule.models.schemas.portable import Unfit, portable
from ferrule.models.schemas.words import add_words, as_json, put_in_words
from ferrule.schema import COMBINERS, listed_values, resolve, types_of
from ferrule.text import Json


def plain_root(schema: Json) -> tuple[Json, bool]:
    """A portable schema as one object, and whether that is all it said: choices can only be put into words."""
    flattener = _Flattener(schema)
    is_indirect = not COMBINERS.isdisjoint(schema)
    root = flattener.flatten(schema, ("#",)) if is_indirect else dict(schema)
    if not _may_be_object(root):
        raise Unfit("its parameters are not an object")
    root["type"] = "object"
    if "properties" not in root:
        root["properties"] = {}
        root.setdefault("additionalProperties", True)
    is_exact = not flattener.has_choices and root.keys().isdisjoint(("not", "enum", "const"))
    put_in_words(root, ("not", "enum", "const"))
    if is_indirect:
        root = portable(root)  # Which drops the definitions that are no longer used.
    return root, is_exact


class _Flattener:
    def __init__(self, root: Json) -> None:
        self._root = root
        self.has_choices = False

    def flatten(self, node: Json, following: tuple[str, ...]) -> Json:
        flat = {key: value for key, value in node.items() if key not in COMBINERS}
        if (reference := node.get("$ref")) and reference not in following:
            _add_part(flat, self.flatten(resolve(self._root, reference), (*following, reference)))
        for member in node.get("allOf", ()):
            _add_part(flat, self.flatten(member, following))
        for keyword in ("anyOf", "oneOf"):
            branches = [self.flatten(member, following) for member in node.get(keyword, ())]
            if branches := [branch for branch in branches if _may_be_object(branch)]:
                self.has_choices = True
                _add_choice(flat, branches, "exactly one" if keyword == "oneOf" else "at least one")
        return flat


def _may_be_object(node: Json) -> bool:
    return "object" in (types_of(node) or ["object"])


def _add_part(flat: Json, part: Json) -> None:
    for name, member in part.get("properties", {}).items():
        properties = flat["properties"] = dict(flat.get("properties", {}))
        known = properties.get(name)
        properties[name] = {"allOf": [known, member]} if known and member and known != member else known or member
    if required := part.get("required"):
        flat["required"] = list(dict.fromkeys([*flat.get("required", ()), *required]))
    if (words := part.get("description")) and words != flat.get("description"):
        add_words(flat, words)
    for keyword, value in part.items():
        flat.setdefault(keyword, value)


def _add_choice(flat: Json, branches: list[Json], how_many: str) -> None:
    options: dict[str, list[Json]] = {}
    for branch in branches:
        for name, member in branch.get("properties", {}).items():
            if not flat.get("properties", {}).get(name) and member not in options.setdefault(name, []):
                options[name].append(member)
    first, *others = (branch.get("required", ()) for branch in branches)
    union = {
        "properties": {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in options.items()},
        "required": [name for name in first if all(name in required for required in others)],
        "description": f"Give {how_many} of these sets of parameters: {' or '.join(map(_describe, branches))}.",
    }
    _add_part(flat, union)
    if any(branch.get("additionalProperties") for branch in branches):
        flat.setdefault("additionalProperties", True)


def _describe(branch: Json) -> str:
    properties, required = branch.get("properties", {}), branch.get("required", ())
    listed = []
    for name in dict.fromkeys([*required, *properties]):
        values = listed_values(properties.get(name, {})) or []
        fixed = f" = {as_json(values[0])}" if len(values) == 1 else ""
        listed.append(f"{'' if name in required else 'optional '}{name}{fixed}")
    return f"({', '.join(listed) or 'none'}{': ' + branch['description'] if branch.get('description') else ''})"
