"""Cases in YAML, JSON and JSON Lines."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from ferrule.errors import UsageError
from ferrule.evals.cases import Case
from ferrule.evals.wording import brief
from ferrule.evals.yaml_values import Lines, documents, to_yaml
from ferrule.files import json_records, read_text, write_text
from ferrule.tools.shape import join_path

Locate = str | Callable[[Sequence[str | int]], str]
"""A record's place, or a function that gives that of each of its parts."""
Parsed = TypeVar("Parsed", bound=pydantic.BaseModel)

_EXPECTED = {
    "string_type": "text (in quotes, if it looks like something else)",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of keys to values",
    "callable_type": "a function, which only Python can give",
}


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a YAML file (.yaml or .yml) or a JSON or JSON Lines file. A fault is reported by file and line."""
    path = Path(path)
    if not (cases := list(_cases_in(path))):
        raise UsageError(f"{path} holds no cases.")
    return cases


def dump_case(case: Case, *, as_yaml: bool) -> str:
    """Text that can be appended to a file of cases."""
    record = case.model_dump(mode="json", exclude_defaults=True)
    if len(case.prompt) == 1:
        record["prompt"] = case.prompt[0]
    if "steps" in record:
        record["steps"] = [step[0] if len(step) == 1 else step for step in record["steps"]]
    return to_yaml([record]) if as_yaml else json.dumps(record) + "\n"


def add_case(path: Path, case: Case) -> None:
    """Append it, so that the file's comments stay."""
    text = read_text(path) if path.exists() else ""
    earlier = list(_cases_in(path)) if text else []
    if any(case.id == other.id for other in earlier):
        raise UsageError(f"{path} has a case {case.id!r} already. Give this one another id.")
    if not is_yaml(path) and text.strip() and not re.match(r'\s*\{(?! *"cases").*\} *$', text, re.MULTILINE):
        raise UsageError(f"{path} is one JSON value, so no case can be appended. Use a .jsonl or .yaml file.")
    # In YAML it can be a new item only of a list at the margin. After anything else it starts a new document.
    outer = re.findall(r"^[^\s#].?", text, re.MULTILINE)
    is_open_list = outer[-1] == "- " if outer else not earlier
    gap = "\n" * (not text.endswith("\n") and bool(text)) + "---\n" * (is_yaml(path) and not is_open_list)
    write_text(path, gap + dump_case(case, as_yaml=is_yaml(path)), mode="a")


def _cases_in(path: Path) -> Iterator[Case]:
    if not is_yaml(path):
        yield from (parse_case(record, place) for place, record in json_records(path, ["cases"]))
        return
    for document, lines in documents(path):
        root: tuple[str, ...] = ()
        if isinstance(document, dict) and document.keys() == {"cases"}:
            document, root = document["cases"], ("cases",)
        if isinstance(document, list):
            for index, record in enumerate(document):
                yield parse_case(record, functools.partial(_locate, path, lines, (*root, index)))
        elif document is not None:
            yield parse_case(document, functools.partial(_locate, path, lines, root))


def _locate(path: Path, lines: Lines, found: tuple[str | int, ...], at: Sequence[str | int]) -> str:
    found = (*found, *at)
    while found not in lines:  # It is missing, or came by an alias.
        found = found[:-1]
    return f"{path}:{lines[found]}"


def _as_written(value: Any, at: Sequence[str | int]) -> tuple[str | int, ...]:
    """The way to a part, without the index where one item stands for a list."""
    steps = []
    for step in at:
        if isinstance(step, str) or isinstance(value, list):
            steps.append(step)
            value = value[step] if isinstance(step, int) else value.get(step) if isinstance(value, dict) else None
    return tuple(steps)


def parse_case(record: Any, locate: Locate) -> Case:
    case = parse(Case, record, locate)
    case._place = locate if isinstance(locate, str) else locate(())
    return case


def parse(kind: type[Parsed], record: Any, locate: Locate) -> Parsed:
    try:
        return kind.model_validate(record)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        context, at = error.get("ctx", {}), _as_written(record, error["loc"])
        if error["type"] == "key":
            at, fault = (*at, context["key"]), f"there is no such key.{context['hint']}"
        elif error["type"] in _EXPECTED:
            fault = f"it must be {_EXPECTED[error['type']]}, not {brief(error['input'], 60)}."
        else:
            fault = "it is missing." if error["type"] == "missing" else str(context.get("error") or f"{error['msg']}.")
        part = functools.reduce(join_path, at, "") or f"the {kind.__name__.lower()}"
        raise UsageError(f"{locate if isinstance(locate, str) else locate(at)}: {part}: {fault}") from None
