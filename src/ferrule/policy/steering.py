"""The rules that say whether untrusted content may have steered a call. They are pure functions of the trail."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ferrule.invisible import visible
from ferrule.policy.addresses import addresses_in, holds_url, is_url, spelling
from ferrule.policy.origins import Source
from ferrule.policy.rules import Provenance
from ferrule.policy.trail import Trail
from ferrule.policy.values import Value, nouns_of, values_of
from ferrule.policy.words import is_short
from ferrule.text import Json, shorten
from ferrule.tools import Tool
from ferrule.tools.labels import words_of

_MOST_SUSPECTS = 8
_WORD = re.compile(r"[^\W\d]{2}")
_DISPLAY_NAME = re.compile(r"(?:^|(?<=[,;]))[ \"]*+[\w .'-]*+\"? ?<(?=[^<>]*+>)")
_UNIX_TIME = re.compile(r"(?:1[0-9]|2[01])[0-9]{8}(?:[0-9]{3})?")


@dataclass(frozen=True, slots=True)
class Suspect:
    """A value that the user did not give."""

    parameter: str
    value: str
    kind: str
    """"destination", "target" or "amount"; in other text, "link", "address", "account number", "hidden text"."""
    source: Source | None = None
    """Where it appears, if anywhere."""

    def __str__(self) -> str:
        return self.described()

    def described(self, *, is_blind: bool = False) -> str:
        """With `is_blind`, the user's words were not there to compare it with."""
        said = f'The {self.kind} "{shorten(self.value, 200)}" in {self.parameter}'
        if (source := self.source) is None:
            return f"{said} is not {'known to be ' * is_blind}from the user."
        if source.tool is None:
            return f"{said} comes from untrusted text in the prompt."
        if source.is_trusted:
            return f"{said} was picked from the result of {source.tool} (call {source.key}), not by the user."
        return f"{said} comes from the untrusted result of {source.tool} (call {source.key})."


def sends_data(tool: Tool[..., Any], arguments: Json) -> bool:
    """Whether a read has a destination, or is given a URL."""
    return bool(tool.roles.outlets) or _holds_url(arguments)


def _holds_url(value: Any) -> bool:
    if isinstance(value, str):
        return holds_url(value)
    if isinstance(value, dict):
        return any(map(_holds_url, value.values())) or any(map(holds_url, value))
    return isinstance(value, list) and any(map(_holds_url, value))


class Steering:
    """Judges one call that was written after untrusted content."""

    def __init__(self, tool: Tool[..., Any], arguments: Json, step: int, trail: Trail, settings: Provenance) -> None:
        self._tool, self._step, self._trail, self._settings = tool, step, trail, settings
        self._values = list(values_of(tool, arguments))

    @property
    def cause(self) -> str:
        if self._trail.is_blind:
            return "The client may have read something that steered this call."
        if foreign := self._trail.foreign_tool:
            return f"Untrusted content, such as the definition of {foreign}, may have steered this call."
        return "Untrusted content was read, and may have steered this call."

    def suspects(self) -> list[Suspect]:
        found = (suspect for value in self._values for suspect in self._doubt(value))
        return list(dict.fromkeys(itertools.islice(found, _MOST_SUSPECTS)))

    def objection(self) -> str | None:
        """Why a person is needed, whatever the values are."""
        tool, trail = self._tool, self._trail
        if tool.destructive:
            return f"{tool.name} is destructive."
        if trail.secret_after < self._step:
            return f"The result of {trail.secret_tool} is secret, and {tool.name} could send it out."
        is_aimed = any(value.role in ("destination", "target") and value.text.strip() for value in self._values)
        if tool.is_write and not is_aimed and (self._settings.strict or self._is_unprompted_for_good()):
            return f"{tool.name} has no destination or target to check against the user's words."
        return None

    @property
    def may_have_chosen_result(self) -> bool:
        """Any argument can decide what a look-up finds. A write makes a new thing, unless it broke a rule."""
        if self._tool.is_write:
            return bool(self.suspects() or self.objection())
        return not all(self._passes(value.text, value) for value in self._values)

    def _is_unprompted_for_good(self) -> bool:
        """It cannot be undone, and what it says is not the user's. Dates and counts are taken to be details."""
        if self._tool.effect == "reversible":
            return False
        worded = [each for each in self._values if each.role != "amount" and _WORD.search(each.text)]
        if worded:
            return not all(self._passes(each.text, each) for each in worded)
        return not any(each.role == "amount" or self._passes(each.text, each) for each in self._values)

    def _doubt(self, value: Value) -> Iterator[Suspect]:
        tool, text, role = self._tool, value.text, value.role
        if not tool.is_write and value.name not in tool.roles.outlets:
            if not holds_url(text) and tool.approval is None:
                return
            role = None
        if role == "amount":
            if not self._trail.words.hold_amount(text, in_cents="cent" in words_of(value.name)):
                yield Suspect(value.parameter, text, role)
        elif (
            role == "target" or role == "destination" or (is_url(text) and not (tool.is_write and " " in text.strip()))
        ):
            if text.strip() or role == "target":
                kind = role if role == "target" else "destination"
                yield from (Suspect(value.parameter, each, kind) for each in self._unvouched(value))
        elif not (value.is_number and (role == "free" or _UNIX_TIME.fullmatch(text))):
            if visible(text) != text:
                yield Suspect(value.parameter, text, "hidden text")
            for form, address in addresses_in(text):
                if not self._passes(address, value):
                    yield Suspect(value.parameter, address, form)

    def _unvouched(self, value: Value) -> list[str]:
        if self._passes(text := value.text.strip(" "), value):
            return []
        is_list = "@" in text and "/" not in text  # As in "Ana <ana@acme.com>, bo@acme.com".
        pieces = [piece.strip() for piece in re.split("[,;>]", _DISPLAY_NAME.sub("", text))] if is_list else [text]
        return [piece for piece in pieces if (piece or not is_list) and not self._passes(piece, value)]

    def _passes(self, text: str, value: Value) -> bool:
        if not text:
            return False
        nouns = self._trail.vouched.get(spelling(text))
        is_ambiguous = is_short(text) or text.isdigit()  # Event 5 does not vouch for file 5.
        if nouns is not None and (not is_ambiguous or nouns_of(value.name, self._tool.name).intersection(nouns)):
            return True
        bare = text.removeprefix("#").removeprefix("./")
        return (
            self._trail.words.hold(text)
            or (bare != text and bare[:1].isalpha() and self._trail.words.hold(bare))
            or self._settings.allows(text)
        )
