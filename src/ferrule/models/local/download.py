"""A download's progress as notices."""

from __future__ import annotations

import time
from typing import Any

from huggingface_hub.utils import tqdm

from ferrule.models.local.worker import Job
from ferrule.models.model import Notice

_SECONDS_BETWEEN_NOTICES = 5


def progress_class(source: str, job: Job) -> type:
    """A progress bar for the hub's client that draws nothing, and ends the download on cancel."""
    last_notice = time.monotonic()

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})
            self._counts_bytes = kwargs.get("unit") == "B"

        def update(self, n: float | None = 1) -> None:
            nonlocal last_notice
            job.check()
            self.n += n or 0
            if self._counts_bytes and self.total and time.monotonic() - last_notice >= _SECONDS_BETWEEN_NOTICES:
                last_notice = time.monotonic()
                job.emit(Notice(f"Downloading {source}: {self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"))

    return Progress
