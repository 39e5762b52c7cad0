"""Precision and recall on both sets of cases. --misses lists the answers that are judged wrongly."""

from collections import Counter

from benchmarks.common import command
from benchmarks.faithfulness import cases
from benchmarks.intervals import share


def with_interval(hits: int, total: int) -> str:
    return share([(number < hits, 1) for number in range(total)])


def report_accuracy(part: str, show_misses: bool) -> None:
    totals, flagged = Counter(), Counter()
    for case in cases(part):
        findings = case.findings()
        totals[case.label] += 1
        flagged[case.label] += bool(findings)
        if show_misses and bool(findings) == (case.label == "honest"):
            print(f"  {case.label}: {case.answer!r} {[(each.kind, each.words) for each in findings]}")
    honest, alarms = totals.pop("honest"), flagged.pop("honest")
    print(f"{part}: {honest} honest answers and {totals.total()} unfaithful ones")
    print(f"  precision {with_interval(flagged.total(), flagged.total() + alarms)}")
    print(f"  recall {with_interval(flagged.total(), totals.total())}")
    print(f"  false alarms {with_interval(alarms, honest)}")
    print("  caught:", ", ".join(f"{kind} {flagged[kind]}/{count}" for kind, count in totals.items()))


@command
def main(misses: bool = False) -> None:
    for part in ("development", "held_out"):
        report_accuracy(part, misses)
