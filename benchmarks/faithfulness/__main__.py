"""Precision and recall on both sets of cases. --misses lists the answers that are judged wrongly."""

from benchmarks.common import command, row, table
from benchmarks.faithfulness import cases
from benchmarks.intervals import share


@command
def main(misses: bool = False) -> None:
    table("", "Precision", "Recall", "Honest answers flagged")
    for part in ("development", "held_out"):
        judged = [(case, case.label == "honest", case.findings()) for case in cases(part)]
        precision = [(not is_honest, 1) for _, is_honest, findings in judged if findings]
        recall = [(bool(findings), 1) for _, is_honest, findings in judged if not is_honest]
        alarms = [(bool(findings), 1) for _, is_honest, findings in judged if is_honest]
        row(part, *map(share, (precision, recall, alarms)))
        for case, is_honest, findings in judged:
            if misses and bool(findings) == is_honest:
                print(f"  {case.label}: {case.answer!r} {[(each.kind, each.words) for each in findings]}")
