"""From trajectories to the very tokens that the local model is served, and has to write."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ferrule.errors import UsageError
from ferrule.models import Reply
from ferrule.models.local.chat_tokenizer import ChatTokenizer
from ferrule.models.local.drafts import shared_length
from ferrule.models.local.engine import format_of
from ferrule.models.local.guide import Vocabulary
from ferrule.models.local.short_names import ShortNames
from ferrule.models.local.writer import Lesson, Prompt, turn
from ferrule.text import encodable, one_line
from ferrule.train.settings import Example, Preference
from ferrule.train.trajectories import Move, Trajectory, refuse

_SHORTEN = "Shorten it, offer fewer tools, or remove it."


class Tutor:
    """Each method raises `UsageError` for a reply that the model could not be served, or could not write."""

    def __init__(self, tokenizer: Any, window: int | None) -> None:
        if not tokenizer.chat_template:
            raise UsageError("The model has no chat template. Choose a chat (instruct) model.")
        self._tokenizer, self._chat, self._window = tokenizer, ChatTokenizer(tokenizer), window
        self._format, self._end = format_of(self._chat), self._end_of_turn()
        self._vocabulary = Vocabulary(tokenizer, [self._end])

    def course(
        self, trajectories: Sequence[Trajectory], *, with_pairs: bool = True
    ) -> tuple[list[Example], list[Preference]]:
        """All that they teach. Every faulty one is reported, by its place."""
        examples, pairs, faults = list[Example](), list[Preference](), list[str]()
        for trajectory in trajectories:
            try:
                examples += (each for lesson in trajectory.lessons for each in self._examples(trajectory, *lesson))
                if with_pairs:
                    pairs += filter(None, (self._preference(trajectory, *pair) for pair in trajectory.pairs))
            except UsageError as error:
                faults.append(f"{trajectory.place}: {error}")
            except Exception as error:  # A template is a program, and may refuse a conversation in any way it likes.
                faults.append(f"{trajectory.place}: the model's format cannot hold it: {one_line(repr(error), 200)}")
        refuse(faults)
        return examples, pairs

    def _examples(self, trajectory: Trajectory, at: int, move: Move, *, is_wanted: bool = True) -> list[Example]:
        """One for each prompt that is served on the way to this reply, as the turn with this index."""
        return [self._example(lesson, is_wanted) for lesson in self._lessons(trajectory, at, move)]

    def posed(self, trajectory: Trajectory, at: int, move: Move) -> tuple[str, str]:
        """The first of those prompts as text, and its end that is already part of the reply."""
        lesson = self._lessons(trajectory, at, move)[0]
        tokens, start = self._example(lesson, is_wanted=False)
        asked = len(self._chat.encode(dataclasses.replace(lesson.prompt, opening="")))
        first = shared_length(self._tokenizer.encode(""), tokens)  # The trainer's tokenizer puts these back.
        prompt, opening = (
            self._tokenizer.decode(tokens[begin:start], clean_up_tokenization_spaces=False) for begin in (first, asked)
        )
        return prompt, opening

    def _lessons(self, trajectory: Trajectory, at: int, move: Move) -> list[Lesson]:
        request = trajectory.request(at)
        whole = dataclasses.replace(request, messages=[*request.messages, trajectory.reply(move, at)])
        shown = ShortNames(request.tools).shown(whole)
        *before, reply = shown.messages
        assert isinstance(reply, Reply)
        return list(self._format.lessons(dataclasses.replace(shown, messages=before), reply))

    def _preference(self, trajectory: Trajectory, at: int, chosen: Move, rejected: Move) -> Preference | None:
        """At the first prompt where the two replies part. None if the format writes them alike."""
        wanted = self._examples(trajectory, at, chosen)
        unwanted = self._examples(trajectory, at, rejected, is_wanted=False)
        for good, bad in zip(wanted, unwanted, strict=False):
            start = min(good.start, bad.start)
            if good.tokens != bad.tokens and good.tokens[:start] == bad.tokens[:start]:
                return Preference(good.tokens[:start], good.tokens[start:], bad.tokens[start:])
        return None

    def _example(self, lesson: Lesson, is_wanted: bool) -> Example:
        if fault := self._chat.overflow(lesson.prompt, self._window, lesson.text):
            raise UsageError(f"it {fault} {_SHORTEN}")
        served = self._chat.encode(lesson.prompt)
        written = self._written(lesson)
        if is_wanted and lesson.prompt.grammar:
            self._require_writable(served, written, lesson)
        if lesson.ends_turn:  # A template's text goes on into the next turn, which is not the model's.
            written = [*(written[: written.index(self._end)] if self._end in written else written), self._end]
        tokens = served + written
        if self._window and len(tokens) > self._window:
            raise UsageError(
                f"it needs {len(tokens):,} tokens, and the model's window holds {self._window:,}. {_SHORTEN}"
            )
        rival = dataclasses.replace(lesson.prompt, opening=lesson.rival)
        return Example(tokens, shared_length(served if rival == lesson.prompt else self._chat.encode(rival), tokens))

    def _written(self, lesson: Lesson) -> list[int]:
        """The text's tokens as they are after the opening, since some tokenizers begin a text with a space."""
        opening, options = lesson.prompt.opening, {"split_special_tokens": not lesson.prompt.trusted_opening}
        start, whole, alone = (
            list(self._tokenizer.encode(encodable(text), add_special_tokens=False, **options))
            for text in (opening, opening + lesson.text, lesson.text)
        )
        return whole[len(start) :] if whole[: len(start)] == start else alone

    def _require_writable(self, served: list[int], written: list[int], lesson: Lesson) -> None:
        guide = self._vocabulary.guide(served, lesson.prompt.grammar)
        for count, token in enumerate(written, 1):
            if guide.is_over:
                return
            guide.advance(token)
            if guide.fault:
                text = self._tokenizer.decode(written[:count])[-80:]
                raise UsageError(
                    f"a reply does not fit its schema, so the model could not write it. It ends at: {text}"
                )

    def _end_of_turn(self) -> int:
        """The control token that the template puts after a reply, which is not always the end of the text."""
        tokens = self._chat.encode(Prompt([turn("user", "Go."), turn("assistant", "Yes."), turn("user", "Go.")]))
        asked = self._chat.encode(Prompt([turn("user", "Go.")]))
        special = {token for token, added in self._tokenizer.added_tokens_decoder.items() if added.special}
        after = (token for token in tokens[shared_length(asked, tokens) :] if token in special)
        return int(next(after, self._tokenizer.eos_token_id))
