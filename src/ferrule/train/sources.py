"""The model that training starts from."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from ferrule.errors import ModelError
from ferrule.models.local.loading import explain, folder_of, quiet, whole_network


class Source:
    """A repository or a folder, with or without "local:" before it. Its weights are read only when asked for."""

    def __init__(self, name: str) -> None:
        self.name = name.removeprefix("local:")
        self._folder = folder_of(self.name)
        self.config = self._load(transformers.AutoConfig.from_pretrained)
        self.window: int | None = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        self.tokenizer = self._load(transformers.AutoTokenizer.from_pretrained)

    def network(self) -> Any:
        return self._load(whole_network)

    def save(self, network: Any, folder: Path) -> None:
        """With the tokenizer and the settings as they came, since a trainer changes both to suit itself."""
        config = copy.deepcopy(self.config)
        config.dtype = network.dtype
        network.save_pretrained(folder)
        config.save_pretrained(folder)
        self._load(transformers.AutoTokenizer.from_pretrained).save_pretrained(folder)

    def _load(self, read: Callable[..., Any]) -> Any:
        place = str(self._folder or self.name)
        try:
            with quiet():
                with contextlib.suppress(OSError, ValueError):
                    return read(place, trust_remote_code=False, local_files_only=True)
                return read(place, trust_remote_code=False)
        except Exception as error:
            raise ModelError(f"Cannot load {self.name}: {explain(error, is_folder=bool(self._folder))}") from error
