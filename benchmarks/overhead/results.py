"""The figures of every round, and what broke."""

from statistics import median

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
