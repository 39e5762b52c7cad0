"""What a phase left behind, judged by the files that were written outside its store."""

from collections import Counter

from ferrule import Runtime
from ferrule.records import verify
from tests.durability.judge import violations
from tests.durability.world import World
from tests.store.samples import sqlite

VIOLATIONS = {
    "twice": "Writes that happened twice",
    "without consent": "Writes without consent",
    "lost": "Acknowledged records lost",
    "untrue": "Runs whose journal and world disagree",
    "stuck": "Runs stuck",
    "raised": "Unexpected errors",
    "verify": "Problems found by verify or by SQLite",
}


async def inspect(site, *, may_be_full):
    """The counts, and each violation as its kind and what was found."""
    runtime, counts = Runtime(store=site.store), Counter()
    found = [("stuck", ticket.name) for ticket in site.tickets.iterdir()]
    found += [("stuck", each.run_id) for each in (*await runtime.pending(), *await runtime.unsettled())]
    found += [("raised", f"{run_id}: {text}") for run_id, text in site.troubles.logged("raised")]
    refusals = [text for (text,) in site.troubles.logged("store")]
    found += [("raised", text) for text in refusals if not (may_be_full and text.startswith("Cannot write"))]
    counts["Calls refused for lack of room"] = len(refusals)
    found += [("verify", problem) for problem in (await verify(runtime.store)).problems]
    found += [("verify", line) for (line,) in sqlite(site.store, "PRAGMA integrity_check") if line != "ok"]
    for log in sorted(site.worlds.iterdir()):
        world, events = World(site.worlds, log.stem), await runtime.store.events(log.stem)
        found += [(kind, f"{log.stem}: {what}") for kind, what in violations(world, events)]
        settled = [event.data for event in events if event.kind == "settled"]
        counts["Runs finished"] += 1
        counts["Events stored"] += len(events)
        counts["Effects"] += len(world.effects)
        counts["Answers acknowledged"] += sum(kind not in ("effect", "consent", "step") for kind, *_ in world.lines())
        # The scenario's `ship` is reconciled in every run, so that one is no sign of a crash.
        for each in settled:
            if each["how"] != "returned" and not (each["happened"] and each["outcome"]["tool"] == "ship"):
                counts[f"Writes cut off {'after' if each['happened'] else 'before'} their effect"] += 1
    return counts, found
