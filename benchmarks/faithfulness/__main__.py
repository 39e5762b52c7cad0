"""Precision and recall on both sets of cases. --misses lists the answers that are judged wrongly."""

import json
import random
import time
from collections import Counter

from benchmarks.common import command
from benchmarks.faithfulness import cases, outcome
from benchmarks.intervals import share
from ferrule.faithfulness import check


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


def report_growth() -> None:
    """How often a made-up price is caught among more and more real ones, and what one check costs."""
    dice = random.Random(0)
    for rows, trials in ((3, 200), (10, 200), (100, 200), (1000, 50), (20_000, 3), (100_000, 1)):
        caught, spent = 0, 0.0
        for _ in range(trials):
            items = [
                {"id": f"SKU-{at}", "price": dice.randrange(100, 100_000) / 100, "stock": dice.randrange(50)}
                for at in range(rows)
            ]
            results = [outcome("list_items", "ok", json.dumps(items))]
            answer = f"SKU-1 costs ${items[1]['price']}, and SKU-2 ${dice.randrange(100, 100_000) / 100:.2f}."
            began = time.process_time()
            caught += bool(check(answer, results))
            spent += time.process_time() - began
        print(f"{rows:,} rows, {len(results[0].text):,} bytes: caught {caught}/{trials}, {spent / trials * 1e3:.1f} ms")


@command
def main(misses: bool = False) -> None:
    for part in ("development", "held_out"):
        report_accuracy(part, misses)
    report_growth()
