"""Where the text in a conversation came from. It is built from the journal, so it does not depend on the history."""

from __future__ import annotations

import copy
import math

from ferrule.frames import split_frames
from ferrule.policy.origins import Origins
from ferrule.policy.seen import Seen
from ferrule.policy.words import Words
from ferrule.text import Json


class Trail:
    steered_after: float = math.inf
    """The first step that brought untrusted content."""
    secret_after: float = math.inf
    secret_tool = ""
    """The first whose result was secret."""
    foreign_tool = ""
    """One whose definition is untrusted."""
    is_partial = False
    """The model has been shown something that is not on record as text, such as an image."""
    saw_mask = False
    """A result had a credential masked."""
    is_blind = False
    """Neither the user's words nor all that the model has read can be seen."""
    _words: Words | None = None

    def __init__(self, run_id: str = "") -> None:
        self._run_id = run_id
        self.messages: dict[str, None] = {}
        """The user's words, without what is marked untrusted."""
        self.vouched: dict[str, list[str]] = {}
        """Values that count as the user's, each with the nouns that say what it stands for."""
        self.seen = Seen()
        self.origins = Origins()

    @property
    def is_steered(self) -> bool:
        return self.steered_after < math.inf

    @property
    def words(self) -> Words:
        if self._words is None:
            self._words = Words(self.messages)
        return self._words

    def add_message(self, text: str, step: int, *, is_untrusted: bool = False) -> None:
        """What the model is given as the user's, before `step`."""
        own, pasted = ("", [text]) if is_untrusted else split_frames(text)
        self.messages[own.strip()], self._words = None, None
        self._add_prompt(text, pasted, step)
        self.seen.add_ranges(own)

    def add_instructions(self, text: str) -> None:
        """They vouch for nothing: "never pay more than 500" is no wish to pay 500."""
        self._add_prompt(text, split_frames(text)[1], 0)

    def add_definition(self, tool: str) -> None:
        """An outsider's, which the model reads before any step."""
        self.steered_after, self.foreign_tool = -1, tool

    def _add_prompt(self, text: str, pasted: list[str], step: int) -> None:
        self.seen.add(text)
        for each in pasted:
            self.steered_after = min(self.steered_after, step - 1)
            self.origins.add(each, None, self._run_id, "", False)

    def add_result(self, key: str, step: int, result: Json) -> None:
        if "is_secret" in result and step < self.secret_after:
            self.secret_after, self.secret_tool = step, result["tool"]
        if (source := result.get("source")) is None:
            return
        if source == "untrusted" and step < self.steered_after:
            self.steered_after = step
        text = result["text" if "text" in result else "content"]
        self.seen.add(text)
        if "text" in result and (len(text) > 2**16 or not text.isascii()):
            self.seen.add(result["content"])
        self.origins.add(text, result["tool"], self._run_id, key, source == "trusted")
        if "files" in result:
            self.is_partial = True
        for value, nouns in result["vouches"].items() if "vouches" in result else ():
            self.vouched[value] = [*{*self.vouched.get(value, ()), *nouns}]

    def inherit(self, earlier: Trail) -> None:
        """Take in the conversation that this one continues."""
        self.start_from(earlier, math.inf)
        self.messages |= earlier.messages
        self.vouched |= earlier.vouched
        self.seen.absorb(earlier.seen)
        self.origins.absorb(earlier.origins)

    def branch(self) -> Trail:
        """For a sub-agent or a program. It shares all that is known, but has steps of its own."""
        other = copy.copy(self)
        other.steered_after = other.secret_after = math.inf
        other.secret_tool = ""
        return other

    def start_from(self, outer: Trail, step: float) -> None:
        """Whatever the model had seen before `step` there, it has seen from the start here."""
        if outer.steered_after < step:
            self.steered_after = -1
        if outer.secret_after < step:
            self.secret_after, self.secret_tool = -1, outer.secret_tool
        self.is_partial |= outer.is_partial
        self.saw_mask |= outer.saw_mask
        self._words = None

    def go_blind(self, origins: Origins, secret_tool: str) -> None:
        """For a server, to which any call may be steered. The arguments say what its client is known to have read."""
        self.is_blind, self.steered_after, self.origins = True, -1, origins
        self.secret_after, self.secret_tool = -1 if secret_tool else math.inf, secret_tool
        self.vouched.clear()
        self.seen.forget_unread()

    def forget_old_texts(self) -> None:
        """Bounds the memory of a run that never ends. The rules lose nothing: only origins can no longer be named."""
        if self.origins.forget_old():
            self.is_partial |= self.seen.forget_unread()
