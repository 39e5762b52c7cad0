"""`train`: from trajectories to a folder that loads as a local model."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from ferrule.text import Json
from ferrule.train.settings import Progress, Settings, require_extra
from ferrule.train.trajectories import Data, read_data

if TYPE_CHECKING:
    from ferrule.train.lessons import Tutor
    from ferrule.train.sources import Source

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def train(
    data: Data,
    out: str | os.PathLike[str],
    *,
    model: str = DEFAULT_MODEL,
    settings: Settings | None = None,
    preferences: bool = True,
    on_progress: Callable[[Progress], None] | None = None,
) -> Json:
    """Fine-tune on the replies, then tune on the preference pairs, if there are any. Returns the folder's record.

    All the data are checked first. After an interruption, the same call goes on from the last checkpoint.
    """
    trajectories = read_data(data)
    source, tutor = _opened(model)
    examples, pairs = tutor.course(trajectories, with_pairs=preferences)
    source.config.tools_learnt = max(len(each.tools) for each in trajectories)  # For `LocalModel`.
    from ferrule.train.tuning import tune

    return tune(source, out, examples, pairs, settings=settings, on_progress=on_progress)


def online_prompts(data: Data, *, model: str = DEFAULT_MODEL) -> list[Json]:
    """The rows of a data set for `ExecutionReward`: for each reply to learn, the prompt that this model is served."""
    trajectories = read_data(data)
    _, tutor = _opened(model)
    tutor.course(trajectories, with_pairs=False)  # It reports what does not fit.
    return [
        {"prompt": prompt, "opening": opening, "trajectory": line, "turn": at}
        for each, line in ((each, each.dump()) for each in trajectories)
        for at, move in each.lessons
        for prompt, opening in [tutor.posed(each, at, move)]
    ]


def _opened(model: str) -> tuple[Source, Tutor]:
    require_extra()
    from ferrule.train.lessons import Tutor
    from ferrule.train.sources import Source

    source = Source(model)
    return source, Tutor(source.tokenizer, source.window)
