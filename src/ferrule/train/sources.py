"""The model that training starts from."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import transformers

from ferrule.models.local.loading import from_source, whole_network


class Source:
    """A repository or a folder, with or without "local:" before it. Its weights are read only when asked for."""

    def __init__(self, name: str) -> None:
        self.name = name.removeprefix("local:")
        self.config = from_source(self.name, transformers.AutoConfig.from_pretrained)
        self.window: int | None = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        self.tokenizer = from_source(self.name, transformers.AutoTokenizer.from_pretrained)

    def network(self) -> Any:
        return from_source(self.name, whole_network)

    def save(self, network: Any, folder: Path) -> None:
        """With the tokenizer and the settings as they came, since a trainer changes both to suit itself."""
        config = copy.deepcopy(self.config)
        config.dtype = network.dtype
        network.save_pretrained(folder)
        config.save_pretrained(folder)
        from_source(self.name, transformers.AutoTokenizer.from_pretrained).save_pretrained(folder)
