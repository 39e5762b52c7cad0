"""The rules, and what they report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Level: TypeAlias = Literal["error", "warning", "note"]

RULES: dict[str, Level] = {
    "invalid-schema": "error",
    "duplicate-name": "error",
    "not-sent": "error",
    "wrong-effect": "warning",
    "undeclared-effect": "warning",
    "no-description": "warning",
    "vague-description": "warning",
    "unclear-when": "warning",
    "unclear-result": "warning",
    "unclear-limits": "warning",
    "undescribed-parameter": "warning",
    "unclear-format": "warning",
    "should-be-enum": "warning",
    "confusable": "warning",
    "not-strict": "note",
    "only-in-words": "note",
    "costly": "note",
}
"""An error keeps a tool from working somewhere, and a warning makes misuse likely. A note is only a cost."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault in a tool, and how to fix it."""

    rule: str
    tool: str
    """Empty if it is about the whole set."""
    message: str
    fix: str

    @property
    def level(self) -> Level:
        return RULES[self.rule]

    def __str__(self) -> str:
        return f"{self.tool or 'All tools'}: {self.message} {self.fix} [{self.rule}]"


@dataclass(frozen=True, slots=True)
class Report:
    """The findings on a set of tools, and what each tool costs."""

    findings: list[Finding]
    """In the order of the tools."""
    tokens: dict[str, int]
    """An estimate of what each tool that can be offered adds to every request."""

    @property
    def passed(self) -> bool:
        """Whether there is nothing worse than a note."""
        return all(finding.level == "note" for finding in self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))
