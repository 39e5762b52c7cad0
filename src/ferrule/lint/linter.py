"""Running the rules over a set of tools."""

from __future__ import annotations

import fnmatch
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import jiter

from ferrule.lint.descriptions import check_description, check_order
from ferrule.lint.dialects import DialectCheck
from ferrule.lint.effects import check_effects
from ferrule.lint.findings import RULES, Finding, Report
from ferrule.lint.pairs import check_pairs
from ferrule.lint.parameters import check_parameters
from ferrule.lint.subject import Lintable, Subject, subject_of
from ferrule.models.providers import DIALECTS
from ferrule.runtime.limits import BYTES_PER_TOKEN
from ferrule.text import require_known

_COSTLY = 600
"""In tokens."""


def lint(tools: Iterable[Lintable], *, ignore: Iterable[str] = (), dialects: Iterable[str] = ()) -> Report:
    """Find what would make a model misuse these tools. No model is asked, and no tool is run.

    Args:
        tools: Tools, plain functions, or definitions: dicts with `name`, `description` and `parameters`.
        ignore: Rules to leave out, each as "RULE" or as "RULE:TOOL", where TOOL may hold wildcards.
        dialects: The only ones to check, which also lists the rules that they can take only as words.
    """
    is_ignored, named = _matcher(ignore), _as_list(dialects)
    require_known("dialect", named, DIALECTS)
    check_dialects = DialectCheck(named or list(DIALECTS), is_thorough=bool(named))
    subjects = list(map(subject_of, tools))
    offered = [tool for tool in subjects if tool.is_offered]
    findings = [*_duplicates(subjects), *check_effects(subjects), *check_order(offered), *check_pairs(offered)]
    places, tokens = {tool.name: at for at, tool in enumerate(subjects)}, {}
    for tool in offered:
        findings += check_description(tool)
        if tool.fault:
            findings.append(tool.finding("invalid-schema", *tool.fault))
        if tool.schema:
            tokens[tool.name] = cost = _tokens([tool.name, tool.description, tool.sent_schema])
            findings += [*check_parameters(tool, places), *check_dialects(tool), *_costly(tool, cost)]
    kept = [finding for finding in dict.fromkeys(findings) if not is_ignored(finding)]
    return Report(sorted(kept, key=lambda finding: places.get(finding.tool, -1)), tokens)


def _duplicates(tools: list[Subject]) -> Iterator[Finding]:
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            fix = "Rename all but one, perhaps with the name of their source in front."
            yield Finding(
                "duplicate-name", name, f"{count:,} tools have this name, so they cannot be offered together.", fix
            )


def _tokens(value: object) -> int:
    return math.ceil(len(jiter.to_json(value)) / BYTES_PER_TOKEN)


def _costly(tool: Subject, cost: int) -> Iterator[Finding]:
    if cost > _COSTLY:
        is_wordy = _tokens(tool.description) * 2 > cost
        part = "description" if is_wordy else "parameters"
        fix = "Move examples and advice to the instructions" if is_wordy else "Drop rare parameters, or split the tool"
        message = f"It adds about {cost:,} tokens to every request, mostly for its {part}."
        yield tool.finding("costly", message, f"{fix}. Or shorten it with ferrule.lint.abridge.")


def _matcher(ignore: Iterable[str]) -> Callable[[Finding], bool]:
    patterns: dict[str, list[str]] = {}
    for entry in _as_list(ignore):
        rule, _, pattern = entry.partition(":")
        require_known("rule", [rule], RULES)
        patterns.setdefault(rule, []).append(pattern or "*")
    return lambda finding: any(fnmatch.fnmatchcase(finding.tool, each) for each in patterns.get(finding.rule, ()))


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
