"""What a stage has worked out so far, on disk, so that nothing is worked out twice."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ferrule.files import write_text
from ferrule.text import digest
from ferrule.train.toolformer.notation import Call


def key_of(*causes: Any) -> str:
    """From all that a result depends on. So after any change, just what it affects is done again."""
    return digest(json.dumps(causes, default=repr).encode())


class Notebook:
    """A file of JSON lines that only grows, each with the calls of one tool in one text."""

    def __init__(self, path: Path) -> None:
        self._path, self._calls = path, dict[str, list[Call]]()
        written = path.read_bytes() if path.exists() else b""
        for line in written.splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A torn line is work to do again.
                entry = json.loads(line)
                self._calls[entry["key"]] = [Call(**call) for call in entry["calls"]]
        if written and not written.endswith(b"\n"):
            write_text(path, "\n", "a")

    def get(self, key: str) -> list[Call] | None:
        return self._calls.get(key)

    def put(self, key: str, place: str, calls: Sequence[Call]) -> None:
        self._calls[key] = list(calls)
        entry = {"key": key, "place": place, "calls": [dataclasses.asdict(call) for call in calls]}
        write_text(self._path, json.dumps(entry) + "\n", "a")
