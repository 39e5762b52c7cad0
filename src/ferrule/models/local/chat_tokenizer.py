"""Prompts to tokens and tokens to text, through the model's chat template."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ferrule.models.local.overflow import overflow
from ferrule.models.local.writer import Piece, Prompt, turn
from ferrule.text import Json, encodable


class ChatTokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = [re.escape(token) for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._added_token = re.compile("|".join(added) or "(?!)")
        try:
            self._has_system_role = "probe" in self.render([turn("system", "probe"), turn("user", "Go.")], None)
        except Exception:  # A template is a program, and may refuse a role in any way it likes.
            self._has_system_role = False

    def render(self, messages: list[Json], tools: list[Json] | None) -> str:
        return str(self._apply_template(messages, tools, tokenize=False))

    def encode(self, prompt: Prompt) -> list[int]:
        """Only the template's own text can become control tokens."""
        tokens = self._apply_template(*self._conversation(prompt), return_dict=False, sanitize_control_tokens=True)
        opening = self._tokenizer.encode(
            encodable(prompt.opening),
            add_special_tokens=False,
            split_special_tokens=not prompt.trusted_opening,
        )
        return [*tokens, *opening]

    def overflow(self, prompt: Prompt, window: int | None, reply: str = "") -> str:
        return overflow(self._tokenizer, self.render(*self._conversation(prompt)) + prompt.opening + reply, window)

    def decode(self, tokens: Iterable[tuple[int, float]]) -> Iterator[Piece]:
        """Text as the tokens come, each with its doubt, never splitting a character."""
        seen: list[int] = []
        sent, unsent_doubt = 0, 0.0
        for token, doubt in tokens:
            seen.append(token)
            unsent_doubt += doubt
            text = self._tokenizer.decode(seen, clean_up_tokenization_spaces=False).rstrip("\ufffd")
            if len(text) > sent:
                yield Piece(text[sent:], unsent_doubt)
                sent, unsent_doubt = len(text), 0

    def defused(self, text: str) -> str:
        """The text, with no control token left whole."""
        return self._added_token.sub(lambda token: "\u200b".join(token[0]), text)

    def _conversation(self, prompt: Prompt) -> tuple[list[Json], list[Json] | None]:
        messages, tools = self._cleaned([prompt.messages, prompt.tools])
        if not self._has_system_role and messages[0]["role"] == "system":
            system, first, *rest = messages
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        return messages, tools

    def _cleaned(self, value: Any) -> Any:
        """Without lone surrogates, or control tokens in keys, which transformers does not sanitize."""
        if isinstance(value, dict):
            return {self.defused(encodable(key)): self._cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        return encodable(value) if isinstance(value, str) else value

    def _apply_template(self, messages: list[Json], tools: list[Json] | None, **options: bool) -> Any:
        # Reasoning aloud takes minutes on a CPU. Templates that have no such switch ignore it.
        return self._tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, enable_thinking=False, **options
        )
