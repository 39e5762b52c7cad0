"""Greedy decoding that keeps what the network has read from one prompt to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import DynamicCache

from ferrule.models.local.drafts import draft, shared_length

_DRAFT_TOKENS = 11
# A pass cannot be interrupted, so on a CPU a prompt is read in pieces of about a second.
_CPU_PIECE, _GPU_PIECE = 128, 2048


class Decoder:
    """One sequence of tokens, and the network's cache of it."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._piece = _CPU_PIECE if network.device.type == "cpu" else _GPU_PIECE
        self._forget()
        # Sliding windows and recurrent layers drop their past, so they can take back no guess.
        self._rewinds = self._cache.is_croppable and not any(self._cache.is_sliding + self._cache.is_linear)

    def reuse(self, prompt: list[int]) -> int:
        """Keep the part of the cache that the prompt begins with, and return its length."""
        # The last token is read again, since its scores were not kept.
        if self._rewinds:
            self._rewind(shared_length(self._tokens, prompt[:-1]))
        else:
            self._forget()
        return len(self._tokens)

    def continuation(self, prompt: list[int], limit: int, check: Callable[[], None]) -> Iterator[int]:
        """Up to `limit` tokens after the prompt. `check` is called before each pass, and raises to stop."""
        self._read_most_of(prompt, check)
        text, end = list(prompt), len(prompt) + limit
        while len(text) < end:
            check()
            guesses = draft(text, min(_DRAFT_TOKENS, end - len(text) - 1)) if self._rewinds else []
            chosen = self._read(text[len(self._tokens) :] + guesses, len(guesses) + 1).argmax(-1).tolist()
            accepted = chosen[: shared_length(guesses, chosen) + 1]
            text += accepted
            self._rewind(len(text) - 1)
            yield from accepted

    def log_likelihood(self, prompt: list[int], ending: list[int], check: Callable[[], None]) -> float:
        self._read_most_of(prompt, check)
        check()
        scores = self._read(prompt[len(self._tokens) :] + ending[:-1], len(ending)).float().log_softmax(-1)
        return float(scores[range(len(ending)), ending].sum())

    def _read_most_of(self, prompt: list[int], check: Callable[[], None]) -> None:
        """Leave the last piece, which shares a pass with what follows it."""
        self.reuse(prompt)
        while len(prompt) - len(self._tokens) > self._piece:
            check()
            self._read(prompt[len(self._tokens) :][: self._piece], 1)

    def _read(self, tokens: list[int], count: int) -> Any:
        """The scores for the successor of each of the last `count` tokens."""
        try:
            with torch.inference_mode():
                ids = torch.tensor([tokens], device=self._network.device)
                output = self._network(input_ids=ids, cache=self._cache, use_cache=True, logits_to_keep=count)
        except BaseException:
            self._forget()  # Only some layers have taken the tokens.
            raise
        self._tokens += tokens
        return output.logits[0, -count:]

    def _rewind(self, length: int) -> None:
        if length < len(self._tokens):
            self._cache.crop(length - len(self._tokens))
            del self._tokens[length:]

    def _forget(self) -> None:
        self._tokens: list[int] = []
        self._cache = DynamicCache(config=self._network.config)
