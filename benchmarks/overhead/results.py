"""The figures of every round, and what broke."""

import os
import platform
from statistics import median
from typing import Any

from .cases import Figures


class Results:
    def __init__(self) -> None:
        self.rounds: dict[str, dict[str, list[float]]] = {}  # By contender, then by figure.
        self.failures: dict[tuple[str, str], str] = {}  # By contender and case.

    def add(self, name: str, figures: Figures) -> None:
        for figure, value in figures.items():
            self.rounds.setdefault(name, {}).setdefault(figure, []).append(value)

    def medians(self, name: str) -> Figures:
        return {figure: median(values) for figure, values in self.rounds.get(name, {}).items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": machine(),
            "medians": {name: self.medians(name) for name in self.rounds},
            "rounds": self.rounds,
            "failures": [
                {"contender": name, "case": case, "error": error} for (name, case), error in self.failures.items()
            ],
        }


def machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"Python {platform.python_version()}, {system}, {os.cpu_count()} cores"
