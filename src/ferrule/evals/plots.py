"""Plots as inline SVG. Colours and fonts come from the page's style sheet."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from ferrule.evals.statistics import Estimate
from ferrule.text import one_line

_WIDTH, _ROW, _LABELS, _FIGURES = 540, 28, 215, 62
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)


class Row(NamedTuple):
    label: str
    estimate: Estimate
    figure: str
    tone: str = ""


def _svg(title: str, height: float, parts: Sequence[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {height:g}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'


def _text(x: float, y: float, text: str, kind: str = "", anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}" class="{kind}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" class="{kind}"/>'


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (value - low) / ((high - low) or 1) * (end - start)


def intervals(title: str, rows: Sequence[Row], *, around_zero: bool = False) -> str:
    """Shares, or changes in them, each as a dot on its interval."""
    ends = [abs(end or 0) for row in rows for end in (row.estimate.low, row.estimate.value, row.estimate.high)]
    high = math.ceil(max([*ends, 0.1]) * 10) / 10 if around_zero else 1
    low, bottom = -high if around_zero else 0, len(rows) * _ROW
    x = _scale(low, high, _LABELS + 10, _WIDTH - _FIGURES)
    parts = []
    for tick in (low + quarter * (high - low) for quarter in _QUARTERS):
        parts.append(_line(x(tick), 0, x(tick), bottom, "axis" if around_zero and not tick else "grid"))
        parts.append(_text(x(tick), bottom + 12, f"{tick:+.0%}" if around_zero and tick else f"{tick:.0%}", "tick"))
    for number, (label, found, figure, tone) in enumerate(rows):
        y = (number + 0.5) * _ROW
        parts += [_text(0, y, one_line(label, 33), anchor="start"), _text(_WIDTH, y, figure, "figure", "end")]
        parts.append(_line(x(found.low or 0), y, x(found.high or 0), y, f"span {tone}"))
        parts.append(f'<circle cx="{x(found.value):.1f}" cy="{y:.1f}" r="4.5" class="dot {tone}"/>')
    return _svg(title, bottom + 24, parts)


def bars(title: str, counts: Mapping[str, int], tone: str = "") -> str:
    x, parts = _scale(0, max(counts.values()), 0, _WIDTH - 190), []
    for number, (label, count) in enumerate(counts.items()):
        y = (number + 0.5) * _ROW
        parts.append(_text(0, y, label, anchor="start"))
        parts.append(f'<rect x="130" y="{y - 8:.1f}" width="{x(count):.1f}" height="16" rx="2" class="bar {tone}"/>')
        parts.append(_text(136 + x(count), y, f"{count:,}", "figure" if count else "tick", "start"))
    return _svg(title, len(counts) * _ROW, parts)
