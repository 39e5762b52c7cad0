"""What would make a model misuse a set of tools, and what they cost."""

from ferrule.lint.abridge import abridge
from ferrule.lint.findings import Finding, Report
from ferrule.lint.linter import lint

__all__ = ["Finding", "Report", "abridge", "lint"]
