"""Reading the files that name servers: JSON as editors write it, TOML, and their files of variables."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ferrule.errors import UsageError
from ferrule.files import read_text
from ferrule.mcp.sizes import excess_of
from ferrule.text import Json, shorten

T = TypeVar("T")

_LARGEST_FILE = 2**20
_LARGEST_JSON = 32 * 2**20
"""Some editors keep their history in the same file."""
_MOST_KEY_PARTS = 64
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENTS = re.compile(rf'((?:[^"/]++|{_STRING})++)|(?:(?://[^\n]*|/\*.*?(?:\*/|\Z))\s*+)++', re.DOTALL)
_LAST_COMMAS = re.compile(rf'((?:[^",]++|{_STRING}|,(?!\s*+[\]}}]))++)|,')
_ENDLESS_KEY = re.compile(rf"(?:\.[ \t]*+(?:[\w-]++|{_STRING}|'[^'\n]*+')[ \t]*+){{{_MOST_KEY_PARTS}}}")


def parsed(path: Path, parse: Callable[[str], T], max_bytes: int = _LARGEST_FILE) -> T:
    text = read_text(path, max_bytes)
    try:
        return parse(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be read.") from None
    except ValueError as error:  # Such as a number of thousands of digits.
        raise UsageError(f"{path}: {error}") from None


def beside(folder: Path, name: str) -> Path:
    """The path that a file in the folder names."""
    try:
        (path := folder / Path(name).expanduser()).resolve()
    except (RuntimeError, ValueError, OSError) as error:  # Such as a home that nobody has, or a null character.
        raise UsageError(f"{shorten(name, 100)!r} cannot be a path ({str(error).rstrip('.')}).") from None
    return path


def editors_json(path: Path) -> Any:
    """With comments and trailing commas."""

    def parse(text: str) -> Any:
        text = _COMMENTS.sub(_blanked, text)
        if excess := excess_of(text.encode(), _LARGEST_JSON):
            raise ValueError(f"it has {excess}.")
        return json.loads(_LAST_COMMAS.sub(_blanked, text), object_pairs_hook=_object)

    return parsed(path, parse, _LARGEST_JSON)


def toml(text: str) -> Json:
    if _ENDLESS_KEY.search(text):  # tomllib's memory grows with the square of its parts.
        raise ValueError(f"a key has over {_MOST_KEY_PARTS} parts.")
    return tomllib.loads(text)


def _object(pairs: list[tuple[str, Any]]) -> Json:
    """A second "mcpServers" pasted under the first would silently take its place."""
    members: Json = {}
    for key, value in pairs:
        if isinstance(value, dict) and members.get(key, value) != value:
            raise UsageError(f"{key!r} is there twice. Merge the two, or rename one.")
        members[key] = value
    return members


def _blanked(found: re.Match[str]) -> str:
    """What is JSON stays. The rest gives way to spaces, so that a mistake keeps its line and column."""
    return found[1] or re.sub(r"[^\n]", " ", found[0])
