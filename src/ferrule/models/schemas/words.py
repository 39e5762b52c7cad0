"""Rules that a provider cannot take as keywords, said in the description instead."""

from __future__ import annotations

from collections.abc import Iterable

import jiter

from ferrule.text import Json


def add_words(node: Json, words: str) -> None:
    node["description"] = f"{node.get('description') or ''} {words}".strip()


def put_in_words(node: Json, keywords: Iterable[str]) -> None:
    """Move those of the keywords that the node has into its description."""
    said = [f"{keyword}: {as_json(node.pop(keyword))}" for keyword in list(keywords) if keyword in node]
    if said:
        add_words(node, f"({'; '.join(said)})")


def as_json(value: object) -> str:
    return jiter.to_json(value).decode()
