"""`ferrule train`, and the options and the display that it shares with `ferrule toolformer`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

import ferrule.train
from ferrule.cli.aside import prints_set_aside
from ferrule.cli.meter import Meter
from ferrule.cli.options import AMOUNT, COUNT, data_files, json_option
from ferrule.cli.terminal import counted, print_json, say
from ferrule.train.settings import Progress, Settings
from ferrule.train.training import DEFAULT_MODEL

_OPTIONS: dict[str, tuple[Any, str]] = {
    "epochs": (AMOUNT, "Passes over the examples."),
    "steps": (COUNT, "Training steps, in place of --epochs."),
    "batch_size": (COUNT, "Examples in a step, on each device."),
    "learning_rate": (AMOUNT, "By default 1e-3 with LoRA and 5e-5 without."),
    "lora_rank": (click.IntRange(0), "0 trains all the weights."),
    "seed": (click.IntRange(0), "For all that is drawn by chance."),
    "save_every": (COUNT, "Steps between checkpoints."),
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


@click.command()
@data_files
@click.option("--out", "-o", type=click.Path(path_type=Path), required=True, help="A new folder for the tuned model.")
@click.option("--model", "-m", default=DEFAULT_MODEL, show_default=True, help="A chat model's repository or folder.")
@click.option("--no-preferences", is_flag=True, help="Do not go on to the preference pairs.")
@settings_options
@json_option
def train(
    files: tuple[Path, ...], out: Path, model: str, no_preferences: bool, settings: Settings, as_json: bool
) -> None:
    """Fine-tune a local model on the files from `ferrule data`, and then on their preference pairs.

    After an interruption, the same command goes on from the last checkpoint. For several devices, start it as
    `accelerate launch -m ferrule train ...`.
    """
    with progress_shown() as show:
        record = ferrule.train.train(
            files, out, model=model, settings=settings, preferences=not no_preferences, on_progress=show
        )
    if os.environ.get("RANK", "0") != "0":  # One of several processes speaks for all.
        return
    if as_json:
        print_json(record)
    else:
        trained = f"{counted(record['examples'], 'example')} and {counted(record['pairs'], 'preference pair')}"
        say(f"Trained on {trained}. Use it with: --model {shlex.quote(f'local:{out}')}")
