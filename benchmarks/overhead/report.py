"""The results as Markdown: every figure, then Ferrule against its targets."""

import os
import platform
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.common import row, table

from .contenders import CHAT, PEERS, PROTOCOLS, TITLES
from .entries import on_protocol
from .results import Results


class Column(NamedTuple):
    figure: str
    title: str
    digits: int
    times_better: float | None = None  # The target, against the best peer.
    at_most: float | None = None  # The target, as a figure.
    higher_is_better: bool = False

    def show(self, value: float | None) -> str:
        return "" if value is None else f"{value:.{self.digits}f}"


COLUMNS = [
    Column("start_s", "Start to end of first run, s", 2, times_better=2),
    Column("start_mb", "RSS then, MB", 1, at_most=55),
    Column("turn_ms", "ms a turn, 5 tools", 2, times_better=4),
    Column("many_tools_ms", "ms a turn, 100 tools", 2, times_better=5),
    Column("long_run_ms", "ms a turn, 100 steps", 2, times_better=10),
    Column("parallel_ms", "ms a call, 50 parallel", 3, times_better=2),
    Column("runs_per_s", "Runs a CPU-second, 200 at once", 0, times_better=5, higher_is_better=True),
    Column("chunk_us", "µs a chunk", 1, times_better=2),
    Column("early_start_s", "Early start, wall s", 2, at_most=1.1),
]
PROTOCOL_COLUMNS = {
    key: Column(on_protocol("turn_ms", key), f"ms a turn, {protocol.title}", 2, times_better=4)
    for key, protocol in PROTOCOLS.items()
}
CONTESTED = [*COLUMNS, PROTOCOL_COLUMNS["openai"], PROTOCOL_COLUMNS["anthropic"]]
TIMES_CHAT = 1.5  # The most that a turn on another protocol may cost, against one on Chat Completions.
FLAT_MB = 2  # Memory counts as flat if it grows by no more than this from run 1,000 to run 10,000.


def report(results: Results) -> None:
    machine = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Client CPU unless marked, medians. {machine}.")
    _figures(results, COLUMNS)
    _figures(results, PROTOCOL_COLUMNS.values())
    _table(["Ferrule", "Best peer", "Times better", "Target", ""], list(_target_rows(results)))
    _against_chat(results)
    _on_postgres(results)
    _memory(results)
    for (name, case), error in results.failures.items():
        print(f"\n{TITLES[name]} broke in {case}: {error}")


def _figures(results: Results, wanted: Iterable[Column]) -> None:
    medians = {title: results.medians(name) for name, title in TITLES.items()}
    columns = [column for column in wanted if any(column.figure in each for each in medians.values())]
    rows = [[title, *(column.show(each.get(column.figure)) for column in columns)] for title, each in medians.items()]
    _table([column.title for column in columns], [cells for cells in rows if any(cells[1:])])


def _target_rows(results: Results) -> Iterator[list[str]]:
    peers = {title: results.medians(name) for name, title in PEERS.items()}
    for column in CONTESTED:
        if (ours := results.medians("ferrule").get(column.figure)) is None:
            continue
        best, ratio = "", None
        if rivals := [(each[column.figure], title) for title, each in peers.items() if column.figure in each]:
            theirs, title = max(rivals) if column.higher_is_better else min(rivals)
            best = f"{column.show(theirs)} ({title})"
            ratio = ours / theirs if column.higher_is_better else theirs / ours
        if column.at_most is not None:
            target, verdict = f"at most {column.at_most}", _verdict(ours <= column.at_most)
        else:
            target = f"{column.times_better}x"
            verdict = "no peer ran" if ratio is None else _verdict(ratio >= column.times_better)
        yield [column.title, column.show(ours), best, "" if ratio is None else f"{ratio:.2f}x", target, verdict]


def _against_chat(results: Results) -> None:
    figures = results.medians("ferrule")
    if (chat := figures.get(PROTOCOL_COLUMNS[CHAT].figure)) is None:
        return
    rows = [
        [column.title, column.show(ours), f"{ours / chat:.2f}x", f"{TIMES_CHAT}x", _verdict(ours <= TIMES_CHAT * chat)]
        for key, column in PROTOCOL_COLUMNS.items()
        if key != CHAT and (ours := figures.get(column.figure)) is not None
    ]
    _table(["Ferrule", "Times its Chat Completions", "At most", ""], rows)


def _on_postgres(results: Results) -> None:
    rivals = [(ms, title) for name, title in PEERS.items() if (ms := results.medians(name).get("turn_ms"))]
    if not rivals or (ours := results.medians("postgres").get("turn_ms")) is None:
        return
    theirs, title = min(rivals)
    print(
        f"\nA turn on PostgreSQL: {ours:.2f} ms, against {theirs:.2f} ms for {title} with no persistence "
        f"({theirs / ours:.2f}x). Target, less than the best peer: {_verdict(ours < theirs)}."
    )


def _memory(results: Results) -> None:
    figures = results.medians("ferrule")
    if "mb_after_1" not in figures:
        return
    first, early, late = (figures[f"mb_after_{runs}"] for runs in (1, 1_000, 10_000))
    print(
        f"\nFerrule's RSS: {first:.1f} MB after one run, {early:.1f} after 1,000, {late:.1f} after 10,000. "
        f"Target, at most {FLAT_MB} MB between the last two: {_verdict(late - early <= FLAT_MB)}."
    )


def _verdict(met: bool) -> str:
    return "met" if met else "missed"


def _table(titles: list[str], rows: list[list[str]]) -> None:
    if rows:
        table("", *titles)
    for cells in rows:
        row(*cells)
