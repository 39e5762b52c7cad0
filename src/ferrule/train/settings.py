"""What a training is given and what it reports. Nothing here needs torch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from ferrule import extras
from ferrule.errors import UsageError

_LIBRARIES = ("torch", "transformers", "llguidance", "trl", "peft", "accelerate", "datasets")


def require_extra() -> None:
    extras.require_extra("Training needs", "train", *_LIBRARIES)


class Example(NamedTuple):
    tokens: list[int]
    start: int = 1
    """The first token that has a loss. Those before it are only read."""


class Preference(NamedTuple):
    prompt: list[int]
    chosen: list[int]
    rejected: list[int]


@dataclass(frozen=True, slots=True)
class Settings:
    """How a model is trained."""

    epochs: float = 3
    batch_size: int = 16
    """Examples in a step, on each device. A preference pair counts as two."""
    learning_rate: float | None = None
    """By default 1e-3 with LoRA and 5e-5 without. Preference tuning takes a hundredth of it, for one epoch."""
    lora_rank: int = 16
    """0 trains all the weights."""
    seed: int = 0
    steps: int | None = None
    """The steps of each stage, in place of epochs."""
    save_every: int = 25
    """Steps between checkpoints."""
    cpu: bool = False
    """Do not use a GPU, even if there is one."""

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "steps", "save_every"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} must be more than zero, not {value!r}.")
        if self.lora_rank < 0 or not 0 <= self.seed < 2**32:
            raise UsageError("lora_rank must be zero or more, and seed from 0 to 4294967295.")

    @property
    def rate(self) -> float:
        return self.learning_rate or (1e-3 if self.lora_rank else 5e-5)


class Progress(NamedTuple):
    stage: str
    """"supervised" or "preference"."""
    step: int
    steps: int
    loss: float | None = None
    """None before the first step, which is not step 0 if training was resumed."""
