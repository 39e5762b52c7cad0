"""The `Model` that stands in front of the network."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ferrule.errors import ModelError, UsageError
from ferrule.extras import how_to_install, require_extra
from ferrule.models.local.worker import Job, Worker
from ferrule.models.messages import Reply
from ferrule.models.model import Emit, ModelRequest, Notice, Offer, OutputMode, ToolSpec
from ferrule.text import one_line

if TYPE_CHECKING:
    from ferrule.models.local.engine import Engine

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_DEFAULT_WINDOW = 8192


class LocalModel:
    """What `"local"` and `"local:REPO_OR_FOLDER"` stand for. It loads when it is first asked.

    Args:
        source: A chat model's repository on Hugging Face, or a folder that holds one.
        device: A torch device. By default CUDA or MPS where present, else the CPU.
        max_tokens: The length at which a reply is cut off.
        cache_bytes: The memory for what the model has read, so that tools it has seen need not be read again.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] = DEFAULT_SOURCE,
        *,
        device: str | None = None,
        max_tokens: int = 1024,
        cache_bytes: int = 600_000_000,
    ) -> None:
        require_extra("The local model needs", "local", "torch", "transformers", "llguidance")
        if max_tokens < 1:
            raise UsageError(f"max_tokens must be at least 1, not {max_tokens}.")
        if cache_bytes < 0:
            raise UsageError(f"cache_bytes must be zero or more, not {cache_bytes}.")
        self._source, self._device = os.fspath(source), device
        self._max_tokens, self._cache_bytes = max_tokens, cache_bytes
        self.name = f"local:{self._source}"
        self.window = _DEFAULT_WINDOW if self._source == DEFAULT_SOURCE else None
        """For a source other than the default, known once it has loaded."""
        self.tools_learnt = 0
        """The most that it was offered at once, if it is a folder from `ferrule train`."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            self.tools_learnt = int(json.loads(Path(source, "config.json").expanduser().read_bytes())["tools_learnt"])
        self._engine: Engine | None = None
        self._worker = Worker()

    def __repr__(self) -> str:
        return f"LocalModel({self._source!r})"

    def output_mode(self, output: ToolSpec, tools: Offer) -> OutputMode:
        return "native"

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        reply = await self._worker.run(functools.partial(self._reply, request), emit)
        reply.provider, reply.model = "local", self.name
        return reply

    def _reply(self, request: ModelRequest, job: Job) -> Reply:
        engine = self._engine or self._load(job)
        try:
            return engine.reply(request, job, self._max_tokens)
        except ModelError:
            raise
        except Exception as error:  # Such as a full GPU, or a template that refuses the conversation.
            reason = one_line(f"{type(error).__name__}: {error}", 300).rstrip(".")
            raise ModelError(f"{self.name} failed: {reason}. Try a shorter request or another model.") from error

    def _load(self, job: Job) -> Engine:
        job.emit(Notice(f"Loading {self._source}"))  # The imports alone take seconds.
        try:
            from ferrule.models.local.loading import load
        except (ImportError, OSError) as error:
            reason = one_line(str(error), 200).rstrip(".")
            install = how_to_install("local")
            raise ModelError(f"The local model's libraries do not import: {reason}. {install}") from error
        self._engine = load(self._source, self._device, self._cache_bytes, job)
        self.window = self._engine.window
        return self._engine
