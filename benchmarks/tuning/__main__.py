"""Calls on held-out requests before and after tuning: `python -m benchmarks.tuning FOLDER`.

It keeps its models and results in the folder, and the same command goes on after an interruption. Any other
report there, from `ferrule eval` on tools.py and held_out.yaml, is scored with them.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.common import command
from benchmarks.intervals import ratio, share
from benchmarks.tuning.drafts import drafts
from benchmarks.tuning.tools import tools
from ferrule import Agent, Limits
from ferrule.evals import CaseResult, Report, evaluate_sync, load_cases
from ferrule.models.local import LocalModel
from ferrule.testing import ScriptedModel
from ferrule.train import Settings, Trajectory, split, train, verify_sync
from ferrule.train.training import DEFAULT_MODEL

CASES = load_cases(Path(__file__).with_name("held_out.yaml"))
EPOCHS = {"halfway": 1.5, "tuned": 1.25, "no-negatives": 1}
"""Those of "tuned" come on top of "halfway"."""


def training_data() -> list[Trajectory]:
    harvest = verify_sync(Agent(ScriptedModel(), tools, store="memory"), map(Trajectory.model_validate, drafts()))
    parts = split(harvest.kept, 0, against=CASES)
    print(f"{len(parts.train)} trajectories. Dropped: {harvest.reasons}, and {len(parts.dropped)} like a case.")
    return parts.train


def measure(variant: str, folder: Path) -> None:
    def tell(progress: object) -> None:
        print(f"{variant}, {time.process_time():.0f} s of CPU: {str(progress)[:80]}", flush=True)

    if variant != "base":
        data = [each for each in training_data() if each.uses or variant != "no-negatives"]
        settings = Settings(epochs=EPOCHS[variant], save_every=10)
        start = str(folder / "halfway") if variant == "tuned" else DEFAULT_MODEL
        train(data, folder / variant, model=start, settings=settings, on_progress=tell)
    model = LocalModel(DEFAULT_MODEL if variant == "base" else folder / variant, max_tokens=96)
    agent = Agent(model, tools, limits=Limits(steps=5), store="memory")
    evaluate_sync(agent, CASES, out=folder / f"{variant}.json", on_progress=tell)


def has_wrong_calls(result: CaseResult) -> bool:
    """The answer's words are not judged, so a model that rambles loses nothing by it."""
    return result.error is not None or any(failure.phase != "response" for failure in result.failures)


def show(results: dict[str, Sequence[CaseResult]]) -> None:
    def row(title: str, among: Sequence[object], test: Callable[[CaseResult], bool], against: str = "base") -> None:
        tallies = {name: [(test(it), 1) for it in itertools.compress(each, among)] for name, each in results.items()}
        print(title)
        for name, each in tallies.items():
            print(f"  {name}: {share(each)}; over {against}: {ratio(each, tallies[against])}")

    row("Wrong calls, all requests", CASES, has_wrong_calls)
    row("Wrong calls, where some are due", [case.calls for case in CASES], has_wrong_calls)
    row("Called where none is due", [not case.calls for case in CASES], lambda it: bool(it.calls), "no-negatives")


@command
def main(folder: Path) -> None:
    for variant in ("base", *EPOCHS):
        if not (folder / f"{variant}.json").exists():
            measure(variant, folder)
    show({path.stem: Report.load(path).results for path in sorted(folder.glob("*.json"))})
