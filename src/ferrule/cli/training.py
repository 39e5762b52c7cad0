"""The options and the display that the commands which train share."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import click

from ferrule.cli.aside import prints_set_aside
from ferrule.cli.meter import Meter
from ferrule.cli.terminal import say
from ferrule.train.settings import Progress, Settings

_COUNT, _AMOUNT = click.IntRange(1), click.FloatRange(0, min_open=True)
_OPTIONS: dict[str, tuple[Any, str]] = {
    "epochs": (_AMOUNT, "Passes over the examples."),
    "steps": (_COUNT, "Training steps, in place of --epochs."),
    "batch_size": (_COUNT, "Examples in a step, on each device."),
    "learning_rate": (_AMOUNT, "By default 1e-3 with LoRA and 5e-5 without."),
    "lora_rank": (click.IntRange(0), "0 trains all the weights."),
    "seed": (click.IntRange(0), "For all that is drawn by chance."),
    "save_every": (_COUNT, "Steps between checkpoints."),
}

cpu_option = click.option("--cpu", is_flag=True, help="Do not use a GPU.")


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """An option for each field of `Settings`. The command gets them together, as `settings`."""

    @cpu_option
    @functools.wraps(command)
    def with_settings(**options: Any) -> None:
        chosen = {field.name: options.pop(field.name) for field in dataclasses.fields(Settings)}
        command(settings=Settings(**chosen), **options)

    for name, (kind, text) in reversed(_OPTIONS.items()):
        flag, default = f"--{name.replace('_', '-')}", getattr(Settings(), name)
        click.option(flag, type=kind, default=default, show_default=True, help=text)(with_settings)
    return with_settings


@contextlib.contextmanager
def progress_shown() -> Iterator[Callable[[Progress], None]]:
    """It gives the function for `on_progress`. Meanwhile, what libraries and tools print goes to stderr."""
    stages: set[str] = set()

    def show(progress: Progress) -> None:
        stage, step, steps, loss = progress
        if stage not in stages:
            stages.add(stage)
            meter.restart()
            if step and loss is None:
                say((f"Resuming {stage}: {step:,} of {steps:,} are done already.", "dim"), stderr=True)
        meter.show(step, steps, stage if loss is None else f"{stage}, loss {loss:.3f}")

    try:
        with Meter() as meter, prints_set_aside():
            yield show
    except KeyboardInterrupt:
        say(("Interrupted. The same command goes on from what was last saved.", "yellow"), stderr=True)
        raise
