"""A loaded model: a format, a tokenizer and a network, joined to answer requests."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

from ferrule.errors import ModelError
from ferrule.models.local.card_format import CardFormat
from ferrule.models.local.chat_tokenizer import ChatTokenizer
from ferrule.models.local.decoder import Decoder
from ferrule.models.local.drafts import shared_length
from ferrule.models.local.fit import fitting_parts
from ferrule.models.local.guide import Vocabulary
from ferrule.models.local.readings import Readings
from ferrule.models.local.template_format import TemplateFormat
from ferrule.models.local.worker import Job
from ferrule.models.local.writer import Format, Piece, Prompt
from ferrule.models.messages import Finish, Reply, Usage
from ferrule.models.model import ModelRequest, Notice

_LONG_READ_TOKENS = 400
_SHORTEN = "Shorten the request or the results, offer fewer tools, or use a model with a larger window."


def format_of(tokenizer: ChatTokenizer, *, is_tuned: bool = False) -> Format:
    """The prompts depend on the chat template alone, so a tuned model gets those of the one that it was made from."""
    return TemplateFormat.detect(tokenizer.render, tokenizer.defused) or CardFormat(is_tuned=is_tuned)


class Engine:
    def __init__(self, network: Any, tokenizer: Any, cache_bytes: int) -> None:
        self.window: int | None = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.on_cpu: bool = network.device.type == "cpu"
        self.tokenizer = ChatTokenizer(tokenizer)
        self.readings = Readings(network, cache_bytes)
        ends = network.generation_config.eos_token_id
        self.end_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self.vocabulary = Vocabulary(tokenizer, self.end_tokens)
        self._format = format_of(self.tokenizer, is_tuned=hasattr(network.config, "tools_learnt"))

    def reply(self, request: ModelRequest, job: Job, max_tokens: int) -> Reply:
        writer = _ReplyWriter(self, job, max_tokens)
        parts = fitting_parts(self._format, request, writer, job.emit)
        return Reply(parts, writer.finish, writer.usage)


class _ReplyWriter:
    """The `Writer` for one reply. It counts the tokens of every prompt that the reply needs."""

    def __init__(self, engine: Engine, job: Job, max_tokens: int) -> None:
        self._engine, self._job, self._max_tokens = engine, job, max_tokens
        self._counted: list[Any] = []
        self.finish: Finish = "stop"
        self.usage = Usage()

    def write(self, prompt: Prompt) -> Iterator[Piece]:
        return self._engine.tokenizer.decode(self._tokens_after(prompt, self._encode(prompt)))

    def log_odds_of_opening(self, prompt: Prompt) -> float:
        tokens = self._encode(prompt)
        opening = tokens[len(self._encode(dataclasses.replace(prompt, opening=""))) :]
        chances = self._decoder_for(prompt, tokens).log_chances(tokens[:-1], len(opening))
        log_chance = chances[range(len(opening)), opening].sum()
        return float(log_chance - (-log_chance.expm1()).log())

    def log_odds(self, prompt: Prompt, first: str, second: str) -> float:
        # Each is tokenized with the opening, whose last characters may merge with it.
        one, other = (
            self._encode(dataclasses.replace(prompt, opening=prompt.opening + ending)) for ending in (first, second)
        )
        shared = shared_length(one[:-1], other[:-1])
        (chances,) = self._decoder_for(prompt, one[:shared]).log_chances(one[:shared], 1)
        return float(chances[one[shared]] - chances[other[shared]])

    def _tokens_after(self, prompt: Prompt, tokens: list[int]) -> Iterator[tuple[int, float]]:
        engine = self._engine
        room = engine.window - len(tokens) if engine.window else math.inf
        guide = engine.vocabulary.guide(tokens, prompt.grammar)
        continuation = self._decoder_for(prompt, tokens).continuation(tokens, guide)
        while not guide.is_over:
            if room == 0 or self.usage.output_tokens == self._max_tokens:
                self.finish = "length"
                return
            (token, doubt), room = next(continuation), room - 1
            self.usage += Usage(output_tokens=1)
            if token not in engine.end_tokens:
                yield token, doubt
        if guide.fault:
            raise ModelError(f"A schema is too complex for the local model's grammar. Simplify it. ({guide.fault})")

    def _encode(self, prompt: Prompt) -> list[int]:
        tokenizer, window = self._engine.tokenizer, self._engine.window
        if fault := tokenizer.overflow(prompt, window):
            raise ModelError(f"The prompt {fault} {_SHORTEN}")
        tokens = tokenizer.encode(prompt)
        if window and len(tokens) >= window:
            raise ModelError(
                f"The prompt has {len(tokens):,} tokens, and the local model's window holds {window:,}. {_SHORTEN}"
            )
        return tokens

    def _decoder_for(self, prompt: Prompt, tokens: list[int]) -> Decoder:
        system = [message for message in prompt.messages if message["role"] == "system"]
        reading = self._engine.readings.start_of(tokens, key=json.dumps([system, prompt.tools]))
        cached = len(reading.tokens)
        if prompt.messages not in self._counted:
            self._counted.append(prompt.messages)
            self.usage += Usage(input_tokens=len(tokens), cache_read_tokens=cached)
        if self._engine.on_cpu and len(tokens) - cached > _LONG_READ_TOKENS:
            self._job.emit(Notice(f"Reading {len(tokens) - cached:,} tokens on the CPU"))
        return Decoder(reading, self._job.check, on_cpu=self._engine.on_cpu)
