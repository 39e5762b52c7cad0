"""Draws the manual's table of overhead, so that the two cannot differ: `python -m benchmarks.chart`."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import command

DOCS = Path(__file__).parents[1] / "docs"
COLUMNS = ("ms a turn, 5 tools", "ms a turn, 100 tools", "ms a turn, 100 steps")


@command
def main() -> None:
    section = (DOCS / "benchmarks.md").read_text(encoding="utf-8").partition("## Overhead")[2]
    table = next(part for part in section.split("\n\n") if part.startswith("|"))
    header, _, *rows, _ = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    rows = [row for row in rows if not row[0].startswith("Bare")]
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, column in zip(figure.subplots(1, len(COLUMNS), sharey=True), COLUMNS, strict=True):
        times = {row[0]: float(row[header.index(column)]) for row in reversed(rows)}
        colours = ["#1f6f5c" if name.startswith("Ferrule") else "#b0b7bd" for name in times]
        axes.bar_label(axes.barh(list(times), list(times.values()), color=colours), fmt="%.2f", padding=3)
        axes.set(title=f"CPU {column}", xticks=[], xmargin=0.2, frame_on=False)
        axes.tick_params(left=False)
    figure.savefig(DOCS / "overhead.png", dpi=130, metadata={"Software": None})
