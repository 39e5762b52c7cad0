"""A language model, ready to read trees of tokens. Its weights are loaded when they are first needed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ferrule.errors import ModelError
from ferrule.models.local.loading import best_device, explain, suit_to_cpu
from ferrule.models.local.overflow import overflow
from ferrule.train.sources import Source
from ferrule.train.toolformer.tokens import Tokens
from ferrule.train.toolformer.tree import Tree

_USUAL_WINDOW = 2048


class Network:
    def __init__(self, name: str, *, cpu: bool = False) -> None:
        self.source = Source(name)
        self.tokens = Tokens(self.source.tokenizer)
        self._device = "cpu" if cpu else best_device()
        self.batch_tokens = 512 if self._device == "cpu" else 4096
        """Attention costs the square of it, which on a CPU soon outweighs what a larger batch saves."""
        window = self.source.window or _USUAL_WINDOW
        # A tree's mask knows no sliding window, and within one there is no need to.
        self.window: int = min(window, getattr(self.source.config.get_text_config(), "sliding_window", None) or window)

    @property
    def is_rough(self) -> bool:
        """In half precision a loss is off by some hundredths, and by other ones in another batch."""
        return bool(self.weights.dtype != torch.float32)

    def overflow(self, text: str) -> str:
        return overflow(self.source.tokenizer, text, self.window)

    def tree(self, *, exact: bool = False) -> Tree:
        return Tree(self.exact_weights if exact else self.weights, self.batch_tokens)

    def unload(self) -> None:
        for name in ("weights", "exact_weights"):
            vars(self).pop(name, None)

    @functools.cached_property
    def weights(self) -> Any:
        weights = self._load(lambda loaded: suit_to_cpu(loaded, lambda: None))
        if not self._keeps_branches_apart(weights):
            raise ModelError(f"Toolformer needs a model with ordinary attention, which {self.source.name} is not.")
        return weights

    @functools.cached_property
    def exact_weights(self) -> Any:
        return self._load(lambda loaded: loaded.float()) if self.is_rough else self.weights

    def _load(self, prepare: Callable[[Any], object]) -> Any:
        weights = self.source.network()
        try:
            prepare(weights.to(self._device))
        except (RuntimeError, MemoryError) as error:
            raise ModelError(f"Cannot load {self.source.name}: {explain(error, is_folder=False)}") from error
        return weights

    def _keeps_branches_apart(self, weights: Any) -> bool:
        """Recurrent layers, and attention that goes by the place in the row, would mix them."""
        one, other = (self.tokens.piece(words) for words in ("Two and two make", "My dog has a bone. It"))
        alone, beside = Tree(weights, self.batch_tokens), Tree(weights, self.batch_tokens)
        try:
            expected = alone.next_tokens(alone.add(one)[-1:])
            beside.add([*one[:-1], *other])
            found = beside.next_tokens(beside.add(one)[-1:])
        except Exception:  # Such models refuse the mask or the cache, each in its own way.
            return False
        return bool((expected.exp() - found.exp()).abs().sum() < 0.2)
