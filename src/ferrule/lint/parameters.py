"""Whether a model can tell what to give for each parameter."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator

from ferrule.lint.findings import Finding
from ferrule.lint.subject import Parameter, Subject
from ferrule.lint.words import content_words, listing, quoted, stems
from ferrule.select.keywords import terms

_PLAIN = stems(
    "id name url uri path file filename directory folder query text title subject body message content description "
    "comment email username password city country address latitude longitude lat lon limit offset page count author "
    "keyword tag prompt question note reason ticker pid ms seconds days dollars euros cents json yaml"
)
"""A name that ends in one of these needs no explaining."""
_BOUNDING = stems("max min maximum minimum top page num number font")
"""Nor does a number whose name starts with one of these."""
_POSITIONS = stems("index indices idx")
_SHOWS_BASE = re.compile(r"\b[01]\b|zero|one-based|first", re.I)
_CHOICES = ("mode", "operation", "action")
_DATES = stems("date datetime timestamp")
_MEASURES = stems("timeout duration delay ttl")
_SHOWS_FORMAT = re.compile(r"\d|yy|iso|rfc|unix|epoch|format|natural|relative", re.I)
_SHOWS_UNIT = stems("nanosecond microsecond millisecond ms second sec minute hour day week month year unit")

_VALUE = r"""(?:"[\w.+ -]{1,30}"|'[\w.+ -]{1,30}'|`[\w.+-]{1,30}`)(?: ?\([^()]{1,60}\))?"""
_BARE = r"[\w.+/-]{1,30}"
_BETWEEN = r"(?: ?[,|\u3001\uff0c] ?(?:or |and )?| or | ?\u6216 ?)"
_OPTIONS = re.compile(
    rf"(?P<quoted>{_VALUE}(?:{_BETWEEN}{_VALUE})+)"
    rf"|(?:\b(?:one of|either|options(?: are)?|values(?: are)?|choices)\b:? ?[\[(]?|[(:] ?)"
    rf"(?P<bare>{_BARE}(?:{_BETWEEN}{_BARE})+)(?=[)\].]|$)",
    re.I,
)
_OPEN_LIST = re.compile(
    r"\be\.? ?g\b|\bex\b|\bexample|\bsuch as\b|\blike\b|\betc\b|\binclud|\bother\b|\bany\b|\.\.\.|\u2026|separated"
    r"|\bformat:|\byy|\u5982|\u7b49",
    re.I,
)


def check_parameters(tool: Subject, tool_names: Container[str]) -> Iterator[Finding]:
    unexplained = []
    for parameter in tool.parameters:
        if parameter.has("enum", "const"):
            continue
        if finding := _should_be_enum(tool, parameter, tool_names) or _unclear_format(tool, parameter):
            yield finding
        elif not _is_explained(tool, parameter):
            unexplained.append(parameter.name)
    if unexplained:
        how = 'Give each a "description"' if tool.is_definition else "Describe each under Args: in the docstring"
        fix = f"{how}, with its meaning, its unit or form, and an example."
        yield tool.finding("undescribed-parameter", f"Nothing says what is meant by {listing(unexplained)}.", fix)


def _is_explained(tool: Subject, parameter: Parameter) -> bool:
    words = terms(parameter.name)
    if content_words(parameter.text) - set(words) or parameter.has("format", "pattern", "examples", "properties"):
        return True
    is_bound = len(words) > 1 and words[0] in _BOUNDING and parameter.types <= {"integer", "number"}
    head = words[: words.index("to")] if "to" in words[1:-1] else words  # As in `text_to_find`.
    is_plain = not head or head[-1] in _PLAIN or is_bound or parameter.types == {"boolean"}
    items = [form["items"] for form in parameter.forms if isinstance(form.get("items"), dict)]
    return is_plain or tool.words.issuperset(words) or any(item.keys() - {"type", "items"} for item in items)


def _should_be_enum(tool: Subject, parameter: Parameter, tool_names: Container[str]) -> Finding | None:
    if parameter.types != {"string"} or parameter.has("format", "pattern"):
        return None
    values = _listed_in(parameter.text)
    if values and not all(value in tool_names for value in values):  # Those would be where its value comes from.
        message = f"{quoted(parameter.name)} takes any text, though its description lists the choices."
    elif parameter.name in _CHOICES and not parameter.text:
        message = f"{quoted(parameter.name)} takes any text, though it chooses what the tool does."
    else:
        return None
    listed = json.dumps(values, ensure_ascii=False) if values else "[...]"
    fix = f'Add "enum": {listed}.' if tool.is_definition else f"Make its type Literal{listed}."
    return tool.finding("should-be-enum", message, fix)


def _listed_in(text: str) -> list[str]:
    text = " ".join(text[:2000].split())
    if not (found := _OPTIONS.search(text)) or _OPEN_LIST.search(text):
        return []
    if found["bare"]:
        values = re.split(_BETWEEN, found["bare"].rstrip("."))
        if len(values) == 2 and " or " not in found["bare"]:  # As in "(city, state)".
            return []
    else:
        values = [value[1:].partition(value[0])[0] for value in re.findall(_VALUE, found["quoted"])]
    return [] if {"optional", "required", "default"}.intersection(map(str.lower, values)) else values


def _unclear_format(tool: Subject, parameter: Parameter) -> Finding | None:
    last = "".join(terms(parameter.name)[-1:])
    said = f"{parameter.text[:2000]} {tool.description[:5000]}"
    if not said.isascii() or parameter.has("format", "pattern", "examples"):
        return None
    is_number, has_default = not parameter.types.isdisjoint(("integer", "number")), parameter.has("default")
    if last in _DATES and parameter.types == {"string"} and not (has_default or _SHOWS_FORMAT.search(said)):
        how = 'Add "format": "date" or "date-time"' if tool.is_definition else "Make its type date or datetime"
        problem, fix = "is a date in no stated form", f"{how}, or give an example."
    elif last in _MEASURES and is_number and _SHOWS_UNIT.isdisjoint(stems(said)):
        problem, fix = "has no unit", "Put the unit in its name or its description."
    elif (
        last in _POSITIONS
        and is_number
        and not (parameter.has("default", "minimum", "exclusiveMinimum") or _SHOWS_BASE.search(said))
    ):
        problem, fix = "may count from 0 or from 1", "Say which, and set its minimum."
    else:
        return None
    return tool.finding("unclear-format", f"{quoted(parameter.name)} {problem}.", fix)
