"""Puts Chat Completions calls together from their fragments.

Servers leave out, repeat and change a fragment's index, id and name. Where that leaves two readings, the one is taken
in which no call runs twice, or without the arguments that were meant for it.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import jiter

from ferrule.models.arguments import arguments_object, arguments_text
from ferrule.models.messages import ToolCall
from ferrule.models.stream import Draft
from ferrule.text import Json

_CALL_FIELDS = frozenset({"index", "id", "type", "function"})


class _Fragment(NamedTuple):
    place: int | None
    """Its `index`."""
    id: str
    name: str
    arguments: str


@dataclass(slots=True, eq=False)
class _Draft(Draft):
    """No event says that a call's arguments have ended, but nothing can extend a whole object."""

    place: int | None = None
    named_in: int = 0
    size: int = 0
    parsed: int = 0

    def add(self, fragment: str) -> None:
        self.fragments.append(fragment)
        self.size += len(fragment)
        # The allowance keeps repeated parsing linear.
        if tail := fragment.rstrip()[-1:]:
            self.ended = tail == "}" and self.parsed <= 4 * self.size + 65536 and self._is_whole()

    def _is_whole(self) -> bool:
        self.parsed += self.size
        try:
            jiter.from_json("".join(self.fragments).encode(), cache_mode="keys")
        except ValueError:
            return False
        return True

    @property
    def is_blank(self) -> bool:
        return self.size < 16 and "".join("".join(self.fragments).split()) in ("", "{}")


class Calls:
    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self._by_place: dict[int | None, _Draft] = {}
        """Under None is the call that was added to last."""
        self._by_id: dict[str, _Draft] = {}
        self._arrays = 0
        self._next_id = ""
        """An id that came ahead of its call's name."""
        self._stray: _Fragment | None = None
        """The last fragment that added to a call under another id, which shows that ids mean nothing here."""
        self._is_in_doubt = False
        """Whether a call that has no arguments may have lost them to another."""

    def read(self, entries: list[Json], tools: Collection[str]) -> None:
        """Take one `tool_calls` array. `tools` are the names on offer."""
        self._arrays += 1
        for entry in entries:
            function = entry.get("function") or {}
            place, call_id, name = entry.get("index"), entry.get("id"), function.get("name")
            arguments = arguments_text(function.get("arguments"))
            draft = self._by_place.get(place)
            if draft is None or call_id or name or draft.ended:
                draft = self._assign(_Fragment(place, str(call_id or self._next_id), name or "", arguments), tools)
            self._by_place[None] = draft
            if arguments:
                draft.add(arguments)
            if not _CALL_FIELDS.issuperset(entry):
                extra = {key: value for key, value in entry.items() if key not in _CALL_FIELDS and value}
                draft.extra = (draft.extra or {}) | extra

    def _assign(self, fragment: _Fragment, tools: Collection[str]) -> _Draft:
        self._next_id = ""
        draft = self._nearest(fragment)
        if draft is None or self._opens_another(draft, fragment, tools):
            draft = self._open(fragment, draft)
        elif fragment.name or fragment.arguments or not (draft.id or _has_other_place(draft, fragment)):
            self._continue(draft, fragment)
        else:
            self._next_id = fragment.id if _has_other_id(draft, fragment) else ""
            return draft
        self._by_place[fragment.place] = self._by_id[draft.id] = draft
        return draft

    def _nearest(self, fragment: _Fragment) -> _Draft | None:
        """The call that a fragment belongs to, unless it opens another."""
        place, drafts = fragment.place, self.drafts
        namesake = self._by_id.get(fragment.id) if fragment.id else None
        if namesake and not _has_other_place(namesake, fragment):
            return namesake
        if (known := self._by_place.get(place) or namesake) or place is None:
            return known
        self._is_in_doubt |= len(drafts) > 1 and bool(fragment.arguments) and not fragment.name
        is_position = 0 <= place < len(drafts) and drafts[place].place is None
        return drafts[place] if is_position else self._by_place.get(None)

    def _opens_another(self, draft: _Draft, fragment: _Fragment, tools: Collection[str]) -> bool:
        """The first rule that applies decides."""
        # No name: only a name opens a call, and the first name belongs to what came before it.
        if not fragment.name or not draft.name:
            return False
        # Neighbours: two named entries of one array are two calls, unless an index says otherwise.
        if draft.named_in == self._arrays and (fragment.place is None or fragment.place != draft.place):
            return True
        # Another name: a new call, unless the pieces spell a tool and are not both tools themselves.
        if fragment.name != draft.name:
            if draft.size or _has_other_id(draft, fragment) or _has_other_place(draft, fragment):
                return True
            may_be_one = any(tool.startswith(_longer_name(draft, fragment)) for tool in tools)
            may_be_two = draft.name in tools and fragment.name in tools
            self._is_in_doubt |= may_be_one and may_be_two
            return may_be_two or not may_be_one
        # Another index: a new call, unless it brings the arguments that a call of its id still lacks.
        has_same_id = fragment.id != "" and fragment.id == draft.id
        if _has_other_place(draft, fragment):
            return draft.ended or not (has_same_id and fragment.arguments)
        # After whole arguments: a new call, or a repeat that `close` drops.
        if draft.ended:
            self._is_in_doubt |= not fragment.arguments.strip() and _has_other_id(draft, fragment)
            return True
        # A name alone, twice: two calls without arguments, unless an index or an id ties them together.
        return fragment.place is None and not (has_same_id or draft.size or fragment.arguments)

    def _open(self, fragment: _Fragment, nearest: _Draft | None) -> _Draft:
        place, call_id, stray = fragment.place, fragment.id, self._stray
        if stray and not stray.name and place == stray.place and call_id in ("", stray.id):
            raise ValueError("a call's arguments came before its name")
        if place is None:
            self._by_place.clear()  # An index that follows may well mean this call.
        if nearest and _may_repeat(nearest, fragment):
            place, call_id = nearest.place, nearest.id  # So that `close` compares them.
        self.drafts.append(_Draft(call_id, fragment.name, place=place, named_in=self._arrays))
        return self.drafts[-1]

    def _continue(self, draft: _Draft, fragment: _Fragment) -> None:
        if _has_other_id(draft, fragment):
            self._stray = fragment
        draft.id, draft.name = draft.id or fragment.id, _longer_name(draft, fragment)
        if draft.place is None:
            draft.place = fragment.place
        if draft.ended and fragment.arguments.strip():
            if draft.is_blank or fragment.arguments == draft.call().arguments:
                draft.replace("")  # It was a placeholder, or is being repeated.
                draft.size = 0
            else:
                self._is_in_doubt = True

    def close(self, *, is_finished: bool) -> list[ToolCall]:
        """The calls, without those that only announce or repeat another."""
        alike: dict[tuple[int | None, str, str], list[_Draft]] = {}
        for draft in self.drafts:
            if draft.name or not draft.is_blank:
                draft.ended |= is_finished and not self._is_in_doubt
                alike.setdefault((draft.place, "" if self._stray else draft.id, draft.name), []).append(draft)
        kept = {draft for group in alike.values() for draft in _distinct(group)}
        return [draft.call() for draft in self.drafts if draft in kept]


def _distinct(group: list[_Draft]) -> list[_Draft]:
    """Among calls that share their index, id and name, those that are calls of their own."""
    first, full = group[0], [draft for draft in group if not draft.is_blank]
    if len(group) == 1 or (not full and first.place is None and not first.id):
        return group
    arrays: dict[bytes, int] = {}
    for draft in full or group:
        arrays.setdefault(_meaning(draft), draft.named_in)
    original = set(arrays.values())
    return [it for it in group if (it.named_in in original if it.is_blank else it.named_in == arrays[_meaning(it)])]


def _meaning(draft: _Draft) -> bytes:
    return jiter.to_json(sorted(arguments_object("".join(draft.fragments)).items()))


def _may_repeat(draft: _Draft, fragment: _Fragment) -> bool:
    if fragment.name != draft.name:
        return False
    is_copy = draft.ended and fragment.arguments == draft.call().arguments
    if _has_other_place(draft, fragment):
        return is_copy and fragment.id == draft.id != ""
    return fragment.id in ("", draft.id) or (is_copy and len(draft.fragments) > 1)


def _has_other_id(draft: _Draft, fragment: _Fragment) -> bool:
    return draft.id != "" and fragment.id not in ("", draft.id)


def _has_other_place(draft: _Draft, fragment: _Fragment) -> bool:
    return draft.place is not None and fragment.place not in (None, draft.place)


def _longer_name(draft: _Draft, fragment: _Fragment) -> str:
    """A name arrives in pieces, or again and again as it grows."""
    return fragment.name if fragment.name.startswith(draft.name) else draft.name + fragment.name
