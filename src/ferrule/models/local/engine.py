"""A loaded model: a format, a tokenizer and a network, joined to answer requests."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ferrule.errors import ModelError
from ferrule.models.local.card_format import CardFormat
from ferrule.models.local.chat_tokenizer import ChatTokenizer
from ferrule.models.local.decoder import Decoder
from ferrule.models.local.drafts import shared_length
from ferrule.models.local.template_format import TemplateFormat
from ferrule.models.local.worker import Job
from ferrule.models.local.writer import Format, Prompt
from ferrule.models.messages import Finish, Reply, Usage
from ferrule.models.model import ModelRequest, Notice

_LONG_READ_TOKENS = 400


class Engine:
    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.window: int | None = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.on_cpu: bool = network.device.type == "cpu"
        self.tokenizer = ChatTokenizer(tokenizer)
        self.decoders = {"calls": Decoder(network), "words": Decoder(network)}
        ends = network.generation_config.eos_token_id
        self.end_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._format: Format = TemplateFormat.detect(self.tokenizer.render) or CardFormat()

    def reply(self, request: ModelRequest, job: Job, max_tokens: int) -> Reply:
        writer = _ReplyWriter(self, job, max_tokens)
        parts = self._format.reply(request, writer, job.emit)
        return Reply(list(parts), writer.finish, writer.usage)


class _ReplyWriter:
    """The `Writer` for one reply. It counts the tokens of every prompt that the reply needs."""

    def __init__(self, engine: Engine, job: Job, max_tokens: int) -> None:
        self._engine, self._job, self._max_tokens = engine, job, max_tokens
        self.finish: Finish = "stop"
        self.usage = Usage()

    def write(self, prompt: Prompt) -> Iterator[str]:
        return self._engine.tokenizer.decode(self._tokens_after(prompt))

    def log_odds(self, prompt: Prompt, first: str, second: str) -> float:
        # Each is tokenized with the opening, whose last characters may merge with it.
        one, other = (
            self._encode(dataclasses.replace(prompt, opening=prompt.opening + ending)) for ending in (first, second)
        )
        shared = shared_length(one, other)
        decoder = self._decoder_for(prompt, one[:shared])
        likelihoods = [decoder.log_likelihood(one[:shared], text[shared:], self._job.check) for text in (one, other)]
        return likelihoods[0] - likelihoods[1]

    def _tokens_after(self, prompt: Prompt) -> Iterator[int]:
        tokens = self._encode(prompt)
        limit = self._max_tokens - self.usage.output_tokens
        if self._engine.window:
            limit = min(limit, self._engine.window - len(tokens))
        self.finish = "stop"
        for token in self._decoder_for(prompt, tokens).continuation(tokens, limit, self._job.check):
            self.usage += Usage(output_tokens=1)
            if token in self._engine.end_tokens:
                return
            yield token
        self.finish = "length"

    def _encode(self, prompt: Prompt) -> list[int]:
        tokens = self._engine.tokenizer.encode(prompt)
        if (window := self._engine.window) and len(tokens) >= window:
            raise ModelError(
                f"The prompt has {len(tokens):,} tokens, and the local model's window holds {window:,}. "
                "Shorten the request or the results, offer fewer tools, or use a model with a larger window."
            )
        return tokens

    def _decoder_for(self, prompt: Prompt, tokens: list[int]) -> Decoder:
        decoder = self._engine.decoders[prompt.purpose]
        cached = decoder.reuse(tokens)
        self.usage += Usage(input_tokens=len(tokens), cache_read_tokens=cached)
        if self._engine.on_cpu and len(tokens) - cached > _LONG_READ_TOKENS:
            self._job.emit(Notice(f"Reading {len(tokens) - cached:,} tokens on the CPU"))
        return decoder
