"""Who runs in a case, and on which protocol."""

from collections.abc import Iterable
from typing import NamedTuple

from .cases import CASES, Figures
from .contenders import CHAT, PROTOCOLS


class Entry(NamedTuple):
    """One contender's process in one case."""

    name: str
    case: str
    protocol: str = CHAT

    @property
    def trial(self) -> str:
        """Tells it from the contender's other entries."""
        return f"{self.case}-{self.protocol}" if CASES[self.case].every_protocol else self.case

    def label(self, figures: Figures) -> Figures:
        if not CASES[self.case].every_protocol:
            return figures
        return {on_protocol(figure, self.protocol): value for figure, value in figures.items()}


def on_protocol(figure: str, protocol: str) -> str:
    return f"{figure}:{protocol}"


def entries(names: Iterable[str], case: str) -> list[Entry]:
    if CASES[case].every_protocol:
        return [Entry(name, case, key) for name in names for key, it in PROTOCOLS.items() if name in it.speakers]
    return [Entry(name, case) for name in names if CASES[case].only in (None, name)]
